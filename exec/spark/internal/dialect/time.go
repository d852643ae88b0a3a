package dialect

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The session's zone is UTC, so a cast between an instant and a wall clock keeps the count of microseconds.
// Any other zone is applied by name, as one plan may have several.

const microsPerDay = 86_400_000_000

// zoneOf returns the quoted name of a type's zone, or "" if its clock is UTC's.
func zoneOf(t arrow.DataType) string {
	if !datetime.IsZoned(t) {
		return ""
	}
	ts := t.(*arrow.TimestampType)
	if location, _ := ts.GetZone(); location == time.UTC {
		return ""
	}
	return Quote(ts.TimeZone)
}

func micros(timestamp string) string { return call("unix_micros", cast(timestamp, "TIMESTAMP")) }

func (w *Writer) fromMicros(count string, t arrow.DataType) string {
	return cast(call("timestamp_micros", count), w.Type(t))
}

// wallClock returns a date as it is, and a timestamp as its own zone's clock shows it.
func (w *Writer) wallClock(value string, t arrow.DataType) string {
	if zone := zoneOf(t); zone != "" {
		return call("convert_timezone", "'UTC'", zone, cast(value, "TIMESTAMP_NTZ"))
	}
	return value
}

// fromWallClock takes the earlier of two instants with one clock, and moves a skipped time forward.
func (w *Writer) fromWallClock(clock string, t arrow.DataType) string {
	if zone := zoneOf(t); zone != "" {
		clock = call("convert_timezone", zone, "'UTC'", cast(clock, "TIMESTAMP_NTZ"))
	}
	return cast(clock, w.Type(t))
}

func (w *Writer) offset(instant string, t arrow.DataType) string {
	return infix("-", micros(w.wallClock(instant, t)), micros(instant))
}

// moved changes a timestamp's wall clock. Where the new one occurs twice, it keeps the old one's offset.
func (w *Writer) moved(value string, t arrow.DataType, change func(clock string) string) string {
	if zoneOf(t) == "" {
		return cast(change(value), w.Type(t))
	}
	return w.let(value, func(v string) string {
		return w.let(change(w.wallClock(v, t)), func(clock string) string {
			return w.let(w.fromMicros(infix("-", micros(clock), w.offset(v, t)), t), func(near string) string {
				return call("if", micros(w.wallClock(near, t))+" = "+micros(clock), near, w.fromWallClock(clock, t))
			})
		})
	})
}

func (w *Writer) dateTrunc(c *plan.Call) string {
	unit, ok := c.Args()[0].(*plan.Literal)
	if !ok {
		return w.Refuse("date_trunc to a unit that is not a constant")
	}
	t, value := c.Type(), w.Expr(c.Args()[1])
	truncate := func(clock string) string { return call("date_trunc", w.Expr(unit), cast(clock, "TIMESTAMP")) }
	switch name := unit.Value().Text(); {
	case t.ID() == arrow.DATE32 && slices.Contains([]string{"year", "quarter", "month", "week"}, name):
		return call("trunc", value, w.Expr(unit))
	case t.ID() == arrow.DATE32:
		return value
	case slices.Contains([]string{"year", "quarter", "month", "week", "day"}, name):
		return w.fromWallClock(truncate(w.wallClock(value, t)), t)
	}
	return w.moved(value, t, truncate)
}

func (w *Writer) dateBin(c *plan.Call) string {
	by, ok := c.Args()[0].(*plan.Literal)
	if !ok {
		return w.Refuse("date_bin by an interval that is not a constant")
	}
	width := int64(by.Value().Interval().Days)*microsPerDay + by.Value().Interval().Nanoseconds/1000
	return w.fromMicros(w.let(micros(w.Expr(c.Args()[1])), func(v string) string {
		return fmt.Sprintf("(%s - pmod(%[1]s, %dL))", v, width)
	}), c.Type())
}

func interval(months, days, micros string) string {
	return call("named_struct", "'months'", months, "'days'", days, "'micros'", micros)
}

// balanced makes an interval of months and a decimal count of microseconds, whose whole days it carries out.
func (w *Writer) balanced(months, total string) string {
	return w.let(total, func(v string) string {
		return unlessNull(v, interval(months, cast(fmt.Sprintf("%s div %d", v, microsPerDay), "INT"), cast(fmt.Sprintf("%s %% %d", v, microsPerDay), "BIGINT")))
	})
}

