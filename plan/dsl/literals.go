package dsl

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (e *expr) isLiteral() bool { return e.kind <= typedExpr }

func literalOf(e *expr) (plan.Expr, error) {
	v, err := literalValue(e)
	switch {
	case err != nil:
		return nil, err
	case e.kind == typedExpr && datetime.IsZoned(e.dataType):
		return plan.NewLiteral(v, e.dataType)
	}
	return plan.LiteralOf(v), nil
}

func literalValue(e *expr) (layout.Value, error) {
	switch e.kind {
	case boolExpr:
		return layout.Bool(e.text == "true"), nil
	case numberExpr:
		return parseNumber(e.text)
	case stringExpr:
		return layout.String(e.text), nil
	case typedExpr:
		if e.dataType.ID() != arrow.BINARY {
			return parseTime(e.text, e.dataType)
		}
		bytes, err := hex.DecodeString(e.text)
		if err != nil {
			return layout.Null(), errors.New("a binary literal needs pairs of hexadecimal digits, as in x'00ff'")
		}
		return layout.Binary(bytes), nil
	}
	return layout.Null(), nil
}

// parseTime reads a date, timestamp or interval. A timestamp whose text names a zone is an instant.
func parseTime(spelling string, t arrow.DataType) (layout.Value, error) {
	if t.ID() == arrow.TIMESTAMP && !datetime.IsZoned(t) {
		return eval.ParseTimestamp(spelling)
	}
	v, err := eval.Parse(spelling, t)
	if err == nil && t.ID() == arrow.DATE32 && strings.Contains(spelling, ":") {
		// A cast would drop the time of day.
		if whole, err := eval.ParseTimestamp(spelling); err != nil || whole.Compare(v) != 0 {
			return v, fmt.Errorf("%s has a time of day; expected a date such as '2024-01-31'", brief(layout.String(spelling)))
		}
	}
	return v, err
}

// parseNumber gives a float for a number with an exponent, and otherwise an exact number.
func parseNumber(spelling string) (layout.Value, error) {
	if strings.ContainsAny(spelling, "eE") {
		return parseFloat(spelling, arrow.PrimitiveTypes.Float64)
	}
	whole, fraction, _ := strings.Cut(spelling, ".")
	if unscaled, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil && len(fraction) <= maxPrecision {
		return layout.Decimal(decimal128.FromI64(unscaled), int32(len(fraction))), nil
	}
	digits := strings.TrimLeft(whole, "-0") + fraction
	if len(digits) > maxPrecision {
		return layout.Null(), fmt.Errorf("%s has more than %d digits; with an exponent, as in 1e40, it is a float", text.Shorten(spelling, 50), maxPrecision)
	}
	var unscaled decimal128.Num
	for _, digit := range digits {
		unscaled = unscaled.Mul(decimal128.FromI64(10)).Add(decimal128.FromI64(int64(digit - '0')))
	}
	if spelling[0] == '-' {
		unscaled = unscaled.Negate()
	}
	return layout.Decimal(unscaled, int32(len(fraction))), nil
}

func parseFloat(spelling string, t arrow.DataType) (layout.Value, error) {
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	f, err := strconv.ParseFloat(spelling, bits)
	switch {
	case err != nil:
		return layout.Null(), fmt.Errorf("%s is too large for %s", text.Shorten(spelling, 50), plan.TypeName(t))
	case bits == 32:
		return layout.Float32(float32(f)), nil
	}
	return layout.Float(f), nil
}

// constant evaluates a scalar expression that reads no column.
func (b *binder) constant(e *expr) (layout.Value, error) {
	if e.isLiteral() {
		return literalValue(e)
	}
	if e.kind == nameExpr {
		return layout.Null(), fmt.Errorf("%s is a name; expected a constant, such as a string in single quotes", text.Quote(e.text))
	}
	bound, err := newConstantBinder(b.catalog).scopeOf(nil).expr(e)
	switch {
	case err != nil:
		return layout.Null(), err
	case plan.IsVolatile(bound) || arrow.IsNested(bound.Type().ID()):
		return layout.Null(), fmt.Errorf("expected a scalar constant, not this %s", plan.TypeName(bound.Type()))
	}
	return eval.Constant(bound)
}

// value reads a constant as a scalar of type t. Only a float may differ from what was written.
func (b *binder) value(e *expr, t arrow.DataType) (layout.Value, error) {
	isFloat := arrow.IsFloating(t.ID())
	if e.kind == numberExpr && isFloat {
		return parseFloat(e.text, t)
	}
	v, err := b.constant(e)
	if err == nil && v.Kind() == layout.KindString && (t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP || t.ID() == arrow.INTERVAL_MONTH_DAY_NANO) {
		v, err = parseTime(v.Text(), t)
	}
	if err != nil {
		return v, err
	}
	if exact, ok := v.As(t); ok {
		return exact, nil
	}
	switch kind := v.Kind(); {
	case isFloat && (kind == layout.KindExact || kind == layout.KindFloat):
		return parseFloat(v.String(), t)
	case isFloat && kind == layout.KindString:
		if f, err := eval.Parse(v.Text(), t); err == nil && (f.Float() == 0 || math.IsNaN(f.Float()) || math.IsInf(f.Float(), 0)) {
			return f, nil
		}
	case datetime.IsZoned(t) && (kind == layout.KindDate || kind == layout.KindTimestamp):
		inZone, err := plan.NewCast(plan.LiteralOf(v), t)
		if err != nil {
			return v, err
		}
		return eval.Constant(inZone)
	}
	return v, fmt.Errorf("%s is not a value of type %s", brief(v), plan.TypeName(t))
}

func brief(v layout.Value) string { return text.Shorten(text.Redact(v.String()), 60) }
