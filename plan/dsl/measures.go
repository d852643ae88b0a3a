package dsl

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// measureList collects the aggregate or window functions of a stage.
type measureList struct {
	inWindow bool
	found    []plan.Measure
}

// measure binds a call of an aggregate or window function, and returns the column that will hold its value.
func (s *scope) measure(e *expr, name string) (plan.Expr, error) {
	f, list := plan.MeasureFunc(e.text), s.measures
	switch {
	case !f.IsAggregate() && (list == nil || !list.inWindow):
		return nil, errorAt(e.at, "%s is a window function; expected it in a window stage, outside other such functions", f)
	case list == nil:
		return nil, errorAt(e.at, "%s is an aggregate; expected it among the functions of an aggregate or window stage, outside other aggregates", f)
	}
	syntax := e.args
	if f == plan.Count && len(syntax) == 1 && syntax[0].kind == starExpr && syntax[0].args == nil {
		syntax = nil
	}
	s.measures = nil
	args, err := s.exprs(syntax)
	s.measures = list
	if err != nil {
		return nil, err
	}
	m, err := plan.NewMeasure(name, f, args...)
	if err != nil {
		return nil, locate(e.at, err)
	}
	m.Distinct = e.distinct
	list.found = append(list.found, m)
	return m.Column, nil
}

func isMeasure(e *expr) bool {
	return e.kind == callExpr && function.MeasureNamed(e.text) != nil
}

// measureItems binds items such as sum(v) or sum(v) / count(*). The projections read the measures' columns.
func (s *scope) measureItems(items []*itemSyntax, inWindow bool) ([]plan.Measure, []plan.Projection, error) {
	list := &measureList{inWindow: inWindow}
	s.measures = list
	defer func() { s.measures = nil }()
	outputs := make([]plan.Projection, len(items))
	for i, item := range items {
		before := len(list.found)
		if isMeasure(item.Expr) {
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
func finishMeasures(node plan.Node, kept []*plan.Column, outputs []plan.Projection) (plan.Node, error) {
	if !slices.ContainsFunc(outputs, func(p plan.Projection) bool { return p.Expr != plan.Expr(p.Column) }) {
		return node, nil
	}
	return plan.NewProject(node, append(plan.Keep(kept...), outputs...)...)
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
	node, err := build(s, input, func(in plan.Node) (*plan.Aggregate, error) { return plan.NewAggregate(in, keys, measures...) })
	if err != nil {
		return nil, err
	}
	measured := map[*plan.Column]bool{}
	for _, m := range measures {
		measured[m.Column] = true
	}
	for i := range outputs {
		if outputs[i].Expr, err = overGroups(outputs[i].Expr, keys, measured); err != nil {
			return nil, locate(a.Measures[i].Expr.start(), err)
		}
	}
	return finishMeasures(node, node.Columns()[:len(keys)], outputs)
}

// overGroups restates an expression over an aggregate's output, which has only keys and measures.
func overGroups(e plan.Expr, keys []plan.Projection, measured map[*plan.Column]bool) (plan.Expr, error) {
	column, isColumn := e.(*plan.Column)
	if measured[column] {
		return e, nil
	}
	if i := slices.IndexFunc(keys, func(key plan.Projection) bool { return plan.Equal(key.Expr, e) }); i >= 0 {
		return keys[i].Column, nil
	}
	if isColumn {
		return nil, errors.New("column " + text.Quote(column.Name()) + ` has no one value in a group; expected it inside an aggregate, or after "by"`)
	}
	call, ok := e.(*plan.Call)
	if !ok {
		return e, nil
	}
	args := make([]plan.Expr, len(call.Args()))
	for i, arg := range call.Args() {
		var err error
		if args[i], err = overGroups(arg, keys, measured); err != nil {
			return nil, err
		}
	}
	return call.WithArgs(args...)
}

func (s *scope) window(input plan.Node, w *windowSyntax) (plan.Node, error) {
	measures, outputs, err := s.measureItems(w.Functions, true)
	if err != nil {
		return nil, err
	}
	partitionBy, err := s.exprs(w.PartitionBy.items)
	if err != nil {
		return nil, err
	}
	orderBy, err := s.sortKeys(w.OrderBy)
	if err != nil {
		return nil, err
	}
	node, err := build(s, input, func(in plan.Node) (*plan.Window, error) { return plan.NewWindow(in, partitionBy, orderBy, measures...) })
	if err != nil {
		return nil, err
	}
	return finishMeasures(node, input.Columns(), outputs)
}
