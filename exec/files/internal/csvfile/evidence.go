package csvfile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// forms is a set of ways to read a cell as something other than text.
type forms uint8

const (
	boolean forms = 1 << iota
	pointNumber
	commaNumber
	dayFirst
	monthFirst

	anyNumber = pointNumber | commaNumber
	anyDate   = dayFirst | monthFirst
)

// evidence is what the cells of a column have in common.
type evidence struct {
	forms        forms // that fit every cell
	filled       bool  // some cell is not blank
	values       bool  // some cell is not null
	point, comma numbers
	hasComma     bool

	hasTime, hasZone, lacksZone, shortYear bool

	currency        rune
	mixedCurrencies bool
	certainNumber   bool // some cell is a number beyond doubt
	notSerial       bool // some number is outside the serial dates of 1954 to 2064

	fitted int    // cells that had a form in common
	misfit string // the cell after those, if they were several

	// doubt is the first cell that two forms read differently.
	doubt     string
	doubtLine int
	doubtPath string
}

// numbers is the widest shape among some numbers.
type numbers struct {
	number
	digits     int // the most that are significant in one cell
	beyondInts bool
}

func newEvidence() evidence { return evidence{forms: boolean | anyNumber | anyDate} }

func (e *evidence) isTyped() bool { return e.values && e.forms != 0 }

// add takes a trimmed cell that is not null.
func (e *evidence) add(cell string, line int) {
	if e.filled, e.values = true, true; e.forms == 0 {
		return
	}
	if e.forms&boolean != 0 {
		if _, ok := parseBool(cell); !ok {
			e.forms &^= boolean
		}
	}
	doubtful := false
	if e.forms&anyNumber != 0 {
		doubtful = e.addNumber(cell) && e.forms&anyNumber != 0
	}
	if e.forms&anyDate != 0 {
		doubtful = e.addMoment(cell) && e.forms&anyDate != 0 || doubtful
	}
	if e.forms != 0 {
		e.fitted++
	} else if e.fitted > 1 {
		e.misfit = fmt.Sprintf("%.60q in line %d", cell, line)
	}
	if doubtful && (e.doubtLine == 0 || line < e.doubtLine) {
		e.doubt, e.doubtLine = strings.Clone(cell), line
	}
}

func (e *evidence) addNumber(cell string) (doubtful bool) {
	cell, d := undress(cell)
	e.addCurrency(d.currency)
	e.certainNumber = e.certainNumber || !d.signAlone
	e.notSerial = e.notSerial || digits(cell) != 5 || cell[0] < '2' || cell[0] > '5'
	n, ok := scanNumber(cell, '.')
	if !ok {
		e.forms &^= pointNumber
	}
	e.point.add(cell, n, '.')
	if doubtful = !ok || n.marked || n.grouped; doubtful && e.forms&commaNumber != 0 {
		if n, ok = scanNumber(cell, ','); !ok {
			e.forms &^= commaNumber
		}
		e.hasComma = e.hasComma || strings.ContainsAny(cell, ",\u00a0\u202f")
	}
	if e.forms&commaNumber != 0 {
		e.comma.add(cell, n, ',')
	}
	return doubtful
}

func (e *evidence) addCurrency(c rune) {
	e.currency = cmp.Or(e.currency, c)
	e.mixedCurrencies = e.mixedCurrencies || c != 0 && c != e.currency
}

func (s *numbers) add(cell string, n number, mark byte) {
	shape := numbers{number: n, digits: n.whole + n.fraction}
	if shape.digits > 17 {
		shape.digits = len(strings.Trim(strings.Replace(unsigned(plainNumber(cell, n, mark)), ".", "", 1), "0"))
	}
	if n.whole > 18 {
		_, err := strconv.ParseInt(plainNumber(cell, n, mark), 10, 64)
		shape.beyondInts = err != nil
	}
	s.merge(shape)
}

func (s *numbers) merge(o numbers) {
	s.whole, s.fraction, s.digits = max(s.whole, o.whole), max(s.fraction, o.fraction), max(s.digits, o.digits)
	s.marked, s.floating = s.marked || o.marked, s.floating || o.floating
	s.leadingZero, s.beyondInts = s.leadingZero || o.leadingZero, s.beyondInts || o.beyondInts
}

func (e *evidence) addMoment(cell string) (doubtful bool) {
	m, ok := parseMoment(cell, false)
	if !ok {
		e.forms &^= dayFirst
	}
	if e.shortYear = e.shortYear || m.ShortYear; m.YearLast {
		other, otherOK := parseMoment(cell, true)
		doubtful = !other.Wall.Equal(m.Wall)
		if ok = otherOK; ok {
			m = other
		}
	}
	if !ok {
		e.forms &^= monthFirst
	}
	e.hasTime, e.hasZone, e.lacksZone = e.hasTime || m.HasTime, e.hasZone || m.HasZone, e.lacksZone || !m.HasZone
	return doubtful
}

func (e *evidence) merge(o evidence, path string) {
	e.forms &= o.forms
	e.filled, e.values, e.hasComma = e.filled || o.filled, e.values || o.values, e.hasComma || o.hasComma
	e.hasTime, e.hasZone, e.lacksZone = e.hasTime || o.hasTime, e.hasZone || o.hasZone, e.lacksZone || o.lacksZone
	e.shortYear, e.certainNumber, e.notSerial = e.shortYear || o.shortYear, e.certainNumber || o.certainNumber, e.notSerial || o.notSerial
	e.mixedCurrencies, e.misfit = e.mixedCurrencies || o.mixedCurrencies, cmp.Or(e.misfit, o.misfit)
	e.addCurrency(o.currency)
	e.point.merge(o.point)
	e.comma.merge(o.comma)
	if e.doubtLine == 0 {
		e.doubt, e.doubtLine, e.doubtPath = o.doubt, o.doubtLine, path
	}
}
