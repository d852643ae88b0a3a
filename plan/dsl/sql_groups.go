package dsl

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// groupingCall is a call of grouping(…), whose value is known only once the sets are.
type groupingCall struct {
	column *plan.Column
	args   []plan.Expr
	at     int
}

func (q *selection) isGrouped() bool {
	return q.sets != nil || q.aggregates.found != nil || q.syntax.Having != nil
}

func (q *selection) grouping(call *expr) (plan.Expr, error) {
	const mostArguments = 62
	if q.measures == nil {
		return nil, errorAt(call.at, "%s cannot stand here; expected it where an aggregate could", call.text)
	}
	if len(call.args) == 0 || len(call.args) > mostArguments || call.distinct || call.clauses != nil {
		return nil, errorAt(call.at, "%s takes 1 to %d keys of group by", call.text, mostArguments)
	}
	args, err := q.exprs(call.args)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(q.groupings, func(g groupingCall) bool { return slices.EqualFunc(g.args, args, plan.Equal) })
	if i < 0 {
		column := plan.NewColumn("", call.text, plan.LiteralOf(layout.Int(1<<len(args)-1)).Type())
		i, q.groupings = len(q.groupings), append(q.groupings, groupingCall{column, args, call.at})
	}
	return q.groupings[i].column, nil
}

func (q *selection) bindGroups() (err error) {
	if q.syntax.GroupByAll {
		var set []int
		for _, item := range q.items {
			if aggregated, later := q.lateValues(item.expr); !aggregated && !later {
				set = append(set, q.keyAt(item.expr))
			}
		}
		q.sets = [][]int{set}
	} else if q.syntax.GroupBy != nil {
		q.sets, err = q.product(exprsOf(q.syntax.GroupBy))
	}
	return err
}

// keyAt returns the position of a key, which it adds if need be.
func (q *selection) keyAt(e plan.Expr) int {
	if scalar.Index(q.keys, e) < 0 {
		q.keys = append(q.keys, e)
	}
	return scalar.Index(q.keys, e)
}

