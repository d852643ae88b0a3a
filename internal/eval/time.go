package eval

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

func timeArithmetic(n *node) kernel {
	if n.op == plan.OpNegate {
		return unary(func(a interval) (interval, fault) { return addIntervals(interval{}, a, -1) })
	}
	sign := int64(1 - 2*bit(n.op == plan.OpSubtract))
	left, right := n.args[0].typ.ID(), n.args[1].typ.ID()
	switch {
	case n.op == plan.OpMultiply:
		return pairwise(multiplyInterval)
	case left == arrow.INTERVAL_MONTH_DAY_NANO:
		return pairwise(func(a, b interval) (interval, fault) { return addIntervals(a, b, sign) })
	case left == arrow.DATE32 && right == arrow.INTERVAL_MONTH_DAY_NANO:
		return pairwise(func(date int32, by interval) (int32, fault) { return narrow[int32](addDays(int64(date), by, sign)) })
	case left == arrow.DATE32:
		return integerArithmetic[int32](n.op, 0)
	case right == arrow.TIMESTAMP:
		return pairwise(func(a, b int64) (interval, fault) { return balanced(0, 0, product(a, 1000).Sub(product(b, 1000))) })
	}
	z := zoneOf(n.typ)
	// Months and days move the calendar; the rest is elapsed time.
	return pairwise(func(instant int64, by interval) (int64, fault) {
		if by.Months != 0 || by.Days != 0 {
			days, micros := z.split(instant)
			var problem fault
			if instant, problem = z.joinNear(addDays(days, by, sign), micros, instant); problem != fine {
				return 0, problem
			}
		}
		return add(instant, sign*(by.Nanoseconds/1000))
	})
}

func addDays(days int64, by interval, sign int64) int64 {
	return addMonths(days, sign*int64(by.Months)) + sign*int64(by.Days)
}

func addIntervals(a, b interval, sign int64) (interval, fault) {
	return balanced(int64(a.Months)+sign*int64(b.Months), int64(a.Days)+sign*int64(b.Days), decimalOf(a.Nanoseconds).Add(product(b.Nanoseconds, sign)))
}

// wallClocks reads dates or timestamps as the day and time in their own zone.
func wallClocks(arr arrow.Array) func(row int) (days, micros int64) {
	if arr.DataType().ID() == arrow.DATE32 {
		dates := keys.Values[int32](arr)
		return func(i int) (int64, int64) { return int64(dates[i]), 0 }
	}
	instants, z := keys.Values[int64](arr), zoneOf(arr.DataType())
	return func(i int) (int64, int64) { return z.split(instants[i]) }
}

var timeParts = map[plan.Op]func(days, micros int64) int64{
	plan.OpYear:    func(days, _ int64) int64 { return int64(midnight(days).Year()) },
	plan.OpQuarter: func(days, _ int64) int64 { return int64(midnight(days).Month()+2) / 3 },
	plan.OpMonth:   func(days, _ int64) int64 { return int64(midnight(days).Month()) },
	plan.OpDay:     func(days, _ int64) int64 { return int64(midnight(days).Day()) },
	plan.OpHour:    func(_, micros int64) int64 { return micros / microsPerHour },
	plan.OpMinute:  func(_, micros int64) int64 { return micros / microsPerMinute % 60 },
	plan.OpSecond:  func(_, micros int64) int64 { return micros / microsPerSecond % 60 },
	"microsecond":  func(_, micros int64) int64 { return micros % microsPerMinute },
	"dayofweek":    func(days, _ int64) int64 { return floorMod(days+4, 7) },
	"isodow":       func(days, _ int64) int64 { return floorMod(days+3, 7) + 1 },
	"dayofyear":    func(days, _ int64) int64 { return int64(midnight(days).YearDay()) },
	// An ISO week belongs to the year of its Thursday.
	"week":    func(days, _ int64) int64 { return int64(midnight(firstDayOf("week", days)+3).YearDay()+6) / 7 },
	"isoyear": func(days, _ int64) int64 { return int64(midnight(firstDayOf("week", days) + 3).Year()) },
}

