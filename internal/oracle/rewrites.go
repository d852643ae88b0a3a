package oracle

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// These shapes are the ones that let a join or a grouping be split or removed, and their near misses.
func init() {
	addStage(2, (*generator).topOfEachGroup)
	addStage(2, (*generator).distinctMeasures)
	addStage(1, (*generator).selfJoin)
	addStage(1, (*generator).groupingSets)
	addCombination(2, (*generator).unionOfJoins)
	addCombination(2, (*generator).orJoin)
	addCombination(2, (*generator).oneSideUsed)
	addCombination(2, (*generator).aggregateOverJoin)
}

func (g *generator) topOfEachGroup(r *relation) *relation {
	rank, order := must(plan.NewMeasure("n", pick(g, plan.RowNumber, plan.Rank, plan.DenseRank))), g.sortKeys(r)
	if rank.Func == plan.RowNumber {
		order = g.withTieBreaks(r, order)
	}
	measures := []plan.Measure{rank, pick(g, g.measure(r), must(plan.NewMeasure("n", plan.Rank)))}[:1+g.IntN(3)/2]
	keys := g.keys(r)
	r = g.add(must(plan.NewWindow(r.node, keys[:min(len(keys), g.IntN(4))], order, measures...)), r)
	test := call(pick(g, plan.OpLess, plan.OpLessEqual, plan.OpLessEqual, plan.OpEqual, plan.OpGreater), rank.Column, intLiteral(1+g.IntN(3)))
	return g.add(must(plan.NewFilter(r.node, test)), r)
}

func (g *generator) someKeys(r *relation) (keys []plan.Projection) {
	for _, c := range r.node.Columns() {
		if g.chance(0.25) {
			keys = append(keys, plan.Keep(c)...)
		}
	}
	return keys
}

func (g *generator) distinctMeasures(r *relation) *relation {
	measures := mapped(make([]int, 1+g.IntN(3)), func(i int) plan.Measure {
		m := g.measure(r)
		m.Distinct = len(m.Args) > 0 && g.chance(0.6)
		return m
	})
	return g.add(must(plan.NewAggregate(r.node, g.someKeys(r), measures...)), r)
}

func (g *generator) orJoin(left, right *relation) *relation {
	branches := mapped(make([]int, 2+g.IntN(2)), func(int) plan.Expr {
		name := pick(g, "k", "k2", "id")
		sides := []plan.Expr{g.columnNamed(left, name), g.columnNamed(right, name)}
		g.risky = false
		swap := g.IntN(2)
		tests := []plan.Expr{call(pick(g, plan.OpEqual, plan.OpEqual, plan.OpNotDistinct), sides[swap], sides[1-swap]), g.condition(pick(g, left, right), 0)}
		return must(plan.And(tests[:1+g.IntN(2)]...))
	})
	return g.joined(g.joinKind(), left, right, []plan.Expr{call(plan.OpOr, branches...)})
}

// selfJoin joins a table with itself, mostly on id, which may be declared unique.
func (g *generator) selfJoin(*relation) *relation {
	first := g.scan()
	g.scans++
	second := &relation{node: plan.NewScan(first.node.(*plan.Scan).Table(), "again"), rows: first.rows}
	g.stages[second.node] = second
	sides := mapped([]*relation{first, second}, func(r *relation) *relation {
		if g.chance(0.5) {
			return g.over(r, pick(g, g.filter, g.filter, g.project))
		}
		return r
	})
	name := pick(g, "id", "id", "id", "k")
	return g.joined(g.joinKind(), sides[0], sides[1], []plan.Expr{call(plan.OpEqual, g.columnNamed(sides[0], name), g.columnNamed(sides[1], name))})
}

// oneSideUsed reads only one side of a join, whose other side may be unique on the key.
func (g *generator) oneSideUsed(used, other *relation) *relation {
	name := pick(g, "k", "k2", "id")
	key := g.columnNamed(other, name).(*plan.Column)
	if g.chance(0.3) {
		other = g.add(must(plan.NewAggregate(other.node, plan.Keep(key))), other)
	}
	sides := []*relation{used, other}
	if g.chance(0.3) {
		slices.Reverse(sides)
	}
	r := g.joined(g.joinKind(), sides[0], sides[1], []plan.Expr{call(plan.OpEqual, g.columnNamed(used, name), key)})
	r = g.add(must(plan.NewProject(r.node, plan.Keep(used.node.Columns()...)...)), r)
	if g.chance(0.6) {
		return g.over(r, g.aggregate)
	}
	return r
}

// aggregateOverJoin groups by columns of one side, among them perhaps its key.
func (g *generator) aggregateOverJoin(facts, groups *relation) *relation {
	r := g.join(facts, groups)
	keys := g.someKeys(groups)
	if id := plan.Keep(g.columnNamed(groups, "id").(*plan.Column))[0]; g.chance(0.4) && !slices.Contains(keys, id) {
		keys = append(keys, id)
	}
	g.risky = len(r.rows) > 0
	measures := mapped(make([]int, 1+g.IntN(3)), func(int) plan.Measure { return g.measure(r) })
	return g.add(must(plan.NewAggregate(r.node, keys, measures...)), r)
}

// groupingSets groups by k2, and then by nothing, as SQL's rollup is bound.
func (g *generator) groupingSets(r *relation) *relation {
	measures := mapped(make([]int, 1+g.IntN(2)), func(int) plan.Measure { return g.measure(r) })
	list := call(plan.OpList, intLiteral(0), intLiteral(1))
	set := plan.NewColumn("", "set", intLiteral(0).Type())
	key := named(call(plan.OpCase, call(plan.OpEqual, set, intLiteral(0)), g.columnNamed(r, "k2")))
	r = g.add(must(plan.NewUnnest(r.node, list, set, nil)), r)
	return g.add(must(plan.NewAggregate(r.node, append(plan.Keep(set), key), measures...)), r)
}

func (g *generator) unionOfJoins(first, second *relation) *relation {
	return g.over(g.union(g.join(first, second), g.scan()), g.aggregate)
}
