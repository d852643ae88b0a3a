package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// dropNeedlessGrouping removes a grouping whose groups have one row each, and a distinct whose work is done again.
var dropNeedlessGrouping = define("DropNeedlessGrouping", "removes a grouping on a unique key, and a distinct below another", func(r *run, a *plan.Aggregate) (plan.Node, error) {
	if r.impure(a) {
		return a, nil
	}
	if keys := inspect.Exprs(a)[:len(a.Keys())]; len(keys) > 0 && r.facts.Unique(a.Input(), keys) {
		if next, err := ungrouped(a); next != nil || err != nil {
			r.because("the rows are already unique on %s", listOf(keys))
			return next, err
		}
	}
	if !slice.Every(a.Measures(), eager.IgnoresDuplicates) {
		return a, nil
	}
	input, err := r.withoutDistinct(a.Input())
	if err != nil {
		return nil, err
	}
	return inspect.WithInputs(a, input)
})

// ungrouped computes an aggregate whose groups have one row each, or gives nil if it cannot.
func ungrouped(a *plan.Aggregate) (plan.Node, error) {
	projections := slices.Clone(a.Keys())
	for _, m := range a.Measures() {
		one, zero := plan.LiteralOf(layout.Int(1)), plan.LiteralOf(layout.Int(0))
		var value plan.Expr = one
		var err error
		switch {
		case m.Func == plan.Min || m.Func == plan.Max || m.Func == plan.Sum || m.Func == plan.Avg:
			value = m.Args[0]
		case m.Func != plan.Count:
			return nil, nil
		case len(m.Args) > 0:
			if value, err = plan.NewCall(plan.OpIsNull, m.Args[0]); err == nil {
				value, err = plan.NewCall(plan.OpCase, value, zero, one)
			}
		}
		if err == nil {
			value, err = plan.NewCast(value, m.Column.Type())
		}
		if err != nil {
			return nil, err
		}
		projections = append(projections, plan.Projection{Column: m.Column, Expr: value})
	}
	return plan.NewProject(a.Input(), projections...)
}

// withoutDistinct stops at a join, below which a distinct saves work.
func (r *run) withoutDistinct(node plan.Node) (plan.Node, error) {
	if r.impure(node) {
		return node, nil
	}
	switch n := node.(type) {
	case *plan.Aggregate:
		// Of -0.0 and 0.0 a distinct leaves one, and the nodes above could tell that there are two.
		if len(n.Keys()) > 0 && len(n.Measures()) == 0 && eager.CanGroup(n.Columns()) {
			r.because("the distinct on %s feeds an aggregate that ignores repeated rows", listOf(inspect.Exprs(n)))
			return ungrouped(n)
		}
	case *plan.Filter, *plan.Project, *plan.Union:
		return inspect.MapInputs(n, r.withoutDistinct)
	}
	return node, nil
}

// dropDeterminedKeys is sound because rows that agree on the other keys agree on this one too, so the groups are the
// same, and min gives its one value. A key on which the rows may be laid out stays: it can save the exchange.
var dropDeterminedKeys = define("DropDeterminedKeys", "groups by a unique key alone, and not by the columns that it determines", func(r *run, a *plan.Aggregate) (plan.Node, error) {
	if len(a.Keys()) < 2 || r.impure(a) {
		return a, nil
	}
	keys, measures, renames := slices.Clone(a.Keys()), slices.Clone(a.Measures()), map[*plan.Column]plan.Expr{}
	inputs := plan.Keep(a.Input().Columns()...)
	var dropped []plan.Expr
	for i := len(keys) - 1; i >= 0 && len(keys) > 1; i-- {
		c, bare := keys[i].Expr.(*plan.Column)
		others := slices.Delete(slices.Clone(keys), i, i+1)
		if !bare || arrow.IsNested(c.Type().ID()) || scalar.HasEqualVariants(c.Type()) ||
			!r.facts.Determines(a.Input(), inspect.BareColumns(inspect.Projected(others)), c) || mayBeLaidOutOn(a.Input(), c) {
			continue
		}
		if keys[i].Column == c { // the measure takes over the column
			renamed := plan.As(c, c.Name())
			inputs[slices.Index(a.Input().Columns(), c)], renames[c] = renamed, renamed.Column
		}
		measures = append(measures, plan.Measure{Column: keys[i].Column, Func: plan.Min, Args: []plan.Expr{c}})
		keys, dropped = others, append(dropped, c)
	}
	if dropped == nil {
		return a, nil
	}
	slices.Reverse(dropped)
	r.because("the other grouping keys determine %s", listOf(dropped))
	input, err := plan.NewProject(a.Input(), inputs...)
	if err != nil {
		return nil, err
	}
	next, err := aggregated(input, keys, measures, renames)
	if err != nil {
		return nil, err
	}
	return selected(next, a.Columns())
})

// mayBeLaidOutOn reports whether a table's layout or a node that places rows reads a column.
func mayBeLaidOutOn(node plan.Node, c *plan.Column) bool {
	switch n := node.(type) {
	case *plan.Scan:
		declared := n.Table().Columns()[slices.Index(n.TableColumns(), c)]
		return slices.Contains(plan.ColumnsOf(n.Table().Partitioning().Keys...), declared)
	case *plan.Project:
		source, bare := n.Exprs()[slices.Index(n.Columns(), c)].(*plan.Column)
		return !bare || mayBeLaidOutOn(n.Input(), source)
	case *plan.Aggregate:
		return slices.Index(n.Columns(), c) < len(n.Keys())
	case *plan.Join, *plan.Repartition, *plan.Window:
		if slices.Contains(plan.ColumnsOf(inspect.Exprs(n)...), c) {
			return true
		}
	case *plan.Union:
		return true
	}
	return slices.ContainsFunc(node.Inputs(), func(input plan.Node) bool {
		return slices.Contains(input.Columns(), c) && mayBeLaidOutOn(input, c)
	})
}

// aggregated is NewAggregate with other expressions in place of some columns.
func aggregated(input plan.Node, keys []plan.Projection, measures []plan.Measure, defined map[*plan.Column]plan.Expr) (_ *plan.Aggregate, err error) {
	restated := func(e plan.Expr) plan.Expr {
		if err == nil {
			e, err = plan.Substitute(e, defined)
		}
		return e
	}
	keys = slice.Map(keys, func(k plan.Projection) plan.Projection {
		return plan.Projection{Column: k.Column, Expr: restated(k.Expr)}
	})
	measures = slice.Map(measures, func(m plan.Measure) plan.Measure {
		m.Args = slice.Map(m.Args, restated)
		return m
	})
	if err != nil {
		return nil, err
	}
	return plan.NewAggregate(input, keys, measures...)
}