func timePart(op plan.Op) kernel {
	part := timeParts[op]
	return func(c *call) (arrow.Array, error) {
		clock := wallClocks(c.args[0])
		return eachRow(c, func(i int) (int32, fault) { return int32(part(clock(i))), fine })
	}
}

var clockUnits = map[string]int64{
	"hour": microsPerHour, "minute": microsPerMinute, "second": microsPerSecond, "millisecond": 1000, "microsecond": 1,
}

func firstDayOf(unit string, days int64) int64 {
	switch unit {
	case "week":
		return days - floorMod(days+3, 7) // 1970-01-01 was a Thursday
	case "month":
		return days + 1 - int64(midnight(days).Day())
	case "quarter":
		year, month, _ := midnight(days).Date()
		return daysOf(year, month-(month-time.January)%3, 1)
	case "year":
		return days + 1 - int64(midnight(days).YearDay())
	}
	return days
}

// orEarliest starts the first bin at the earliest value of its type. Binning then never fails, so bins are free to be join keys.
func orEarliest[T integer](start T, problem fault) (T, fault) {
	if problem != fine {
		return minOf[T](), fine
	}
	return start, fine
}

func dateTrunc(c *call) (arrow.Array, error) {
	unit := ValueAt(c.args[0], 0).Text()
	if c.typ.ID() == arrow.DATE32 {
		dates := keys.Values[int32](c.args[1])
		return eachRow(c, func(i int) (int32, fault) { return orEarliest(narrow[int32](firstDayOf(unit, int64(dates[i])))) })
	}
	instants, z, width := keys.Values[int64](c.args[1]), zoneOf(c.typ), clockUnits[unit]
	return eachRow(c, func(i int) (int64, fault) {
		days, micros := z.split(instants[i])
		if width == 0 {
			return orEarliest(z.join(firstDayOf(unit, days), 0))
		}
		return orEarliest(z.joinNear(days, micros-micros%width, instants[i]))
	})
}

func dateBin(c *call) (arrow.Array, error) {
	by := keys.Values[interval](c.args[0])[0]
	instants, width := keys.Values[int64](c.args[1]), int64(by.Days)*microsPerDay+by.Nanoseconds/1000
	return eachRow(c, func(i int) (int64, fault) { return orEarliest(subtract(instants[i], floorMod(instants[i], width))) })
}

func multiplyInterval(a interval, by int64) (interval, fault) {
	months, tooManyMonths := multiply(int64(a.Months), by)
	days, tooManyDays := multiply(int64(a.Days), by)
	result, problem := balanced(months, days, product(a.Nanoseconds, by))
	return result, max(problem, tooManyMonths, tooManyDays)
}

func makeDate(c *call) (arrow.Array, error) {
	years, my := operand[int64](c.args[0])
	months, mm := operand[int64](c.args[1])
	days, md := operand[int64](c.args[2])
	return eachRow(c, func(i int) (int32, fault) {
		year, month, day := years[i&my], time.Month(months[i&mm]), days[i&md]
		if _, problem := narrow[int32](year); problem != fine {
			return 0, problem
		}
		if month < time.January || month > time.December || day < 1 || day > int64(daysInMonth(int(year), month)) {
			return 0, undefined
		}
		return narrow[int32](daysOf(int(year), month, int(day)))
	})
}

func intervalPart(c *call) (arrow.Array, error) {
	values, unit := keys.Values[interval](c.args[1]), ValueAt(c.args[0], 0).Text()
	ofClock := timeParts[plan.Op(unit)]
	return eachRow(c, func(i int) (int32, fault) {
		switch unit {
		case "year":
			return values[i].Months / 12, fine
		case "month":
			return values[i].Months % 12, fine
		case "day":
			return values[i].Days, fine
		}
		return int32(ofClock(0, values[i].Nanoseconds/1000)), fine
	})
}

func intervalSeconds(v interval) (float64, fault) {
	days := float64(v.Months/12)*365.25 + float64(v.Months%12*30) + float64(v.Days)
	return days*secondsPerDay + float64(v.Nanoseconds/1000)/1e6, fine
}
