package exec_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestRowsComeInPartitionOrderFromPartitionsThatRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src, start := fixed([]int64{0}, []int64{1}, []int64{2}), time.Now()
		keys := src.keys
		src.keys = func(ctx context.Context, p, batch int) ([]int64, error) {
			time.Sleep(time.Duration(3-p) * time.Second)
			return keys(ctx, p, batch)
		}
		root := must(plan.NewPartitionLimit(scan(anyhow(3), src), 9))
		got, result := mustRun(t, root, exec.Options{Parallelism: 3})
		if !slices.Equal(got, sequence(0, 3)) || time.Since(start) != 6*time.Second {
			t.Errorf("got %v after %v", got, time.Since(start))
		}
		if scanned, limited := result.Stats(root.Input()).Time, result.Stats(root).Time; scanned != 12*time.Second || limited != 0 {
			t.Errorf("the scan took %v and the limit %v", scanned, limited)
		}
	})
}

func TestStatsCountOnlyTheRowsOfCrossedInputsAsRouted(t *testing.T) {
	input := scan(byRange(10, 20), fixed(sequence(0, 10), sequence(10, 20), sequence(20, 30)))
	target := byRange(10, 15, 20)(key(input))
	mapping := layout.Relate(input.Table().Partitioning().Layout, target.Layout).Mapping
	split := must(plan.NewExchange(input, plan.ExchangeSpec{Kind: plan.ExchangeSplit, Target: target, Mapping: mapping}))
	got, result := mustRun(t, split, exec.Options{CheckLayouts: exec.CheckAll})
	if stats := result.Stats(split); !slices.Equal(got, sequence(0, 30)) || stats.Rows != 30 || stats.RowsRouted != 10 || stats.Bytes < 240 || stats.Spills != 0 {
		t.Errorf("got %v with %+v", got, stats)
	}
}

// descending serves n batches of 1,000 keys in each of two partitions.
func descending(n int) *source {
	return &source{keys: func(_ context.Context, p, batch int) ([]int64, error) {
		if batch == n {
			return nil, io.EOF
		}
		from := (2*(n-1-batch) + p) * 1000
		return sequence(from, from+1000), nil
	}}
}

func sorted(input plan.Node) plan.Node {
	return must(plan.NewPartitionSort(input, -1, plan.SortKey{Expr: key(input)}))
}

