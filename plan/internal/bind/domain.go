package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// standingIn returns a node in which these columns stand in for the outer ones. Nulls match: a subquery
// has an answer for an outer row with a null too.
func (d *decorrelator) standingIn(node plan.Node, columns []*plan.Column) lifted {
	l := lifted{node: node, domain: substitution{}}
	for i, c := range d.outer {
		l.domain[c], l.conditions = columns[i], append(l.conditions, call(plan.OpNotDistinct, c, columns[i]))
	}
	return l
}

func (d *decorrelator) domainColumns(l lifted) []*plan.Column {
	return slice.Map(d.outer, func(c *plan.Column) *plan.Column { return l.domain[c].(*plan.Column) })
}

// withDomain joins the domain to l, unless it has it already.
func (d *decorrelator) withDomain(l lifted) lifted {
	if l.domain != nil {
		return l
	}
	joined := d.newDomain()
	if conditions := slice.Map(l.conditions, joined.domain.apply); isUnit(l.node) {
		joined.node = d.filter(joined.node, conditions...)
	} else {
		joined.node = d.join(plan.Inner, nil, joined.node, l.node, conditions...)
	}
	joined.order = l.order
	return joined
}

// newDomain returns the distinct values of the outer columns, from a copy of the enclosing query's input.
// It leaves out the subqueries joined so far, or each would double the plan. Values to spare do no harm, unless the
// subquery can fail on them.
func (d *decorrelator) newDomain() lifted {
	if d.needsEarlierSubqueries() {
		d.base, d.settled = d.node, false
	}
	d.settle()
	guards := d.guard.conditions()
	if i := slices.IndexFunc(guards, func(c plan.Expr) bool { return readsAny(without(d.node.Columns(), d.base.Columns()), c) }); i >= 0 {
		guards = guards[:i]
	}
	rows, renamed := d.copyOf(d.filter(d.base, guards...))
	node := d.aggregate(rows, slice.Map(d.outer, func(c *plan.Column) plan.Projection { return plan.Keep(renamed[c].(*plan.Column))[0] }))
	return d.standingIn(node, node.Columns())
}

// needsEarlierSubqueries reports whether those joined so far keep values from the subquery on which it could fail.
func (d *decorrelator) needsEarlierSubqueries() bool {
	guards := readsAny(without(d.node.Columns(), d.base.Columns()), d.guard.conditions()...)
	for n := d.node; n != d.base && !guards; n = n.Inputs()[0] {
		switch op := operatorOf(n).(type) {
		case *plan.Filter:
			guards = true
		case *plan.Join:
			guards = op.Kind() == plan.Semi || op.Kind() == plan.Anti
		}
	}
	return guards && failsWhileOpen(d.query) && mayCopy(d.node)
}

// failsWhileOpen reports whether a part of a subquery that depends on outer columns can fail.
func failsWhileOpen(n plan.Node) bool {
	j, isJoin := operatorOf(n).(*plan.Join)
	return Outer(n) != nil &&
		(isJoin && j.Kind() == plan.Single || slices.ContainsFunc(exprsOf(n), mayFail) || slices.ContainsFunc(n.Inputs(), failsWhileOpen))
}

// mayCopy has a bound, which keeps a long list of subqueries from doubling the plan at each.
func mayCopy(root plan.Node) bool {
	const mostNodes = 200
	nodes := 0
	for n := range plan.Walk(root) {
		if nodes++; nodes > mostNodes || slices.ContainsFunc(exprsOf(n), callsVolatileFunction) {
			return false
		}
	}
	return true
}
