package oracle

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var inequalities = []plan.Op{plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual, plan.OpNotEqual}

func call(op plan.Op, args ...plan.Expr) plan.Expr { return must(plan.NewCall(op, args...)) }

func intLiteral(i int) plan.Expr       { return plan.LiteralOf(layout.Int(int64(i))) }
func stringLiteral(s string) plan.Expr { return plan.LiteralOf(layout.String(s)) }

func isScalar(e plan.Expr) bool { return !arrow.IsNested(e.Type().ID()) }

func isNumber(e plan.Expr) bool {
	id := e.Type().ID()
	return arrow.IsInteger(id) || arrow.IsFloating(id) || id == arrow.DECIMAL128
}

func (g *generator) columnWhere(r *relation, fits func(*plan.Column) bool) plan.Expr {
	return pick(g, slices.DeleteFunc(slices.Clone(r.node.Columns()), func(c *plan.Column) bool { return !fits(c) })...)
}

func (g *generator) column(r *relation) plan.Expr { return pick(g, r.node.Columns()...) }

// columnNamed falls back on any column. Whatever is computed from a key keeps its name, so that later stages use it.
func (g *generator) columnNamed(r *relation, name string) plan.Expr {
	named := func(c *plan.Column) bool { return c.Name() == name }
	if !slices.ContainsFunc(r.node.Columns(), named) || g.chance(0.08) {
		return g.column(r)
	}
	return g.columnWhere(r, named)
}

// columnLike picks a column that can be compared with e.
func (g *generator) columnLike(r *relation, e plan.Expr) plan.Expr {
	return g.columnWhere(r, func(c *plan.Column) bool {
		return arrow.TypeEqual(c.Type(), e.Type()) || isNumber(c) && isNumber(e) || isTime(c.Type()) && isTime(e.Type())
	})
}

func nameOf(e plan.Expr) string {
	for _, c := range plan.ColumnsOf(e) {
		if strings.HasPrefix(c.Name(), "k") {
			return c.Name()
		}
	}
	return "v"
}

// keys draws what to join, group or partition by: mostly the columns that tables are laid out by.
func (g *generator) keys(r *relation) []plan.Expr {
	keys := mapped(g.keyNames(), func(name string) plan.Expr { return g.columnNamed(r, name) })
	if g.chance(0.12) || isTime(keys[0].Type()) && g.chance(0.25) {
		keys[0] = g.function(keys[0].Type())(keys[0])
	}
	return keys
}

func (g *generator) keyNames() []string {
	if g.chance(0.8) {
		return g.usualKeys
	}
	return pick(g, keyChoices...)
}

var keyChoices = [][]string{{"k"}, {"k"}, {"k"}, {"k"}, {"k", "k2"}, {"k", "k2"}, {"k2", "k"}, {"k2"}}

func (g *generator) order() layout.Order {
	return layout.Order{Descending: g.chance(0.3), NullsFirst: g.chance(0.3)}
}

func (g *generator) sortKeys(r *relation) []plan.SortKey {
	var keys []plan.SortKey
	for i, e := range g.keys(r) {
		if !isScalar(e) {
			e = g.columnWhere(r, func(c *plan.Column) bool { return isScalar(c) })
		}
		key := plan.SortKey{Expr: e, Order: g.usualOrder[i]}
		if g.chance(0.1) {
			key.Order = g.order()
		}
		keys = append(keys, key)
	}
	return keys
}

