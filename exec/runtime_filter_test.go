package exec_test

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

// batches serves so many batches of 1,000 keys in each partition.
func batches(n int, keyAt func(partition, row int) int64) *source {
	return &source{keys: func(ctx context.Context, p, batch int) ([]int64, error) {
		if batch == n {
			return nil, io.EOF
		}
		keys := make([]int64, 1000)
		for i := range keys {
			keys[i] = keyAt(p, 1000*batch+i)
		}
		return keys, ctx.Err()
	}}
}

func newFilter() *plan.RuntimeFilter {
	return &plan.RuntimeFilter{Name: "f", NullsMatch: []bool{false}}
}

func send(input plan.Node, f *plan.RuntimeFilter) *plan.SendFilter {
	return must(plan.NewSendFilter(input, plan.SendSpec{Filter: f, Keys: []plan.Expr{key(input)}}))
}

func apply(input plan.Node, spec plan.ApplySpec) *plan.ApplyFilter {
	spec.Keys = []plan.Expr{key(input)}
	return must(plan.NewApplyFilter(input, spec))
}

func semiJoin(left, right plan.Node) plan.Node {
	return must(plan.NewHashJoin(left, right, plan.JoinSpec{Kind: plan.Semi, Keys: []plan.JoinKey{{Left: key(left), Right: key(right)}}}))
}

func hashed(input plan.Node) plan.Node { return shuffle(input, plan.ExchangeHash, byHash(4)) }

func TestFilterBytesCountEachPartAndCopy(t *testing.T) {
	// A list of two keys that lie close together takes a header and one byte.
	const list = 17
	for name, c := range map[string]struct {
		bytes, opened int64
		senders       [][]int
		sliced        bool
	}{
		"whole":      {bytes: 2*list + 4*(list+2), opened: 4},
		"sliced":     {bytes: 2 * list, opened: 2, sliced: true},
		"co-located": {opened: 2, senders: [][]int{{0}, {1}, {2}, {3}}},
	} {
		t.Run(name, func(t *testing.T) {
			f, rows := newFilter(), fixed(sequence(0, 100), sequence(100, 200), sequence(200, 300), sequence(300, 400))
			sender := send(scan(byRange(100, 200, 300), fixed([]int64{95, 97}, []int64{110, 112}, nil, nil)), f)
			big, spec := scan(byRange(100, 200, 300), rows), plan.ApplySpec{Filter: f, Senders: c.senders}
			if c.sliced {
				spec.Slices = plan.Partitioning{Layout: big.Table().Partitioning().Layout, Keys: sender.Spec().Keys}
			}
			receiver := apply(big, spec)
			// The receiver is built, so it is read though its partner is empty.
			join := must(plan.NewHashJoin(receiver, sender, plan.JoinSpec{Kind: plan.Semi, BuildLeft: true, Keys: []plan.JoinKey{{Left: key(big), Right: key(sender)}}}))
			got, result := mustRun(t, join, exec.Options{CheckLayouts: exec.CheckOff})
			if !slices.Equal(got, []int64{95, 97, 110, 112}) || result.Stats(receiver).Rows != 4 {
				t.Errorf("got %v, of %d rows that passed", got, result.Stats(receiver).Rows)
			}
			if bytes := result.Stats(sender).FilterBytes; bytes != c.bytes || rows.opened.Load() != c.opened {
				t.Errorf("%d bytes sent and %d partitions opened, want %d and %d", bytes, rows.opened.Load(), c.bytes, c.opened)
			}
		})
	}
}

func TestAFilterThatRemovesLittleSwitchesItselfOff(t *testing.T) {
	for _, steady := range []bool{false, true} {
		f := newFilter()
		receiver := apply(scan(anyhow(1), batches(200, func(_, row int) int64 { return int64(row % 100) })), plan.ApplySpec{Filter: f, Steady: steady})
		got, result := mustRun(t, semiJoin(receiver, send(scan(anyhow(1), fixed(sequence(0, 98))), f)), exec.Options{})
		if passed := result.Stats(receiver).Rows; len(got) != 196_000 || steady && passed != 196_000 || !steady && passed < 199_000 {
			t.Errorf("steady %v: %d rows, of %d that passed", steady, len(got), passed)
		}
	}
}

func TestASenderThatFailsIsNoErrorUntilItIsRead(t *testing.T) {
	broken := errors.New("broken")
	for rows, want := range map[int]error{0: nil, 5: broken} {
		f := newFilter()
		probe := send(scan(anyhow(1), &source{keys: func(context.Context, int, int) ([]int64, error) { return nil, broken }}), f)
		// With nothing built, the join never reads its other side.
		_, _, err := run(t, semiJoin(probe, apply(scan(anyhow(1), fixed(sequence(0, rows))), plan.ApplySpec{Filter: f})), exec.Options{})
		if !errors.Is(err, want) {
			t.Errorf("with %d rows built: got %v, want %v", rows, err, want)
		}
	}
}

