package plan

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
)

// An expansion builds the calls that a macro stands for, and keeps the first error. After one, it gives nulls.
type expansion struct {
	op   Op
	args []Expr
	err  error
}

// expand returns what a call is shorthand for, or nil if it is not. The rules and the engines then know the
// result through the functions that they know already.
func expand(op Op, args []Expr) (Expr, error) {
	x := expansion{op: op, args: args}
	e := x.general()
	if e == nil {
		e = x.number()
	}
	if e == nil {
		e = x.text()
	}
	if e == nil {
		e = x.time()
	}
	if x.err != nil && !strings.HasPrefix(x.err.Error(), string(op)+" ") {
		return nil, fmt.Errorf("in %s: %w", op, x.err)
	} else if x.err != nil {
		return nil, x.err
	}
	return e, nil
}

func (x *expansion) keep(e Expr, err error) Expr {
	if x.err == nil {
		x.err = err
	}
	if x.err != nil {
		return &Literal{typ: arrow.Null}
	}
	return e
}

func (x *expansion) call(op Op, args ...Expr) Expr {
	if x.err != nil {
		return x.keep(nil, x.err)
	}
	return x.keep(NewCall(op, args...))
}

func (x *expansion) cast(e Expr, t arrow.DataType) Expr { return x.keep(NewCast(e, t)) }

// arg returns argument i, widened to t.
func (x *expansion) arg(i int, t arrow.DataType) Expr {
	return x.keep(asArgument(string(x.op), i, x.args[i], t))
}

func (x *expansion) fail(format string, args ...any) Expr {
	return x.keep(nil, fmt.Errorf("%s %s", x.op, fmt.Sprintf(format, args...)))
}

func floatLiteral(f float64) Expr { return LiteralOf(layout.Float(f)) }

func (x *expansion) general() Expr {
	switch args := x.args; x.op {
	case "nullif":
		// Only where the comparison widens the value is it mentioned twice, which nested calls would multiply.
		t, equal := args[0].Type(), x.call(OpEqual, args...)
		if c, ok := equal.(*Call); ok && c.args[0] == args[0] && typesEqual(c.args[1].Type(), t) && !isNested(t) {
			return x.keep(newCall(x.op, nil, t, c.args))
		}
		return x.call(OpCase, equal, &Literal{typ: t}, args[0])
	case "if":
		return x.call(OpCase, args...)
	case "nvl2":
		return x.call(OpCase, x.call(OpIsNull, args[0]), args[2], args[1])
	case "greatest", "least":
		if len(args) == 1 {
			return args[0]
		}
	case "element_at":
		switch args[0].Type().ID() {
		case arrow.MAP:
			return x.call("map_extract_value", args...)
		case arrow.STRUCT:
			return x.call(OpField, args...)
		case arrow.STRING:
			return x.call("list_slice", args[0], args[1], args[1])
		}
	case "list_slice":
		if args[0].Type().ID() == arrow.STRING {
			return x.sliceOfText()
		}
	case OpContains:
		if args[0].Type().ID() == arrow.LIST {
			return x.call("list_contains", args...)
		}
	}
	return nil
}

func (x *expansion) sliceOfText() Expr {
	s, zero, one := x.args[0], intLiteral(0), intLiteral(1)
	fromStart := func(i Expr, least Expr) Expr {
		counted := x.call("greatest", least, x.call(OpAdd, x.call(OpAdd, i, x.call(OpLength, s)), one))
		return x.call(OpCase, x.call(OpLess, i, zero), counted, x.call(OpEqual, i, zero), least, i)
	}
	return x.call(OpSubstring, x.call("left", s, fromStart(x.arg(2, int64Type), zero)), fromStart(x.arg(1, int64Type), one))
}

func (x *expansion) number() Expr {
	switch x.op {
	case "pi":
		return floatLiteral(math.Pi)
	case "degrees":
		return x.call(OpMultiply, x.arg(0, float64Type), floatLiteral(180/math.Pi))
	case "radians":
		return x.call(OpMultiply, x.arg(0, float64Type), floatLiteral(math.Pi/180))
	case "cot":
		return x.call(OpDivide, floatLiteral(1), x.call("tan", x.arg(0, float64Type)))
	case "isfinite":
		return x.call(OpLess, x.call(OpAbs, x.arg(0, float64Type)), floatLiteral(math.Inf(1))) // NaN is above infinity
	case "log":
		if len(x.args) == 1 {
			return x.call("log10", x.arg(0, float64Type))
		}
		return x.call(OpDivide, x.call("log10", x.arg(1, float64Type)), x.call("log10", x.arg(0, float64Type)))
	case "trunc":
		return x.truncated()
	}
	return nil
}

func (x *expansion) truncated() Expr {
	if isTime(x.args[0].Type()) && len(x.args) == 2 {
		return x.call(OpDateTrunc, textLiteral(x.unit(1)), x.args[0])
	}
	args := withDefaults(OpRound, append([]Expr{}, x.args...))
	t, err := resolveRound(x.op, args)
	if err != nil {
		return x.keep(nil, err)
	}
	value, places := args[0], args[1].(*Literal).value.Int()
	whole := func(v Expr) Expr {
		return x.call(OpCase, x.call(OpLess, v, intLiteral(0)), x.call(OpCeil, v), x.call(OpFloor, v))
	}
	switch p, s := digits(value.Type()); {
	case isFloat(t) && places == 0:
		return whole(value)
	case isFloat(t):
		unit := floatLiteral(math.Pow10(int(min(max(places, -places), 308))))
		scale, back := OpMultiply, OpDivide
		if places < 0 {
			scale, back = back, scale
		}
		scaled := x.call(scale, value, unit)
		return x.cast(x.call(OpCase, x.call("isinf", scaled), value, x.call(back, whole(scaled), unit)), t)
	case places >= int64(s):
		return value
	case -places >= int64(p-s):
		return x.cast(x.call(OpMultiply, value, intLiteral(0)), t)
	}
	unit := layout.Decimal(decimal128.GetScaleMultiplier(int(max(-places, 0))), int32(max(places, 0)))
	return x.cast(x.call(OpSubtract, value, x.call(OpModulo, value, LiteralOf(unit))), t)
}

// expandMeasure returns the aggregate that another is shorthand for.
func expandMeasure(f MeasureFunc, args []Expr) (MeasureFunc, []Expr, error) {
	entry := function.MeasureNamed(f)
	if entry == nil || entry.Typing != function.Macro {
		return f, args, nil
	}
	if err := checkArity(string(f), args, entry.Least, entry.Most); err != nil {
		return f, nil, err
	}
	x := expansion{op: Op(f), args: args}
	switch t := args[0].Type(); entry.Name {
	case "count_if":
		f, args = Sum, []Expr{x.cast(x.arg(0, boolType), int32Type)}
	case "any_value":
		f = Min // the same on every run, and in any layout
	case "median":
		if f, args = "quantile_disc", []Expr{args[0], floatLiteral(0.5)}; isNumber(t) || isTime(t) {
			f = "quantile_cont"
		}
	}
	return f, args, x.err
}
