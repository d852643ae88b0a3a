package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Determines reports whether any two rows of a logical node that agree on some columns also agree on another.
// That is so if the columns hold a key of the node that the other one comes from, however often joins repeat its rows.
func (p *Prover) Determines(node plan.Node, columns []*plan.Column, c *plan.Column) bool {
	return p.determines(node, columns, c, false)
}

// determines takes whether a join above may pad the node's columns. A padded row then agrees with one whose key is null.
func (p *Prover) determines(node plan.Node, columns []*plan.Column, c *plan.Column, padded bool) bool {
	var exprs []plan.Expr
	for _, column := range columns {
		if slices.Contains(node.Columns(), column) {
			exprs = append(exprs, column)
		}
	}
	if len(exprs) == 0 || !slices.Contains(node.Columns(), c) {
		return false
	}
	if p.Unique(node, exprs) && (!padded || slices.ContainsFunc(exprs, func(e plan.Expr) bool { return p.NeverNull(node, e) })) {
		return true
	}
	switch n := node.(type) {
	case *plan.Filter, *plan.Sort, *plan.Limit, *plan.Repartition, *plan.Window, *plan.Unnest:
		return p.determines(n.Inputs()[0], columns, c, padded)
	case *plan.Project:
		var sources []*plan.Column
		var source *plan.Column
		for _, projection := range n.Projections() {
			from, bare := projection.Expr.(*plan.Column)
			if bare && slices.Contains(columns, projection.Column) {
				sources = append(sources, from)
			}
			if projection.Column == c {
				source = from
			}
		}
		return p.determines(n.Input(), sources, source, padded)
	case *plan.Join:
		columns = slices.DeleteFunc(slices.Clone(columns), func(column *plan.Column) bool { return !slices.Contains(n.Columns(), column) })
		if n.Kind() == plan.Inner {
			columns = append(columns, equalTo(columns, scalar.SpecOf(n).Keys)...)
		}
		padsLeft := n.Kind() == plan.Right || n.Kind() == plan.Full
		padsRight := n.Kind() != plan.Inner && n.Kind() != plan.Right
		return p.determines(n.Left(), columns, c, padded || padsLeft) ||
			!slices.Contains(n.Left().Columns(), c) && c != n.Mark() && p.determines(n.Right(), columns, c, padded || padsRight)
	}
	return false
}

// equalTo returns the columns that keys equate with some of these.
func equalTo(columns []*plan.Column, keys []plan.JoinKey) (equal []*plan.Column) {
	for _, key := range keys {
		l, lBare := scalar.Unwidened(key.Left).(*plan.Column)
		r, rBare := scalar.Unwidened(key.Right).(*plan.Column)
		if lBare && rBare && (slices.Contains(columns, l) || slices.Contains(columns, r)) {
			equal = append(equal, l, r)
		}
	}
	return equal
}
