package oracle

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	styles      = 10 // of layout: one with no keys, three hashed, six ranged
	mostRows    = 120
	mostColumns = 18
)

// generator draws one plan. Its tables and stages lean toward one choice of keys, order and split points,
// because layouts drawn freely would almost never relate.
type generator struct {
	*rand.Rand
	family     []arrow.DataType
	keyType    arrow.DataType
	style      int
	lake       bool // whether layouts may be Iceberg buckets and products
	usualKeys  []string
	usualOrder []layout.Order
	points     []row

	// risky allows expressions that can fail.
	risky  bool
	tables []*table
	scans  int
	// stages holds the rows of the nodes drawn, so that a failure can be narrowed down.
	stages map[plan.Node]*relation
}

func newGenerator(seed uint64, families ...[]arrow.DataType) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), lake: seed%5 == 0, stages: map[plan.Node]*relation{}}
	g.family, g.style, g.usualKeys = pick(g, families...), g.IntN(styles), pick(g, keyChoices...)
	g.keyType, g.usualOrder = pick(g, g.family...), []layout.Order{g.order(), g.order()}
	for range 1 + g.IntN(6) {
		point := row{g.valueOf(g.keyType), pick(g, integer(0), integer(1), integer(2), value{})}
		if g.keyType.ID() == arrow.TIMESTAMP && !point[0].isNull() && g.chance(0.85) {
			point[0] = fromClock(truncate(clockOf(point[0], g.keyType), "day"), g.keyType)
		}
		g.points = append(g.points, point)
	}
	return g
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func pick[T any](g *generator, choices ...T) T {
	rejectIf(len(choices) == 0, errUnfit)
	return choices[g.IntN(len(choices))]
}

// pipeline draws a scan and up to n stages after it.
func (g *generator) pipeline(n int) *relation {
	r := g.scan()
	for tries := 0; n > 0 && tries < 40; tries++ {
		shape, cost := pick(g, stages...), 1
		if g.chance(0.36) {
			side := g.IntN(min(n, 3))
			combine := pick(g, combinations...)
			shape, cost = func(g *generator, r *relation) *relation { return combine(g, r, g.pipeline(side)) }, 1+side
		}
		_ = attempt(func() { // what is rejected is drawn again
			next := g.over(r, func(r *relation) *relation { return shape(g, r) })
			rejectIf(next.kept != nil, errAmbiguous)
			rejectIf(len(next.rows) == 0 && len(r.rows) > 0 && g.chance(0.8), errUnfit)
			r, n = next, n-cost
		})
	}
	return r
}

// over allows a failing expression only where there are rows to show that it does not fail.
func (g *generator) over(r *relation, stage func(*relation) *relation) *relation {
	g.risky = len(r.rows) > 0
	return stage(r)
}

// root draws a whole plan. Only its last stage may be a limit that is free to choose its rows.
func (g *generator) root() *relation {
	r := g.pipeline(1 + g.IntN(7))
	if g.chance(0.2) {
		_ = attempt(func() { r = g.over(r, g.limit) })
	}
	return r
}

func (g *generator) add(node plan.Node, inputs ...*relation) *relation {
	rejectIf(len(node.Columns()) > mostColumns, errUnfit)
	r := interpret(node, inputs...)
	rejectIf(len(r.rows) > mostRows, errUnfit)
	g.stages[node] = r
	return r
}

func (g *generator) scan() *relation {
	var t *table
	if len(g.tables) > 0 && g.chance(0.2) {
		t = pick(g, g.tables...)
	} else {
		for attempt(func() { t = g.newTable() }) != nil {
			continue
		}
		g.tables = append(g.tables, t)
	}
	return g.scanOf(t)
}

func (g *generator) scanOf(t *table) *relation {
	g.scans++
	r := &relation{node: plan.NewScan(t.Table, fmt.Sprintf("s%d", g.scans)), rows: t.rows}
	g.stages[r.node] = r
	return r
}

func (g *generator) filter(r *relation) *relation {
	return g.add(must(plan.NewFilter(r.node, g.condition(r, g.IntN(3)))), r)
}

// division is a filter that runs only because the stages before it have dropped every zero.
func (g *generator) division(r *relation) *relation {
	divisor := g.columnWhere(r, func(c *plan.Column) bool { return g.risky && g.hadZero(r, c) })
	return g.add(must(plan.NewFilter(r.node, g.dividesBy(divisor))), r)
}

func named(e plan.Expr) plan.Projection { return plan.As(e, nameOf(e)) }

func (g *generator) project(r *relation) *relation {
	var projections []plan.Projection
	for _, c := range r.node.Columns() {
		switch choice := g.IntN(10); {
		case choice < 5:
			projections = append(projections, plan.Keep(c)...)
		case choice < 7:
			projections = append(projections, named(c))
		case choice < 8:
			projections = append(projections, named(g.function(c.Type())(c)))
		}
	}
	if len(projections) == 0 || g.chance(0.4) {
		e := g.scalar(r, 2)
		projections = append(projections, named(pick(g, e, e, e, intLiteral(g.IntN(3)))))
	}
	if g.chance(0.3) {
		slices.Reverse(projections)
	}
	return g.add(must(plan.NewProject(r.node, projections...)), r)
}

