package plan

import (
	"cmp"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
)

var unitSpellings = map[string]string{
	"y": "year", "yr": "year", "yy": "year", "yyyy": "year", "mon": "month", "mm": "month", "w": "week", "d": "day", "dd": "day",
	"h": "hour", "hr": "hour", "m": "minute", "min": "minute", "s": "second", "sec": "second",
	"ms": "millisecond", "msec": "millisecond", "us": "microsecond", "usec": "microsecond", "centuries": "century",
}

// unitLengths gives each unit of time as an interval.
var unitLengths = map[string]arrow.MonthDayNanoInterval{
	"century": {Months: 1200}, "decade": {Months: 120}, "year": {Months: 12}, "quarter": {Months: 3}, "month": {Months: 1}, "week": {Days: 7}, "day": {Days: 1},
	"hour": {Nanoseconds: 3600e9}, "minute": {Nanoseconds: 60e9}, "second": {Nanoseconds: 1e9}, "millisecond": {Nanoseconds: 1e6}, "microsecond": {Nanoseconds: 1e3},
}

// unit reads argument i as the name of a unit or a part.
func (x *expansion) unit(i int) string {
	v, constant := constantOf(x.args[i], layout.KindString)
	if !constant {
		x.fail("needs a constant such as 'day' as argument %d, not %s", i+1, brief(x.args[i]))
	}
	name := strings.ToLower(v.Text())
	singular := strings.TrimSuffix(name, "s")
	return cmp.Or(unitSpellings[name], unitSpellings[singular], singular)
}

func (x *expansion) unitLength(i int) arrow.MonthDayNanoInterval {
	length, known := unitLengths[x.unit(i)]
	if !known {
		x.fail("needs a unit from 'century' down to 'microsecond', not %s", brief(x.args[i]))
	}
	return length
}

// when returns argument i as a date or a timestamp.
func (x *expansion) when(i int) Expr {
	args := []Expr{x.args[i]}
	_, err := asTime(x.op, args, 0)
	return x.keep(args[0], err)
}

// later adds count times a length to t. A date stays one if the length is in whole days.
func (x *expansion) later(t, count Expr, length arrow.MonthDayNanoInterval) Expr {
	sum := x.call(OpAdd, t, x.call(OpMultiply, LiteralOf(layout.Interval(length)), count))
	if length.Nanoseconds == 0 {
		return x.cast(sum, t.Type())
	}
	return sum
}

