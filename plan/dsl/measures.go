package dsl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// measureList collects the aggregate or window functions of a stage.
type measureList struct {
	inWindow bool
	found    []plan.Measure
}

// measure binds a call of an aggregate or window function, and returns the column that will hold its value.
func (s *scope) measure(e *expr, name string) (plan.Expr, error) {
	if e.clauses != nil && e.clauses.over != nil {
		return s.windowCall(e, name)
	}
	list, inSQL := s.measures, s.visible != nil || s.selection != nil
	switch windowOnly := s.measureEntry(e.text).WindowOnly; {
	case windowOnly && inSQL:
		return nil, errorAt(e.at, "%s is a window function; expected over (…) after it", e.text)
	case windowOnly && (list == nil || !list.inWindow):
		return nil, errorAt(e.at, "%s is a window function; expected it in a window stage, outside other such functions", e.text)
	case list == nil && !inSQL:
		return nil, errorAt(e.at, "%s is an aggregate; expected it among the functions of an aggregate or window stage, outside other aggregates", e.text)
	}
	takesWindows := s.takesWindows
	s.measures, s.takesWindows = nil, false
	m, err := s.newMeasure(e, name)
	s.measures, s.takesWindows = list, takesWindows
	switch {
	case err != nil:
		return nil, err
	case !inSQL:
		list.found = append(list.found, m)
		return m.Column, nil
	}
	owner := s.ownerOf(s.plans.Reads(m.Args...))
	if owner.measures == nil || owner.selection == nil {
		return nil, errorAt(e.at, "%s is an aggregate; expected it in the select list, having or order by, outside other aggregates", e.text)
	}
	if aggregated, later := owner.selection.lateValues(m.Args...); aggregated || later {
		return nil, errorAt(e.at, "%s cannot take another aggregate or a window function", e.text)
	}
	return include(&owner.measures.found, m), nil
}

// measureName tells apart, in a printed plan, the measures of SQL that have no name.
func (s *scope) measureName(called string) string {
	if s.unnamed[called]++; s.unnamed[called] > 1 && s.selection != nil {
		return fmt.Sprintf("%s_%d", called, s.unnamed[called])
	}
	return called
}

// ownerOf returns the innermost scope that has one of the columns, or else s. An aggregate belongs to that one:
// in "having exists (select … where u.k = max(t.k))", max is over the groups of t.
func (s *scope) ownerOf(columns []*plan.Column) *scope {
	for outer := s; outer != nil && s.outer != nil; outer = outer.outer {
		if slices.ContainsFunc(columns, func(c *plan.Column) bool { return slices.Contains(outer.columns, c) }) {
			return outer
		}
	}
	return s
}

// include returns the column of m or of an equal measure, so that what is written twice is computed once.
func include(measures *[]plan.Measure, m plan.Measure) *plan.Column {
	for _, other := range *measures {
		if other.Func == m.Func && other.Distinct == m.Distinct && other.Frame == m.Frame &&
			slices.EqualFunc(other.Args, m.Args, plan.Equal) && !slices.ContainsFunc(m.Args, plan.IsVolatile) {
			return other.Column
		}
	}
	*measures = append(*measures, m)
	return m.Column
}

func (s *scope) newMeasure(e *expr, name string) (m plan.Measure, err error) {
	entry, syntax, clauses := s.measureEntry(e.text), e.args, cmp.Or(e.clauses, &callClauses{})
	f := plan.MeasureFunc(entry.Name)
	if f == plan.Count && len(syntax) == 1 && syntax[0].kind == starExpr && syntax[0].args == nil {
		syntax = nil
	}
	if clauses.withinGroup && entry.Typing == function.Quantile {
		syntax = append([]*expr{clauses.order[0].Expr}, syntax...) // a percentile's values are its order key
	}
	args, err := s.exprs(syntax)
	if err != nil {
		return m, err
	}
	if clauses.filter != nil {
		if entry.WindowOnly {
			return m, errorAt(clauses.filter.start(), "filter needs an aggregate, and %s is not one", e.text)
		}
		if args, err = s.filtered(f, args, clauses.filter); err != nil {
			return m, err
		}
	}
	if own := s.ownAggregate(e.text); own != nil {
		m, err = own.Measure(name, args...)
	} else {
		m, err = plan.NewMeasure(name, plan.MeasureFunc(e.text), args...)
	}
	if err != nil {
		return m, locate(e.at, err)
	}
	if m.Distinct = e.distinct; m.Distinct && (entry.WindowOnly || len(e.args) != 0 && len(syntax) == 0) {
		return m, errorAt(e.at, "distinct needs an aggregate of an expression")
	}
	if clauses.order == nil {
		return m, nil
	}
	keys, err := s.sortKeys(clauses.order)
	if err == nil {
		m, err = m.OrderedBy(keys...)
	}
	return m, locate(e.at, err)
}

