package keys

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// A Comparator orders row i of its left columns against row j of its right columns: negative, zero or
// positive. It is safe for concurrent use, and valid while the columns are.
type Comparator func(i, j int) int

// NewComparator compares rows of left with rows of right, column by column. The two may be the same.
// With nil orders every key is ascending with nulls first.
func NewComparator(left, right []arrow.Array, orders []Order) (Comparator, error) {
	columns := make([]Comparator, len(left))
	for k := range left {
		var err error
		if columns[k], err = NewColumnComparator(left[k], right[k], orderAt(orders, k)); err != nil {
			return nil, err
		}
	}
	if len(columns) == 1 {
		return columns[0], nil
	}
	return func(i, j int) int {
		for _, column := range columns {
			if c := column(i, j); c != 0 {
				return c
			}
		}
		return 0
	}, nil
}

// NewColumnComparator is [NewComparator] for one key.
func NewColumnComparator(left, right arrow.Array, order Order) (Comparator, error) {
	compare, err := compareValues(left, right)
	if err != nil {
		return nil, err
	}
	if order.Descending {
		ascending := compare
		compare = func(i, j int) int { return -ascending(i, j) }
	}
	leftNulls, rightNulls := ValidityOf(left), ValidityOf(right)
	if !leftNulls.HasNulls() && !rightNulls.HasNulls() {
		return compare, nil
	}
	nullSide := 1
	if order.NullsFirst {
		nullSide = -1
	}
	return func(i, j int) int {
		switch l, r := leftNulls.IsNull(i), rightNulls.IsNull(j); {
		case l && r:
			return 0
		case l:
			return nullSide
		case r:
			return -nullSide
		}
		return compare(i, j)
	}, nil
}

// compareValues compares rows that are not null, ascending.
func compareValues(left, right arrow.Array) (Comparator, error) {
	if left.DataType().ID() != right.DataType().ID() {
		return nil, mismatch(left, right)
	}
	switch left.DataType().ID() {
	case arrow.NULL:
		return func(int, int) int { return 0 }, nil
	case arrow.BOOL:
		l, r := left.(*array.Boolean), right.(*array.Boolean)
		return func(i, j int) int { return int(boolByte(l.Value(i))) - int(boolByte(r.Value(j))) }, nil
	case arrow.INT8:
		return compareIntegers[int8](left, right), nil
	case arrow.INT16:
		return compareIntegers[int16](left, right), nil
	case arrow.INT32, arrow.DATE32:
		return compareIntegers[int32](left, right), nil
	case arrow.INT64, arrow.TIMESTAMP:
		return compareIntegers[int64](left, right), nil
	case arrow.UINT8:
		return compareIntegers[uint8](left, right), nil
	case arrow.UINT16:
		return compareIntegers[uint16](left, right), nil
	case arrow.UINT32:
		return compareIntegers[uint32](left, right), nil
	case arrow.UINT64:
		return compareIntegers[uint64](left, right), nil
	case arrow.FLOAT32:
		return compareFloats[float32](left, right), nil
	case arrow.FLOAT64:
		return compareFloats[float64](left, right), nil
	case arrow.DECIMAL128:
		if left.DataType().(*arrow.Decimal128Type).Scale != right.DataType().(*arrow.Decimal128Type).Scale {
			return nil, mismatch(left, right)
		}
		l, r := Values[decimal128.Num](left), Values[decimal128.Num](right)
		return func(i, j int) int { return l[i].Cmp(r[j]) }, nil
	case arrow.STRING, arrow.BINARY:
		l, r := StringsOf(left), StringsOf(right)
		return func(i, j int) int { return bytes.Compare(l.At(i), r.At(j)) }, nil
	case arrow.LARGE_STRING, arrow.STRING_VIEW: // only as the keys of a map that is hashed
		l, r := left.(interface{ Value(int) string }), right.(interface{ Value(int) string })
		return func(i, j int) int { return cmp.Compare(l.Value(i), r.Value(j)) }, nil
	case arrow.INTERVAL_MONTH_DAY_NANO:
		l, r := Values[arrow.MonthDayNanoInterval](left), Values[arrow.MonthDayNanoInterval](right)
		return func(i, j int) int {
			a, b := l[i], r[j]
			return cmp.Or(cmp.Compare(a.Months, b.Months), cmp.Compare(a.Days, b.Days), cmp.Compare(a.Nanoseconds, b.Nanoseconds))
		}, nil
	case arrow.STRUCT:
		l, r := fieldsOf(left), fieldsOf(right)
		if len(l) != len(r) {
			return nil, mismatch(left, right)
		}
		return NewComparator(l, r, nil)
	case arrow.LIST, arrow.MAP:
		return compareSequences(left, right)
	}
	return nil, unsupported(left.DataType())
}

func compareIntegers[T arrow.IntType | arrow.UintType](left, right arrow.Array) Comparator {
	l, r := Values[T](left), Values[T](right)
	return func(i, j int) int { return cmp.Compare(l[i], r[j]) }
}

func compareFloats[T float32 | float64](left, right arrow.Array) Comparator {
	l, r := Values[T](left), Values[T](right)
	return func(i, j int) int { return cmp.Compare(FloatWord(float64(l[i])), FloatWord(float64(r[j]))) }
}

func compareSequences(left, right arrow.Array) (Comparator, error) {
	l, err := sequencesOf(left)
	if err != nil {
		return nil, err
	}
	r := l
	if right != left {
		if r, err = sequencesOf(right); err != nil {
			return nil, err
		}
	}
	element, err := NewColumnComparator(l.elements, r.elements, elementOrder)
	if err != nil {
		return nil, err
	}
	return func(i, j int) int {
		a, aEnd, b, bEnd := l.offsets[i], l.offsets[i+1], r.offsets[j], r.offsets[j+1]
		for ; a < aEnd && b < bEnd; a, b = a+1, b+1 {
			if c := element(l.element(a), r.element(b)); c != 0 {
				return c
			}
		}
		return cmp.Compare(aEnd-a, bEnd-b)
	}, nil
}

func fieldsOf(arr arrow.Array) []arrow.Array {
	s := arr.(*array.Struct)
	fields := make([]arrow.Array, s.NumField())
	for i := range fields {
		fields[i] = s.Field(i)
	}
	return fields
}

func boolByte(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func mismatch(left, right arrow.Array) error {
	return fmt.Errorf("cannot compare %v with %v", left.DataType(), right.DataType())
}
