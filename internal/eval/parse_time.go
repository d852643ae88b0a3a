package eval

import (
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/layout"
)

// ParseTimestamp reads text as an instant if it names an offset or a zone, and as a wall clock otherwise.
func ParseTimestamp(text string) (layout.Value, error) {
	t := &arrow.TimestampType{Unit: arrow.Microsecond}
	if m, ok := datetime.Scan(strings.TrimSpace(text), datetime.Cast); ok && m.HasZone {
		t.TimeZone = "UTC"
	}
	return Parse(text, t)
}

func parseDate(text string) (int32, fault) {
	m, ok := datetime.Scan(text, datetime.Cast)
	if !ok {
		return 0, malformed
	}
	return narrow[int32](datetime.FloorDiv(m.Wall.Unix(), secondsPerDay))
}

// parseTimestamp reads a time in its own zone, or else in z. As in Spark, a wall clock ignores a zone in the text.
func parseTimestamp(text string, z zone, zoned bool) (int64, fault) {
	m, ok := datetime.Scan(text, datetime.Cast)
	if !ok {
		return 0, malformed
	}
	if zoned && m.HasZone {
		z, m.Wall = zone{m.Location}, m.Wall.Add(-m.Offset)
	}
	seconds := m.Wall.Unix()
	return z.join(datetime.FloorDiv(seconds, secondsPerDay), floorMod(seconds, secondsPerDay)*microsPerSecond+int64(m.Wall.Nanosecond()/1000))
}

var intervalUnits = map[string]struct{ months, micros uint64 }{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1}, "mon": {months: 1},
	"week": {micros: 7 * uint64(microsPerDay)}, "day": {micros: uint64(microsPerDay)}, "hour": {micros: uint64(microsPerHour)},
	"minute": {micros: uint64(microsPerMinute)}, "min": {micros: uint64(microsPerMinute)},
	"second": {micros: uint64(microsPerSecond)}, "sec": {micros: uint64(microsPerSecond)},
	"millisecond": {micros: 1000}, "microsecond": {micros: 1},
}

// parseInterval reads amounts with units, as in 1 day 1.5 hours, of which the last may be a clock, as in 1 day 01:30:00.
func parseInterval(text string) (interval, fault) {
	const precision = 9 // amounts are read in billionths
	var months, micros decimal
	for rest := text; rest != ""; {
		end := strings.IndexFunc(rest, unicode.IsLetter)
		if end < 0 {
			clock, ok := datetime.Clock(rest)
			if !ok {
				return interval{}, malformed
			}
			micros = micros.Add(product(clock.Microseconds(), 1e9))
			break
		}
		amount, problem := parseDecimal(strings.TrimSpace(rest[:end]), maxDigits, precision)
		name := rest[end:]
		rest = strings.TrimLeftFunc(name, unicode.IsLetter)
		unit, known := intervalUnits[strings.TrimSuffix(strings.ToLower(name[:len(name)-len(rest)]), "s")]
		if !known || problem != fine {
			return interval{}, max(problem, malformed*fault(bit(!known)))
		}
		total, ok := magnitudeOf(amount).times(unit.months + unit.micros)
		if unit.months > 0 {
			months = months.Add(total.signed(amount.Sign() < 0))
		} else {
			micros = micros.Add(total.signed(amount.Sign() < 0))
		}
		if !ok || !fits(total.signed(false), 33) || !fits(months, 33) || !fits(micros, 33) {
			return interval{}, overflow
		}
		rest = strings.TrimLeft(rest, " \t,")
	}
	wholeMonths, problem := integerOf[int32](truncate(months, precision))
	if problem != fine {
		return interval{}, problem
	}
	if text == "" || product(int64(wholeMonths), 1e9) != months {
		return interval{}, malformed
	}
	nanos, _ := roundDecimal(micros, precision, precision-3)
	return balanced(int64(wholeMonths), 0, nanos)
}
