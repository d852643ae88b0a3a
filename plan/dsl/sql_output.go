package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// outputClauses is what follows the grouping.
type outputClauses struct {
	having, qualify plan.Expr
	order           []plan.SortKey
	distinctOn      []plan.Expr
}

// outputKey binds a key of order by or distinct on: a position, the name of a selected column, or an expression.
func (q *selection) outputKey(e *expr) (plan.Expr, error) {
	if i, err := position(e, len(q.items)); err != nil {
		return nil, err
	} else if i >= 0 {
		return q.items[i].expr, nil
	}
	if e.kind == nameExpr {
		if item, err := q.itemNamed(e.name(), false); item != nil || err != nil {
			return item, err
		}
	}
	return q.expr(e)
}

func (q *selection) bindOutputClauses(orderBy []*keySyntax) (c outputClauses, err error) {
	if q.measures = &q.aggregates; q.syntax.Having != nil {
		if c.having, err = q.condition(q.syntax.Having.expr); err != nil {
			return c, err
		}
	}
	if q.takesWindows = true; q.syntax.Qualify != nil {
		if c.qualify, err = q.condition(q.syntax.Qualify.expr); err != nil {
			return c, err
		}
	}
	for _, key := range orderBy {
		if e := key.Expr; len(orderBy) == 1 && e.kind == nameExpr && !e.quoted && strings.EqualFold(e.text, "all") {
			for _, item := range q.items {
				c.order = append(c.order, plan.SortKey{Expr: item.expr, Order: key.order()})
			}
			break
		}
		e, err := q.outputKey(key.Expr)
		if err != nil {
			return c, err
		}
		c.order = append(c.order, plan.SortKey{Expr: e, Order: key.order()})
	}
	for _, key := range q.syntax.DistinctOn {
		e, err := q.outputKey(key.expr)
		if err != nil {
			return c, err
		}
		c.distinctOn = append(c.distinctOn, e)
	}
	return c, nil
}

// output computes the select list, with any other keys beside it until the rows are distinct and sorted.
func (q *selection) output(input plan.Node, c outputClauses, orderBy []*keySyntax) (plan.Node, error) {
	passable := slice.Set(input.Columns())
	var projections []plan.Projection
	add := func(e plan.Expr, name string, passes bool) *plan.Column {
		p := plan.As(e, name)
		if column, ok := e.(*plan.Column); ok && passable[column] && (passes || column.Qualifier() == "" && column.Name() == name) {
			p.Column, passable[column] = column, false
		}
		projections = append(projections, p)
		return p.Column
	}
	selected := slice.Map(q.items, func(item selectItem) *plan.Column { return add(item.expr, item.name, item.isColumn) })
	find := func(e plan.Expr) plan.Expr {
		if i := slices.IndexFunc(projections, func(p plan.Projection) bool { return plan.Equal(p.Expr, e) }); i >= 0 {
			return projections[i].Column
		}
		return nil
	}
	key := func(e plan.Expr) plan.Expr {
		if found := find(e); found != nil {
			return found
		}
		return add(e, "sort_key", true)
	}
	distinct := q.syntax.Distinct && c.distinctOn == nil
	for i, k := range c.order {
		if !distinct {
			c.order[i].Expr = key(k.Expr)
			continue
		}
		e, err := q.plans.Replace(k.Expr, func(part plan.Expr) plan.Expr {
			if part != k.Expr && plan.ColumnsOf(part) == nil {
				return nil // round(x, 2) needs its constant, even if 2 is selected
			}
			return find(part)
		})
		if err != nil {
			return nil, err
		}
		available, below := slice.Set(selected), slice.Set(input.Columns())
		if slices.ContainsFunc(q.plans.Reads(e), func(c *plan.Column) bool { return below[c] && !available[c] }) {
			return nil, errorAt(orderBy[i].Expr.start(), "select distinct can be ordered only by what it selects")
		}
		c.order[i].Expr = e
	}
	for i, e := range c.distinctOn {
		c.distinctOn[i] = key(e)
	}
	node, err := q.plans.Project(input, projections...)
	if err == nil && distinct {
		node, err = q.plans.Distinct(node)
	}
	if err == nil && c.distinctOn != nil {
		node, err = q.firstOfEach(node, c.distinctOn, c.order)
	}
	if err == nil && c.order != nil {
		node, err = q.plans.Sort(node, c.order...)
	}
	if err == nil && len(node.Columns()) > len(selected) {
		node, err = q.plans.Project(node, plan.Keep(selected...)...)
	}
	return node, err
}

func (b *binder) firstOfEach(input plan.Node, keys []plan.Expr, order []plan.SortKey) (plan.Node, error) {
	number, err := plan.NewMeasure("row_number", plan.RowNumber)
	if err != nil {
		return nil, err
	}
	first, err := plan.NewCall(plan.OpEqual, number.Column, plan.LiteralOf(layout.Int(1)))
	if err != nil {
		return nil, err
	}
	numbered, err := b.plans.Window(input, keys, order, number)
	if err != nil {
		return nil, err
	}
	return b.plans.Filter(numbered, first)
}
