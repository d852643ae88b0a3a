package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

var truncationUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}

// resolveTimeArithmetic reports false when the operands are not times and intervals.
func resolveTimeArithmetic(op Op, args []Expr) (_ arrow.DataType, ok bool, err error) {
	if op == OpMultiply && args[1].Type().ID() == intervalType.ID() {
		args[0], args[1] = args[1], args[0]
	}
	if by := args[1].Type(); op == OpMultiply && args[0].Type().ID() == intervalType.ID() && (isInteger(by) || by.ID() == arrow.NULL) {
		return intervalType, true, castAll(args[1:], int64Type)
	}
	if op != OpAdd && op != OpSubtract {
		return nil, false, nil
	}
	if op == OpAdd && isTime(args[1].Type()) {
		args[0], args[1] = args[1], args[0]
	}
	a, b := args[0].Type(), args[1].Type()
	switch {
	case a.ID() == intervalType.ID() && b.ID() == intervalType.ID():
		return a, true, nil
	case !isTime(a):
		return nil, false, nil
	case b.ID() == intervalType.ID() || b.ID() == arrow.NULL:
		// A date stays a date only when the interval is known to be whole days.
		v, constant := constantOf(args[1], layout.KindInterval)
		if a.ID() == arrow.DATE32 && (!constant || v.Interval().Nanoseconds != 0) {
			a = timestampType
		}
		if err := castAll(args[:1], a); err != nil {
			return nil, true, err
		}
		return a, true, castAll(args[1:], intervalType)
	case a.ID() == arrow.DATE32 && isInteger(b):
		return a, true, castAll(args[1:], int32Type)
	case op == OpSubtract && isTime(b):
		t, err := unify(op, args)
		if err == nil && t.ID() == arrow.DATE32 {
			return int32Type, true, nil
		}
		return intervalType, true, err
	}
	return nil, false, nil
}

// asTime checks that args[i] is a date or a timestamp, and returns its type.
func asTime(op Op, args []Expr, i int) (arrow.DataType, error) {
	t := args[i].Type()
	if t.ID() == arrow.NULL || spellsTime(args[i], timestampType) {
		return timestampType, castAll(args[i:i+1], timestampType)
	}
	if !isTime(t) {
		return nil, fmt.Errorf("%s needs a date or a timestamp, but %s is %s", op, brief(args[i]), TypeName(t))
	}
	return t, nil
}

func resolveTimePart(op Op, args []Expr) (arrow.DataType, error) {
	_, err := asTime(op, args, 0)
	return int32Type, err
}

func resolveDateTrunc(op Op, args []Expr) (arrow.DataType, error) {
	v, _ := constantOf(args[0], layout.KindString)
	unit := strings.TrimSuffix(strings.ToLower(v.Text()), "s")
	if !slices.Contains(truncationUnits, unit) {
		return nil, fmt.Errorf("date_trunc needs one of '%s' as its unit, not %s", strings.Join(truncationUnits, "', '"), brief(args[0]))
	}
	args[0] = LiteralOf(layout.String(unit))
	return asTime(op, args, 1)
}

func resolveDateBin(op Op, args []Expr) (arrow.DataType, error) {
	v, ok := constantOf(args[0], layout.KindInterval)
	width := v.Interval()
	micros := float64(width.Days)*float64(24*time.Hour/time.Microsecond) + float64(width.Nanoseconds/1000)
	if !ok || width.Months != 0 || micros < 1 || micros > math.MaxInt64/2 {
		return nil, fmt.Errorf("date_bin needs a constant, positive interval with no months, not %s", brief(args[0]))
	}
	t, err := asTime(op, args, 1)
	if err != nil || t.ID() == arrow.TIMESTAMP {
		return t, err
	}
	return timestampType, castAll(args[1:], timestampType)
}

// resolveInstant takes a date as its midnight.
func resolveInstant(op Op, args []Expr) (arrow.DataType, error) {
	t, err := asTime(op, args, 0)
	if err == nil && t.ID() == arrow.DATE32 {
		err = castAll(args, timestampType)
	}
	return int64Type, err
}

var intervalParts = []string{"year", "month", "day", "hour", "minute", "second", "microsecond"}

func resolveIntervalPart(op Op, args []Expr) (_ arrow.DataType, err error) {
	v, _ := constantOf(args[0], layout.KindString)
	if !slices.Contains(intervalParts, v.Text()) {
		return nil, fmt.Errorf("the parts of an interval are '%s', not %s", strings.Join(intervalParts, "', '"), brief(args[0]))
	}
	args[1], err = asArgument(string(op), 1, args[1], intervalType)
	return int32Type, err
}
