package bind

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// settle makes the input give the same rows each time that it runs, for the domain to have all of their values.
func (d *decorrelator) settle() {
	readsUnsteady := func() bool { return len(among(d.outer, unsteady(d.base))) > 0 }
	if columns, decides := unsteadiness(d.base); decides && !d.settled || len(among(d.outer, columns)) > 0 {
		d.rebase(d.repeatable(d.aggregatedInOrder(d.base)))
	} else if !d.settled {
		d.rebase(d.repeatable(d.base))
	}
	if d.settled = true; readsUnsteady() {
		fail("a subquery of this form is not supported on %v, whose value may differ between two runs of the query", among(d.outer, unsteady(d.base))[0])
	}
}

// rebase replaces the input by a plan with the same columns.
func (q *enclosing) rebase(base plan.Node) {
	var rebased func(n plan.Node) plan.Node
	rebased = func(n plan.Node) plan.Node {
		if n == q.base {
			return base
		}
		return q.over(n, append([]plan.Node{rebased(n.Inputs()[0])}, n.Inputs()[1:]...)...)
	}
	if base != q.base {
		q.node, q.base = rebased(q.node), base
	}
}

// aggregatedInOrder computes the aggregates that depend on the order of their rows in windows, which can fix one.
func (b *Binder) aggregatedInOrder(n plan.Node) plan.Node {
	inputs := slice.Map(n.Inputs(), b.aggregatedInOrder)
	op, ok := operatorOf(n).(*plan.Aggregate)
	if !ok || !slices.ContainsFunc(op.Measures(), dependsOnOrder) {
		return b.overIfChanged(n, inputs)
	}
	measures, results := slices.Clone(op.Measures()), plan.Keep(n.Columns()...)
	var windowed []plan.Measure
	for i, m := range measures {
		if !dependsOnOrder(m) {
			continue
		}
		picked := m.Column
		if entry := function.MeasureNamed(m.Func); entry != nil && entry.Counts { // of no rows, it is 0
			picked = twin(m.Column)
			results[len(op.Keys())+i].Expr = call(plan.OpCoalesce, picked, integer(0))
		}
		m.Column, m.Frame = twin(m.Column), plan.Frame{Unit: plan.FrameRows, End: plan.FrameBound{Kind: plan.UnboundedFollowing}}
		windowed, measures[i] = append(windowed, m), plan.Measure{Column: picked, Func: plan.Min, Args: []plan.Expr{m.Column}}
	}
	rows := b.keep(inputs[0], among(inputs[0].Columns(), plan.ColumnsOf(exprsOf(n)...)))
	return b.project(b.aggregate(b.window(rows, inspect.Projected(op.Keys()), nil, windowed...), op.Keys(), measures...), results...)
}

func (b *Binder) overIfChanged(n plan.Node, inputs []plan.Node) plan.Node {
	if slices.Equal(inputs, n.Inputs()) {
		return n
	}
	return b.over(n, inputs...)
}

// dependsOnOrder holds for a sum of floats, which rounds by the order of its rows, and for string_agg, which shows it.
func dependsOnOrder(m plan.Measure) bool {
	entry := function.MeasureNamed(m.Func)
	if entry == nil || entry.Varies != function.InRounding {
		return entry == nil || entry.Varies == function.WithOrder
	}
	// The average of integers is a float, but their total is exact.
	return arrow.IsFloating(m.Column.Type().ID()) && (m.Func != plan.Avg || arrow.IsFloating(m.Args[0].Type().ID()))
}

// repeatable breaks the ties that a limit or a window would break by chance. Rows that still tie are alike in every column.
func (b *Binder) repeatable(n plan.Node) plan.Node {
	if slices.ContainsFunc(exprsOf(n), callsVolatileFunction) {
		fail("a volatile function is not supported here: a subquery of this form needs the same rows twice")
	}
	inputs := slice.Map(n.Inputs(), b.repeatable)
	switch op := operatorOf(n).(type) {
	case *plan.Limit:
		l := (&decorrelator{enclosing: b.enclose(n)}).lift(inputs[0], true)
		return b.keep(b.over(n, b.sort(l.node, total(l.order, n.Columns()))), n.Columns())
	case *plan.Window:
		// A total order leaves a row no peers, so it is only for the functions that do not ask for them.
		byRow := slices.DeleteFunc(slices.Clone(op.Measures()), func(m plan.Measure) bool { return !countsRows(m) })
		if len(byRow) > 0 {
			node := inputs[0]
			if byPeers := slices.DeleteFunc(slices.Clone(op.Measures()), countsRows); len(byPeers) > 0 {
				node = b.window(node, op.PartitionBy(), op.OrderBy(), byPeers...)
			}
			return b.keep(b.window(node, op.PartitionBy(), total(op.OrderBy(), inputs[0].Columns()), byRow...), n.Columns())
		}
	}
	return b.overIfChanged(n, inputs)
}

// total appends the columns that an order lacks.
func total(order []plan.SortKey, columns []*plan.Column) []plan.SortKey {
	order = slices.Clip(order)
	for _, c := range without(columns, inspect.BareColumns(inspect.SortExprs(order))) {
		order = append(order, plan.SortKey{Expr: c})
	}
	return order
}

// countsRows reports whether a window function goes by the rows' positions, and not by which of them tie.
func countsRows(m plan.Measure) bool {
	switch m.Func {
	case plan.RowNumber, plan.Ntile, plan.Lag, plan.Lead:
		return true
	case plan.Rank, plan.DenseRank, plan.PercentRank, plan.CumeDist:
		return false
	}
	return m.Frame.Unit == plan.FrameRows
}

func callsVolatileFunction(e plan.Expr) bool {
	return scalar.AnyCall(e, func(c *plan.Call) bool { return c.Function() != nil && c.Function().Volatile })
}

// unsteady returns the columns of a plan that may differ from one run to the next even once it is repeatable.
func unsteady(n plan.Node) []*plan.Column {
	columns, _ := unsteadiness(n)
	return columns
}

// unsteadiness also reports whether such a column decides which rows there are, as in having sum(f) > 1.
func unsteadiness(n plan.Node) (columns []*plan.Column, decides bool) {
	for _, input := range n.Inputs() {
		own, below := unsteadiness(input)
		columns, decides = append(columns, own...), decides || below
	}
	projections := func(all []plan.Projection) {
		for _, p := range all {
			if readsAny(columns, p.Expr) || callsVolatileFunction(p.Expr) {
				columns = append(columns, p.Column)
			}
		}
	}
	measures := func(all []plan.Measure, isWindow bool) {
		for _, m := range all {
			if dependsOnOrder(m) && (!isWindow || !countsRows(m)) || readsAny(columns, m.Args...) {
				columns = append(columns, m.Column)
			}
		}
	}
	switch op := operatorOf(n).(type) {
	case *plan.Filter, *plan.Join, *plan.Sort:
		decides = decides || columns != nil && readsAny(columns, exprsOf(n)...)
	case *plan.Project:
		projections(op.Projections())
	case *plan.Aggregate:
		projections(op.Keys())
		measures(op.Measures(), false)
	case *plan.Window:
		measures(op.Measures(), true)
	case *plan.Unnest:
		projections([]plan.Projection{{Column: op.Element(), Expr: op.List()}})
	case *plan.Union:
		for _, input := range n.Inputs() {
			for k, c := range input.Columns() {
				projections([]plan.Projection{{Column: n.Columns()[k], Expr: c}})
			}
		}
	}
	return among(n.Columns(), columns), decides
}
