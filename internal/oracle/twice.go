package oracle

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

func init() {
	addStage(3, (*generator).twice)
	addStage(2, (*generator).sameNode)
	addStage(3, (*generator).star)
	addStage(3, (*generator).channels)
}

// twice draws one subplan two times, with other columns as a binder would give it, and combines the two.
// It leaves out the relation that it is given, unless it joins that too.
func (g *generator) twice(r *relation) *relation {
	tables, seed := []*table{pick(g, g.tables...), pick(g, g.tables...)}, g.Uint64()
	draw := func() *relation {
		use := g.scanOf(tables[0])
		if g.chance(0.4) {
			use = pick(g, (*generator).join, (*generator).join, (*generator).union)(g, use, g.scanOf(tables[1]))
		}
		for range 1 + g.IntN(2) {
			use = g.over(use, pick(g, g.filter, g.aggregate, g.aggregate, g.project, g.topRows, g.repartition, g.window))
			rejectIf(use.kept != nil, errAmbiguous)
		}
		return use
	}
	uses := []*relation{g.drawnWith(seed, draw), g.drawnWith(seed, draw)}
	for i, use := range uses {
		if g.chance(0.4) {
			uses[i] = g.over(use, pick(g, g.filter, g.aggregate, g.project))
		}
	}
	if g.chance(0.3) {
		uses[0] = g.join(uses[0], r)
	}
	return pick(g, (*generator).join, (*generator).join, (*generator).union)(g, uses[0], uses[1])
}

// drawnWith gives the same subplan for the same seed.
func (g *generator) drawnWith(seed uint64, draw func() *relation) *relation {
	outer := g.Rand
	defer func() { g.Rand = outer }()
	g.Rand = rand.New(rand.NewPCG(seed, 0))
	return draw()
}

// sameNode has one node in two places, as only a plan built in Go can.
func (g *generator) sameNode(r *relation) *relation {
	sides := [2]*relation{r, r}
	for i := range sides {
		for range g.IntN(3) {
			sides[i] = g.over(sides[i], pick(g, g.filter, g.filter, g.aggregate, g.project, g.window))
			rejectIf(sides[i].kept != nil, errAmbiguous)
		}
	}
	if g.chance(0.2) {
		return g.union(sides[0], sides[1])
	}
	// The sides of a join may have no column in common.
	i := g.IntN(2)
	var renamed []plan.Projection
	for _, c := range sides[i].node.Columns() {
		renamed = append(renamed, named(c))
	}
	sides[i] = g.add(must(plan.NewProject(sides[i].node, renamed...)), sides[i])
	return g.join(sides[0], sides[1])
}

// star joins a relation to filtered tables, which gives runtime filters keys to drop and operators to pass through.
func (g *generator) star(r *relation) *relation {
	if g.chance(0.5) {
		r = g.over(r, pick(g, g.aggregate, g.project, g.window))
	}
	for range 1 + g.IntN(2) {
		side := g.over(g.scan(), g.filter)
		r = g.joined(pick(g, plan.Inner, plan.Inner, plan.Semi), r, side, g.equalities(r, side))
	}
	return r
}

// channels joins two scans of one table to the same rows of another, which may then be broadcast once.
func (g *generator) channels(*relation) *relation {
	bySize := func(a, b *table) int { return cmp.Compare(estimate.TableRows(a.Table), estimate.TableRows(b.Table)) }
	fact, dimension, seed := slices.MaxFunc(g.tables, bySize), slices.MinFunc(g.tables, bySize), g.Uint64()
	var joins [2]*relation
	for i := range joins {
		side := g.drawnWith(seed, func() *relation { return g.over(g.scanOf(dimension), g.filter) })
		if g.chance(0.3) {
			side = g.over(side, g.project)
		}
		rows := g.scanOf(fact)
		if i == 1 && g.chance(0.3) {
			rows = joins[0]
		}
		joins[i] = g.joined(pick(g, plan.Inner, plan.Inner, plan.Semi, plan.Left, plan.Anti), rows, side, g.equalities(rows, side))
		if rows == joins[0] {
			return joins[1]
		}
	}
	return pick(g, (*generator).join, (*generator).union)(g, joins[0], joins[1])
}