// product gives each way to take one set of every element.
func (q *selection) product(elements []*expr) ([][]int, error) {
	all := [][]int{nil}
	for _, e := range elements {
		sets, err := q.setsOf(e)
		if err == nil {
			all, err = q.combine(all, sets, e.at)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (q *selection) combine(these, those [][]int, at int) (all [][]int, err error) {
	if len(these)*len(those) > maxGroupingSets {
		return nil, errorAt(at, "there are more grouping sets than the limit of %d", maxGroupingSets)
	}
	for _, a := range these {
		for _, b := range those {
			all = append(all, slices.Concat(a, b))
			if err := q.grow(at, 0, len(a)+len(b)); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (q *selection) setsOf(e *expr) (sets [][]int, err error) {
	switch {
	case e.kind == tupleExpr:
		return q.product(e.args)
	case e.kind != callExpr || e.text != "rollup" && e.text != "cube" && e.text != "grouping sets":
		key, err := q.groupKey(e)
		return [][]int{{q.keyAt(key)}}, err
	case len(e.args) == 0:
		return nil, errorAt(e.at, "%s is empty; expected keys", e.text)
	case e.text != "grouping sets":
		sets = [][]int{nil}
	}
	for _, arg := range e.args {
		more, err := q.setsOf(arg)
		switch {
		case err != nil:
		case e.text == "grouping sets":
			sets = append(sets, more...)
		case len(more) != 1:
			err = errorAt(arg.at, "%s takes keys, or lists of them in parentheses", e.text)
		case e.text == "cube":
			sets, err = q.combine(sets, append(more, nil), e.at)
		default:
			more, err = q.combine(sets[:1], more, e.at)
			sets = append(more, sets...)
		}
		if err == nil && len(sets) > maxGroupingSets {
			err = errorAt(e.at, "there are more grouping sets than the limit of %d", maxGroupingSets)
		}
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func (q *selection) groupKey(e *expr) (plan.Expr, error) {
	i, err := position(e, len(q.items))
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return q.expr(e)
	}
	return q.items[i].expr, q.checkPlace(q.items[i].expr, e.at)
}

// group aggregates the input, and restates over the groups all that is evaluated later.
func (q *selection) group(input plan.Node, clauses *outputClauses) (node plan.Node, err error) {
	own := slice.Set(input.Columns())
	keys := make([]plan.Projection, len(q.keys))
	for i, e := range q.keys {
		switch c, ok := e.(*plan.Column); {
		case ok && own[c] && len(q.sets) == 1:
			keys[i] = plan.Keep(c)[0]
			delete(own, c)
		case ok:
			keys[i] = plan.Projection{Column: plan.NewColumn(c.Qualifier(), c.Name(), c.Type()), Expr: c}
		default:
			keys[i] = plan.As(e, q.nameOf(e, "key"))
		}
	}
	set := bind.NewSetColumn()
	if len(q.sets) > 1 {
		node, err = q.plans.GroupingSets(input, keys, q.sets, set, q.aggregates.found...)
	} else {
		node, err = q.plans.Aggregate(input, keys, q.aggregates.found...)
	}
	if err != nil {
		return nil, err
	}
	groupings := map[plan.Expr]plan.Expr{}
	for _, g := range q.groupings {
		if groupings[g.column], err = q.groupingValue(g, set); err != nil {
			return nil, err
		}
	}
	restated := map[plan.Expr]plan.Expr{} // so that a key of order by is still the item that it names
	for _, e := range q.lateExprs(clauses) {
		old := *e
		if restated[old] == nil {
			restated[old], err = q.plans.Replace(old, func(part plan.Expr) plan.Expr {
				// A constant that is also a key stays one within an expression, where round(x, 2) needs it to.
				if i := scalar.Index(q.keys, part); i >= 0 && (plan.ColumnsOf(part) != nil || part == old && len(q.sets) > 1) {
					return keys[i].Column
				}
				return groupings[part]
			})
			if err != nil {
				return nil, err
			}
		}
		*e = restated[old]
		for _, c := range q.plans.Reads(*e) {
			if own[c] {
				return nil, errorAt(q.mentionedAt[c], "column %s has no one value in a group; expected it inside an aggregate, or in group by", text.Quote(c.Name()))
			}
		}
	}
	return node, nil
}

// nameOf returns the name of the item with this value, if there is one.
func (q *selection) nameOf(e plan.Expr, otherwise string) string {
	if i := slices.IndexFunc(q.items, func(item selectItem) bool { return plan.Equal(item.expr, e) }); i >= 0 {
		return q.items[i].name
	}
	return otherwise
}

// lateExprs lists the expressions that are evaluated after the grouping.
func (q *selection) lateExprs(c *outputClauses) []*plan.Expr {
	var all []*plan.Expr
	addAll := func(exprs []plan.Expr, keys []plan.SortKey) {
		for i := range exprs {
			all = append(all, &exprs[i])
		}
		for i := range keys {
			all = append(all, &keys[i].Expr)
		}
	}
	for i := range q.items {
		all = append(all, &q.items[i].expr)
	}
	for _, w := range q.windows {
		addAll(w.partitionBy, w.orderBy)
		for _, m := range w.measures {
			addAll(m.Args, nil)
		}
	}
	addAll(c.distinctOn, c.order)
	if all = append(all, &c.having, &c.qualify); q.unnested != nil {
		all = append(all, &q.unnested.Expr)
	}
	return slices.DeleteFunc(all, func(e *plan.Expr) bool { return *e == nil })
}

// groupingValue has a bit for each argument, the first highest, which is set where the row's set lacks that key.
func (q *selection) groupingValue(g groupingCall, set *plan.Column) (plan.Expr, error) {
	masks := make([]int64, len(q.sets))
	for i, arg := range g.args {
		key := scalar.Index(q.keys, arg)
		if key < 0 {
			return nil, errorAt(g.at, "argument %d of grouping is not a key of group by", i+1)
		}
		for s, keys := range q.sets {
			if masks[s] <<= 1; !slices.Contains(keys, key) {
				masks[s]++
			}
		}
	}
	var cases []plan.Expr
	for s, mask := range masks {
		if mask != 0 {
			isSet, err := plan.NewCall(plan.OpEqual, set, plan.LiteralOf(layout.Int(int64(s))))
			if err != nil {
				return nil, err
			}
			cases = append(cases, isSet, plan.LiteralOf(layout.Int(mask)))
		}
	}
	zero, err := plan.NewLiteral(layout.Int(0), g.column.Type())
	if err != nil || cases == nil {
		return zero, err
	}
	return plan.NewCall(plan.OpCase, append(cases, zero)...)
}