// tangle has three uses of a shared subplan, and filters both ways across one join, so that rows are read ahead at
// every turn. It gives the multiples of 6 below 200,000.
func tangle(all *source) plan.Node {
	subplan := &plan.Subplan{Name: "s", Root: hashed(scan(anyhow(4), all))}
	use := func() plan.Node {
		return must(plan.NewShared(subplan, []*plan.Column{plan.NewColumn("", "k", key(subplan.Root).Type())}, []int{0}))
	}
	multiples := func(input plan.Node, of int64) plan.Node {
		rest := must(plan.NewCall(plan.OpModulo, key(input), plan.LiteralOf(points(of)[0][0])))
		return must(plan.NewFilter(input, must(plan.NewCall(plan.OpEqual, rest, plan.LiteralOf(points(0)[0][0])))))
	}
	there, back, outer := newFilter(), newFilter(), newFilter()
	left := hashed(apply(send(multiples(must(use().WithInputs(subplan.Root)), 2), there), plan.ApplySpec{Filter: back}))
	right := hashed(send(apply(multiples(use(), 3), plan.ApplySpec{Filter: there}), back))
	return semiJoin(hashed(apply(use(), plan.ApplySpec{Filter: outer})), send(semiJoin(left, right), outer))
}

func everyKey(partition, row int) int64 { return int64(4*row + partition) }

func TestFiltersAndSharingLoseNoRowUnderATinyLimit(t *testing.T) {
	slow.Skip(t)
	for _, limit := range []int64{0, 256 << 10} {
		for _, parallelism := range []int{1, 4} {
			all, dir := batches(50, everyKey), t.TempDir()
			root := tangle(all)
			got, result := mustRun(t, root, exec.Options{MemoryLimit: limit, Parallelism: parallelism, SpillDir: dir})
			slices.Sort(got)
			want := slices.DeleteFunc(sequence(0, 200_000), func(k int64) bool { return k%6 != 0 })
			if !slices.Equal(got, want) || all.opened.Load() != 4 {
				t.Errorf("limit %d, parallelism %d: %d rows of %d, and 4 partitions opened %d times", limit, parallelism, len(got), len(want), all.opened.Load())
			}
			spills := int64(0)
			for n := range plan.Walk(root) {
				if _, shared := n.(*plan.Shared); shared {
					spills += result.Stats(n).Spills
				}
			}
			if left := must(os.ReadDir(dir)); len(left) > 0 || limit == 0 && spills > 0 || limit == 256<<10 && spills == 0 {
				t.Errorf("limit %d, parallelism %d: %d spills, and %d files left", limit, parallelism, spills, len(left))
			}
		}
	}
}

func TestFiltersAndSharingStopEarly(t *testing.T) { synctest.Test(t, stopEarly) }

// stopEarly runs in a bubble, which fails on a deadlock or a goroutine that is left.
func stopEarly(t *testing.T) {
	broken := errors.New("broken")
	for round := range slow.Cases(24) {
		ctx, cancel := context.WithCancel(t.Context())
		all, reads := batches(50, everyKey), new(atomic.Int64)
		rows, way := all.keys, round%4
		all.keys = func(ctx context.Context, p, batch int) ([]int64, error) {
			if due := reads.Add(1) == int64(1+8*round); due && way == 0 {
				cancel()
			} else if due && way == 1 {
				return nil, broken
			}
			return rows(ctx, p, batch)
		}
		root := tangle(all)
		if way == 2 {
			root = must(plan.NewLimit(shuffle(root, plan.ExchangeGather, func(plan.Expr) plan.Partitioning { return anyhow(1)(nil) }), 3, 0))
		}
		result := must(exec.Run(ctx, root, exec.Options{Allocator: columntest.Allocator(t), MemoryLimit: 256 << 10, Parallelism: 1 + round%3}))
		if way == 3 {
			result.Next()
		} else if got, err := readKeys(result); !errors.Is(err, []error{context.Canceled, broken, nil}[way]) || way == 2 && len(got) != 3 {
			t.Errorf("round %d: %d rows, and error %v", round, len(got), err)
		}
		result.Release()
		if cancel(); all.open.Load() != 0 {
			t.Errorf("round %d: %d readers are still open", round, all.open.Load())
		}
	}
}

func TestASharedSubplanIsReadNoFurtherThanItsUses(t *testing.T) {
	endless := batches(-1, everyKey)
	subplan := &plan.Subplan{Name: "s", Root: scan(anyhow(1), endless)}
	first := func(n int64) plan.Node {
		return must(plan.NewLimit(must(plan.NewShared(subplan, subplan.Root.Columns(), []int{0})), n, 0))
	}
	got, _ := mustRun(t, must(plan.NewUnion(first(2), first(2500))), exec.Options{})
	if len(got) != 2502 || !slices.Equal(got[:4], []int64{0, 4, 0, 4}) || endless.opened.Load() != 1 {
		t.Errorf("%d rows from %d readers", len(got), endless.opened.Load())
	}
}

func TestASharedBroadcastMergesItsInputs(t *testing.T) {
	rows := scan(anyhow(2), fixed([]int64{3, 1}, []int64{4, 2}))
	order := plan.SortKey{Expr: key(rows)}
	subplan := &plan.Subplan{Name: "b", Root: shuffle(must(plan.NewPartitionSort(rows, -1, order)), plan.ExchangeBroadcast, anyhow(2), order)}
	for _, probe := range []plan.Node{subplan.Root, must(plan.NewShared(subplan, rows.Columns(), []int{0}))} {
		build := scan(anyhow(2), fixed(sequence(1, 5), sequence(1, 5)))
		join := must(plan.NewHashJoin(probe, build, plan.JoinSpec{Kind: plan.Inner, Keys: []plan.JoinKey{{Left: key(probe), Right: key(build)}}}))
		got, _ := mustRun(t, must(plan.NewProject(must(plan.NewPartitionLimit(join, 2)), plan.Keep(key(probe))...)), exec.Options{})
		if want := []int64{1, 2, 1, 2}; !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", probe, got, want)
		}
	}
}