func span(interval string) string {
	return fmt.Sprintf("(%s.days * %dBD + %[1]s.micros)", interval, microsPerDay)
}

func (w *Writer) timeArithmetic(c *plan.Call) string {
	t, a := c.Args()[0].Type(), w.Expr(c.Args()[0])
	if c.Op() == plan.OpNegate {
		return w.let(a, func(a string) string { return w.balanced("- "+a+".months", "(- "+span(a)+")") })
	}
	op, other, b := string(c.Op()), c.Args()[1].Type(), w.Expr(c.Args()[1])
	switch {
	case c.Op() == plan.OpMultiply:
		return w.let(a, func(a string) string {
			return w.let(b, func(b string) string { return w.balanced(cast(a+".months * "+b, "INT"), infix(op, span(a), b)) })
		})
	case t.ID() == arrow.INTERVAL_MONTH_DAY_NANO:
		return w.let(a, func(a string) string {
			return w.let(b, func(b string) string {
				return w.balanced(infix(op, a+".months", b+".months"), infix(op, span(a), span(b)))
			})
		})
	case other.ID() == arrow.DATE32:
		return infix("-", call("unix_date", a), call("unix_date", b))
	case other.ID() == arrow.TIMESTAMP:
		return w.balanced("0", infix("-", cast(micros(a), "DECIMAL(20, 0)"), micros(b)))
	case other.ID() == arrow.INT32:
		// Spark's date_add wraps around.
		return call("date_from_unix_date", infix(op, call("unix_date", a), b))
	}
	return w.let(b, func(b string) string {
		part := func(name string) string { return "(" + op + " " + b + "." + name + ")" }
		if t.ID() == arrow.DATE32 {
			return call("date_from_unix_date", infix("+", call("unix_date", call("add_months", a, part("months"))), part("days")))
		}
		// Months and days move the calendar; the rest is elapsed time.
		day := w.moved(a, t, func(clock string) string {
			return infix("+", clock, call("make_interval", "0", part("months"), "0", part("days")))
		})
		return w.fromMicros(infix("+", micros(day), part("micros")), t)
	})
}

func (w *Writer) timeText(value string, t arrow.DataType) string {
	// Spark puts a plus before a year of five digits.
	clock := func(v string) string { return call("ltrim", "'+'", cast(w.wallClock(v, t), "STRING")) }
	if !datetime.IsZoned(t) {
		return clock(value)
	}
	return w.let(value, func(v string) string {
		return call("concat", clock(v), w.let(infix("div", w.offset(v, t), "1000000"), func(s string) string {
			spelled := fmt.Sprintf("format_string('%%s%%02d:%%02d:%%02d', if(%s < 0, '-', '+'), abs(%[1]s) div 3600, abs(%[1]s) div 60 %% 60, abs(%[1]s) %% 60)", s)
			return call("if", s+" = 0", "'Z'", call("regexp_replace", spelled, "':00$'", "''"))
		}))
	})
}

var intervalParts = map[string]string{
	"year": "CAST($1.months div 12 AS INT)", "month": "($1.months % 12)", "day": "$1.days",
	"hour": "CAST($1.micros div 3600000000 AS INT)", "minute": "CAST($1.micros div 60000000 % 60 AS INT)",
	"second": "CAST($1.micros div 1000000 % 60 AS INT)", "microsecond": "CAST($1.micros % 60000000 AS INT)",
}

func intervalText(v string) string {
	parts := []string{"' '"}
	for _, p := range [][2]string{
		{".months", "month"}, {".days", "day"}, {".micros div 3600000000", "hour"}, {".micros div 60000000 % 60", "minute"},
		{".micros div 1000000 % 60", "second"}, {".micros % 1000000", "microsecond"},
	} {
		parts = append(parts, fmt.Sprintf("CASE %s WHEN 0 THEN NULL WHEN 1 THEN '1 %s' ELSE concat(CAST(%[1]s AS STRING), ' %[2]ss') END", v+p[0], p[1]))
	}
	return unlessNull(v, call("coalesce", call("nullif", call("concat_ws", parts...), "''"), "'0 seconds'"))
}
