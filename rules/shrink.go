package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The rules here see a plan whose exchanges are placed, and drop rows before they move.
// What they add keeps each remaining row in its partition and its order, so every layout still holds.

// limitGroups rests on a row's rank in its own partition being at most its rank among all rows. A row that ranks too
// low there is dropped by the filter anyway, and it comes after every row that is kept, so it changes none of their ranks.
var limitGroups = define("LimitGroups", "keeps only the first rows of each group before a ranking window's exchange", func(r *run, f *plan.Filter) (plan.Node, error) {
	w, ok := f.Input().(*plan.Window)
	// The rows that are left to be dropped get other ranks, which a condition that can fail might notice.
	if !ok || !r.harmless(f.Condition()) || r.impure(w) || !slice.Every(w.Measures(), looksBack) {
		return f, nil
	}
	spec := plan.GroupLimitSpec{PartitionBy: w.PartitionBy(), OrderBy: w.OrderBy()}
	for _, m := range w.Measures() {
		if count, ok := r.highestAllowed(f.Condition(), m.Column); ok && m.Func != plan.Lag && (spec.Rank == "" || count < spec.Count) {
			spec.Rank, spec.Count = m.Func, count
		}
	}
	// With no order every row has rank 1.
	if spec.Rank == "" || spec.Rank != plan.RowNumber && len(spec.OrderBy) == 0 {
		return f, nil
	}
	input, err := limitedBeforeMoving(w.Input(), spec, false)
	if input == nil {
		return f, err
	}
	r.because("a row whose %s in its own partition is over %d cannot pass %v", spec.Rank, spec.Count, f.Condition())
	window, err := w.WithInputs(input)
	if err != nil {
		return nil, err
	}
	return f.WithInputs(window)
})

// looksBack reports whether a measure depends only on the rows before the current one.
func looksBack(m plan.Measure) bool {
	return m.Func == plan.RowNumber || m.Func == plan.Rank || m.Func == plan.DenseRank || m.Func == plan.Lag
}

// highestAllowed returns a bound on an int64 column in the rows that pass a condition.
func (r *run) highestAllowed(condition plan.Expr, column *plan.Column) (int64, bool) {
	intervals := r.facts.Allowed(condition, column).Closed(column.Type()).Intervals
	if len(intervals) == 0 {
		return 0, false
	}
	high, ok := intervals[len(intervals)-1].High.Value.As(column.Type())
	if !ok || high.IsNull() {
		return 0, false
	}
	return max(high.Int(), 0), true
}

// limitedBeforeMoving puts a group limit below the exchange and the sorts that feed a window, or gives nil if no exchange does.
func limitedBeforeMoving(node plan.Node, spec plan.GroupLimitSpec, moves bool) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.GroupLimit:
		return nil, nil
	case *plan.Exchange:
		if !moves {
			return limitedBelow(n, spec, movesRows(n))
		}
	case *plan.PartitionSort:
		if _, top := n.Top(); !top {
			return limitedBelow(n, spec, moves)
		}
	}
	if !moves {
		return nil, nil
	}
	return plan.NewGroupLimit(node, spec)
}

func limitedBelow(node plan.Node, spec plan.GroupLimitSpec, moves bool) (plan.Node, error) {
	input, err := limitedBeforeMoving(node.Inputs()[0], spec, moves)
	if input == nil || err != nil {
		return nil, err
	}
	return node.WithInputs(input)
}

// movesRows is false for an exchange that only hands whole partitions on.
func movesRows(e *plan.Exchange) bool {
	return e.Spec().Kind != plan.ExchangeGroup || plan.Partitions(e) == 1
}

