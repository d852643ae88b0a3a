package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Replicated reports whether every worker can compute all of a physical node's rows from its own copies of tables,
// and gets the same rows. Of a broadcast, it says that no row moves.
func Replicated(node plan.Node) bool {
	var exprs []plan.Expr
	switch n := node.(type) {
	case *plan.Scan:
		return n.Table().Replicated()
	case *plan.SendFilter, *plan.ApplyFilter:
	case *plan.Filter:
		exprs = []plan.Expr{n.Condition()}
	case *plan.Project:
		exprs = n.Exprs()
	case *plan.HashJoin:
		exprs = plan.Conjuncts(n.Spec().Residual)
	case *plan.Exchange:
		if n.Spec().Kind != plan.ExchangeBroadcast {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(exprs, plan.IsVolatile) && !slices.ContainsFunc(node.Inputs(), func(input plan.Node) bool { return !Replicated(input) })
}
