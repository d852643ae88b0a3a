package plan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	maxPrecision = 38
	maxTypeDepth = 100
)

var (
	boolType      = arrow.FixedWidthTypes.Boolean
	int32Type     = arrow.PrimitiveTypes.Int32
	int64Type     = arrow.PrimitiveTypes.Int64
	float64Type   = arrow.PrimitiveTypes.Float64
	stringType    = arrow.BinaryTypes.String
	dateType      = arrow.FixedWidthTypes.Date32
	intervalType  = arrow.FixedWidthTypes.MonthDayNanoInterval
	timestampType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// CanonicalType returns the type that a plan uses for data of type t. Plans have one type for each kind of
// data: null, bool, the integers, float32, float64, decimal128, string, binary, date32, timestamp in
// microseconds, month-day-nano interval, and list, struct and map with nullable children.
func CanonicalType(t arrow.DataType) (arrow.DataType, error) {
	if t == boolType || t == int32Type || t == int64Type || t == float64Type || t == stringType || t == dateType {
		return t, nil
	}
	return canonicalType(t, 0, new(0))
}

// maxTypeParts stops a type that doubles at each of a few steps, as {a: s, b: s} does.
const maxTypeParts = 100_000

var errTooManyParts = fmt.Errorf("a type has more than the limit of %d parts, counting those inside a map twice", maxTypeParts)

func canonicalType(t arrow.DataType, depth int, seen *int) (arrow.DataType, error) {
	if *seen++; *seen > maxTypeParts {
		return nil, errTooManyParts
	}
	if t == nil {
		return nil, errors.New("a type is missing")
	}
	if depth > maxTypeDepth {
		return nil, fmt.Errorf("a type is nested more than %d deep", maxTypeDepth)
	}
	switch t := t.(type) {
	case arrow.ExtensionType:
		return canonicalType(t.StorageType(), depth, seen)
	case *arrow.DictionaryType:
		return canonicalType(t.ValueType, depth, seen)
	case *arrow.RunEndEncodedType:
		return canonicalType(t.Encoded(), depth, seen)
	case arrow.DecimalType:
		p, s := t.GetPrecision(), t.GetScale()
		if p < 1 || p > maxPrecision || s < 0 || s > p {
			return nil, fmt.Errorf("decimal(%d, %d) is not supported: the precision must be 1 to %d, and the scale 0 to the precision", p, s, maxPrecision)
		}
		if t.ID() == arrow.DECIMAL128 {
			return t, nil
		}
		return decimalType(p, s), nil
	case *arrow.TimestampType:
		canonical := t // it remembers its zone, which is slow to load
		if t.Unit != arrow.Microsecond {
			canonical = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: t.TimeZone}
		}
		if _, err := canonical.GetZone(); err != nil {
			return nil, fmt.Errorf("unknown time zone %q", t.TimeZone)
		}
		return canonical, nil
	case arrow.NestedType:
		return canonicalNested(t, depth, seen)
	}
	switch id := t.ID(); id {
	case arrow.FLOAT16:
		return arrow.PrimitiveTypes.Float32, nil
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.TIME32, arrow.TIME64:
		return stringType, nil
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return arrow.BinaryTypes.Binary, nil
	case arrow.DATE32, arrow.DATE64:
		return dateType, nil
	case arrow.DURATION, arrow.INTERVAL_MONTHS, arrow.INTERVAL_DAY_TIME, arrow.INTERVAL_MONTH_DAY_NANO:
		return intervalType, nil
	default:
		if id == arrow.NULL || id == arrow.BOOL || isNumber(t) {
			return t, nil
		}
	}
	return nil, fmt.Errorf("type %v is not supported", t)
}

func canonicalNested(t arrow.NestedType, depth int, seen *int) (arrow.DataType, error) {
	_, isList := t.(arrow.ListLikeType)
	if !isList && t.ID() != arrow.STRUCT {
		return nil, fmt.Errorf("type %v is not supported", t)
	}
	parts, before := childTypes(t), *seen
	for i, part := range parts {
		var err error
		if parts[i], err = canonicalType(part, depth+1, seen); err != nil {
			return nil, err
		}
	}
	if t.ID() == arrow.MAP {
		// Arrow builds two arrays for each of a map's children, so maps in maps double at every level.
		if *seen += *seen - before; *seen > maxTypeParts {
			return nil, errTooManyParts
		}
	}
	return withChildTypes(t, parts), nil
}

// childTypes returns a new slice of a list's element, a map's key and value, or a struct's fields.
func childTypes(t arrow.DataType) []arrow.DataType {
	switch t := t.(type) {
	case *arrow.MapType:
		return []arrow.DataType{t.KeyType(), t.ItemType()}
	case arrow.NestedType:
		types := make([]arrow.DataType, t.NumFields())
		for i, f := range t.Fields() {
			types[i] = f.Type
		}
		return types
	}
	return nil
}

func withChildTypes(t arrow.DataType, parts []arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.MapType:
		return arrow.MapOf(parts[0], parts[1])
	case *arrow.StructType:
		fields := make([]arrow.Field, len(parts))
		for i, part := range parts {
			fields[i] = arrow.Field{Name: t.Field(i).Name, Type: part, Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return arrow.ListOf(parts[0])
}

// TypeName spells a canonical type as the plan language does.
func TypeName(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.StringType:
		return "string"
	case *arrow.Date32Type:
		return "date"
	case *arrow.MonthDayNanoIntervalType:
		return "interval"
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return "timestamp"
		}
		return "timestamp('" + t.TimeZone + "')"
	case *arrow.MapType:
		return "map<" + TypeName(t.KeyType()) + ", " + TypeName(t.ItemType()) + ">"
	case *arrow.ListType:
		return "list<" + TypeName(t.Elem()) + ">"
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, f := range t.Fields() {
			fields[i] = quoteName(f.Name) + ": " + TypeName(f.Type)
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	}
	return t.String()
}

// typesEqual is quick for types that are the very same, as most are. Arrow's own test is not.
func typesEqual(a, b arrow.DataType) bool { return a == b || arrow.TypeEqual(a, b) }

func decimalType(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

func isInteger(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) }
func isFloat(t arrow.DataType) bool   { return t.ID() == arrow.FLOAT32 || t.ID() == arrow.FLOAT64 }
func isExact(t arrow.DataType) bool   { return isInteger(t) || t.ID() == arrow.DECIMAL128 }
func isNumber(t arrow.DataType) bool  { return isExact(t) || isFloat(t) }
func isTime(t arrow.DataType) bool    { return t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP }
func isNested(t arrow.DataType) bool  { return arrow.IsNested(t.ID()) }
func isBytes(t arrow.DataType) bool   { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

func bitWidth(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }
