package iceberg

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/layout"
)

func primitiveType(t ice.Type) arrow.DataType {
	switch t := t.(type) {
	case ice.BooleanType:
		return arrow.FixedWidthTypes.Boolean
	case ice.Int32Type:
		return arrow.PrimitiveTypes.Int32
	case ice.Int64Type:
		return arrow.PrimitiveTypes.Int64
	case ice.Float32Type:
		return arrow.PrimitiveTypes.Float32
	case ice.Float64Type:
		return arrow.PrimitiveTypes.Float64
	case ice.DecimalType:
		return &arrow.Decimal128Type{Precision: int32(t.Precision()), Scale: int32(t.Scale())}
	case ice.DateType:
		return arrow.FixedWidthTypes.Date32
	case ice.TimestampType, ice.TimestampNsType:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case ice.TimestampTzType, ice.TimestampTzNsType:
		return arrow.FixedWidthTypes.Timestamp_us
	case ice.StringType, ice.TimeType:
		return arrow.BinaryTypes.String
	case ice.BinaryType, ice.FixedType, ice.UUIDType:
		return arrow.BinaryTypes.Binary
	case ice.UnknownType:
		return arrow.Null
	}
	return nil
}

// keepsValues is false for the types that are read in another form than the metadata describes.
func keepsValues(t ice.Type) bool {
	switch t.(type) {
	case ice.TimeType, ice.TimestampNsType, ice.TimestampTzNsType:
		return false
	}
	return primitiveType(t) != nil
}

// columnOf describes a field. mapping gives its names, and its siblings', in files that were written without ids.
func columnOf(field ice.NestedField, mapping []ice.MappedField) snapshot.Column {
	c := snapshot.Column{Name: field.Name, Type: primitiveType(field.Type), Required: field.Required, ID: field.ID}
	var inner []ice.MappedField
	if i := slices.IndexFunc(mapping, func(m ice.MappedField) bool { return m.FieldID != nil && *m.FieldID == field.ID }); i >= 0 {
		c.StoredNames, inner = mapping[i].Names, mapping[i].Fields
	}
	if nested, ok := field.Type.(ice.NestedType); ok {
		for _, child := range nested.Fields() {
			c.Children = append(c.Children, columnOf(child, inner))
		}
	}
	switch field.Type.(type) {
	case *ice.StructType:
		c.Nest(arrow.STRUCT)
	case *ice.ListType:
		c.Nest(arrow.LIST)
	case *ice.MapType:
		c.Nest(arrow.MAP)
	default:
		if c.Type == nil {
			c.Unsupported = fmt.Sprintf("the type %v", field.Type)
		}
	}
	if field.InitialDefault != nil && c.Type != nil {
		var ok bool
		if c.Default, ok = initialDefault(field, c.Type); !ok {
			c.Type, c.Unsupported = nil, fmt.Sprintf("the initial default of %q", field.Name)
		}
	}
	return c
}

func initialDefault(field ice.NestedField, t arrow.DataType) (layout.Value, bool) {
	text := fmt.Sprint(field.InitialDefault)
	if number, ok := field.InitialDefault.(float64); ok {
		if text = strconv.FormatFloat(number, 'f', -1, 64); arrow.IsInteger(t.ID()) && math.Abs(number) >= 1<<53 {
			return layout.Null(), false // decoding the JSON has rounded it
		}
	}
	if t.ID() == arrow.BINARY {
		b, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return layout.Binary(b), err == nil
	}
	v, err := snapshot.Parser(t)(text)
	return v, err == nil && !arrow.IsNested(t.ID())
}

func (r *reader) statsOf(f ice.DataFile) []snapshot.Stats {
	lower, upper, nulls, nans := f.LowerBoundValues(), f.UpperBoundValues(), f.NullValueCounts(), f.NaNValueCounts()
	stats := make([]snapshot.Stats, len(r.columns))
	for i, c := range r.columns {
		if c.Type == nil || c.Children != nil {
			continue
		}
		s := &stats[i]
		if count, ok := nulls[c.ID]; ok && count >= 0 {
			s.NullsCounted, s.NoNulls, s.AllNull = true, count == 0, count == f.Count()
			s.Nulls = count
		}
		count, counted := nans[c.ID]
		s.MayBeNaN = arrow.IsFloating(c.Type.ID()) && (!counted || count != 0)
		// Writers disagree on whether the bytes of a UUID are signed.
		if _, isUUID := r.fields[i].Type.(ice.UUIDType); !isUUID && keepsValues(r.fields[i].Type) {
			s.Min, s.Max = decodeBound(lower[c.ID], c.Type), decodeBound(upper[c.ID], c.Type)
		}
	}
	return stats
}

// decodeBound reads a value in the specification's binary form, or gives null. A bound that was written before its
// column was promoted has the width of the older type.
func decodeBound(b []byte, t arrow.DataType) layout.Value {
	var bits uint64
	switch len(b) {
	case 4:
		bits = uint64(int32(binary.LittleEndian.Uint32(b)))
	case 8:
		bits = binary.LittleEndian.Uint64(b)
	}
	switch id, fixed := t.ID(), len(b) == 4 || len(b) == 8; {
	case len(b) == 0:
	case id == arrow.BOOL:
		return layout.Bool(b[0] != 0)
	case id == arrow.STRING:
		return layout.String(string(b))
	case id == arrow.BINARY:
		return layout.Binary(b)
	case id == arrow.DECIMAL128 && len(b) <= 16:
		n := new(big.Int).SetBytes(b)
		if b[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return layout.Decimal(decimal128.FromBigInt(n), t.(*arrow.Decimal128Type).Scale)
	case arrow.IsInteger(id) && fixed:
		return layout.Int(int64(bits))
	case arrow.IsFloating(id) && fixed:
		f := math.Float64frombits(bits)
		if len(b) == 4 {
			f = float64(math.Float32frombits(uint32(bits)))
		}
		if !math.IsNaN(f) {
			return layout.Float(f)
		}
	case id == arrow.DATE32 && len(b) == 4:
		return layout.Date(int32(bits))
	case id == arrow.TIMESTAMP && len(b) == 8:
		return timeValue(int64(bits), t)
	}
	return layout.Null()
}

// timeValue returns the value of a date or timestamp type that holds a time, in microseconds.
func timeValue(micros int64, t arrow.DataType) layout.Value {
	const day = 86_400_000_000
	ts, isTimestamp := t.(*arrow.TimestampType)
	switch {
	case !isTimestamp:
		return layout.Date(int32((micros - (micros%day+day)%day) / day))
	case ts.TimeZone == "":
		return layout.Timestamp(micros)
	}
	return layout.Instant(micros)
}