func (g *generator) partitionID(r *relation) *relation {
	id := call(plan.OpPartitionID)
	if g.chance(0.3) {
		condition := []plan.Expr{call(pick(g, inequalities...), id, intLiteral(g.IntN(3))), g.condition(r, 0)}
		g.Shuffle(2, func(i, j int) { condition[i], condition[j] = condition[j], condition[i] })
		return g.add(must(plan.NewFilter(r.node, must(plan.And(condition[:1+g.IntN(2)]...)))), r)
	}
	return g.add(must(plan.NewProject(r.node, append(plan.Keep(r.node.Columns()...), plan.As(id, pick(g, "p", "k2")))...)), r)
}

func (g *generator) measure(r *relation) plan.Measure {
	if g.chance(0.25) {
		return must(plan.NewMeasure("n", plan.Count))
	}
	arg := g.scalar(r, g.IntN(2))
	f := plan.Count
	if isNumber(arg) {
		f = pick(g, plan.Count, plan.Sum, plan.Sum, plan.Avg, plan.Min, plan.Max)
	} else if isScalar(arg) {
		f = pick(g, plan.Count, plan.Min, plan.Max)
	}
	args := []plan.Expr{arg}
	if g.chance(0.15) {
		f, args = g.otherMeasure(r, arg)
	}
	m := must(plan.NewMeasure(nameOf(arg), f, args...))
	m.Distinct = g.chance(0.15)
	return m
}

func (g *generator) aggregate(r *relation) *relation {
	var keys []plan.Projection
	switch choice := g.IntN(10); {
	case choice == 0:
		return g.add(must(plan.NewAggregate(r.node, plan.Keep(r.node.Columns()...))), r)
	case choice < 9:
		for _, e := range append(g.keys(r), []plan.Expr{g.scalar(r, 1)}[:g.IntN(4)/3]...) {
			if c, ok := e.(*plan.Column); ok && g.chance(0.7) {
				keys = append(keys, plan.Keep(c)...)
			} else {
				keys = append(keys, named(e))
			}
		}
	}
	measures := mapped(make([]int, max(g.IntN(3), 1-len(keys))), func(int) plan.Measure { return g.measure(r) })
	return g.add(must(plan.NewAggregate(r.node, keys, measures...)), r)
}

// withTieBreaks orders by every scalar column after the keys, so that few rows tie.
func (g *generator) withTieBreaks(r *relation, keys []plan.SortKey) []plan.SortKey {
	for _, c := range r.node.Columns() {
		if isScalar(c) {
			keys = append(keys, plan.SortKey{Expr: c})
		}
	}
	return keys
}

func (g *generator) sort(r *relation) *relation {
	keys := g.sortKeys(r)
	if g.chance(0.3) {
		keys = g.withTieBreaks(r, keys)
	}
	return g.add(must(plan.NewSort(r.node, keys...)), r)
}

func (g *generator) limit(r *relation) *relation {
	return g.add(must(plan.NewLimit(r.node, pick[int64](g, 0, 1, 2, 3, 3, 5, 5, 8, 500, math.MaxInt64), pick[int64](g, 0, 0, 0, 1, 3))), r)
}

func (g *generator) topRows(r *relation) *relation {
	if g.chance(0.7) {
		r = g.sort(r)
		if g.chance(0.3) {
			r = pick(g, g.filter, g.project)(r)
		}
	}
	return g.limit(r)
}

func (g *generator) repartition(r *relation) *relation {
	target := g.partitioning(r, true)
	if g.chance(0.1) {
		target = plan.Partitioning{Layout: must(layout.NewRoundRobin(pick(g, 2, 3, 5)))}
	}
	r = g.add(must(plan.NewRepartition(r.node, target)), r)
	if g.chance(0.3) {
		return g.partitionID(r)
	}
	return r
}

func (g *generator) union(first, second *relation) *relation {
	inputs := []*relation{first, pick(g, second, second, second, second, first)}
	if g.chance(0.25) {
		inputs = append(inputs, g.scan())
	}
	// Each input gives, for each column of the first, one of its own: the namesake if there is one, or else null.
	for i, input := range inputs {
		if input == first {
			continue
		}
		projections := mapped(first.node.Columns(), func(c *plan.Column) plan.Projection {
			e := g.columnNamed(input, c.Name())
			if _, ok := plan.CommonType(c.Type(), e.Type()); !ok {
				e = must(plan.NewLiteral(layout.Null(), c.Type()))
			}
			return named(e)
		})
		inputs[i] = g.add(must(plan.NewProject(input.node, projections...)), input)
	}
	u := must(plan.NewUnion(mapped(inputs, func(r *relation) plan.Node { return r.node })...))
	for i, widened := range u.Inputs() {
		if widened != inputs[i].node {
			inputs[i] = g.add(widened, inputs[i])
		}
	}
	return g.add(u, inputs...)
}

