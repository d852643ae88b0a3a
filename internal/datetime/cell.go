package datetime

import (
	"strings"
	"time"
)

// cellDate reads a date in numbers, or with the month's name: 2024-04-05, 5/4/24, 5 Apr 2024, 05-Apr-24, Friday, April 5th, 2024.
func (s *scanner) cellDate(m *Moment, style Style) (year, month, day int) {
	if s.name(7, func(i int) string { return time.Weekday(i - 1).String() }) != 0 {
		s.gap()
	}
	if month = s.month(); month != 0 {
		s.gap()
		day = s.day()
		s.bad = s.bad || !s.gap()
		return s.year(new(false)), month, day
	}
	yearFirst := s.digits() == 4
	if yearFirst {
		year = s.number(4, 4, 9999)
	} else {
		day = s.day()
	}
	numeric := *s
	s.gap()
	if month = s.month(); month != 0 {
		if s.gap(); yearFirst {
			return year, month, s.day()
		}
		return s.year(new(false)), month, day
	}
	*s, m.YearLast = numeric, !yearFirst
	separator := s.rest[:min(1, len(s.rest))]
	known := s.skip("-") || s.skip("/") || m.YearLast && s.skip(".")
	month = s.number(1, 2, 31)
	if s.bad = s.bad || !known || !s.skip(separator); yearFirst {
		return year, month, s.number(1, 2, 31)
	}
	if year = s.year(&m.ShortYear); style == MonthFirst {
		return year, day, month
	}
	return year, month, day
}

// name reads one of count English names, or its first three letters or more, and returns its number from 1, or 0.
func (s *scanner) name(count int, spell func(int) string) int {
	n := 0
	for n < len(s.rest) && s.rest[n]|0x20-'a' < 26 {
		n++
	}
	for i := 1; i <= count && n >= 3; i++ {
		if name := spell(i); n <= len(name) && strings.EqualFold(s.rest[:n], name[:n]) {
			s.rest = s.rest[n:]
			return i
		}
	}
	return 0
}

func (s *scanner) month() int {
	return s.name(12, func(i int) string { return time.Month(i).String() })
}

// gap passes over what stands between the parts of a date with a name in it.
func (s *scanner) gap() bool {
	before := len(s.rest)
	s.rest = strings.TrimLeft(s.rest, " ,.-/")
	return len(s.rest) < before
}

func (s *scanner) day() int {
	day := s.number(1, 2, 31)
	_ = s.skip("st") || s.skip("nd") || s.skip("rd") || s.skip("th")
	return day
}

// year takes two digits for 1930 to 2029, as Excel does.
func (s *scanner) year(short *bool) int {
	if *short = s.digits() == 2; *short {
		return 1930 + (s.number(2, 2, 99)+70)%100
	}
	return s.number(4, 4, 9999)
}

// halfOfDay reads any AM or PM after a time.
func (s *scanner) halfOfDay(clock time.Duration) time.Duration {
	const noon = 12 * time.Hour
	rest := strings.TrimLeft(s.rest, " \u202f")
	mark := strings.ToUpper(rest[:min(2, len(rest))])
	if mark != "AM" && mark != "PM" {
		return clock
	}
	s.rest, s.bad = rest[2:], s.bad || clock >= noon+time.Hour
	if clock %= noon; mark == "PM" {
		clock += noon
	}
	return clock
}