// dropNullKeys is sound because = is never true of a null, so the row matches nothing, and the join does not keep it.
var dropNullKeys = define("DropNullKeys", "drops the rows whose join key is null before they move", func(r *run, j *plan.HashJoin) (_ plan.Node, err error) {
	if r.readsPartitionID {
		return j, nil // a round robin below would deal the other rows differently
	}
	inputs := inspect.InputsOf(j)
	for _, key := range j.Spec().Keys {
		for side, e := range []plan.Expr{key.Left, key.Right} {
			if key.NullsMatch || joinkind.KeepsUnmatched(j.Kind(), side) || r.traits.Of(e).Impure {
				continue
			}
			for _, c := range plan.ColumnsOf(e) {
				if !scalar.AlwaysNull(e, []*plan.Column{c}) {
					continue
				}
				if inputs[side], err = r.withoutNulls(inputs[side], c, nil); err != nil {
					return nil, err
				}
			}
		}
	}
	return inspect.WithInputs(j, inputs...)
})

// withoutNulls filters out a column's nulls below the first exchange that would move them. That is the nearest one above
// node, unless there is another below.
func (r *run) withoutNulls(node plan.Node, c *plan.Column, nearest *plan.Exchange) (plan.Node, error) {
	if side, source := sourceOf(node, c); source != nil {
		e, _ := node.(*plan.Exchange)
		if e != nil && !movesRows(e) {
			e = nil
		}
		inputs := inspect.InputsOf(node)
		var err error
		if inputs[side], err = r.withoutNulls(inputs[side], source, e); err != nil {
			return nil, err
		}
		if inputs[side] != node.Inputs()[side] {
			return inspect.WithInputs(node, inputs...)
		}
	}
	if nearest == nil || seemsFull(node, c) || r.facts.NeverNull(node, c) || !r.likelyHasNulls(node, c) {
		return node, nil
	}
	isNull, err := plan.NewCall(plan.OpIsNull, c)
	if err != nil {
		return nil, err
	}
	notNull, err := plan.NewCall(plan.OpNot, isNull)
	if err != nil {
		return nil, err
	}
	r.because("rows in which %v is null match nothing, so they do not move", c)
	return plan.NewFilter(node, notNull)
}

// likelyHasNulls also holds for a large input whose files say nothing of the column, as the test costs little.
func (r *run) likelyHasNulls(node plan.Node, c *plan.Column) bool {
	const leastShare, leastRows = 0.02, 1000
	rows := r.estimates.Of(node)
	if values := rows.Column(c); values.NullShare > 0 || rows.Rows < leastRows {
		return values.NullShare >= leastShare
	}
	table, name := originOf(node, c)
	if table == nil || table.Source() == nil {
		return false
	}
	_, measured := table.Statistics().Columns[name]
	return !measured
}

// seemsFull reports, with no estimate, that a column is copied from one whose statistics count no null.
func seemsFull(node plan.Node, c *plan.Column) bool {
	table, name := originOf(node, c)
	if table == nil {
		return false
	}
	stated, measured := table.Statistics().Columns[name]
	return measured && stated.NullShare == 0
}

// originOf follows sourceOf to a table's column. It gives a nil table if that leads to none.
func originOf(node plan.Node, c *plan.Column) (*plan.Table, string) {
	if scan, ok := node.(*plan.Scan); ok {
		return scan.Table(), c.Name()
	}
	if side, source := sourceOf(node, c); source != nil {
		return originOf(node.Inputs()[side], source)
	}
	return nil, ""
}

// sourceOf returns the input and the column that a column is copied from, if dropping that input's rows by it
// drops just the node's rows that have the same value.
func sourceOf(node plan.Node, c *plan.Column) (side int, source *plan.Column) {
	var projections []plan.Projection
	switch n := node.(type) {
	case *plan.Exchange, *plan.SendFilter, *plan.ApplyFilter:
		return 0, c
	case *plan.Filter:
		if !plan.IsVolatile(n.Condition()) {
			return 0, c
		}
	case *plan.Project:
		projections = n.Projections()
	case *plan.HashAggregate:
		projections = n.Keys()
	case *plan.HashJoin:
		for side, input := range n.Inputs() {
			if slices.Contains(input.Columns(), c) && !joinkind.Pads(n.Kind(), side) && !plan.IsVolatile(n.Spec().Residual) {
				return side, c
			}
		}
	}
	for _, p := range projections {
		if plan.IsVolatile(p.Expr) {
			return 0, nil
		}
		if p.Column == c {
			source, _ = p.Expr.(*plan.Column)
		}
	}
	return 0, source
}
