package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// A derivation is an operator's estimate over some inputs. Planning rebuilds a node many times over inputs that
// have the same estimates, and would otherwise estimate it anew each time.
type derivation struct {
	node       plan.Node
	right, out *Relation
	next       *derivation // of the same first input
}

// derivationOf finds or starts the derivation of a node. It gives nil for one that is not remembered.
func derivationOf(node plan.Node, in []*Relation) *derivation {
	const mostLooks = 16
	if !alike(node, node) {
		return nil
	}
	left, right := in[0], in[len(in)-1]
	for d, looks := left.derived, 0; d != nil && looks < mostLooks; d, looks = d.next, looks+1 {
		if d.right == right && alike(d.node, node) {
			return d
		}
	}
	left.derived = &derivation{node: node, right: right, next: left.derived}
	return left.derived
}

// alike reports whether two nodes are known to have the same estimate if their inputs do.
func alike(x, y plan.Node) bool {
	switch x := x.(type) {
	case *plan.Filter:
		y, ok := y.(*plan.Filter)
		return ok && x.Condition() == y.Condition()
	case *plan.Project:
		y, ok := y.(*plan.Project)
		return ok && (x == y || slices.Equal(x.Projections(), y.Projections()))
	case *plan.Exchange:
		y, ok := y.(*plan.Exchange)
		return ok && (x == y || slices.Equal(x.Spec().Target.Keys, y.Spec().Target.Keys))
	case *plan.HashAggregate:
		y, ok := y.(*plan.HashAggregate)
		return ok && (x == y || x.Phase() == y.Phase() && slices.Equal(x.Columns(), y.Columns()) && slices.Equal(x.Keys(), y.Keys()) &&
			(x.Phase() != plan.Partial || plan.Partitions(x) == plan.Partitions(y)))
	case *plan.HashJoin:
		y, ok := y.(*plan.HashJoin)
		return ok && (x == y || x.Kind() == y.Kind() && x.Mark() == y.Mark() && x.Spec().Residual == y.Spec().Residual && slices.Equal(x.Spec().Keys, y.Spec().Keys))
	}
	return false
}
