package eval

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

// ParseTimestamp reads text as an instant if it names an offset or a zone, and as a wall clock otherwise.
func ParseTimestamp(text string) (layout.Value, error) {
	t := &arrow.TimestampType{Unit: arrow.Microsecond}
	if m, ok := scanMoment(strings.TrimSpace(text)); ok && m.zoned {
		t.TimeZone = "UTC"
	}
	return Parse(text, t)
}

// A moment is a date and time as written.
type moment struct {
	days, micros int64
	zoned        bool
	zone         zone
	offset       int64
}

// scanner reads text from the front, and remembers whether anything was wrong.
type scanner struct {
	rest string
	bad  bool
}

func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// number reads at least least and at most most digits, whose value is at most limit.
func (s *scanner) number(least, most, limit int) int {
	digits, _ := cutDigits(s.rest[:min(most, len(s.rest))])
	n, _ := strconv.Atoi(digits)
	s.rest, s.bad = s.rest[len(digits):], s.bad || len(digits) < least || n > limit
	return n
}

// scanMoment reads Spark's forms: yyyy[-m[-d[ h[:m[:s[.f]]][zone]]]], with T or a space before the time.
func scanMoment(text string) (m moment, ok bool) {
	text, negative := cutSign(text)
	s := scanner{rest: text}
	year, month, day := s.number(4, 7, 9_999_999), time.January, 1
	if negative {
		year = -year
	}
	if s.skip("-") {
		if month = time.Month(s.number(1, 2, 12)); s.skip("-") {
			day = s.number(1, 2, 31)
			if s.skip("T") || s.skip(" ") {
				m.micros = s.clock(23)
				s.zone(&m)
			}
		}
	}
	m.days = daysOf(year, month, day)
	return m, !s.bad && s.rest == "" && month >= time.January && day >= 1 && (day <= 28 || day <= daysInMonth(year, month))
}

// clock reads h[:m[:s[.f]]] as microseconds, dropping anything finer.
func (s *scanner) clock(maxHours int) int64 {
	micros := int64(s.number(1, 9, maxHours)) * microsPerHour
	if !s.skip(":") {
		return micros
	}
	micros += int64(s.number(1, 2, 59)) * microsPerMinute
	if !s.skip(":") {
		return micros
	}
	micros += int64(s.number(1, 2, 59)) * microsPerSecond
	if s.skip(".") {
		before := len(s.rest)
		fraction := s.number(0, 6, 999_999)
		micros += int64(fraction) * int64(powersOfTen[6-(before-len(s.rest))])
		_, s.rest = cutDigits(s.rest)
	}
	return micros
}

func (s *scanner) zone(m *moment) {
	s.rest = strings.TrimLeft(s.rest, " ")
	m.zoned = s.rest != ""
	if strings.Contains(s.rest, "/") {
		location, err := time.LoadLocation(s.rest)
		m.zone, s.rest, s.bad = zone{location}, "", s.bad || err != nil
		return
	}
	if s.skip("Z") {
		return
	}
	_ = s.skip("UTC") || s.skip("GMT")
	if negative := s.skip("-"); negative || s.skip("+") {
		m.offset = int64(s.number(1, 2, 18)) * microsPerHour
		for _, unit := range []int64{microsPerMinute, microsPerSecond} {
			if s.skip(":") || s.rest != "" {
				m.offset += int64(s.number(2, 2, 59)) * unit
			}
		}
		if negative {
			m.offset = -m.offset
		}
	}
}

func parseDate(text string) (int32, fault) {
	m, ok := scanMoment(text)
	if !ok {
		return 0, malformed
	}
	return narrow[int32](m.days)
}

// parseTimestamp reads a time in its own zone, or else in z. As in Spark, a wall clock ignores a zone in the text.
func parseTimestamp(text string, z zone, zoned bool) (int64, fault) {
	m, ok := scanMoment(text)
	switch {
	case !ok:
		return 0, malformed
	case zoned && m.zoned:
		return m.zone.join(m.days, m.micros-m.offset)
	}
	return z.join(m.days, m.micros)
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
			rest, negative := cutSign(rest)
			s := scanner{rest: rest}
			clock := s.clock(999_999_999 / 1000)
			if s.bad || s.rest != "" || !strings.Contains(rest, ":") {
				return interval{}, malformed
			}
			micros = micros.Add(product(clock, int64(1-2*bit(negative))*1e9))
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
