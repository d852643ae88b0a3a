package operator_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/plan"
)

func naiveJoin(spec plan.JoinSpec, left, right []row) (rows []row) {
	matches := func(l, r row) bool {
		for i, key := range spec.Keys {
			if l[i] != r[i] || l[i] == null && !key.NullsMatch {
				return false
			}
		}
		return spec.Residual == nil || l[atV] != null && r[atV] != null && l[atV] < r[atV]
	}
	kind, padding, rightMatched := spec.Kind, row{null, null, null, null}, make([]bool, len(right))
	for _, l := range left {
		matched := false
		for i, r := range right {
			if matches(l, r) {
				matched, rightMatched[i] = true, true
				if kind != plan.Semi && kind != plan.Anti && kind != plan.Mark {
					rows = append(rows, slices.Concat(l, r))
				}
			}
		}
		if kind == plan.Semi && matched || kind == plan.Anti && !matched {
			rows = append(rows, slices.Clone(l))
		} else if kind == plan.Mark {
			rows = append(rows, append(slices.Clone(l), map[bool]int64{true: 1}[matched]))
		} else if !matched && (kind == plan.Left || kind == plan.Full || kind == plan.Single) {
			rows = append(rows, slices.Concat(l, padding))
		}
	}
	for i, r := range right {
		if !rightMatched[i] && (kind == plan.Right || kind == plan.Full) {
			rows = append(rows, slices.Concat(padding, r))
		}
	}
	return rows
}

func specOf(kind plan.JoinKind) plan.JoinSpec {
	if kind == plan.Mark {
		return plan.JoinSpec{Kind: kind, Mark: plan.NewColumn("", "mark", arrow.FixedWidthTypes.Boolean)}
	}
	return plan.JoinSpec{Kind: kind}
}

func (f fixture) joinSpec(left, right table) plan.JoinSpec {
	spec := specOf(plan.JoinKind(f.IntN(7)))
	spec.BuildLeft = f.IntN(2) == 0
	spec.Keys = []plan.JoinKey{
		{Left: left.k, Right: right.k, NullsMatch: f.IntN(2) == 0},
		{Left: call(plan.OpNegate, left.j), Right: call(plan.OpNegate, right.j), NullsMatch: f.IntN(2) == 0},
	}[:[]int{0, 1, 1, 1, 2, 2}[f.IntN(6)]]
	if f.IntN(2) == 0 {
		spec.Residual = call(plan.OpLess, left.v, []plan.Expr{right.v, call(plan.OpAbs, right.v)}[f.IntN(2)])
	}
	return spec
}

func TestJoinAgreesWithNestedLoops(t *testing.T) {
	sizes := []int{0, 1, 3, 3, 20, 20, 60, 220}
	eachSeed(t, 900, anyLimit, func(f fixture) {
		keyType, spread := f.keyType(), []int64{1, 5, 30, 400}[f.IntN(4)]
		left, right := f.table(keyType, sizes[f.IntN(len(sizes))], spread), f.table(keyType, sizes[f.IntN(len(sizes))], spread)
		if keyType == int64Type && f.IntN(2) == 0 {
			for _, side := range []table{left, right} { // keys that occur once
				for i, k := range f.Perm(len(side.rows)) {
					side.rows[i][atK] = int64(k) << (spread / 10)
				}
			}
		}
		spec := f.joinSpec(left, right)
		if spec.Kind == plan.Left && len(naiveJoin(spec, left.rows, right.rows)) == len(left.rows) {
			spec.Kind = plan.Single
		}
		node, want := must(plan.NewHashJoin(left.node, right.node, spec)), naiveJoin(spec, left.rows, right.rows)
		f.env.Unread = map[*plan.Column]bool{}
		for i, c := range node.Columns() {
			if f.env.Unread[c] = f.IntN(5) == 0; f.env.Unread[c] {
				for _, r := range want {
					r[i] = null
				}
			}
		}
		f.wantRows(node, f.read(operator.Join(node, f.stream(left), f.stream(right), f.env)), want)
	})
}

