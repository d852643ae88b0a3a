package substrait

import (
	"encoding/binary"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

const (
	nullable             = pb.Type_NULLABILITY_NULLABLE
	microsecondPrecision = 6
)

// variationOf returns the anchor of the variation that t needs, or 0.
func (ex *exporter) variationOf(t arrow.DataType) uint32 {
	switch t := t.(type) {
	case *arrow.NullType:
		return ex.variation(nullVariation)
	case *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type:
		return ex.variation(unsignedVariation)
	case *arrow.TimestampType:
		if t.TimeZone != "" && t.TimeZone != "UTC" {
			return ex.variation(zoneVariation + t.TimeZone)
		}
	case *arrow.StructType:
		names := make([]string, t.NumFields())
		for i, f := range t.Fields() {
			names[i] = f.Name
		}
		list, _ := json.Marshal(names) // strings always marshal
		return ex.variation(fieldsVariation + string(list))
	}
	return 0
}

func (ex *exporter) dataType(t arrow.DataType) *pb.Type {
	v, out := ex.variationOf(t), &pb.Type{}
	switch t := t.(type) {
	case *arrow.NullType, *arrow.BooleanType:
		out.Kind = &pb.Type_Bool{Bool: &pb.Type_Boolean{TypeVariationReference: v, Nullability: nullable}}
	case *arrow.Int8Type, *arrow.Uint8Type:
		out.Kind = &pb.Type_I8_{I8: &pb.Type_I8{TypeVariationReference: v, Nullability: nullable}}
	case *arrow.Int16Type, *arrow.Uint16Type:
		out.Kind = &pb.Type_I16_{I16: &pb.Type_I16{TypeVariationReference: v, Nullability: nullable}}
	case *arrow.Int32Type, *arrow.Uint32Type:
		out.Kind = &pb.Type_I32_{I32: &pb.Type_I32{TypeVariationReference: v, Nullability: nullable}}
	case *arrow.Int64Type, *arrow.Uint64Type:
		out.Kind = &pb.Type_I64_{I64: &pb.Type_I64{TypeVariationReference: v, Nullability: nullable}}
	case *arrow.Float32Type:
		out.Kind = &pb.Type_Fp32{Fp32: &pb.Type_FP32{Nullability: nullable}}
	case *arrow.Float64Type:
		out.Kind = &pb.Type_Fp64{Fp64: &pb.Type_FP64{Nullability: nullable}}
	case *arrow.Decimal128Type:
		out.Kind = &pb.Type_Decimal_{Decimal: &pb.Type_Decimal{Precision: t.Precision, Scale: t.Scale, Nullability: nullable}}
	case *arrow.StringType:
		out.Kind = &pb.Type_String_{String_: &pb.Type_String{Nullability: nullable}}
	case *arrow.BinaryType:
		out.Kind = &pb.Type_Binary_{Binary: &pb.Type_Binary{Nullability: nullable}}
	case *arrow.Date32Type:
		out.Kind = &pb.Type_Date_{Date: &pb.Type_Date{Nullability: nullable}}
	case *arrow.MonthDayNanoIntervalType:
		out.Kind = &pb.Type_IntervalCompound_{IntervalCompound: &pb.Type_IntervalCompound{Precision: microsecondPrecision, Nullability: nullable}}
	case *arrow.TimestampType:
		out.Kind = &pb.Type_PrecisionTimestamp_{PrecisionTimestamp: &pb.Type_PrecisionTimestamp{Precision: microsecondPrecision, Nullability: nullable}}
		if t.TimeZone != "" {
			zoned := &pb.Type_PrecisionTimestampTZ{Precision: microsecondPrecision, TypeVariationReference: v, Nullability: nullable}
			out.Kind = &pb.Type_PrecisionTimestampTz{PrecisionTimestampTz: zoned}
		}
	case *arrow.MapType:
		out.Kind = &pb.Type_Map_{Map: &pb.Type_Map{Key: ex.dataType(t.KeyType()), Value: ex.dataType(t.ItemType()), Nullability: nullable}}
	case *arrow.ListType:
		out.Kind = &pb.Type_List_{List: &pb.Type_List{Type: ex.dataType(t.Elem()), Nullability: nullable}}
	case *arrow.StructType:
		out.Kind = &pb.Type_Struct_{Struct: &pb.Type_Struct{Types: ex.fieldTypes(t.Fields()), TypeVariationReference: v, Nullability: nullable}}
	default:
		ex.refuse("the type " + t.String())
	}
	return out
}

func (ex *exporter) fieldTypes(fields []arrow.Field) []*pb.Type {
	return slice.Map(fields, func(f arrow.Field) *pb.Type { return ex.dataType(f.Type) })
}

func (ex *exporter) namedStruct(fields []arrow.Field) *pb.NamedStruct {
	return &pb.NamedStruct{
		Names:  appendNames(nil, fields, true),
		Struct: &pb.Type_Struct{Types: ex.fieldTypes(fields), Nullability: pb.Type_NULLABILITY_REQUIRED},
	}
}

// signatureNames holds Substrait's short names of types, as they stand in a function's signature.
var signatureNames = map[arrow.Type]string{
	arrow.NULL: "bool", arrow.BOOL: "bool", arrow.INT8: "i8", arrow.INT16: "i16", arrow.INT32: "i32", arrow.INT64: "i64",
	arrow.UINT8: "i8", arrow.UINT16: "i16", arrow.UINT32: "i32", arrow.UINT64: "i64", arrow.FLOAT32: "fp32", arrow.FLOAT64: "fp64",
	arrow.DECIMAL128: "dec", arrow.STRING: "str", arrow.BINARY: "vbin", arrow.DATE32: "date", arrow.TIMESTAMP: "pts",
	arrow.INTERVAL_MONTH_DAY_NANO: "icompound", arrow.LIST: "list", arrow.MAP: "map", arrow.STRUCT: "struct",
}

func signatureName(t arrow.DataType) string {
	if zoneOf(t) != "" {
		return "ptstz"
	}
	return signatureNames[t.ID()]
}

func zoneOf(t arrow.DataType) string {
	if ts, ok := t.(*arrow.TimestampType); ok {
		return ts.TimeZone
	}
	return ""
}

func (ex *exporter) literal(v layout.Value, t arrow.DataType) *pb.Expression_Literal {
	if v.IsNull() {
		return &pb.Expression_Literal{Nullable: true, LiteralType: &pb.Expression_Literal_Null{Null: ex.dataType(t)}}
	}
	l := &pb.Expression_Literal{TypeVariationReference: ex.variationOf(t)}
	switch signatureName(t) {
	case "bool":
		l.LiteralType = &pb.Expression_Literal_Boolean{Boolean: v.Bool()}
	case "i8":
		l.LiteralType = &pb.Expression_Literal_I8{I8: int32(int8(v.Int()))}
	case "i16":
		l.LiteralType = &pb.Expression_Literal_I16{I16: int32(int16(v.Int()))}
	case "i32":
		l.LiteralType = &pb.Expression_Literal_I32{I32: int32(v.Int())}
	case "i64":
		l.LiteralType = &pb.Expression_Literal_I64{I64: v.Int()}
	case "fp32":
		l.LiteralType = &pb.Expression_Literal_Fp32{Fp32: float32(v.Float())}
	case "fp64":
		l.LiteralType = &pb.Expression_Literal_Fp64{Fp64: v.Float()}
	case "str":
		l.LiteralType = &pb.Expression_Literal_String_{String_: v.Text()}
	case "vbin":
		l.LiteralType = &pb.Expression_Literal_Binary{Binary: []byte(v.Text())}
	case "date":
		l.LiteralType = &pb.Expression_Literal_Date{Date: int32(v.Int())}
	case "pts":
		l.LiteralType = &pb.Expression_Literal_PrecisionTimestamp_{PrecisionTimestamp: timestampLiteral(v)}
	case "ptstz":
		l.LiteralType = &pb.Expression_Literal_PrecisionTimestampTz{PrecisionTimestampTz: timestampLiteral(v)}
	case "icompound":
		l.LiteralType = &pb.Expression_Literal_IntervalCompound_{IntervalCompound: intervalLiteral(v.Interval())}
	case "dec":
		unscaled, scale := v.Decimal()
		bytes := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, unscaled.LowBits()), uint64(unscaled.HighBits()))
		l.LiteralType = &pb.Expression_Literal_Decimal_{Decimal: &pb.Expression_Literal_Decimal{Value: bytes, Precision: t.(*arrow.Decimal128Type).Precision, Scale: scale}}
	}
	return l
}

func timestampLiteral(v layout.Value) *pb.Expression_Literal_PrecisionTimestamp {
	return &pb.Expression_Literal_PrecisionTimestamp{Precision: microsecondPrecision, Value: v.Int()}
}

func intervalLiteral(i arrow.MonthDayNanoInterval) *pb.Expression_Literal_IntervalCompound {
	const nanosPerDay = 86_400e9
	return &pb.Expression_Literal_IntervalCompound{
		IntervalYearToMonth: &pb.Expression_Literal_IntervalYearToMonth{Years: i.Months / 12, Months: i.Months % 12},
		IntervalDayToSecond: &pb.Expression_Literal_IntervalDayToSecond{
			Days:          i.Days + int32(i.Nanoseconds/nanosPerDay),
			Seconds:       int32(i.Nanoseconds % nanosPerDay / 1e9),
			Subseconds:    i.Nanoseconds % 1e9 / 1000,
			PrecisionMode: &pb.Expression_Literal_IntervalDayToSecond_Precision{Precision: microsecondPrecision},
		},
	}
}
