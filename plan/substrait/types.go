package substrait

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

var (
	boolType     = arrow.FixedWidthTypes.Boolean
	int32Type    = arrow.PrimitiveTypes.Int32
	int64Type    = arrow.PrimitiveTypes.Int64
	stringType   = arrow.BinaryTypes.String
	intervalType = arrow.FixedWidthTypes.MonthDayNanoInterval
)

func timestampIn(zone string) arrow.DataType {
	return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
}

// The names of the type variations that carry what a Substrait type cannot.
const (
	unsignedVariation = "unsigned" // of an integer
	nullVariation     = "null"     // of a boolean: the type that has no other value
	zoneVariation     = "zone="    // of a timestamp with a zone, followed by the zone
	fieldsVariation   = "fields="  // of a struct, followed by a JSON list of its fields' names
)

var unsignedTypes = map[arrow.Type]arrow.DataType{
	arrow.INT8: arrow.PrimitiveTypes.Uint8, arrow.INT16: arrow.PrimitiveTypes.Uint16,
	arrow.INT32: arrow.PrimitiveTypes.Uint32, arrow.INT64: arrow.PrimitiveTypes.Uint64,
}

func (im *importer) types(declared []*pb.Type) (_ []arrow.DataType, err error) {
	types := make([]arrow.DataType, len(declared))
	for i, t := range declared {
		if types[i], err = im.dataType(t); err != nil {
			return nil, withinItem("types", i, err)
		}
	}
	return types, im.spend(len(types))
}

type variable interface{ GetTypeVariationReference() uint32 }

func (im *importer) dataType(declared *pb.Type) (t arrow.DataType, err error) {
	var v variable
	switch kind := declared.GetKind().(type) {
	case *pb.Type_Bool:
		t, v = boolType, kind.Bool
	case *pb.Type_I8_:
		t, v = arrow.PrimitiveTypes.Int8, kind.I8
	case *pb.Type_I16_:
		t, v = arrow.PrimitiveTypes.Int16, kind.I16
	case *pb.Type_I32_:
		t, v = int32Type, kind.I32
	case *pb.Type_I64_:
		t, v = int64Type, kind.I64
	case *pb.Type_Fp32:
		t, v = arrow.PrimitiveTypes.Float32, kind.Fp32
	case *pb.Type_Fp64:
		t, v = arrow.PrimitiveTypes.Float64, kind.Fp64
	case *pb.Type_String_, *pb.Type_Varchar, *pb.Type_FixedChar_:
		t, v = stringType, declared.GetString_()
	case *pb.Type_Binary_, *pb.Type_FixedBinary_, *pb.Type_Uuid:
		t, v = arrow.BinaryTypes.Binary, declared.GetBinary()
	case *pb.Type_Date_:
		t, v = arrow.FixedWidthTypes.Date32, kind.Date
	case *pb.Type_Timestamp_, *pb.Type_PrecisionTimestamp_:
		t, v = timestampIn(""), declared.GetPrecisionTimestamp()
	case *pb.Type_TimestampTz, *pb.Type_PrecisionTimestampTz:
		t, v = timestampIn("UTC"), declared.GetPrecisionTimestampTz()
	case *pb.Type_IntervalYear_, *pb.Type_IntervalDay_, *pb.Type_IntervalCompound_:
		t, v = intervalType, declared.GetIntervalCompound()
	case *pb.Type_Decimal_:
		v = kind.Decimal
		t, err = plan.CanonicalType(&arrow.Decimal128Type{Precision: kind.Decimal.GetPrecision(), Scale: kind.Decimal.GetScale()})
	case *pb.Type_List_, *pb.Type_Map_, *pb.Type_Struct_:
		return im.nestedType(declared)
	default:
		err = unsupportedVariant("type", declared)
	}
	if err != nil {
		return nil, err
	}
	return im.varied(t, v.GetTypeVariationReference())
}

