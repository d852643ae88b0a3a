package dialect

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (w *Writer) arithmetic(c *plan.Call) string {
	t, a := c.Type(), w.Expr(c.Args()[0])
	if d, ok := t.(*arrow.Decimal128Type); ok && d.Precision > 34 && (c.Op() == plan.OpNegate || c.Op() == plan.OpAbs) {
		// Spark rounds a decimal to 34 digits when it changes its sign.
		if c.Op() == plan.OpAbs {
			return cast(call("ltrim", "'-'", cast(a, "STRING")), w.Type(t))
		}
		return cast(call("replace", call("concat", "'-'", cast(a, "STRING")), "'--'", "''"), w.Type(t))
	}
	switch c.Op() {
	case plan.OpNegate:
		return "(- " + a + ")"
	case plan.OpAbs:
		return call("abs", a)
	case plan.OpFloor, plan.OpCeil:
		return w.floorOrCeil(c.Op(), a, t)
	case plan.OpRound:
		return w.round(c, a)
	}
	b := w.Expr(c.Args()[1])
	result := infix(string(c.Op()), a, b)
	switch {
	case c.Op() == plan.OpQuotient && t.ID() == arrow.UINT64:
		// Spark's div gives 64 signed bits.
		return w.let(a, func(a string) string {
			return w.let(b, func(b string) string { return cast(fmt.Sprintf("(%s - %[1]s %% %s) / %[2]s", a, b), w.Type(t)) })
		})
	case arrow.IsUnsignedInteger(t.ID()):
		return w.unsigned(result, t)
	case c.Op() == plan.OpQuotient || c.Op() == plan.OpDivide && t.ID() == arrow.FLOAT32:
		return cast(result, w.Type(t))
	}
	return result
}

// unsigned checks that a whole number fits an unsigned type.
func (w *Writer) unsigned(value string, t arrow.DataType) string {
	largest := uint64(math.MaxUint64) >> (64 - t.(arrow.FixedWidthDataType).BitWidth())
	return w.let(value, func(v string) string {
		return guarded(fmt.Sprintf("%s NOT BETWEEN 0 AND %d", v, largest), v, "overflow: ", " does not fit "+plan.TypeName(t), cast(v, w.Type(t)))
	})
}

// truncated drops the fraction of a decimal, which it mentions three times.
func truncated(v string) string { return call("if", v+" < 0BD", call("ceil", v), call("floor", v)) }

func (w *Writer) floorOrCeil(op plan.Op, value string, t arrow.DataType) string {
	if arrow.IsInteger(t.ID()) {
		return value
	}
	if t.ID() == arrow.DECIMAL128 {
		return cast(call(string(op), value), w.Type(t))
	}
	// Spark's own give integers, which hold neither large floats, nor NaN, nor -0.0.
	floor := func(v string) string { return fmt.Sprintf("(rint(%s) - if(rint(%[1]s) > %[1]s, 1, 0))", v) }
	return cast(w.let(value, func(v string) string {
		if op == plan.OpCeil {
			return "(- " + floor("(- "+v+")") + ")"
		}
		return floor(v)
	}), w.Type(t))
}

func (w *Writer) round(c *plan.Call, value string) string {
	literal, ok := c.Args()[1].(*plan.Literal)
	if !ok {
		return w.Refuse("round to digits that are not a constant")
	}
	t, places := c.Type(), literal.Value().Int()
	digits := fmt.Sprint(places)
	switch {
	case t.ID() == arrow.FLOAT32:
		// What is rounded is the shortest decimal that spells the float32, not the float64.
		return cast(call("round", cast(cast(value, "STRING"), "DOUBLE"), digits), "FLOAT")
	case t.ID() == arrow.FLOAT64:
		return call("round", value, digits)
	case t.ID() == arrow.DECIMAL128:
		return cast(call("round", value, digits), w.Type(t))
	case places >= 0:
		return value
	}
	return w.narrowed(call("round", cast(value, "DECIMAL(20, 0)"), digits), t)
}