// filtered makes the first argument null where a condition is not true, as every aggregate skips such rows.
func (s *scope) filtered(f plan.MeasureFunc, args []plan.Expr, filter *expr) ([]plan.Expr, error) {
	if f == plan.Count && len(args) == 0 {
		args = []plan.Expr{plan.LiteralOf(layout.Int(1))}
	}
	condition, err := s.condition(filter)
	if err == nil && len(args) > 0 {
		args[0], err = plan.NewCall(plan.OpCase, condition, args[0])
	}
	return args, err
}

// unhidden are the aggregate and window functions that no function of a planner's own can hide.
var unhidden = []string{"count", "sum", "min", "max", "avg", "row_number", "rank", "dense_rank", "lag", "lead"}

// ownAggregate returns the planner's aggregate that a name calls, or nil.
func (b *binder) ownAggregate(name string) *plan.Function {
	if own := b.ownFunction(name); own >= 0 && b.catalog.Functions[own].State != nil && !slices.Contains(unhidden, name) {
		return b.catalog.Functions[own]
	}
	return nil
}

// measureEntry returns what is known of the aggregate or window function that a name calls, or nil.
func (b *binder) measureEntry(name string) *function.Measure {
	if b.ownAggregate(name) != nil {
		return function.MeasureNamed(function.OwnAggregate)
	}
	if f := function.MeasureNamed(name); f != nil && f.Help != "" && (b.ownFunction(name) < 0 || slices.Contains(unhidden, name)) {
		return f
	}
	return nil
}

func (b *binder) isMeasure(e *expr) bool { return e.kind == callExpr && b.measureEntry(e.text) != nil }

// measureItems binds items such as sum(v) or sum(v) / count(*). The projections read the measures' columns.
func (s *scope) measureItems(items []*itemSyntax, inWindow bool) ([]plan.Measure, []plan.Projection, error) {
	list := &measureList{inWindow: inWindow}
	s.measures = list
	defer func() { s.measures = nil }()
	outputs := make([]plan.Projection, len(items))
	for i, item := range items {
		before := len(list.found)
		if s.isMeasure(item.Expr) {
			if _, err := s.measure(item.Expr, item.outputName()); err != nil {
				return nil, nil, err
			}
			outputs[i] = plan.Keep(list.found[before].Column)[0]
			continue
		}
		e, err := s.expr(item.Expr)
		switch {
		case err != nil:
			return nil, nil, err
		case len(list.found) > before:
			outputs[i] = plan.As(e, item.outputName())
		case inWindow:
			return nil, nil, errorAt(item.Expr.start(), "expected a window function, such as row_number() or sum(x)")
		default:
			return nil, nil, errorAt(item.Expr.start(), `expected an aggregate (count, sum, min, max or avg); keys go after "by"`)
		}
	}
	return list.found, outputs, nil
}

// finishMeasures adds a projection where some output is computed from the node's measures.
func (b *binder) finishMeasures(node plan.Node, kept []*plan.Column, outputs []plan.Projection) (plan.Node, error) {
	if !slices.ContainsFunc(outputs, func(p plan.Projection) bool { return p.Expr != plan.Expr(p.Column) }) {
		return node, nil
	}
	return b.plans.Project(node, append(plan.Keep(kept...), outputs...)...)
}

func (s *scope) aggregate(input plan.Node, a *aggregateSyntax) (plan.Node, error) {
	if a.Measures == nil && a.Keys == nil {
		return nil, errors.New(`the aggregate is empty; expected functions such as count(*), or "by" and keys`)
	}
	measures, outputs, err := s.measureItems(a.Measures, false)
	if err != nil {
		return nil, err
	}
	keys, err := s.projections(a.Keys)
	if err != nil {
		return nil, err
	}
	node, err := s.build(input, func(in plan.Node) (plan.Node, error) { return s.plans.Aggregate(in, keys, measures...) })
	if err != nil {
		return nil, err
	}
	for i := range outputs {
		if outputs[i].Expr, err = s.overGroups(outputs[i].Expr, keys); err != nil {
			return nil, locate(a.Measures[i].Expr.start(), err)
		}
	}
	return s.finishMeasures(node, node.Columns()[:len(keys)], outputs)
}

// overGroups restates an expression over an aggregate's output, which has only keys and measures.
func (s *scope) overGroups(e plan.Expr, keys []plan.Projection) (plan.Expr, error) {
	e, err := s.plans.Replace(e, func(part plan.Expr) plan.Expr {
		if i := slices.IndexFunc(keys, func(key plan.Projection) bool { return plan.Equal(key.Expr, part) }); i >= 0 && plan.ColumnsOf(part) != nil {
			return keys[i].Column
		}
		return nil
	})
	for _, c := range s.plans.Reads(e) {
		if slices.Contains(s.columns, c) && !slices.ContainsFunc(keys, func(key plan.Projection) bool { return key.Column == c }) {
			return nil, errors.New("column " + text.Quote(c.Name()) + ` has no one value in a group; expected it inside an aggregate, or after "by"`)
		}
	}
	return e, err
}
