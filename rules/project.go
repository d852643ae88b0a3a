package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// dropIdentityProject removes a projection that passes on every column where it stands.
var dropIdentityProject = New("DropIdentityProject", "removes a projection that changes nothing", func(p *plan.Project) (plan.Node, error) {
	if slices.Equal(p.Columns(), p.Input().Columns()) {
		return p.Input(), nil
	}
	return p, nil
})

// mergeProjects computes nothing that the two projections did not. It leaves them apart where a computed column
// is used twice: merging would compute it twice, and double the expression at each stage of a chain.
var mergeProjects = define("MergeProjects", "joins projections that follow each other", func(r *run, outer *plan.Project) (plan.Node, error) {
	inner, ok := outer.Input().(*plan.Project)
	if !ok {
		return outer, nil
	}
	defined := definitions(inner.Projections())
	if computesTwice(outer.Exprs(), defined) {
		return outer, nil
	}
	merged := slices.Clone(outer.Projections())
	for i, p := range merged {
		if c, bare := p.Expr.(*plan.Column); bare && defined[c] != nil && !r.traits.Of(defined[c]).Impure {
			merged[i].Expr = defined[c] // whatever its size, it does not grow
			continue
		}
		var err error
		if merged[i].Expr, ok, err = r.inline(p.Expr, defined); !ok {
			return outer, err
		}
	}
	if redefines(inner.Input(), merged) {
		return outer, nil
	}
	return plan.NewProject(inner.Input(), merged...)
})

func computesTwice(exprs []plan.Expr, defined map[*plan.Column]plan.Expr) bool {
	used := map[*plan.Column]bool{}
	for _, e := range exprs {
		for part := range plan.WalkExpr(e) {
			if c, ok := part.(*plan.Column); ok && isCall(defined[c]) {
				if used[c] {
					return true
				}
				used[c] = true
			}
		}
	}
	return false
}
