package dialect

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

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