func (im *importer) nestedType(declared *pb.Type) (arrow.DataType, error) {
	parts := declared.GetStruct().GetTypes()
	if list := declared.GetList(); list != nil {
		parts = []*pb.Type{list.GetType()}
	} else if m := declared.GetMap(); m != nil {
		parts = []*pb.Type{m.GetKey(), m.GetValue()}
	}
	types, err := im.types(parts)
	switch {
	case err != nil:
		return nil, err
	case declared.GetList() != nil:
		return plan.CanonicalType(arrow.ListOf(types[0]))
	case declared.GetMap() != nil:
		return plan.CanonicalType(arrow.MapOf(types[0], types[1]))
	}
	names, err := im.fieldNames(declared.GetStruct().GetTypeVariationReference(), len(types))
	if err != nil {
		return nil, err
	}
	fields := make([]arrow.Field, len(types))
	for i := range fields {
		fields[i] = arrow.Field{Name: names[i], Type: types[i]}
	}
	return plan.CanonicalType(arrow.StructOf(fields...))
}

// varied applies a type variation. DataFusion declares none of its own: 1 on an integer is unsigned,
// and the others only choose among Arrow's ways to store the same values.
func (im *importer) varied(t arrow.DataType, anchor uint32) (arrow.DataType, error) {
	name, declared := im.variations[anchor]
	zone, isZone := strings.CutPrefix(name, zoneVariation)
	switch id := t.ID(); {
	case anchor == 0:
		return t, nil
	case unsignedTypes[id] != nil && (name == unsignedVariation || !declared && anchor == 1):
		return unsignedTypes[id], nil
	case id == arrow.BOOL && name == nullVariation:
		return arrow.Null, nil
	case id == arrow.TIMESTAMP && isZone:
		return plan.CanonicalType(timestampIn(zone))
	case !declared && (anchor <= 2 && (id == arrow.STRING || id == arrow.BINARY) || anchor == 1 && (id == arrow.DATE32 || id == arrow.DECIMAL128)):
		return t, nil
	}
	return nil, unsupported(fmt.Sprintf("the type variation %d %s of %s", anchor, text.Quote(name), plan.TypeName(t)))
}

// fieldNames returns the names of a struct's n fields, which are made up unless its variation gives them.
func (im *importer) fieldNames(anchor uint32, n int) (names []string, err error) {
	if list, ok := strings.CutPrefix(im.variations[anchor], fieldsVariation); ok && anchor != 0 {
		if err := json.Unmarshal([]byte(list), &names); err != nil || len(names) != n {
			return nil, fmt.Errorf("type variation %d does not name %d fields", anchor, n)
		}
		return names, im.spend(len(list) / 16)
	}
	for i := range n {
		names = append(names, fmt.Sprintf("c%d", i))
	}
	return names, nil
}

// nameFields hands out names, which list columns and the fields of the structs in them, depth first.
// Some producers name only the columns.
func nameFields(types []arrow.DataType, names []string) ([]arrow.Field, error) {
	used := 0
	var rename func(t arrow.DataType) arrow.DataType
	field := func(t arrow.DataType) arrow.Field {
		f := arrow.Field{Type: t, Nullable: true}
		if used++; used <= len(names) {
			f.Name = names[used-1]
		}
		if len(names) != len(types) {
			f.Type = rename(t)
		}
		return f
	}
	rename = func(t arrow.DataType) arrow.DataType {
		switch t := t.(type) {
		case *arrow.MapType:
			return arrow.MapOf(rename(t.KeyType()), rename(t.ItemType()))
		case *arrow.ListType:
			return arrow.ListOf(rename(t.Elem()))
		case *arrow.StructType:
			fields := t.Fields()
			for i := range fields {
				fields[i] = field(fields[i].Type)
			}
			return arrow.StructOf(fields...)
		}
		return t
	}
	fields := slice.Map(types, field)
	if used != len(names) {
		return nil, fmt.Errorf("there are %s for %s", text.Count(len(names), "name"), text.Count(used, "field"))
	}
	return fields, nil
}

// appendNames is the inverse of nameFields.
func appendNames(names []string, fields []arrow.Field, named bool) []string {
	for _, f := range fields {
		if named {
			names = append(names, f.Name)
		}
		switch t := f.Type.(type) {
		case *arrow.MapType:
			names = appendNames(names, []arrow.Field{t.KeyField(), t.ItemField()}, false)
		case arrow.NestedType:
			names = appendNames(names, t.Fields(), t.ID() == arrow.STRUCT)
		}
	}
	return names
}
