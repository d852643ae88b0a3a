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

// settle makes the input give the same rows each time that it runs, for the domain to have all of their values.
func (q *enclosing) settle() {
	if q.settled {
		return
	}
	base := q.repeatable(q.base)
	var rebased func(n plan.Node) plan.Node
	rebased = func(n plan.Node) plan.Node {
		if n == q.base {
			return base
		}
		return q.over(n, append([]plan.Node{rebased(n.Inputs()[0])}, n.Inputs()[1:]...)...)
	}
	if base != q.base {
		q.node = rebased(q.node)
	}
	q.base, q.settled = base, true
}

// repeatable breaks the ties that a limit or a window would break by chance. Rows that still tie are alike in every column.
func (b *Binder) repeatable(n plan.Node) plan.Node {
	if slices.ContainsFunc(exprsOf(n), callsVolatileFunction) {
		fail("a volatile function is not supported in a query whose subquery is correlated by more than equalities")
	}
	inputs := mapped(n.Inputs(), b.repeatable)
	switch op := operatorOf(n).(type) {
	case *plan.Limit:
		l := (&decorrelator{enclosing: b.enclose(n)}).lift(inputs[0], true)
		return b.keep(b.over(n, b.sort(l.node, total(l.order, n.Columns()))), n.Columns())
	case *plan.Window:
		byRow := slices.DeleteFunc(slices.Clone(op.Measures()), func(m plan.Measure) bool { return !tellsTiesApart(m) })
		if len(byRow) > 0 {
			node := inputs[0]
			if byPeers := slices.DeleteFunc(slices.Clone(op.Measures()), tellsTiesApart); len(byPeers) > 0 {
				node = b.window(node, op.PartitionBy(), op.OrderBy(), byPeers...)
			}
			return b.keep(b.window(node, op.PartitionBy(), total(op.OrderBy(), inputs[0].Columns()), byRow...), n.Columns())
		}
	}
	if slices.Equal(inputs, n.Inputs()) {
		return n
	}
	return b.over(n, inputs...)
}

// total appends the columns that an order lacks.
func total(order []plan.SortKey, columns []*plan.Column) []plan.SortKey {
	order = slices.Clip(order)
	for _, c := range columns {
		if !slices.Contains(keyExprs(order), plan.Expr(c)) {
			order = append(order, plan.SortKey{Expr: c})
		}
	}
	return order
}

func tellsTiesApart(m plan.Measure) bool {
	switch m.Func {
	case plan.RowNumber, plan.Ntile, plan.Lag, plan.Lead:
		return true
	case plan.Rank, plan.DenseRank, plan.PercentRank, plan.CumeDist:
		return false
	}
	return m.Frame.Unit == plan.FrameRows
}

func callsVolatileFunction(e plan.Expr) bool {
	for part := range plan.WalkExpr(e) {
		if c, ok := part.(*plan.Call); ok && c.Function() != nil && c.Function().Volatile {
			return true
		}
	}
	return false
}
