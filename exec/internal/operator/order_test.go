package operator_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (f fixture) order() layout.Order {
	return layout.Order{Descending: f.IntN(2) == 0, NullsFirst: f.IntN(2) == 0}
}

// sortedRows sorts stably by the first columns.
func sortedRows(rows []row, order ...layout.Order) []row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b row) int {
		for i, o := range order {
			reversed := o.Descending
			if a[i] == null || b[i] == null {
				reversed = !o.NullsFirst
			}
			if c := cmp.Compare(a[i], b[i]); c != 0 && reversed {
				return -c
			} else if c != 0 {
				return c
			}
		}
		return 0
	})
}

func TestSortIsStableWithAndWithoutSpills(t *testing.T) {
	for _, limit := range []int64{0, 1, 200_000} {
		eachSeed(t, 50, limit, func(f fixture) {
			input := f.table(f.keyType(), []int{0, 1, 100, 100, 100, 22000}[f.IntN(6)], []int64{3, 1000, 1e15}[f.IntN(3)])
			first, second, top := f.order(), f.order(), []int64{-1, -1, 0, 1, 50, 5000}[f.IntN(6)]
			computed := call(plan.OpAdd, input.j, literal(1))
			node := must(plan.NewPartitionSort(input.node, top, plan.SortKey{Expr: input.k, Order: first}, plan.SortKey{Expr: computed, Order: second}))
			want := sortedRows(input.rows, first, second)
			if top >= 0 {
				want = want[:min(int(top), len(want))]
			}
			f.wantInOrder(node, f.read(operator.Sort(node, f.stream(input), f.env)), want)
			if spilled := f.env.Spill.Bytes() > 0; len(input.rows) > 100 && top < 0 && spilled != (limit > 0) {
				f.Errorf("with a limit of %d, spilled is %v", limit, spilled)
			}
		})
	}
}

func TestSortMergesManyRunsInPasses(t *testing.T) {
	slow.Skip(t)
	f := newFixture(t, 0, 1)
	input := f.table(int64Type, 4500, 50)
	var runs []arrow.RecordBatch
	for _, batch := range must(stream.Collect(t.Context(), f.stream(input))) {
		for i := range batch.NumRows() {
			runs = append(runs, batch.NewSlice(i, i+1))
		}
		batch.Release()
	}
	node := must(plan.NewPartitionSort(input.node, -1, plan.SortKey{Expr: input.k}))
	f.wantInOrder(node, f.read(operator.Sort(node, stream.Of(runs...), f.env)), sortedRows(input.rows, layout.Order{}))
}

func TestMergeBreaksTiesByInput(t *testing.T) {
	eachSeed(t, 60, 0, func(f fixture) {
		keyType, order := f.keyType(), layout.Ordering{f.order(), f.order()}
		var inputs []stream.Stream
		var all []row
		for range f.IntN(8) {
			input := f.table(keyType, f.IntN(1<<f.IntN(13)), 40)
			input.rows = sortedRows(input.rows, order...)
			inputs, all = append(inputs, f.stream(input)), append(all, input.rows...)
		}
		f.wantInOrder(nil, f.read(operator.Merge(inputs, []int{atK, atJ}, order, f.env.Allocator)), sortedRows(all, order...))
	})
}

func naiveWindow(rows []row, partitioned, ordered, distinct bool) (result []row) {
	for i, r := range rows {
		start, firstPeer, frameEnd, end := i, i, i, i
		inWindow := func(at int) bool { return at >= 0 && at < len(rows) && (!partitioned || rows[at][atK] == r[atK]) }
		isPeer := func(at int) bool { return inWindow(at) && (!ordered || rows[at][atJ] == r[atJ]) }
		for ; inWindow(start - 1); start-- {
		}
		for ; isPeer(firstPeer - 1); firstPeer-- {
		}
		for ; isPeer(frameEnd); frameEnd++ {
		}
		for ; inWindow(end); end++ {
		}
		denseRank, lag, lead := int64(1), int64(null), r[atID]
		for at := start + 1; at <= firstPeer; at++ {
			if rows[at][atJ] != rows[at-1][atJ] {
				denseRank++
			}
		}
		if i-2 >= start {
			lag = rows[i-2][atK]
		}
		if i+1 < end {
			lead = rows[i+1][atV]
		}
		ranks := row{int64(i - start + 1), int64(firstPeer - start + 1), denseRank, lag, lead}
		result = append(result, slices.Concat(r, ranks, naiveMeasures(rows[start:frameEnd], distinct)))
	}
	return result
}