// function draws a function of one value of type t. Some keep a layout, and some only look as if they did.
func (g *generator) function(t arrow.DataType) func(plan.Expr) plan.Expr {
	castTo := func(t arrow.DataType) func(plan.Expr) plan.Expr {
		return func(e plan.Expr) plan.Expr { return must(plan.NewCast(e, t)) }
	}
	after := func(op plan.Op, rest ...plan.Expr) func(plan.Expr) plan.Expr {
		return func(e plan.Expr) plan.Expr { return call(op, append([]plan.Expr{e}, rest...)...) }
	}
	before := func(op plan.Op, first plan.Expr) func(plan.Expr) plan.Expr {
		return func(e plan.Expr) plan.Expr { return call(op, first, e) }
	}
	switch id := t.ID(); {
	case g.chance(0.15):
		return g.otherFunction(t)
	case g.chance(0.05):
		return pick(g, after(plan.OpHash), after(plan.OpIsNull), after(plan.OpList), before(plan.OpStruct, stringLiteral("a")))
	case isTime(t):
		width := pick(g, arrow.MonthDayNanoInterval{Days: 1}, arrow.MonthDayNanoInterval{Days: 2}, arrow.MonthDayNanoInterval{Nanoseconds: 3600e9}, arrow.MonthDayNanoInterval{Nanoseconds: 5 * 3600e9})
		trunc := before(plan.OpDateTrunc, stringLiteral(pick(g, "day", "day", "hour", "week", "month", "year")))
		bin := before(plan.OpDateBin, plan.LiteralOf(layout.Interval(width)))
		return pick(g, trunc, trunc, trunc, bin, bin, castTo(pick(g, timeTypes...)), after(pick(g, plan.OpYear, plan.OpDay)))
	case id == arrow.STRING:
		if g.risky && g.chance(0.2) {
			return castTo(int32Type)
		}
		return pick(g, after(plan.OpUpper), after(plan.OpLength), after(plan.OpSubstring, intLiteral(1), intLiteral(1)), after(plan.OpConcat, stringLiteral("a")))
	case id == arrow.STRUCT:
		return after(plan.OpField, stringLiteral("a"))
	case arrow.IsNested(id):
		return after(plan.OpLength)
	case id == arrow.BOOL:
		return after(plan.OpNot)
	case g.risky && g.chance(0.5):
		arithmetic := pick(g, plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpModulo, plan.OpQuotient, plan.OpDivide)
		return pick(g, after(arithmetic, intLiteral(1+g.IntN(3))), before(arithmetic, intLiteral(12)), after(plan.OpNegate), after(plan.OpAbs), castTo(pick(g, numberTypes...)))
	}
	wider := slices.DeleteFunc(slices.Clone(numberTypes), func(to arrow.DataType) bool { return !plan.Widens(t, to) })
	return pick(g, castTo(pick(g, wider...)), castTo(pick(g, wider...)), castTo(float64Type), castTo(stringType), after(plan.OpCoalesce, intLiteral(g.IntN(4))))
}

func (g *generator) scalar(r *relation, depth int) plan.Expr {
	if depth == 0 || g.chance(0.3) {
		if g.chance(0.5) {
			return g.columnNamed(r, pick(g, "k", "k", "k2"))
		}
		return g.column(r)
	}
	e := g.scalar(r, depth-1)
	switch g.IntN(10) {
	case 0:
		return call(plan.OpCoalesce, e, g.columnLike(r, e))
	case 1:
		return call(plan.OpCoalesce, e, g.literalLike(r, e))
	case 2:
		return call(plan.OpCase, g.condition(r, depth-1), e, g.columnLike(r, e))
	case 3:
		if g.risky && isNumber(e) {
			return call(pick(g, plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide), e, g.columnLike(r, e))
		}
	case 4:
		return g.condition(r, depth-1)
	}
	return g.function(e.Type())(e)
}

// constantLike draws a value of e's type, often one that e really has.
func (g *generator) constantLike(r *relation, e plan.Expr) value {
	rejectIf(!isScalar(e), errUnfit)
	v := g.nonNullOf(e.Type())
	if len(r.rows) > 0 && g.chance(0.7) {
		_ = attempt(func() { v = r.cursor(pick(g, r.rows...)).eval(e) }) // e may fail on that row
	}
	return v
}

func (g *generator) literalLike(r *relation, e plan.Expr) plan.Expr {
	t := e.Type()
	switch {
	case isNumber(e) && g.chance(0.1):
		t = pick(g, numberTypes...)
		return plan.LiteralOf(g.nonNullOf(t).toLayout(t))
	case isNumber(e) && g.chance(0.1):
		return call(plan.OpAdd, intLiteral(g.IntN(4)), intLiteral(1))
	}
	return must(plan.NewLiteral(g.constantLike(r, e).toLayout(t), t))
}