func (x *expansion) time() Expr {
	switch args := x.args; x.op {
	case "date_part":
		return x.part(x.unit(0), 1)
	case "millisecond", "yearweek", "decade", "century", "epoch":
		return x.part(string(x.op), 0)
	case OpYear, OpMonth, OpDay, OpHour, OpMinute, OpSecond, "microsecond":
		if args[0].Type().ID() == intervalType.ID() {
			return x.part(string(x.op), 0)
		}
	case "dayname":
		return x.call("element_at", x.names(7, func(i int) string { return time.Weekday((i + 1) % 7).String() }), x.call("isodow", x.when(0)))
	case "monthname":
		return x.call("element_at", x.names(12, func(i int) string { return time.Month(i + 1).String() }), x.call(OpMonth, x.when(0)))
	case "last_day":
		first := x.call(OpDateTrunc, textLiteral("month"), x.cast(x.when(0), dateType))
		return x.call(OpAdd, first, LiteralOf(layout.Interval(arrow.MonthDayNanoInterval{Months: 1, Days: -1})))
	case "date_diff":
		if len(args) == 2 {
			return x.difference(unitLengths["day"], x.when(1), x.when(0))
		}
		return x.difference(x.unitLength(0), x.when(1), x.when(2))
	case "date_add":
		if len(args) == 2 {
			return x.call(OpAdd, x.when(0), args[1])
		}
		return x.later(x.when(2), x.arg(1, int64Type), x.unitLength(0))
	case "date_sub":
		return x.call(OpSubtract, x.when(0), args[1])
	case "add_months":
		return x.later(x.when(0), x.arg(1, int64Type), unitLengths["month"])
	case "epoch_ms":
		if isInteger(args[0].Type()) {
			return x.call("timestamp_micros", x.call(OpMultiply, x.arg(0, int64Type), intLiteral(1000)))
		}
		return x.call(OpQuotient, x.call("epoch_us", x.when(0)), intLiteral(1000))
	case "unix_timestamp":
		return x.call(OpQuotient, x.call("epoch_us", x.call(OpDateTrunc, textLiteral("second"), x.when(0))), intLiteral(1e6))
	case "to_timestamp":
		return x.cast(x.call("timestamp_micros", x.micros(0)), &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"})
	case "make_timestamp":
		return x.madeTimestamp()
	}
	return nil
}

func (x *expansion) names(n int, name func(int) string) Expr {
	names := make([]Expr, n)
	for i := range names {
		names[i] = textLiteral(name(i))
	}
	return x.call(OpList, names...)
}

// part reads a part of argument i.
func (x *expansion) part(name string, i int) Expr {
	if name == "millisecond" {
		return x.call(OpQuotient, x.part("microsecond", i), intLiteral(1000))
	}
	if x.args[i].Type().ID() == intervalType.ID() {
		if name == "epoch" {
			return x.call("interval_seconds", x.args[i])
		}
		return x.call("interval_part", textLiteral(name), x.args[i])
	}
	t, hundred := x.when(i), intLiteral(100)
	switch name {
	case "epoch":
		return x.call(OpDivide, x.call("epoch_us", t), floatLiteral(1e6))
	case "yearweek":
		return x.call(OpAdd, x.call(OpMultiply, x.call("isoyear", t), hundred), x.call("week", t))
	case "decade":
		return x.call(OpQuotient, x.call(OpYear, t), intLiteral(10))
	case "century":
		// There is no century 0.
		year := x.call(OpYear, t)
		shifted := x.call(OpCase, x.call(OpGreater, year, intLiteral(0)), x.call(OpAdd, year, intLiteral(99)), x.call(OpSubtract, year, hundred))
		return x.call(OpQuotient, shifted, hundred)
	}
	if f := function.ScalarNamed(name); f == nil || f.Typing != function.TimePart {
		return x.fail("needs a part such as 'year', 'week', 'dayofweek' or 'epoch', not %s", brief(x.args[0]))
	}
	return x.call(Op(name), t)
}

// difference counts the boundaries of a unit from start to end, except that it counts whole weeks.
func (x *expansion) difference(unit arrow.MonthDayNanoInterval, start, end Expr) Expr {
	both := []Expr{start, end}
	if _, err := unify(x.op, both); err != nil {
		return x.keep(nil, err)
	}
	between := func(count func(t Expr) Expr) Expr { return x.call(OpSubtract, count(both[1]), count(both[0])) }
	per := func(e Expr, n int64) Expr {
		if n == 1 {
			return e
		}
		return x.call(OpQuotient, e, intLiteral(n))
	}
	switch months := int64(unit.Months); {
	case months >= 12:
		return x.cast(between(func(t Expr) Expr { return per(x.call(OpYear, t), months/12) }), int64Type)
	case months > 0:
		part := map[int64]Op{1: OpMonth, 3: OpQuarter}[months]
		return x.cast(between(func(t Expr) Expr {
			return x.call(OpAdd, x.call(OpMultiply, x.call(OpYear, t), intLiteral(12/months)), x.call(part, t))
		}), int64Type)
	case unit.Days > 0:
		return x.cast(per(between(func(t Expr) Expr { return x.cast(t, dateType) }), int64(unit.Days)), int64Type)
	}
	return per(between(func(t Expr) Expr { return x.call("epoch_us", x.call(OpDateTrunc, textLiteral(x.unit(0)), t)) }), unit.Nanoseconds/1000)
}

// micros returns argument i, a number of seconds, in microseconds.
func (x *expansion) micros(i int) Expr {
	seconds := x.args[i]
	if isInteger(seconds.Type()) {
		seconds = x.cast(seconds, int64Type)
	} else if !isExact(seconds.Type()) {
		seconds = x.arg(i, float64Type)
	}
	return x.cast(x.call(OpRound, x.call(OpMultiply, seconds, intLiteral(1e6))), int64Type)
}

func (x *expansion) madeTimestamp() Expr {
	if len(x.args) == 1 {
		return x.call("timestamp_micros", x.arg(0, int64Type))
	} else if len(x.args) != 6 {
		return x.fail("takes 1 or 6 arguments, not %d", len(x.args))
	}
	day := x.call("make_date", x.args[:3]...)
	return x.later(x.later(x.later(day, x.arg(3, int64Type), unitLengths["hour"]), x.arg(4, int64Type), unitLengths["minute"]), x.micros(5), unitLengths["microsecond"])
}