func TestASortOverASampledExchangeSpillsAndLeavesNoFile(t *testing.T) {
	dir, x := t.TempDir(), shuffle(scan(anyhow(2), descending(50)), plan.ExchangeRange, bySample(3))
	root := sorted(x)
	got, result := mustRun(t, root, exec.Options{MemoryLimit: 100_000, SpillDir: dir, CheckLayouts: exec.CheckAll})
	if !slices.Equal(got, sequence(0, 100_000)) {
		t.Error("the rows are not all there in order")
	}
	for _, node := range []plan.Node{x, root} {
		if stats := result.Stats(node); stats.Spills == 0 || stats.SpilledBytes == 0 {
			t.Errorf("%v: %+v", node, stats)
		}
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	_, _, err := run(t, root, exec.Options{MemoryLimit: 100_000, SpillDir: filepath.Join(dir, "missing")})
	expectError(t, err, "memory_limit")
}

func TestMergeByAnExpression(t *testing.T) {
	input := scan(anyhow(3), fixed([]int64{-1, 4, -7}, nil, []int64{2, -3, 8}))
	order := plan.SortKey{Expr: must(plan.NewCall(plan.OpAbs, key(input)))}
	if got, _ := mustRun(t, shuffle(must(plan.NewPartitionSort(input, -1, order)), plan.ExchangeMerge, anyhow(1), order), exec.Options{}); !slices.Equal(got, []int64{-1, 2, -3, 4, -7, 8}) {
		t.Errorf("got %v", got)
	}
}

func TestUnions(t *testing.T) {
	a := scan(byRange(5), fixed([]int64{1}, []int64{6}))
	union := must(plan.NewUnion(a, scan(byRange(5), fixed([]int64{2}, []int64{7})), a))
	for root, want := range map[plan.Node][]int64{union: {1, 6, 2, 7, 1, 6}, union.Interleave(): {1, 2, 1, 6, 7, 6}} {
		if got, result := mustRun(t, root, exec.Options{}); !slices.Equal(got, want) || result.Stats(a).Rows != 4 {
			t.Errorf("got %v, %d of them from the scan used twice", got, result.Stats(a).Rows)
		}
	}
}

func innerJoin(left, right plan.Node, buildLeft bool) plan.Node {
	return must(plan.NewHashJoin(left, right, plan.JoinSpec{Keys: []plan.JoinKey{{Left: key(left), Right: key(right)}}, BuildLeft: buildLeft}))
}

func TestABroadcastIsReadOnceOnEitherSide(t *testing.T) {
	for _, buildLeft := range []bool{false, true} {
		small := fixed([]int64{3}, []int64{14, 99})
		broadcast := shuffle(scan(anyhow(2), small), plan.ExchangeBroadcast, anyhow(3))
		got, result := mustRun(t, innerJoin(scan(anyhow(3), fixed(sequence(0, 10), nil, sequence(10, 20))), broadcast, buildLeft), exec.Options{})
		if !slices.Equal(got, []int64{3, 14}) || small.opened.Load() != 2 || !buildLeft && result.Stats(broadcast).Rows != 9 {
			t.Errorf("got %v from %d reads, %+v", got, small.opened.Load(), result.Stats(broadcast))
		}
	}
}

func TestExchangesToOneSampledLayoutShareItsPoints(t *testing.T) {
	place := bySample(4)
	left := shuffle(scan(anyhow(1), fixed(sequence(0, 100))), plan.ExchangeRange, place)
	right := shuffle(scan(anyhow(1), fixed(sequence(50, 1000))), plan.ExchangeRange, place)
	union := must(plan.NewUnion(left, right)).Interleave()
	got, _ := mustRun(t, sorted(union), exec.Options{CheckLayouts: exec.CheckAll})
	if len(got) != 1050 || !slices.IsSorted(got) {
		t.Errorf("the %d rows are not in one set of ranges", len(got))
	}
}

func TestFiftyThousandPartitions(t *testing.T) {
	slow.Skip(t)
	const n = 50_000
	src := fixed(slices.Collect(slices.Chunk(sequence(0, n), 1))...)
	hashed := shuffle(scan(byRange(sequence(1, n)...), src), plan.ExchangeHash, byHash(n))
	result := must(exec.Run(t.Context(), shuffle(hashed, plan.ExchangeRange, byRange(sequence(1, n)...)), exec.Options{Parallelism: 2}))
	defer result.Release()
	if got := must(readKeys(result)); !slices.Equal(got, sequence(0, n)) || src.mostOpen.Load() > 2 {
		t.Errorf("%d rows, with %d partitions open at once", len(got), src.mostOpen.Load())
	}
}

// Under synctest, a goroutine that is left behind fails the test.
func TestEveryWayOfStoppingFreesEverything(t *testing.T) {
	broken := errors.New("the disk is gone")
	plans := map[string]func(plan.Node) plan.Node{
		"scan": func(n plan.Node) plan.Node { return n },
		"two exchanges": func(n plan.Node) plan.Node {
			return shuffle(shuffle(n, plan.ExchangeHash, byHash(5)), plan.ExchangeRoundRobin, anyhow(3))
		},
		"join": func(n plan.Node) plan.Node {
			small := shuffle(scan(anyhow(1), fixed(sequence(0, 9000))), plan.ExchangeBroadcast, anyhow(5))
			return innerJoin(shuffle(n, plan.ExchangeHash, byHash(5)), small, false)
		},
		"sort": func(n plan.Node) plan.Node { return sorted(shuffle(n, plan.ExchangeRange, bySample(3))) },
	}
	for name, build := range plans {
		for _, stop := range []string{"limit", "release", "cancel", "error", "panic"} {
			if name == "sort" && (stop == "limit" || stop == "release") {
				continue // a sort gives no row of an endless input
			}
			t.Run(name+"/"+stop, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					src := &source{keys: func(_ context.Context, _, batch int) ([]int64, error) {
						switch {
						case batch == 20 && stop == "cancel":
							cancel()
						case batch == 20 && stop == "error":
							return nil, broken
						case batch == 20 && stop == "panic":
							panic("index out of range")
						}
						return sequence(0, 3000), nil
					}}
					root := build(scan(anyhow(4), src))
					if stop == "limit" {
						root = must(plan.NewLimit(shuffle(root, plan.ExchangeGather, anyhow(1)), 30_000, 5))
					}
					mem, dir := columntest.Allocator(t), t.TempDir()
					result := must(exec.Run(ctx, root, exec.Options{Allocator: mem, MemoryLimit: 1 << 20, SpillDir: dir}))
					if stop == "release" {
						result.Next()
						result.Release()
					} else {
						defer result.Release()
						got, err := readKeys(result)
						switch {
						case stop == "panic":
							expectError(t, err, "Scan panicked: index out of range")
						case !errors.Is(err, map[string]error{"cancel": context.Canceled, "error": broken}[stop]), stop == "limit" && len(got) != 30_000:
							t.Errorf("%d rows, then %v", len(got), err)
						}
					}
					if files := must(os.ReadDir(dir)); mem.CurrentAlloc() != 0 || src.open.Load() != 0 || len(files) > 0 {
						t.Errorf("%d bytes, %d readers and %d files are left", mem.CurrentAlloc(), src.open.Load(), len(files))
					}
				})
			})
		}
	}
}

func TestPlansThatCannotRun(t *testing.T) {
	input := scan(anyhow(2), fixed(nil, nil))
	for want, root := range map[string]plan.Node{
		"no plan":               nil,
		"table t has no data":   scan(anyhow(2), nil),
		"Sort is a logical":     must(plan.NewSort(input, plan.SortKey{Expr: key(input)})),
		"Limit is a logical":    must(plan.NewLimit(input, 1, 0)),
		"but its input 2 has 1": innerJoin(input, scan(anyhow(1), fixed(nil)), false),
		"needs rows with equal": innerJoin(input, scan(anyhow(2), fixed(nil, nil)), false),
		"give no sink":          must(plan.NewWrite(input, "out", false)),
		"is not an exec.Runner": opaque{input},
	} {
		_, _, err := run(t, root, exec.Options{})
		expectError(t, err, want)
	}
	_, _, err := run(t, input, exec.Options{MemoryLimit: -1})
	expectError(t, err, "cannot be negative")
}
