package plan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
)

// CommonType returns the type to which values of two canonical types widen when they meet, or false if there is none.
func CommonType(a, b arrow.DataType) (arrow.DataType, bool) {
	switch {
	case typesEqual(a, b) || b.ID() == arrow.NULL:
		return a, true
	case a.ID() == arrow.NULL:
		return b, true
	case isNumber(a) && isNumber(b):
		return commonNumber(a, b), true
	case isTime(a) && isTime(b):
		if datetime.IsZoned(a) || b.ID() == arrow.DATE32 {
			return a, true
		}
		return b, true
	case isBytes(a) && isBytes(b):
		return arrow.BinaryTypes.Binary, true
	case sameShape(a, b):
		parts, others := childTypes(a), childTypes(b)
		for i := range parts {
			var ok bool
			if parts[i], ok = CommonType(parts[i], others[i]); !ok {
				return nil, false
			}
		}
		return withChildTypes(a, parts), true
	}
	return nil, false
}

// sameShape reports whether two types are both lists, both maps, or structs with the same field names.
func sameShape(a, b arrow.DataType) bool {
	if !isNested(a) || a.ID() != b.ID() {
		return false
	}
	s, ok := a.(*arrow.StructType)
	return !ok || slices.EqualFunc(s.Fields(), b.(*arrow.StructType).Fields(), func(x, y arrow.Field) bool { return x.Name == y.Name })
}

func commonNumber(a, b arrow.DataType) arrow.DataType {
	if isFloat(a) || isFloat(b) {
		return float64Type
	}
	if isInteger(a) && isInteger(b) {
		for _, t := range []arrow.DataType{a, b, arrow.PrimitiveTypes.Int16, int32Type, int64Type} {
			if Widens(a, t) && Widens(b, t) {
				return t
			}
		}
	}
	p1, s1 := digits(a)
	p2, s2 := digits(b)
	// Past 38 digits, fractional digits are given up first, as in Spark.
	whole := max(p1-s1, p2-s2)
	scale := min(max(s1, s2), maxPrecision-whole)
	return decimalType(whole+scale, scale)
}

// digits returns the precision and scale of the decimal that stands for an exact type. They are Spark's.
func digits(t arrow.DataType) (precision, scale int32) {
	switch t.ID() {
	case arrow.DECIMAL128:
		d := t.(*arrow.Decimal128Type)
		return d.Precision, d.Scale
	case arrow.INT8, arrow.UINT8:
		return 3, 0
	case arrow.INT16, arrow.UINT16:
		return 5, 0
	case arrow.INT32, arrow.UINT32:
		return 10, 0
	}
	return 20, 0
}

// Widens reports whether a cast between two scalar types never fails and keeps every value as it is,
// so that it also keeps order, equality and range layouts.
func Widens(from, to arrow.DataType) bool {
	switch {
	case typesEqual(from, to) || from.ID() == arrow.NULL:
		return true
	case isInteger(from) && isInteger(to):
		return (arrow.IsUnsignedInteger(from.ID()) || arrow.IsSignedInteger(to.ID())) && bitWidth(from) < bitWidth(to)
	case isExact(from) && to.ID() == arrow.DECIMAL128:
		p1, s1 := digits(from)
		p2, s2 := digits(to)
		return s1 <= s2 && p1-s1 <= p2-s2
	case isFloat(to):
		return (isInteger(from) || isFloat(from)) && bitWidth(from) < bitWidth(to)
	case from.ID() == arrow.STRING:
		return to.ID() == arrow.BINARY
	}
	return datetime.IsZoned(from) && datetime.IsZoned(to)
}

func canCast(from, to arrow.DataType) bool {
	switch {
	case typesEqual(from, to) || from.ID() == arrow.NULL || to.ID() == arrow.STRING:
		return true
	case isNested(from) || isNested(to):
		// Structs cast by position, as in Spark.
		return from.ID() == to.ID() && slices.EqualFunc(childTypes(from), childTypes(to), canCast)
	case from.ID() == arrow.STRING:
		return to.ID() != arrow.NULL
	}
	numeric := func(t arrow.DataType) bool { return isNumber(t) || t.ID() == arrow.BOOL }
	return numeric(from) && numeric(to) || isTime(from) && isTime(to)
}
