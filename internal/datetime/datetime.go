// Package datetime reads dates and times from text, for casts and for the cells of files, and has the facts of time that all packages share.
package datetime

import (
	"strings"
	"time"
)

// A Style says which spellings are read.
type Style uint8

const (
	// Cast reads Spark's forms: yyyy[-m[-d[ h[:m[:s[.f]]][zone]]]], with T or a space before the time.
	Cast Style = iota
	// DayFirst reads a cell: a whole date, with the month's name or as numbers parted by - / or .; then perhaps
	// h:mm[:ss[.f]], AM or PM, and a zone. Of three numbers that end with the year, the day is first.
	DayFirst
	// MonthFirst is DayFirst with the month before the day.
	MonthFirst
)

// A Moment is a date and time as written.
type Moment struct {
	Wall             time.Time // as if in UTC
	Offset           time.Duration
	Location         *time.Location // nil unless the text names one
	HasTime, HasZone bool
	// YearLast marks three numbers whose order the style decided, and ShortYear those of them that end in two digits.
	YearLast, ShortYear bool
}

// scanner reads text from the front, and remembers whether anything was wrong.
type scanner struct {
	rest      string
	cell, bad bool
}

// Scan reads the whole of a text.
func Scan(text string, style Style) (m Moment, ok bool) {
	s := scanner{rest: text, cell: style != Cast}
	year, month, day, whole := 0, 1, 1, s.cell
	if s.cell {
		year, month, day = s.cellDate(&m, style)
	} else if year = s.sign() * s.number(4, 7, 9_999_999); s.skip("-") {
		month = s.number(1, 2, 12)
		if whole = s.skip("-"); whole {
			day = s.number(1, 2, 31)
		}
	}
	m.Wall = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if s.bad || month < 1 || month > 12 || day < 1 || day > 28 && m.Wall.Day() != day {
		return m, false
	}
	if m.HasTime = whole && (s.skip("T") || s.skip(" ") || s.cell && s.skip(", ")); m.HasTime {
		clock := s.clock(23)
		if s.cell {
			clock = s.halfOfDay(clock)
		}
		m.Wall = m.Wall.Add(clock)
		s.zone(&m)
	}
	return m, !s.bad && s.rest == ""
}

// Clock reads [-]h:m[:s[.f]], of up to 999,999 hours.
func Clock(text string) (time.Duration, bool) {
	s := scanner{rest: text}
	d := time.Duration(s.sign()) * s.clock(999_999)
	return d, !s.bad && s.rest == "" && strings.Contains(text, ":")
}

func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) sign() int {
	if !s.skip("+") && s.skip("-") {
		return -1
	}
	return 1
}

func (s *scanner) digits() (n int) {
	for n < len(s.rest) && s.rest[n]-'0' <= 9 {
		n++
	}
	return n
}

// number reads at least least and at most most digits, whose value is at most limit.
func (s *scanner) number(least, most, limit int) (value int) {
	n := min(s.digits(), most)
	for _, digit := range []byte(s.rest[:n]) {
		value = value*10 + int(digit-'0')
	}
	s.rest, s.bad = s.rest[n:], s.bad || n < least || value > limit
	return value
}

// clock reads h[:m[:s[.f]]]. A cell must spell more of it, so that other text is not taken for a time.
func (s *scanner) clock(maxHours int) time.Duration {
	least, most := 1, 9
	if s.cell {
		least, most = 2, 2
	}
	d := time.Duration(s.number(1, most, maxHours)) * time.Hour
	for _, unit := range [...]time.Duration{time.Minute, time.Second} {
		if !s.skip(":") {
			s.bad = s.bad || s.cell && unit == time.Minute
			return d
		}
		d += time.Duration(s.number(least, 2, 59)) * unit
	}
	if s.skip(".") {
		places := s.digits()
		nanos := s.number(least-1, 9, 999_999_999)
		for ; places < 9; places++ {
			nanos *= 10
		}
		d, s.rest = d+time.Duration(nanos), s.rest[s.digits():]
	}
	return d
}

func (s *scanner) zone(m *Moment) {
	least := 2
	if s.rest = strings.TrimLeft(s.rest, " "); !s.cell {
		least = 1
	}
	if m.HasZone = s.rest != ""; !m.HasZone || s.skip("Z") {
		return
	}
	if !s.cell && strings.Contains(s.rest, "/") {
		location, err := time.LoadLocation(s.rest)
		m.Location, s.rest, s.bad = location, "", s.bad || err != nil
		return
	}
	if _ = s.skip("UTC") || s.skip("GMT"); s.rest == "" || s.rest[0] != '+' && s.rest[0] != '-' {
		return
	}
	sign := time.Duration(s.sign())
	m.Offset = sign * time.Duration(s.number(least, 2, 18)) * time.Hour
	for _, unit := range [...]time.Duration{time.Minute, time.Second} {
		if s.skip(":") || s.rest != "" {
			m.Offset += sign * time.Duration(s.number(2, 2, 59)) * unit
		}
	}
}
