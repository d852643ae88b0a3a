package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinRow joins a query that must have one row at most. It returns the values of the query's columns, which are
// null where it has no row, and a condition that is true where it has one: nil if it always does.
//
// The query's last steps are computed after the join. They may then read outer columns, and see only wanted rows.
func (q *enclosing) joinRow(query plan.Node, g guard) (substitution, plan.Expr) {
	if isUnit(query) {
		return nil, nil
	}
	if q.dependsOn(query) || overUnit(query) {
		switch op := operatorOf(query).(type) {
		case *plan.Project:
			below, present := q.joinRow(query.Inputs()[0], g)
			values := substitution{}
			for _, p := range op.Projections() {
				values[p.Column] = below.apply(p.Expr)
				if c, ok := p.Expr.(*plan.Column); !ok || below[c] == nil {
					values[p.Column] = when(present, values[p.Column])
				}
			}
			return values, present
		case *plan.Filter:
			if input := query.Inputs()[0]; atMostOneRow(input) {
				values, present := q.joinRow(input, g)
				present = when(present, values.apply(op.Condition()))
				for c, value := range values {
					values[c] = when(present, value)
				}
				return values, present
			}
		case *plan.Sort:
			return q.joinRow(query.Inputs()[0], g)
		case *plan.Aggregate:
			if len(op.Keys()) == 0 {
				return q.decorrelator(query, g).joinTotal(query), nil
			}
		}
	}
	values := substitution{}
	for _, c := range query.Columns() {
		values[c] = c
	}
	rows := q.detach(query, g)
	if len(rows.conditions) == 0 && exactlyOneRow(query) {
		q.node = q.join(plan.Inner, nil, q.node, rows.node)
		return values, nil
	}
	kind := plan.Left
	if !atMostOneRow(query) {
		// A second row is no error where a case or the like has no use for the first.
		kind, rows.conditions = plan.Single, slices.Concat(g.conditions(), rows.conditions)
	} else {
		rows.conditions = g.before(rows.conditions)
	}
	present := plan.As(yes, "present")
	if rows.node = q.extend(rows.node, present); q.filtersJoins && g == nil && !q.dependsOn(query) {
		// A single join stays above all that guards it. A row of its own can be joined in any order, and so filter
		// one table early. The price is that a second row is an error even if no outer row is left to see it.
		q.node = q.join(plan.Inner, nil, q.node, q.join(kind, nil, q.Unit(), rows.node))
	} else {
		q.node = q.join(kind, nil, q.node, rows.node, rows.conditions...)
	}
	return values, present.Column
}

// joinTotal joins an aggregate with no keys.
func (d *decorrelator) joinTotal(total plan.Node) substitution {
	rows := d.lift(total.Inputs()[0], false)
	if d.needsDomain(rows, exprsOf(total)) && rows.domain == nil && len(among(d.outer, unsteady(d.base))) > 0 {
		return d.aggregatePairs(rows, operatorOf(total).(*plan.Aggregate).Measures())
	}
	groups, values := d.groups(total, rows)
	d.node = d.join(plan.Left, nil, d.node, groups.node, d.guard.before(groups.conditions)...)
	return values
}

// aggregatePairs needs no domain, and so runs the enclosing query's input only once. It joins each outer row to
// its rows of the subquery, and groups the pairs by all of the outer row, with a number to tell equal ones apart.
func (d *decorrelator) aggregatePairs(rows lifted, measures []plan.Measure) substitution {
	outerRows, _ := d.numbered(d.node, d.outer, nil)
	present, values := plan.As(yes, "present"), substitution{}
	measures = slice.Map(measures, func(m plan.Measure) plan.Measure {
		if values[m.Column] = m.Column; len(m.Args) == 0 {
			m.Args = []plan.Expr{present.Column}
		} else {
			m.Args = append([]plan.Expr{when(present.Column, m.Args[0])}, m.Args[1:]...)
		}
		return m
	})
	pairs := d.join(plan.Left, nil, outerRows, d.extend(rows.node, present), d.guard.before(rows.conditions)...)
	d.node = d.aggregate(pairs, plan.Keep(outerRows.Columns()...), measures...)
	return values
}

// when returns value where the condition is true or nil, and null elsewhere.
func when(condition, value plan.Expr) plan.Expr {
	if condition == nil {
		return value
	}
	return call(plan.OpCase, condition, value)
}

func exactlyOneRow(n plan.Node) bool {
	switch op := operatorOf(n).(type) {
	case *plan.Aggregate:
		return len(op.Keys()) == 0
	case *plan.Project, *plan.Sort, *plan.Window:
		return exactlyOneRow(n.Inputs()[0])
	case *plan.Join:
		left, right := n.Inputs()[0], n.Inputs()[1]
		return op.Kind() == plan.Inner && op.Condition() == nil && exactlyOneRow(left) && exactlyOneRow(right)
	}
	return isUnit(n)
}

func atMostOneRow(n plan.Node) bool {
	switch op := operatorOf(n).(type) {
	case *plan.Aggregate:
		return len(op.Keys()) == 0 || atMostOneRow(n.Inputs()[0])
	case *plan.Limit:
		return op.Count() <= 1 || atMostOneRow(n.Inputs()[0])
	case *plan.Project, *plan.Sort, *plan.Window, *plan.Filter:
		return atMostOneRow(n.Inputs()[0])
	case *plan.Join:
		switch left, right := n.Inputs()[0], n.Inputs()[1]; op.Kind() {
		case plan.Semi, plan.Anti, plan.Mark, plan.Single:
			return atMostOneRow(left)
		case plan.Inner, plan.Left, plan.Right:
			return atMostOneRow(left) && atMostOneRow(right)
		}
	}
	return isUnit(n)
}