func TestOneKeyWithMoreRowsThanABatch(t *testing.T) {
	eachSeed(t, 30, anyLimit, func(f fixture) {
		left, right := f.table(int64Type, 4, 1), f.table(int64Type, 2*stream.BatchRows+3, 1)
		if f.IntN(2) == 0 {
			left, right = right, left
		}
		spec := f.joinSpec(left, right)
		node := must(plan.NewHashJoin(left.node, right.node, spec))
		f.wantRows(node, f.read(operator.Join(node, f.stream(left), f.stream(right), f.env)), naiveJoin(spec, left.rows, right.rows))
	})
}

func TestPartitionsProbeOneSharedBuildAtOnce(t *testing.T) {
	eachSeed(t, 40, anyLimit, func(f fixture) {
		keyType := f.keyType()
		left, right := f.table(keyType, 90, 9), f.table(keyType, 30, 9)
		spec := f.joinSpec(left, right)
		if spec.BuildLeft = false; spec.Kind == plan.Right || spec.Kind == plan.Full {
			spec.Kind = plan.Inner
		}
		node := must(plan.NewHashJoin(left.node, right.node, spec))
		build := operator.NewSharedBuild(node, f.stream(right), f.env)
		defer build.Close()
		var outputs [3][]arrow.RecordBatch
		var probes sync.WaitGroup
		for p := range outputs {
			part := left
			part.rows = left.rows[30*p:][:30]
			probe := build.Probe(f.stream(part), f.env)
			probes.Go(func() { outputs[p] = must(stream.Collect(f.Context(), probe)) })
		}
		probes.Wait()
		f.wantRows(node, f.read(stream.Of(slices.Concat(outputs[:]...)...)), naiveJoin(spec, left.rows, right.rows))
	})
}

func TestARepeatedWideRowComesInSmallBatches(t *testing.T) {
	f := newFixture(t, 0, 0)
	many := f.table(int64Type, 150, 1)
	wide := columntest.Batch(columntest.FromJSON(t, stringType, `["`+strings.Repeat("x", 1<<20)+`"]`))
	node := must(plan.NewHashJoin(plan.NewEmpty(plan.NewColumn("", "s", stringType)), many.node, plan.JoinSpec{}))
	join, rows := operator.Join(node, stream.Of(wide), f.stream(many), f.env), int64(0)
	defer join.Close()
	err := stream.Each(t.Context(), join, func(batch arrow.RecordBatch) error {
		if rows += batch.NumRows(); column.Size(batch) > 40<<20 {
			t.Errorf("a batch has %d bytes", column.Size(batch))
		}
		return nil
	})
	if err != nil || rows != 150 {
		t.Errorf("got %d rows and error %v, want 150 rows", rows, err)
	}
}

// gated is an input that gives nothing until its gate is closed.
type gated struct {
	stream.Stream
	reading, gate chan struct{}
}

func (s gated) Read(ctx context.Context) (arrow.RecordBatch, error) {
	select {
	case s.reading <- struct{}{}:
	default:
	}
	select {
	case <-s.gate:
		return s.Stream.Read(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestASharedBuildOutlivesThePartitionThatStartedIt(t *testing.T) {
	for _, finishes := range []bool{true, false} {
		f := newFixture(t, 0, 0)
		left, right := f.table(int64Type, 9, 3), f.table(int64Type, 9, 3)
		node := must(plan.NewHashJoin(left.node, right.node, plan.JoinSpec{}))
		input := gated{f.stream(right), make(chan struct{}, 1), make(chan struct{})}
		build := operator.NewSharedBuild(node, input, f.env)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-input.reading
			cancel()
		}()
		if err := failure(ctx, build.Probe(f.stream(left), f.env)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want cancellation", err)
		}
		if finishes {
			close(input.gate)
			f.wantRows(node, f.read(build.Probe(f.stream(left), f.env)), naiveJoin(node.Spec(), left.rows, right.rows))
		}
		build.Close() // also stops a build that is still waiting
	}
}
