package oracle

import "github.com/unshuffle-go/unshuffle/plan"

func init() {
	addCombination(1, (*generator).joinOnEitherKey)
	addCombination(1, (*generator).filterOnComputedKey)
}

// joinOnEitherKey joins on a key, and on an or whose branches test that key on different sides.
func (g *generator) joinOnEitherKey(left, right *relation) *relation {
	a := g.columnNamed(left, pick(g, "k", "k2"))
	b := g.columnLike(right, a)
	equal := must(plan.NewCall(pick(g, plan.OpEqual, plan.OpEqual, plan.OpNotDistinct), a, b))
	either := must(plan.NewCall(plan.OpOr, g.test(left, a), g.test(right, b)))
	return g.joined(g.joinKind(), left, right, []plan.Expr{equal, either})
}

// filterOnComputedKey tests, above a join, an equality whose arithmetic could overflow.
func (g *generator) filterOnComputedKey(left, right *relation) *relation {
	next := call(plan.OpAdd, g.columnNamed(left, "id"), intLiteral(1))
	equal := call(plan.OpEqual, next, g.columnNamed(right, "id"))
	joined := g.joined(plan.Inner, left, right, g.equalities(left, right))
	return g.add(must(plan.NewFilter(joined.node, equal)), joined)
}