// equalities draws the keys of a join. A key is computed for every row of its side that passes the guard before it,
// whatever the other side holds, so it must not fail on any.
func (g *generator) equalities(left, right *relation) (conditions []plan.Expr) {
	for i, name := range g.keyNames() {
		sides := [2]plan.Expr{g.columnNamed(left, name), g.columnNamed(right, name)}
		g.risky = true
		f := g.function(sides[0].Type())
		computed := g.chance(0.15) || i == 0 && isTime(sides[0].Type()) && g.chance(0.3)
		for side, r := range []*relation{left, right} {
			if computed && g.chance(0.8) {
				if isNumber(sides[side]) && g.chance(0.3) {
					guard := call(plan.OpGreater, sides[side], intLiteral(0))
					conditions, r = append(conditions, guard), interpret(must(plan.NewFilter(r.node, guard)), r)
				}
				sides[side] = f(sides[side])
				r.evaluate(sides[side : side+1])
			}
		}
		swap := g.IntN(2)
		conditions = append(conditions, call(pick(g, plan.OpEqual, plan.OpEqual, plan.OpEqual, plan.OpNotDistinct), sides[swap], sides[1-swap]))
	}
	return conditions
}

func (g *generator) join(left, right *relation) *relation {
	if g.chance(0.3) {
		left, right = right, left
	}
	var conditions []plan.Expr
	if g.chance(0.9) {
		conditions = g.equalities(left, right)
	}
	if len(conditions) == 0 || g.chance(0.3) {
		pairs := &relation{node: must(plan.NewJoin(plan.Inner, left.node, right.node, nil))}
		if g.risky = len(left.rows) > 0 && len(right.rows) > 0; g.risky {
			pairs.rows = []placedRow{unplaced(slices.Concat(pick(g, left.rows...).row, pick(g, right.rows...).row))}
		}
		conditions = slices.Insert(conditions, pick(g, 0, len(conditions), len(conditions)), g.condition(pairs, g.IntN(2)))
	}
	kind := g.joinKind()
	r := g.joined(kind, left, right, conditions)
	if kind == plan.Mark && g.chance(0.6) {
		mark := plan.Expr(r.node.(*plan.Join).Mark())
		test := pick(g, mark, call(plan.OpNot, mark))
		test = pick(g, test, test, call(pick(g, plan.OpAnd, plan.OpOr), g.condition(left, 0), test))
		return g.add(must(plan.NewFilter(r.node, test)), r)
	}
	if kind != plan.Full || g.chance(0.5) {
		return r
	}
	projections := plan.Keep(pick(g, r.node.Columns()...))
	for _, name := range g.usualKeys {
		projections = append(projections, named(call(plan.OpCoalesce, g.columnNamed(left, name), g.columnNamed(right, name))))
	}
	return g.add(must(plan.NewProject(r.node, projections...)), r)
}

func (g *generator) joinKind() plan.JoinKind {
	return pick(g, plan.Inner, plan.Inner, plan.Inner, plan.Left, plan.Left, plan.Right, plan.Full, plan.Full, plan.Semi, plan.Semi, plan.Anti, plan.Mark, plan.Mark, plan.Single, plan.Single)
}

func (g *generator) joined(kind plan.JoinKind, left, right *relation, conditions []plan.Expr) *relation {
	condition := must(plan.And(conditions...))
	if kind == plan.Mark {
		return g.add(must(plan.NewMarkJoin(left.node, right.node, condition, plan.NewColumn("", "m", boolType))), left, right)
	}
	return g.add(must(plan.NewJoin(kind, left.node, right.node, condition)), left, right)
}

// joinChain joins several tables on their keys alone, which asks the most of what is derived through a join.
func (g *generator) joinChain(r, second *relation) *relation {
	for _, next := range []*relation{g.scan(), g.scan(), pick(g, second, g.over(second, g.filter))}[g.IntN(2):] {
		kind := pick(g, g.joinKind(), g.joinKind(), plan.Inner, plan.Inner, plan.Semi)
		r = g.joined(kind, r, next, g.equalities(r, next))
	}
	return r
}

// crossJoins writes a join as SQL's from and where do. With a third table, the first two share no key.
func (g *generator) crossJoins(first, second *relation) *relation {
	cross := func(left, right *relation) *relation {
		rejectIf(len(left.rows)*len(right.rows) > 5*mostRows, errUnfit)
		return interpret(must(plan.NewJoin(plan.Inner, left.node, right.node, nil)), left, right)
	}
	all, conditions := cross(first, second), g.equalities(first, second)
	if g.chance(0.5) {
		third := g.scan()
		all, conditions = cross(all, third), slices.Concat(g.equalities(first, third), g.equalities(second, third))
	}
	return g.add(must(plan.NewFilter(all.node, must(plan.And(conditions...)))), all)
}