func TestWindowAgreesWithItsDefinition(t *testing.T) {
	eachSeed(t, 300, 0, func(f fixture) {
		input := f.table(f.keyType(), f.IntN(1<<f.IntN(9)), []int64{1, 4, 50}[f.IntN(3)])
		partitioned, ordered, distinct := f.IntN(2) == 0, f.IntN(3) > 0, f.IntN(2) == 0
		var partitionBy []plan.Expr
		var orderBy []plan.SortKey
		slices.SortStableFunc(input.rows, func(a, b row) int { return cmp.Compare(a[atJ], b[atJ]) })
		if ordered {
			orderBy = []plan.SortKey{{Expr: input.j, Order: layout.Order{NullsFirst: true}}}
		}
		if partitioned {
			partitionBy, input.rows = []plan.Expr{input.k}, sortedRows(input.rows, f.order())
		}
		node := must(plan.NewWindow(input.node, partitionBy, orderBy, append([]plan.Measure{
			must(plan.NewMeasure("number", plan.RowNumber)), must(plan.NewMeasure("rank", plan.Rank)), must(plan.NewMeasure("dense", plan.DenseRank)),
			must(plan.NewMeasure("lag", plan.Lag, input.k, literal(2))), must(plan.NewMeasure("lead", plan.Lead, input.v, literal(1), input.id)),
		}, input.measures(distinct)...)...))
		f.wantInOrder(node, f.read(operator.Window(node, f.stream(input), f.env)), naiveWindow(input.rows, partitioned, ordered, distinct))
	})
}

func TestARunningSumMayOverflowWithinAFrame(t *testing.T) {
	const big = 1<<63 - 1
	f := newFixture(t, 0, 0)
	input := f.table(int64Type, 0, 1)
	input.rows = []row{{0, 0, big, 0}, {0, 0, big, 1}, {0, 0, -big, 2}, {0, 1, big, 3}, {0, 1, -big, 4}, {0, 2, -big, 5}}
	node := must(plan.NewWindow(input.node, nil, []plan.SortKey{{Expr: input.j}}, must(plan.NewMeasure("s", plan.Sum, input.v))))
	var want []row
	for i, sum := range []int64{big, big, big, big, big, 0} {
		want = append(want, append(slices.Clone(input.rows[i]), sum))
	}
	f.wantInOrder(node, f.read(operator.Window(node, f.stream(input), f.env)), want)
}

func TestRunningAveragesAndFloatSums(t *testing.T) {
	f := newFixture(t, 0, 0)
	at, x := plan.NewColumn("", "at", int64Type), plan.NewColumn("", "x", arrow.PrimitiveTypes.Float64)
	input := columntest.Batch(columntest.FromJSON(t, at.Type(), `[0, 1, 2, 2, 10]`), columntest.FromJSON(t, x.Type(), `[null, 1.5, null, 3.5, null]`))
	node := must(plan.NewWindow(plan.NewEmpty(at, x), nil, []plan.SortKey{{Expr: at}},
		must(plan.NewMeasure("a", plan.Sum, x)), must(plan.NewMeasure("b", plan.Avg, x)), must(plan.NewMeasure("c", plan.Avg, at))))
	batches := must(stream.Collect(t.Context(), operator.Window(node, stream.Of(input), f.env)))
	defer stream.Release(batches)
	for i, want := range []string{"[(null) 1.5 5 5 5]", "[(null) 1.5 2.5 2.5 2.5]", "[0 0.5 1.25 1.25 3]"} {
		if got := batches[0].Column(2 + i).String(); got != want {
			t.Errorf("%v: got %s, want %s", node.Measures()[i], got, want)
		}
	}
}
