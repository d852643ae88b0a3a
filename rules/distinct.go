package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// splitDistinct replaces distinct measures, which need all of a group's rows in one place, by two plain aggregates,
// each of which has a partial phase. Where the layout is on the keys neither needs an exchange, and where it is on
// the value only the second's partial results move.
var splitDistinct = define("SplitDistinct", "computes distinct aggregates in two steps, so that repeated values do not move", func(r *run, a *plan.Aggregate) (plan.Node, error) {
	const mostValues = 16
	if r.impure(a) {
		return a, nil
	}
	measures := slices.Clone(a.Measures())
	var values []plan.Expr
	for i, m := range measures {
		switch {
		case !m.Distinct:
		case function.MeasureNamed(m.Func).IgnoresDuplicates:
			measures[i].Distinct = false
			return plan.NewAggregate(a.Input(), a.Keys(), measures...)
		case !slice.Every(m.Args[1:], scalar.IsLiteral):
			return a, nil
		case scalar.Index(values, m.Args[0]) < 0:
			values = append(values, m.Args[0])
		}
	}
	if len(values) == 0 || len(values) > mostValues {
		return a, nil
	}
	if len(values) == 1 {
		if next, err := eager.ByValue(a, values[0]); next != nil || err != nil {
			r.because("rows are grouped by %v first, so that its repeated values do not move", values[0])
			return next, err
		}
	}
	if !r.expansionPays(a, values) {
		return a, nil
	}
	r.because("each row is repeated for %s, and grouped by that value, so that repeated values do not move", listOf(values))
	return expanded(a, values)
})

// expansionPays reports whether the first step is expected to leave far fewer rows than the input has, for all its copies.
func (r *run) expansionPays(a *plan.Aggregate, values []plan.Expr) bool {
	const mostKept = 0.5
	unmergeable := func(m plan.Measure) bool {
		return !m.Distinct && (arrow.IsNested(m.Column.Type().ID()) || !slice.Every(tail(m.Args), scalar.IsLiteral))
	}
	if r.options.Distribution.DisablePartialAggregation || slices.ContainsFunc(a.Measures(), unmergeable) {
		return false
	}
	keys, groups := inspect.Exprs(a)[:len(a.Keys()):len(a.Keys())], 0.0
	for _, value := range values {
		groups += r.estimates.Of(a.Input()).Groups(append(keys, value))
	}
	return groups <= mostKept*r.rows(a.Input())
}

func tail(exprs []plan.Expr) []plan.Expr { return exprs[min(len(exprs), 1):] }

// expanded gives each row a copy for each distinct value, and copy 0 for the plain measures. In a copy, what is not its
// own is null, which aggregates skip. The first step groups by the keys, the copy and the values. So it computes each plain
// measure whole, in one row of each group, and the second step only has to pick that.
func expanded(a *plan.Aggregate, values []plan.Expr) (plan.Node, error) {
	var numbers []plan.Expr
	for i := range len(values) + 1 {
		if i > 0 || !slice.Every(a.Measures(), func(m plan.Measure) bool { return m.Distinct }) {
			numbers = append(numbers, plan.LiteralOf(layout.Int(int64(i))))
		}
	}
	list, err := plan.NewCall(plan.OpList, numbers...)
	if err != nil {
		return nil, err
	}
	number := plan.NewColumn("", "copy", numbers[0].Type())
	copies, err := plan.NewUnnest(a.Input(), list, number, nil)
	if err != nil {
		return nil, err
	}
	onlyIn := func(i int, e plan.Expr) plan.Expr {
		var test plan.Expr
		if err == nil {
			test, err = plan.NewCall(plan.OpEqual, number, plan.LiteralOf(layout.Int(int64(i))))
		}
		if err == nil {
			e, err = plan.NewCall(plan.OpCase, test, e)
		}
		return e
	}
	keys := slices.Concat(a.Keys(), plan.Keep(number))
	for i, value := range values {
		keys = append(keys, plan.As(onlyIn(i+1, value), "value"))
	}
	var lower, upper []plan.Measure
	results := plan.Keep(a.Columns()...)
	for i, m := range a.Measures() {
		if m.Distinct {
			value := keys[len(a.Keys())+1+scalar.Index(values, m.Args[0])].Column
			m.Distinct, m.Args = false, slices.Concat([]plan.Expr{value}, m.Args[1:])
			upper = append(upper, m)
			continue
		}
		whole := m
		whole.Column = plan.NewColumn("", m.Column.Name(), m.Column.Type())
		whole.Args = slices.Concat([]plan.Expr{onlyIn(0, append(slices.Clip(m.Args), boolLiteral(true))[0])}, tail(m.Args))
		picked := plan.Measure{Column: m.Column, Func: plan.Max, Args: []plan.Expr{onlyIn(0, whole.Column)}}
		if function.MeasureNamed(m.Func).Counts && err == nil { // of no rows, it is 0
			picked.Column = plan.NewColumn("", m.Column.Name(), m.Column.Type())
			results[len(a.Keys())+i].Expr, err = plan.NewCall(plan.OpCoalesce, picked.Column, plan.LiteralOf(layout.Int(0)))
		}
		lower, upper = append(lower, whole), append(upper, picked)
	}
	if err != nil {
		return nil, err
	}
	first, err := plan.NewAggregate(copies, keys, lower...)
	if err != nil {
		return nil, err
	}
	second, err := plan.NewAggregate(first, plan.Keep(a.Columns()[:len(a.Keys())]...), upper...)
	if err != nil {
		return nil, err
	}
	return plan.NewProject(second, results...)
}
