package csvfile

import (
	"strings"
	"time"
)

// number is the shape of a cell that is a number.
type number struct {
	whole, fraction int  // digits before and after the decimal mark
	marked          bool // it has a decimal mark
	grouped         bool // its thousands are separated
	floating        bool // it has an exponent, or is NaN or infinite
	leadingZero     bool
}

func digits(s string) int {
	n := 0
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return n
}

func unsigned(s string) string {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:]
	}
	return s
}

// groupSeparators may stand between thousands, under each decimal mark.
func groupSeparators(mark byte) []string {
	if mark == '.' {
		return []string{","}
	}
	return []string{".", "\u00a0", "\u202f"}
}

// scanNumber reads a number whose decimal mark is '.' or ','.
func scanNumber(cell string, mark byte) (n number, ok bool) {
	s := unsigned(cell)
	n.whole = digits(s)
	if n.whole == 0 && (strings.EqualFold(cell, "nan") || strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity")) {
		return number{floating: true}, true
	}
	n.leadingZero = n.whole > 1 && s[0] == '0'
	mayGroup := n.whole >= 1 && n.whole <= 3 && s[0] != '0'
	s = s[n.whole:]
	if mayGroup && len(s) > 3 && s[0] != mark {
		for _, separator := range groupSeparators(mark) {
			for strings.HasPrefix(s, separator) && digits(s[len(separator):]) == 3 {
				s, n.whole, n.grouped = s[len(separator)+3:], n.whole+3, true
			}
		}
	}
	if s != "" && s[0] == mark {
		n.marked, n.fraction = true, digits(s[1:])
		s = s[1+n.fraction:]
	}
	if s != "" && s[0]|0x20 == 'e' {
		if exponent := unsigned(s[1:]); exponent != "" && len(exponent) <= 3 && digits(exponent) == len(exponent) {
			s, n.floating = "", true
		}
	}
	return n, s == "" && n.whole+n.fraction > 0
}

// plainNumber respells a number that scanNumber accepted as strconv expects it.
func plainNumber(cell string, n number, mark byte) string {
	if n.grouped {
		for _, separator := range groupSeparators(mark) {
			cell = strings.ReplaceAll(cell, separator, "")
		}
	}
	if n.marked && mark == ',' {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	return cell
}

func parseBool(cell string) (value, ok bool) {
	value = strings.EqualFold(cell, "true")
	return value, value || strings.EqualFold(cell, "false")
}

// moment is a cell that is a date, perhaps with a time.
type moment struct {
	wall             time.Time // as if in UTC
	offset           time.Duration
	hasTime, hasZone bool
	yearLast         bool
}

// cursor takes the parts of a date from the front of a cell.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) number(least, most int) (value int) {
	n := min(digits(c.rest), most)
	for _, digit := range []byte(c.rest[:n]) {
		value = value*10 + int(digit-'0')
	}
	c.rest, c.failed = c.rest[n:], c.failed || n < least
	return value
}

// take consumes one of the given bytes and returns it, or returns 0.
func (c *cursor) take(oneOf string) byte {
	if c.rest == "" || strings.IndexByte(oneOf, c.rest[0]) < 0 {
		return 0
	}
	taken := c.rest[0]
	c.rest = c.rest[1:]
	return taken
}

// parseMoment reads a date whose four-digit year comes first or last. monthFirst applies where it comes last.
func parseMoment(cell string, monthFirst bool) (m moment, ok bool) {
	c := cursor{rest: cell}
	m.yearLast = digits(cell) != 4
	var year, month, day int
	if m.yearLast {
		day = c.number(1, 2)
	} else {
		year = c.number(4, 4)
	}
	separator := c.take("-/.")
	month = c.number(1, 2)
	if c.failed || separator == 0 || c.take("-/.") != separator || separator == '.' && !m.yearLast {
		return m, false
	}
	if !m.yearLast {
		day = c.number(1, 2)
	} else if year = c.number(4, 4); monthFirst {
		day, month = month, day
	}
	m.wall = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if _, gotMonth, gotDay := m.wall.Date(); int(gotMonth) != month || gotDay != day {
		return m, false
	}
	if m.hasTime = c.take("T ") != 0; m.hasTime {
		m.wall = m.wall.Add(c.clock())
		m.offset, m.hasZone = c.zone()
	}
	return m, !c.failed && c.rest == ""
}

func (c *cursor) clock() time.Duration {
	hour := c.number(1, 2)
	c.failed = c.failed || c.take(":") == 0
	minute, second, nanos := c.number(2, 2), 0, 0
	if c.take(":") != 0 {
		if second = c.number(2, 2); c.take(".") != 0 {
			places := digits(c.rest)
			for nanos = c.number(1, 9); places < 9; places++ {
				nanos *= 10
			}
		}
	}
	c.failed = c.failed || hour > 23 || minute > 59 || second > 59
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos)
}

func (c *cursor) zone() (time.Duration, bool) {
	sign := c.take("Z+-")
	if sign == 0 || sign == 'Z' {
		return 0, sign == 'Z'
	}
	minutes := 60 * c.number(2, 2)
	if c.take(":") != 0 || c.rest != "" {
		minutes += c.number(2, 2)
	}
	if c.failed = c.failed || minutes > 18*60; sign == '-' {
		minutes = -minutes
	}
	return time.Duration(minutes) * time.Minute, true
}
