package csvfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// dress is what a spreadsheet's number format puts around a number.
type dress struct {
	currency rune
	// signAlone marks (7) or 7- with no currency or decimals, which could as well be a footnote or a grade.
	signAlone bool
}

// undress respells an amount as a bare number: $1,234.50, (20.25), 20.25-, 12,5 %, −7 and 1'234 among others.
// It returns any other cell as something that is no number either.
func undress(cell string) (string, dress) {
	var d dress
	if len(cell) > 1100 || !strings.ContainsFunc(cell, isDress) {
		return cell, d
	}
	s, sign, exponent := strings.ReplaceAll(width.Narrow.String(cell), "\u2212", "-"), "", ""
	cut := func(prefix, suffix string) bool {
		if len(s) <= len(prefix)+len(suffix) || !strings.HasPrefix(s, prefix) || !strings.HasSuffix(s, suffix) {
			return false
		}
		s = trim(s[len(prefix) : len(s)-len(suffix)])
		return true
	}
	for range 2 { // the sign may stand inside the currency or outside it
		if sign == "" {
			if d.signAlone = cut("(", ")") || cut("", "-"); d.signAlone || cut("-", "") {
				sign = "-"
			}
		}
		first, _ := utf8.DecodeRuneInString(s)
		last, _ := utf8.DecodeLastRuneInString(s)
		switch {
		case d.currency != 0 || exponent != "":
		case unicode.Is(unicode.Sc, first) && cut(string(first), ""):
			d.currency = first
		case unicode.Is(unicode.Sc, last) && cut("", string(last)):
			d.currency = last
		case cut("", "%"):
			exponent = "e-2"
		}
	}
	d.signAlone = d.signAlone && d.currency == 0 && exponent == "" && !strings.ContainsAny(s, ".,")
	return sign + s + exponent, d
}

func isDress(r rune) bool {
	return r >= utf8.RuneSelf || r == '$' || r == '(' || r == '%' || r == '-'
}
