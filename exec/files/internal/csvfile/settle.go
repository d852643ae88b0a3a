package csvfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// reading is how the cells of one column become values.
type reading struct {
	cell       int // its place in a row
	mark       byte
	monthFirst bool
	serial     bool // every number is a plausible serial date
}

// Settle gives the files of one table their column types, from the evidence of all of them.
// declared gives the type of a column by its name in the file, or nil; it is itself nil if nothing is declared.
func Settle(files []*File, declared func(name string) arrow.DataType) error {
	all, names := map[string]*evidence{}, make([][]string, len(files))
	for i, f := range files {
		var err error
		if names[i], err = f.columnNames(); err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		for c, name := range names[i] {
			if all[name] == nil {
				all[name] = new(newEvidence())
			}
			all[name].merge(f.columns[c], f.path)
		}
	}
	habits := habitsOf(all)
	for i, f := range files {
		var fields []arrow.Field
		for c, name := range names[i] {
			if name == "" {
				continue
			}
			var t arrow.DataType
			if declared != nil {
				t = cmp.Or[arrow.DataType](declared(name), arrow.BinaryTypes.String)
			}
			t, r, err := f.settle(all[name], t, habits)
			if e := all[name]; err != nil {
				return fmt.Errorf("%s: line %d: %q in column %q %w, or declare the column as string", e.doubtPath, e.doubtLine, e.doubt, name, err)
			}
			if declared == nil && i == 0 {
				f.noteType(name, all[name], t)
			}
			r.cell = c
			fields, f.readings = append(fields, arrow.Field{Name: name, Type: t, Nullable: true}), append(f.readings, r)
		}
		f.schema = arrow.NewSchema(fields, nil)
	}
	return nil
}

// columnNames names the columns that have none, except those that are empty too, which stay "" and are dropped.
func (f *File) columnNames() ([]string, error) {
	names, seen := make([]string, len(f.header)), map[string]int{}
	for i, name := range f.header {
		if name == "" && (f.columns[i].filled || f.headerLine == 0) {
			name = fmt.Sprintf("column%d", i+1)
		}
		if first := seen[name]; first != 0 && name != "" {
			return nil, fmt.Errorf("line %d: columns %d and %d are both named %q", f.headerLine, first, i+1, name)
		}
		names[i], seen[name] = name, i+1
	}
	return names, nil
}

// habitsOf returns the forms that some column can be read in alone. They settle the columns that could be either.
func habitsOf(columns map[string]*evidence) (habits forms) {
	for _, e := range columns {
		if e.values && (e.forms == pointNumber || e.forms == commaNumber && e.hasComma || !e.shortYear && (e.forms == dayFirst || e.forms == monthFirst)) {
			habits |= e.forms
		}
	}
	return habits
}

// settle returns a column's type, which is t unless that is nil, and how to read it.
func (f *File) settle(e *evidence, t arrow.DataType, habits forms) (arrow.DataType, reading, error) {
	r := reading{mark: '.', serial: !e.notSerial}
	var err error
	switch {
	case t == nil && !e.filled:
		t = arrow.Null
	case t == nil && !e.values:
	case t == nil && e.forms&anyNumber != 0 && (e.mixedCurrencies || !e.certainNumber):
	case t == nil && e.forms&anyDate != 0 && e.shortYear && f.options.DateOrder == "": // 24/01/15 could start with its year
	case t == nil && e.forms&boolean != 0:
		t = arrow.FixedWidthTypes.Boolean
	case t == nil && e.forms&anyNumber != 0, t != nil && isNumeric(t):
		var fits bool
		if r.mark, fits, err = f.decimalMark(e, habits); t == nil && fits && r.mark == '.' {
			t = e.point.dataType()
		} else if t == nil && fits {
			t = e.comma.dataType()
		}
	case t == nil && e.forms&anyDate != 0, t != nil && (t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP):
		if r.monthFirst, err = f.dateOrder(e, habits); t == nil {
			t = e.momentType()
		}
	}
	return cmp.Or[arrow.DataType](t, arrow.BinaryTypes.String), r, err
}

func isNumeric(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || t.ID() == arrow.DECIMAL128
}

// decimalMark chooses the mark, and reports whether every cell is then a number.
func (f *File) decimalMark(e *evidence, habits forms) (mark byte, fits bool, err error) {
	either, habit := e.forms&anyNumber == anyNumber, habits&anyNumber
	comma := f.options.Decimal == ','
	switch {
	case f.options.Decimal != 0, e.doubtLine == 0, e.forms&anyNumber == pointNumber:
	case e.forms&anyNumber == 0:
		comma = habit == commaNumber || habit == 0 && e.hasComma && f.dialect.delimiter == ';'
	case !e.hasComma && !either:
		comma = habit == commaNumber // or else 192.168.100.200 is text
	case either && habit == pointNumber, either && !e.hasComma && f.dialect.delimiter != ';':
	case f.dialect.delimiter != ',' && (!either || habit == commaNumber):
		comma = true
	default:
		return 0, false, errors.New("can be read in two ways; name the decimal mark by adding: with (decimal = ',') or '.'")
	}
	if comma {
		return ',', e.forms&commaNumber != 0, nil
	}
	return '.', e.forms&pointNumber != 0, nil
}

// dateOrder reports whether the month comes first. Where an option contradicts a cell, reading that cell fails.
func (f *File) dateOrder(e *evidence, habits forms) (bool, error) {
	switch order := e.forms & anyDate; {
	case f.options.DateOrder != "":
		return f.options.DateOrder == "mdy", nil
	case e.shortYear && e.doubtLine != 0:
	case order != anyDate || e.doubtLine == 0:
		return order == monthFirst, nil
	case habits&anyDate == dayFirst || habits&anyDate == monthFirst:
		return habits&monthFirst != 0, nil
	}
	return false, errors.New("could have its day or its month first; add: with (date_order = 'dmy') or 'mdy'")
}

// dataType returns the first of int64, float64 and decimal that loses no digit, or nil.
func (s numbers) dataType() arrow.DataType {
	const floatWholeDigits, floatDigits = 15, 17 // the most that a float64 always holds, and that printing one gives
	switch {
	case s.leadingZero:
		return nil
	case !s.marked && !s.floating && !s.beyondInts:
		return arrow.PrimitiveTypes.Int64
	case s.floating || s.whole <= floatWholeDigits && s.digits <= floatDigits:
		return arrow.PrimitiveTypes.Float64
	case s.whole+s.fraction <= decimal128.MaxPrecision:
		return &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: int32(s.fraction)}
	case s.marked:
		return arrow.PrimitiveTypes.Float64
	}
	return nil
}

func (e *evidence) momentType() arrow.DataType {
	switch {
	case !e.hasTime:
		return arrow.FixedWidthTypes.Date32
	case !e.hasZone:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case !e.lacksZone:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	}
	return nil
}
