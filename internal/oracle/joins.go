package oracle

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

func init() { addCombination(4, (*generator).joinTree) }

// joinTree is a bushy tree of the joins that the search reorders, with filters and projections between them,
// and often an aggregate above that it may run early.
func (g *generator) joinTree(first, second *relation) *relation {
	parts := []*relation{first, second, g.scan(), g.scan(), g.scan()}[:3+g.IntN(3)]
	for len(parts) > 1 {
		i := g.IntN(len(parts) - 1)
		left, right := parts[i], parts[i+1]
		name := pick(g, "id", "id", "k", "k", "k2")
		conditions := []plan.Expr{call(pick(g, plan.OpEqual, plan.OpEqual, plan.OpEqual, plan.OpNotDistinct), g.columnNamed(left, name), g.columnNamed(right, name))}
		if g.chance(0.25) {
			conditions = append(conditions, call(pick(g, plan.OpEqual, plan.OpNotEqual), g.columnNamed(left, "k2"), g.columnNamed(right, "k2")))
		}
		kind := pick(g, plan.Inner, plan.Inner, plan.Inner, plan.Left, plan.Left, plan.Left, plan.Right, plan.Semi, plan.Anti, plan.Mark, g.joinKind())
		joined := g.joined(kind, left, right, conditions)
		switch g.IntN(8) {
		case 0:
			joined = g.over(joined, g.filter)
		case 2:
			joined = g.over(joined, g.division)
		case 1:
			extra := named(g.scalar(joined, 1))
			joined = g.add(must(plan.NewProject(joined.node, append(plan.Keep(joined.node.Columns()...), extra)...)), joined)
		}
		parts = slices.Replace(parts, i, i+2, joined)
	}
	if g.chance(0.5) {
		return g.over(parts[0], g.aggregate)
	}
	return parts[0]
}