func (g *generator) condition(r *relation, depth int) plan.Expr {
	if depth > 0 && g.chance(0.5) {
		a, b := g.condition(r, depth-1), g.condition(r, depth-1)
		switch g.IntN(8) {
		case 0:
			return call(plan.OpNot, a)
		case 1:
			shared := g.condition(r, 0)
			return call(plan.OpOr, call(plan.OpAnd, a, shared), call(plan.OpAnd, shared, b))
		case 2:
			return call(plan.OpOr, call(plan.OpAnd, a, g.condition(r, 0)), call(plan.OpAnd, b, g.condition(r, 0)))
		case 3:
			return call(plan.OpOr, a, pick(g, b, call(plan.OpNot, a)))
		case 4:
			return call(plan.OpOr, a, b)
		}
		return call(plan.OpAnd, a, b)
	}
	if g.risky && g.chance(0.12) {
		return g.guarded(r)
	}
	return g.test(r, g.scalar(r, pick(g, 0, 0, depth)))
}

func (g *generator) test(r *relation, e plan.Expr) plan.Expr {
	switch choice := g.IntN(32); {
	case choice < 2:
		return call(plan.OpIsNull, e)
	case choice < 5 || !isScalar(e):
		return call(plan.OpNot, call(plan.OpIsNull, e))
	case choice < 8:
		return call(plan.OpIn, e, g.literalLike(r, e), g.literalLike(r, e), g.literalLike(r, e))
	case choice < 10:
		return call(plan.OpOr, call(plan.OpEqual, e, g.literalLike(r, e)), call(plan.OpEqual, g.literalLike(r, e), e))
	case choice < 14:
		return call(pick(g, plan.OpEqual, plan.OpEqual, plan.OpEqual, plan.OpNotDistinct), e, g.literalLike(r, e))
	case choice < 16:
		return call(pick(g, inequalities...), e, g.columnLike(r, e))
	case choice < 17:
		c := g.column(r)
		return call(pick(g, plan.OpEqual, plan.OpNotDistinct), c, g.columnLike(r, c))
	case choice < 18:
		return pick(g, call(plan.OpLess, intLiteral(g.IntN(2)), intLiteral(1)), call(plan.OpEqual, intLiteral(1), plan.LiteralOf(layout.Null())))
	case choice < 22 && e.Type().ID() == arrow.STRING:
		return pick(g, call(plan.OpLike, e, stringLiteral(pick(g, "a%", "%b", "_", "a_%"))), call(plan.OpStartsWith, e, g.literalLike(r, e)))
	case choice < 22:
		return call(pick(g, inequalities...), g.literalLike(r, e), e)
	}
	return call(pick(g, inequalities...), e, g.literalLike(r, e))
}

// guarded divides by a column. If that is ever 0, only a guard here or an earlier stage keeps it from failing.
func (g *generator) guarded(r *relation) plan.Expr {
	divisor := g.columnWhere(r, func(c *plan.Column) bool { return isNumber(c) })
	test := g.dividesBy(divisor)
	safe := call(plan.OpNotEqual, divisor, intLiteral(0))
	neverTaken := call(plan.OpEqual, call(plan.OpQuotient, intLiteral(1), intLiteral(0)), intLiteral(1))
	return pick(g, test, test, test, call(plan.OpAnd, safe, test), call(plan.OpCase, safe, test),
		call(plan.OpCase, call(plan.OpEqual, divisor, intLiteral(-77)), neverTaken, safe))
}

func (g *generator) dividesBy(divisor plan.Expr) plan.Expr {
	return call(pick(g, inequalities...), call(plan.OpDivide, intLiteral(12), divisor), intLiteral(3))
}

// hadZero reports whether a column is read from a table in which it is 0 somewhere.
func (g *generator) hadZero(r *relation, c *plan.Column) bool {
	for node := range plan.Walk(r.node) {
		if scan, ok := node.(*plan.Scan); ok && slices.Contains(scan.Columns(), c) {
			return isNumber(c) && slices.ContainsFunc(g.stages[scan].evaluate([]plan.Expr{c}), func(v row) bool { return v.key() == "0" })
		}
	}
	return false
}
