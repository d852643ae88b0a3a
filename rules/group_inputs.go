package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// groupInputs aggregates each input of a union on its own, and merges the results. The search can then take an input's
// aggregate below its joins. Where an input repeats its rows for some grouping sets, the aggregate goes below that,
// so that only groups are repeated: a list of constants repeats every row alike.
var groupInputs = define("GroupInputs", "aggregates before a union of joins, and before rows are repeated for grouping sets", func(r *run, a *plan.Aggregate) (plan.Node, error) {
	direct, err := withoutRenaming(a)
	if err != nil {
		return nil, err
	}
	if next, err := r.groupInputsOf(direct); next != plan.Node(direct) {
		return next, err
	}
	return a, nil
})

// withoutRenaming returns an aggregate of a renamed union as one of the union itself.
func withoutRenaming(a *plan.Aggregate) (_ *plan.Aggregate, err error) {
	p, ok := a.Input().(*plan.Project)
	if !ok || slices.ContainsFunc(p.Exprs(), isCall) {
		return a, nil
	}
	if _, ok := p.Input().(*plan.Union); !ok || slices.ContainsFunc(a.Columns(), func(c *plan.Column) bool {
		return slices.Contains(p.Input().Columns(), c) && !slices.Contains(p.Columns(), c)
	}) {
		return a, nil
	}
	return aggregated(p.Input(), a.Keys(), a.Measures(), definitions(p.Projections()))
}

func (r *run) groupInputsOf(a *plan.Aggregate) (plan.Node, error) {
	inputs := a.Inputs()
	if u, ok := a.Input().(*plan.Union); ok {
		inputs = u.Inputs()
	} else if setsOf(a.Input()) == nil {
		return a, nil
	}
	split, ok := eager.NewComplete(a)
	// An aggregate by nothing would give a row, and so a group, for no input.
	if !ok || !eager.CanGroup(split.Reads()) || len(split.Reads()) == 0 && len(a.Keys()) > 0 {
		return a, nil
	}
	grouped, pays := make([]plan.Node, len(inputs)), false
	for i, input := range inputs {
		renamed := map[*plan.Column]plan.Expr{}
		for k, c := range a.Input().Columns() {
			renamed[c] = input.Columns()[k]
		}
		keys := slice.Map(split.Reads(), func(c *plan.Column) *plan.Column { return renamed[c].(*plan.Column) })
		measures, err := split.Measures(renamed)
		if err != nil {
			return nil, err
		}
		var gains bool
		if grouped[i], gains, err = r.groupedEarly(input, keys, measures); err != nil {
			return nil, err
		}
		pays = pays || gains
	}
	if !pays {
		return a, nil
	}
	r.because("the rows are aggregated early, as few groups are expected")
	outputs := slices.Concat(split.Reads(), split.States())
	if len(grouped) > 1 {
		union, err := plan.NewUnionOf(outputs, grouped...)
		if err != nil {
			return nil, err
		}
		return split.Above(union)
	}
	renames := plan.Keep(outputs...)
	for i, c := range grouped[0].Columns() {
		renames[i].Expr = c
	}
	renamed, err := plan.NewProject(grouped[0], renames...)
	if err != nil {
		return nil, err
	}
	return split.Above(renamed)
}

// setsOf returns a node that unnests a list of constants, or nil.
func setsOf(node plan.Node) *plan.Unnest {
	if u, ok := node.(*plan.Unnest); ok {
		if list, ok := asCall(u.List(), plan.OpList); ok && len(list.Args()) > 1 && slice.Every(list.Args(), scalar.IsLiteral) {
			return u
		}
	}
	return nil
}

// groupedEarly returns an input's keys and measures, and whether computing them there is expected to save work.
func (r *run) groupedEarly(input plan.Node, keys []*plan.Column, measures []plan.Measure) (_ plan.Node, gains bool, err error) {
	const mostKept = 0.25
	below, by := input, keys
	sets := setsOf(input)
	if sets != nil {
		rows := sets.Input().Columns()
		own := slices.DeleteFunc(slices.Clone(keys), func(c *plan.Column) bool { return !slices.Contains(rows, c) })
		readsRows := func(m plan.Measure) bool {
			return slice.Every(m.Args, func(arg plan.Expr) bool { return scalar.ReadsOnly(arg, rows) })
		}
		if len(own) > 0 && slice.Every(measures, readsRows) {
			below, by = sets.Input(), own
		}
	}
	lower, err := plan.NewAggregate(below, plan.Keep(by...), measures...)
	if err != nil {
		return nil, false, err
	}
	exprs := inspect.Exprs(lower)[:len(by)]
	gains = (below != input || hasJoin(input)) && !r.facts.Unique(below, exprs) && r.estimates.Of(below).Groups(exprs) <= mostKept*r.rows(below)
	if below == input {
		return lower, gains, nil
	}
	repeated, err := sets.WithInputs(lower)
	if err == nil {
		repeated, err = selected(repeated, slices.Concat(keys, lower.Columns()[len(by):]))
	}
	return repeated, gains, err
}

func hasJoin(node plan.Node) bool {
	switch node.(type) {
	case *plan.Filter, *plan.Project:
		return hasJoin(node.Inputs()[0])
	case *plan.Join:
		return true
	}
	return false
}
