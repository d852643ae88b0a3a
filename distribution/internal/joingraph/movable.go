package joingraph

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// leadsToJoin reports whether a node is a join that can move, or filters and projections that can move over one.
func leadsToJoin(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Project:
		return leadsToJoin(n.Input()) && !slices.ContainsFunc(n.Exprs(), plan.IsVolatile)
	case *plan.Filter:
		return leadsToJoin(n.Input()) && !plan.IsVolatile(n.Condition())
	case *plan.HashJoin:
		spec := n.Spec()
		if spec.Kind == plan.Inner && spec.Residual != nil && !plan.IsVolatile(spec.Residual) {
			spec.Residual = nil
		}
		// Only a plan that came with some of its exchanges has a broadcast.
		return spec.Kind != plan.Full && spec.Kind != plan.Single && !slices.ContainsFunc(n.Inputs(), inspect.ReadsBroadcast) &&
			!slices.ContainsFunc(inspect.JoinExprs(spec), func(e plan.Expr) bool { return !harmless(e) })
	}
	return false
}

// harmless reports whether an expression may be computed on rows that the written plan never showed it.
func harmless(e plan.Expr) bool {
	return !plan.IsVolatile(e) && !scalar.AnyCall(e, trait.CanFail)
}

// canPostpone reports whether a projection can be computed after all the joins. There it meets no row that it did not
// meet before, so it may even be one that can fail, unless a condition reads it.
func (r *Region) canPostpone(p *plan.Project) bool {
	return !slices.ContainsFunc(p.Projections(), func(d plan.Projection) bool {
		_, computed := d.Expr.(*plan.Call)
		// One computed column in terms of another could double in size at each step.
		return computed && (r.read[d.Column] && !harmless(d.Expr) || r.computed[d.Column])
	})
}

// rejectsPadding reports whether a left row whose columns are all null is sure to match nothing.
func rejectsPadding(spec plan.JoinSpec) bool {
	return slices.ContainsFunc(spec.Keys, func(k plan.JoinKey) bool {
		_, plain := scalar.Uncast(k.Left).(*plan.Column)
		return plain && !k.NullsMatch
	})
}

// sharesColumns is true only where a plan built in Go uses one node in two places, and a projection keeps them apart.
func (r *Region) sharesColumns() bool {
	seen := map[*plan.Column]bool{}
	for _, input := range r.Inputs {
		for _, c := range input.columns() {
			if seen[c] || r.defined[c] != nil {
				return true
			}
			seen[c] = true
		}
	}
	return r.repeats
}
