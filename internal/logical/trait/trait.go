// Package trait says what the function table proves of one call, given its arguments.
package trait

import (
	"regexp/syntax"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// CanFail reports whether a call may raise an error on some values of its arguments, whose own errors are not counted.
func CanFail(c *plan.Call) bool {
	if f := c.Function(); f != nil {
		return !f.NeverFails
	}
	args, t := c.Args(), c.Type()
	switch function.ScalarNamed(c.Op()).Fails {
	case function.Never:
		return false
	case function.OnOverflow:
		return canOverflow(c)
	case function.OnNegation:
		return !arrow.IsFloating(t.ID()) && t.ID() != arrow.DECIMAL128
	case function.OnDivision:
		return !safeDivisor(args[1])
	case function.OnQuotient:
		return canOverflow(c) || !safeDivisor(args[1]) && !nullsZero(args[1])
	case function.OnEscape:
		return len(args) > 2
	case function.OnPattern:
		pattern, constant := args[1].(*plan.Literal)
		if constant {
			_, err := syntax.Parse(pattern.Value().Text(), syntax.Perl)
			return err != nil
		}
	case function.OnCast:
		return castCanFail(args[0].Type(), t)
	}
	return true
}

// canOverflow is false for floats, which reach infinity, and for a decimal result that has all the whole digits it may need.
func canOverflow(c *plan.Call) bool {
	d, ok := c.Type().(*arrow.Decimal128Type)
	if !ok || d.Precision < decimal128.MaxPrecision || len(c.Args()) != 2 {
		return !arrow.IsFloating(c.Type().ID()) && (!ok || d.Precision == decimal128.MaxPrecision)
	}
	a, aOK := c.Args()[0].Type().(*arrow.Decimal128Type)
	b, bOK := c.Args()[1].Type().(*arrow.Decimal128Type)
	if !aOK || !bOK {
		return true
	}
	switch whole := d.Precision - d.Scale; c.Op() {
	case plan.OpMultiply:
		return whole <= a.Precision-a.Scale+b.Precision-b.Scale
	case plan.OpDivide:
		return whole < a.Precision-a.Scale+b.Scale || d.Scale < a.Scale // rounding could carry
	}
	return true
}

// safeDivisor rules out -1 as well as 0: the lowest integer has no opposite.
func safeDivisor(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && l.Value().Compare(layout.Int(0)) != 0 && l.Value().Compare(layout.Int(-1)) != 0
}

// castCanFail counts casts to timestamps: dates reach further than they do, and a zone can push one past the end.
func castCanFail(from, to arrow.DataType) bool {
	f, t := from.ID(), to.ID()
	number := arrow.IsInteger(f) || arrow.IsFloating(f) || f == arrow.DECIMAL128
	safe := number && (t == arrow.FLOAT64 || t == arrow.STRING || t == arrow.BOOL) || f == arrow.TIMESTAMP && t == arrow.DATE32
	return !safe && !plan.Widens(from, to)
}

// Monotone reports whether a call never decreases as its last argument grows, and is null only where that is.
// Its other arguments are then literals.
func Monotone(c *plan.Call) bool {
	if f := c.Function(); f != nil {
		return f.Monotone
	} else if len(c.Args()) == 0 {
		return false
	}
	x := c.Args()[len(c.Args())-1].Type()
	if ts, ok := x.(*arrow.TimestampType); ok && !IsFixedOffset(ts.TimeZone) {
		return false // where clocks go back, a later instant can fall on an earlier day
	}
	return function.ScalarNamed(c.Op()).Monotone || c.Op() == plan.OpCast && x.ID() == arrow.TIMESTAMP && c.Type().ID() == arrow.DATE32
}

// IsFixedOffset reports whether a zone's clocks never change.
func IsFixedOffset(zone string) bool {
	return zone == "" || zone[0] == '+' || zone[0] == '-' || strings.EqualFold(zone, "UTC") || zone == "Etc/UTC"
}
