package dialect

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Expr writes an expression, in a form that can be an operand of any operator.
func (w *Writer) Expr(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Column:
		return w.Column(e)
	case *plan.Literal:
		return w.Literal(e.Value(), e.Type())
	}
	w.depth++
	defer func() { w.depth-- }()
	if w.depth > maxDepth {
		return w.Refuse("an expression nested more than %d deep", maxDepth)
	}
	return w.call(e.(*plan.Call))
}

// Key writes an expression in the form in which it is compared, grouped and sorted.
func (w *Writer) Key(e plan.Expr) string {
	if l, ok := e.(*plan.Literal); ok {
		return w.keyLiteral(l.Value(), l.Type())
	}
	if arrow.IsFloating(e.Type().ID()) {
		// Adding zero turns -0.0 into 0.0. It also keeps Spark from skipping row groups by Parquet's
		// statistics, which leave out NaN.
		return infix("+", w.Expr(e), "0F")
	}
	return w.aroundMaps(w.Expr(e), e.Type(), "", "sort_array")
}

func (w *Writer) keyLiteral(v layout.Value, t arrow.DataType) string {
	if v.Kind() == layout.KindFloat && v.Float() == 0 {
		v = layout.Float(0)
	}
	return w.Literal(v, t)
}

func (w *Writer) call(c *plan.Call) string {
	op, args := c.Op(), c.Args()
	switch op {
	case plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide, plan.OpModulo, plan.OpQuotient,
		plan.OpNegate, plan.OpAbs, plan.OpRound, plan.OpFloor, plan.OpCeil:
		if t := args[0].Type(); !arrow.IsInteger(t.ID()) && !arrow.IsFloating(t.ID()) && t.ID() != arrow.DECIMAL128 {
			return w.timeArithmetic(c)
		}
		return w.arithmetic(c)
	case plan.OpEqual, plan.OpNotEqual, plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual:
		return infix(string(op), w.compared(args)...)
	case plan.OpNotDistinct:
		return infix("<=>", w.compared(args)...)
	case plan.OpIn:
		return infix("IN", w.Key(args[0]), call("", slice.Map(args[1:], w.Key)...))
	case plan.OpIsNull:
		return "(" + w.Expr(args[0]) + " IS NULL)"
	case plan.OpAnd:
		return infix("AND", slice.Map(args, w.Expr)...)
	case plan.OpOr:
		return infix("OR", slice.Map(args, w.Expr)...)
	case plan.OpNot:
		return "(NOT " + w.Expr(args[0]) + ")"
	case plan.OpCase:
		return caseOf(slice.Map(args, w.Expr))
	case plan.OpLike, plan.OpSubstring, plan.OpLength, plan.OpLower, plan.OpUpper:
		return w.stringCall(c)
	case "trim", "ltrim", "rtrim":
		if len(args) == 1 {
			args = []plan.Expr{args[0], plan.LiteralOf(layout.String(function.Spaces))}
		}
	case "regexp_matches", "regexp_replace", "regexp_extract", "regexp_extract_all", "regexp_split_to_array":
		return w.regexpCall(c)
	case "greatest", "least", "list_contains", "map_extract_value":
		if holds(args[len(args)-1].Type(), arrow.MAP) {
			return w.Refuse("%s over maps", op)
		}
	case "interval_part":
		return w.spelled(intervalParts[args[0].(*plan.Literal).Value().Text()], w.Expr(args[1]))
	case plan.OpDateTrunc:
		return w.dateTrunc(c)
	case plan.OpDateBin:
		return w.dateBin(c)
	case plan.OpList, plan.OpMap, plan.OpField:
		return w.nestedCall(c)
	case plan.OpCast:
		return w.cast(w.Expr(args[0]), args[0].Type(), c.Type())
	case plan.OpHash, plan.OpXXHash64:
		return w.hash(string(op), args, w.Expr)
	case plan.OpPartitionID:
		return w.PartitionID
	case plan.OpFunction:
		return w.Refuse("function %s, which is written in Go,", c.Function().Name)
	}
	if f := function.ScalarNamed(op); f.Typing == function.TimePart {
		return w.spelled(f.Spark, w.wallClock(w.Expr(args[0]), args[0].Type()))
	} else if f.Spark != "" {
		return w.fromTable(f.Spark, args)
	}
	return w.Refuse("function %s", op)
}

func caseOf(args []string) string {
	parts := []string{"CASE"}
	for pair := range slices.Chunk(args, 2) {
		if len(pair) == 2 {
			parts = append(parts, "WHEN", pair[0], "THEN", pair[1])
		} else {
			parts = append(parts, "ELSE", pair[0])
		}
	}
	return strings.Join(append(parts, "END"), " ")
}

// compared takes decimals that no one type holds apart into their whole and fractional digits, as Spark would round them.
func (w *Writer) compared(args []plan.Expr) []string {
	if arrow.TypeEqual(args[0].Type(), args[1].Type()) {
		return slice.Map(args, w.Key)
	}
	return slice.Map(args, func(e plan.Expr) string {
		return w.let(w.Expr(e), func(v string) string {
			return unlessNull(v, call("named_struct", "'whole'", cast(truncated(v), "DECIMAL(38, 0)"), "'rest'", cast(v+" % 1BD", "DECIMAL(38, 38)")))
		})
	})
}

func (w *Writer) nestedCall(c *plan.Call) string {
	args := c.Args()
	switch {
	case c.Op() == plan.OpField:
		name, ok := args[1].(*plan.Literal)
		if !ok {
			return w.Refuse("a field whose name is not a constant")
		}
		return "(" + w.Expr(args[0]) + ")." + w.Identifier(name.Value().Text())
	case len(args) == 0:
		return cast("array()", w.Type(c.Type()))
	case c.Op() == plan.OpList:
		return call("array", slice.Map(args, w.Expr)...)
	}
	// Spark's map refuses a null key, and a key that comes twice.
	return call("map_entries", call("map", slice.Map(args, w.Expr)...))
}

// hash gives Spark's hash of the plan's types. A list of entries hashes as its map does.
func (w *Writer) hash(name string, args []plan.Expr, write func(plan.Expr) string) string {
	return call(name, slice.Map(args, func(e plan.Expr) string { return w.hashable(write(e), e.Type()) })...)
}

// hashable turns each interval into the parts that Spark hashes of its own intervals, which leave out the days.
func (w *Writer) hashable(value string, t arrow.DataType) string {
	if !holds(t, arrow.INTERVAL_MONTH_DAY_NANO) {
		return value
	}
	switch t := t.(type) {
	case *arrow.StructType:
		return w.rebuilt(value, t, t, func(i int, v string) string { return w.hashable(v, t.Field(i).Type) })
	case arrow.ListLikeType:
		return w.each(value, func(v string) string { return w.hashable(v, t.Elem()) })
	}
	return w.let(value, func(v string) string { return call("named_struct", "'micros'", v+".micros", "'months'", v+".months") })
}
