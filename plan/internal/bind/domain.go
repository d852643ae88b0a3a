package bind

import (
	"slices"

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
	return mapped(d.outer, func(c *plan.Column) *plan.Column { return l.domain[c].(*plan.Column) })
}

// withDomain joins the domain to l, unless it has it already.
func (d *decorrelator) withDomain(l lifted) lifted {
	if l.domain != nil {
		return l
	}
	joined := d.newDomain()
	if conditions := mapped(l.conditions, joined.domain.apply); isUnit(l.node) {
		joined.node = d.filter(joined.node, conditions...)
	} else {
		joined.node = d.join(plan.Inner, nil, joined.node, l.node, conditions...)
	}
	joined.order = l.order
	return joined
}

// newDomain returns the distinct values of the outer columns, from a copy of the enclosing query's input.
// It leaves out the subqueries joined so far, or each would double the plan. Values to spare do no harm.
func (d *decorrelator) newDomain() lifted {
	d.settle()
	guards := d.guard.conditions()
	if i := slices.IndexFunc(guards, func(c plan.Expr) bool { return readsAny(without(d.node.Columns(), d.base.Columns()), c) }); i >= 0 {
		guards = guards[:i]
	}
	rows, renamed := d.copyOf(d.filter(d.base, guards...))
	node := d.aggregate(rows, mapped(d.outer, func(c *plan.Column) plan.Projection { return plan.Keep(renamed[c].(*plan.Column))[0] }))
	return d.standingIn(node, node.Columns())
}
