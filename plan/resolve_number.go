package plan

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

func resolveArithmetic(op Op, args []Expr) (arrow.DataType, error) {
	if t, ok, err := resolveTimeArithmetic(op, args); ok {
		return t, err
	}
	t, ok := CommonType(args[0].Type(), args[1].Type())
	if ok && t.ID() == arrow.NULL {
		t = int32Type
	}
	if !ok || !isNumber(t) || op == OpQuotient && !isInteger(t) {
		return nil, fmt.Errorf("cannot apply %s to %s and %s", op, TypeName(args[0].Type()), TypeName(args[1].Type()))
	}
	hasDecimal := args[0].Type().ID() == arrow.DECIMAL128 || args[1].Type().ID() == arrow.DECIMAL128
	if op == OpDivide && isExact(t) && !hasDecimal {
		t = float64Type
	}
	if t.ID() != arrow.DECIMAL128 {
		return t, castAll(args, t)
	}
	if err := castToDecimals(args); err != nil {
		return nil, err
	}
	return decimalResult(op, args[0].Type(), args[1].Type()), nil
}

// castToDecimals gives each operand its own decimal type. An integer literal takes only the digits it has, as in Spark.
func castToDecimals(args []Expr) (err error) {
	for i, arg := range args {
		t := decimalType(digits(arg.Type()))
		if l, ok := arg.(*Literal); ok && l.typ.ID() != arrow.DECIMAL128 {
			t = tightestDecimal(l.value)
		}
		if args[i], err = NewCast(arg, t); err != nil {
			return err
		}
	}
	return nil
}

// decimalResult follows Spark's rules, with its default of giving up fractional digits (down to 6) past a precision of 38.
func decimalResult(op Op, a, b arrow.DataType) arrow.DataType {
	p1, s1 := digits(a)
	p2, s2 := digits(b)
	var whole, scale int32
	switch op {
	case OpMultiply:
		whole, scale = p1-s1+p2-s2+1, s1+s2
	case OpDivide:
		whole, scale = p1-s1+s2, max(6, s1+p2+1)
	case OpModulo:
		whole, scale = min(p1-s1, p2-s2), max(s1, s2)
	default:
		whole, scale = max(p1-s1, p2-s2)+1, max(s1, s2)
	}
	if whole+scale <= maxPrecision {
		return decimalType(max(whole+scale, 1), scale)
	}
	return decimalType(maxPrecision, max(maxPrecision-whole, min(scale, 6)))
}

func resolveUnary(op Op, args []Expr) (arrow.DataType, error) {
	t := args[0].Type()
	switch {
	case t.ID() == arrow.NULL:
		return int32Type, castAll(args[:1], int32Type)
	case op == OpNegate && t.ID() == intervalType.ID():
		return t, nil
	case !isNumber(t):
		return nil, fmt.Errorf("%s needs a number, but %s is %s", op, brief(args[0]), TypeName(t))
	case op == OpNegate && arrow.IsUnsignedInteger(t.ID()):
		t = commonNumber(t, arrow.PrimitiveTypes.Int8)
		return t, castAll(args[:1], t)
	case (op == OpFloor || op == OpCeil) && t.ID() == arrow.DECIMAL128:
		if p, s := digits(t); s > 0 {
			return decimalType(p-s+1, 0), nil
		}
	}
	return t, nil
}

func resolveRound(op Op, args []Expr) (arrow.DataType, error) {
	t, err := resolveUnary(op, args)
	if err != nil {
		return nil, err
	}
	v, constant := constantOf(args[1], layout.KindExact)
	v, small := v.As(arrow.PrimitiveTypes.Int16)
	if !constant || !small {
		return nil, fmt.Errorf("round needs a constant whole number of digits, not %s", brief(args[1]))
	}
	if args[1] = intLiteral(v.Int()); t.ID() != arrow.DECIMAL128 {
		return t, nil
	}
	p, s := digits(t)
	places := int32(v.Int())
	scale := min(s, max(places, 0))
	return decimalType(min(max(p-s+1+scale, 1-places), maxPrecision), scale), nil
}