// narrowed converts a whole number to any numeric type.
func (w *Writer) narrowed(value string, t arrow.DataType) string {
	if arrow.IsUnsignedInteger(t.ID()) {
		return w.unsigned(value, t)
	}
	return cast(value, w.Type(t))
}

// Measure writes an aggregate or, given an OVER clause, a window function.
// If first is not empty, it names a column that picks one row for each distinct value.
func (w *Writer) Measure(m plan.Measure, phase plan.Phase, first, over string) string {
	t := m.Column.Type()
	apply := func(name string, args ...string) string { return call(name, args...) + over }
	switch {
	case function.MeasureNamed(m.Func).Spark != "":
		return apply(function.MeasureNamed(m.Func).Spark, each(m.Args, w.Expr)...)
	case m.Func == plan.Lag || m.Func == plan.Lead:
		return apply(string(m.Func), w.Expr(m.Args[0]), cast(w.Expr(m.Args[1]), "INT"), w.Expr(m.Args[2]))
	case m.Func == plan.Ntile:
		return cast(apply("ntile", countOf(m.Args[0])), "BIGINT")
	case m.Func == plan.NthValue:
		return apply("nth_value", w.Expr(m.Args[0]), countOf(m.Args[1]))
	case m.Func == plan.FirstValue || m.Func == plan.LastValue || m.Func == plan.PercentRank || m.Func == plan.CumeDist:
		return apply(string(m.Func), each(m.Args, w.Expr)...)
	case !m.Func.IsAggregate():
		return cast(apply(string(m.Func)), "BIGINT")
	case len(m.Args) == 0:
		return apply("count", "*")
	}

	from, value := m.Args[0].Type(), w.Expr(m.Args[0])
	if m.Func == plan.Min || m.Func == plan.Max {
		if holds(from, arrow.MAP) {
			return apply(string(m.Func)+"_by", value, w.Key(m.Args[0]))
		}
		return apply(string(m.Func), value)
	}
	prefix := ""
	if m.Distinct {
		if value = w.Key(m.Args[0]); first != "" {
			value = call("if", first, value, "NULL")
		} else {
			prefix = "DISTINCT "
		}
	}
	count := apply("count", prefix+value)
	total := func() string {
		if arrow.IsInteger(from.ID()) && from.(arrow.FixedWidthDataType).BitWidth() == 64 {
			// Only the total may overflow, whatever the order of the rows.
			value = cast(value, "DECIMAL(28, 0)")
			count = apply("count", prefix+value)
		}
		return apply("sum", prefix+value)
	}
	switch {
	case m.Func == plan.Count && phase == plan.Final:
		return call("coalesce", apply("sum", value), "0L")
	case m.Func == plan.Count:
		return count
	case m.Func == plan.Sum && arrow.IsFloating(t.ID()):
		return total()
	case m.Func == plan.Sum && from.ID() == arrow.INT64 && prefix == "":
		// Two halves are nearly as safe from overflow on the way as decimals, and much faster.
		high, low := apply("sum", value+" div 4294967296"), apply("sum", value+" % 4294967296")
		return call("if", high+" = 0", low, cast(high+" * 4294967296BD + "+low, "BIGINT"))
	case m.Func == plan.Sum:
		return w.narrowed(total(), t)
	case m.Func != plan.Avg:
		return w.Refuse("the aggregate %s", m.Func)
	case t.ID() == arrow.DECIMAL128 && phase == plan.Final:
		return w.Refuse("the final phase of a decimal avg (optimize without partial aggregation, which Spark does itself)")
	case t.ID() == arrow.DECIMAL128:
		return cast(apply("avg", prefix+value), w.Type(t))
	}
	sum := cast(total(), "DOUBLE")
	if phase == plan.Final {
		count = apply("sum", w.Expr(m.Args[1]))
	}
	return call("try_divide", sum, count)
}

// countOf writes a constant number of rows in 32 bits, which hold all that a window can have.
func countOf(e plan.Expr) string {
	return fmt.Sprint(min(e.(*plan.Literal).Value().Int(), math.MaxInt32))
}
