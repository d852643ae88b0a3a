package csvfile

import (
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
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

var pointSeparators, commaSeparators = []string{",", "'", "\u2019", "\u00a0", "\u202f"}, []string{".", "\u00a0", "\u202f", " "}

// groupSeparators may stand between thousands, under each decimal mark.
func groupSeparators(mark byte) []string {
	if mark == '.' {
		return pointSeparators
	}
	return commaSeparators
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

// parseMoment reads a date, perhaps with a time. monthFirst applies where its year comes last.
func parseMoment(cell string, monthFirst bool) (datetime.Moment, bool) {
	if monthFirst {
		return datetime.Scan(cell, datetime.MonthFirst)
	}
	return datetime.Scan(cell, datetime.DayFirst)
}
