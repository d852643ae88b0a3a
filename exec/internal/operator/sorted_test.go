package operator_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// byColumns compares rows by the columns from first on.
func byColumns(first int, ordering layout.Ordering) func(a, b row) int {
	return func(a, b row) int {
		for i, order := range ordering {
			x, y := a[first+i], b[first+i]
			c := cmp.Compare(x, y)
			if hasNull := x == null || y == null; hasNull && !order.NullsFirst || !hasNull && order.Descending {
				c = -c
			}
			if c != 0 {
				return c
			}
		}
		return 0
	}
}

func (f fixture) directions(keys int) (ordering layout.Ordering) {
	for range keys {
		ordering = append(ordering, layout.Order{Descending: f.IntN(4) == 0, NullsFirst: f.IntN(2) == 0})
	}
	return ordering
}

func (f fixture) mergeSpec(left, right table) plan.JoinSpec {
	spec := f.joinSpec(left, right)
	spec.Keys = []plan.JoinKey{
		{Left: left.k, Right: right.k, NullsMatch: f.IntN(2) == 0},
		{Left: left.j, Right: right.j, NullsMatch: f.IntN(2) == 0},
	}[:max(len(spec.Keys), 1)]
	spec.Sorted = f.directions(len(spec.Keys))
	return spec
}

func TestMergeJoinAgreesWithNestedLoopsAndKeepsOrder(t *testing.T) {
	sizes := []int{0, 1, 3, 20, 20, 60, 220}
	eachSeed(t, 900, anyLimit, func(f fixture) {
		keyType, spread := f.keyType(), []int64{1, 5, 30, 400}[f.IntN(4)]
		left, right := f.table(keyType, sizes[f.IntN(len(sizes))], spread), f.table(keyType, sizes[f.IntN(len(sizes))], spread)
		spec := f.mergeSpec(left, right)
		slices.SortFunc(left.rows, byColumns(0, spec.Sorted))
		slices.SortFunc(right.rows, byColumns(0, spec.Sorted))
		want := naiveJoin(spec, left.rows, right.rows)
		if spec.Kind == plan.Left && len(want) == len(left.rows) {
			spec.Kind = plan.Single
		}
		node := must(plan.NewHashJoin(left.node, right.node, spec))
		got := f.read(operator.Join(node, f.stream(left), f.stream(right), f.env))
		first, outer := 0, spec.Kind == plan.Left || spec.Kind == plan.Right || spec.Kind == plan.Single
		if spec.Kind == plan.Right {
			first = len(left.node.Columns())
		}
		if spec.Kind != plan.Full && (!outer || spec.Residual == nil) && !slices.IsSortedFunc(got, byColumns(first, spec.Sorted)) {
			f.Errorf("%v gives rows out of order", node)
		}
		f.wantRows(node, got, want)
	})
}

func TestMergeJoinOfUnsortedRowsEnds(t *testing.T) {
	eachSeed(t, 100, anyLimit, func(f fixture) {
		left, right := f.table(int64Type, 100, 8), f.table(int64Type, 100, 8)
		node := must(plan.NewHashJoin(left.node, right.node, f.mergeSpec(left, right)))
		if err := failure(f.Context(), operator.Join(node, f.stream(left), f.stream(right), f.env)); err != nil {
			f.Error(err)
		}
	})
}

func TestStreamAggregateAgreesWithAMapOfGroups(t *testing.T) {
	eachSeed(t, 200, anyLimit, func(f fixture) {
		input := f.table(f.keyType(), []int{0, 1, 10, 10, 300, 300, 300, 12000}[f.IntN(8)], []int64{1, 5, 100, 1e4}[f.IntN(4)])
		keyColumns := []int{atK, atJ}[:1+f.IntN(2)]
		inOrder := byColumns(0, f.directions(len(keyColumns)))
		slices.SortFunc(input.rows, inOrder)
		node, want := aggregateNode(input, keyColumns, input.measures(false)...), naiveAggregate(input.rows, keyColumns, false)
		slices.SortFunc(want, inOrder)
		f.wantInOrder(node, f.read(operator.Aggregate(must(node.Streamed()), f.stream(input), f.env)), want)

		final := must(node.Split())
		partial := operator.Aggregate(must(final.Input().(*plan.HashAggregate).Streamed()), f.stream(input), f.env)
		f.wantInOrder(final, f.read(operator.Aggregate(must(final.Streamed()), partial, f.env)), want)
	})
}

func TestSortedOperatorsHoldOnlyABatch(t *testing.T) {
	const rows, mostBytes = 200_000, 400_000
	f := newFixture(t, 0, 0)
	left, right := f.table(int64Type, rows, 1), f.table(int64Type, rows, 1)
	for i := range rows {
		left.rows[i][atK], right.rows[i][atK] = int64(i), int64(i/2)
	}
	join := must(plan.NewHashJoin(left.node, right.node, plan.JoinSpec{Keys: []plan.JoinKey{{Left: left.k, Right: right.k}}, Sorted: layout.Ordering{{}}}))
	groups := must(aggregateNode(table{node: join}, []int{atK}, left.measures(false)[0]).Streamed())
	output := operator.Aggregate(groups, operator.Join(join, f.stream(left), f.stream(right), f.env), f.env)
	defer output.Close()
	var count, most int64
	err := stream.Each(t.Context(), output, func(batch arrow.RecordBatch) error {
		count, most = count+batch.NumRows(), max(most, f.env.Budget.Used())
		return nil
	})
	if err != nil || count != rows/2 || most == 0 || most > mostBytes {
		t.Errorf("got %d groups in up to %d bytes, and error %v", count, most, err)
	}
}
