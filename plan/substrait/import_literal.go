package substrait

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func literalExpression(l *pb.Expression_Literal) *pb.Expression {
	return &pb.Expression{RexType: &pb.Expression_Literal_{Literal: l}}
}

func literalExpressions(literals []*pb.Expression_Literal) []*pb.Expression {
	return slice.Map(literals, literalExpression)
}

func (s *scope) literal(l *pb.Expression_Literal) (plan.Expr, error) {
	nested := &pb.Expression_Nested{TypeVariationReference: l.GetTypeVariationReference()}
	switch kind := l.GetLiteralType().(type) {
	case *pb.Expression_Literal_Null:
		t, err := s.im.dataType(kind.Null)
		if err != nil {
			return nil, err
		}
		return plan.NewLiteral(layout.Null(), t)
	case *pb.Expression_Literal_EmptyList:
		return s.empty(plan.OpList, &pb.Type{Kind: &pb.Type_List_{List: kind.EmptyList}})
	case *pb.Expression_Literal_EmptyMap:
		return s.empty(plan.OpMap, &pb.Type{Kind: &pb.Type_Map_{Map: kind.EmptyMap}})
	case *pb.Expression_Literal_List_:
		nested.NestedType = &pb.Expression_Nested_List_{List: &pb.Expression_Nested_List{Values: literalExpressions(kind.List.GetValues())}}
	case *pb.Expression_Literal_Struct_:
		nested.NestedType = &pb.Expression_Nested_Struct_{Struct: &pb.Expression_Nested_Struct{Fields: literalExpressions(kind.Struct.GetFields())}}
	case *pb.Expression_Literal_Map_:
		entries := &pb.Expression_Nested_Map{}
		for _, entry := range kind.Map.GetKeyValues() {
			entries.KeyValues = append(entries.KeyValues, &pb.Expression_Nested_Map_KeyValue{Key: literalExpression(entry.GetKey()), Value: literalExpression(entry.GetValue())})
		}
		nested.NestedType = &pb.Expression_Nested_Map_{Map: entries}
	default:
		return s.im.scalarLiteral(l)
	}
	return s.nested(nested)
}

func (s *scope) empty(op plan.Op, declared *pb.Type) (plan.Expr, error) {
	t, err := s.im.dataType(declared)
	if err != nil {
		return nil, err
	}
	return plan.NewCast(new(builder).call(op), t)
}

func (im *importer) scalarLiteral(l *pb.Expression_Literal) (plan.Expr, error) {
	v, t, err := scalarValue(l)
	if err == nil {
		t, err = im.varied(t, l.GetTypeVariationReference())
	}
	if err != nil {
		return nil, err
	}
	if arrow.IsUnsignedInteger(t.ID()) {
		// An unsigned literal is stored as the signed number with the same bits.
		v = layout.Uint(v.Uint() & (math.MaxUint64 >> (64 - t.(arrow.FixedWidthDataType).BitWidth())))
	}
	return plan.NewLiteral(v, t)
}

//nolint:staticcheck // Producers still write the deprecated timestamps.
func scalarValue(l *pb.Expression_Literal) (layout.Value, arrow.DataType, error) {
	switch kind := l.GetLiteralType().(type) {
	case *pb.Expression_Literal_Boolean:
		return layout.Bool(kind.Boolean), boolType, nil
	case *pb.Expression_Literal_I8:
		return layout.Int(int64(kind.I8)), arrow.PrimitiveTypes.Int8, nil
	case *pb.Expression_Literal_I16:
		return layout.Int(int64(kind.I16)), arrow.PrimitiveTypes.Int16, nil
	case *pb.Expression_Literal_I32:
		return layout.Int(int64(kind.I32)), int32Type, nil
	case *pb.Expression_Literal_I64:
		return layout.Int(kind.I64), int64Type, nil
	case *pb.Expression_Literal_Fp32:
		return layout.Float32(kind.Fp32), arrow.PrimitiveTypes.Float32, nil
	case *pb.Expression_Literal_Fp64:
		return layout.Float(kind.Fp64), arrow.PrimitiveTypes.Float64, nil
	case *pb.Expression_Literal_String_, *pb.Expression_Literal_FixedChar, *pb.Expression_Literal_VarChar_:
		return layout.String(l.GetString_() + l.GetFixedChar() + l.GetVarChar().GetValue()), stringType, nil
	case *pb.Expression_Literal_Binary, *pb.Expression_Literal_FixedBinary, *pb.Expression_Literal_Uuid:
		return layout.Binary([]byte(string(l.GetBinary()) + string(l.GetFixedBinary()) + string(l.GetUuid()))), arrow.BinaryTypes.Binary, nil
	case *pb.Expression_Literal_Date:
		return layout.Date(kind.Date), arrow.FixedWidthTypes.Date32, nil
	case *pb.Expression_Literal_Timestamp:
		return layout.Timestamp(kind.Timestamp), timestampIn(""), nil
	case *pb.Expression_Literal_TimestampTz:
		return layout.Instant(kind.TimestampTz), timestampIn("UTC"), nil
	case *pb.Expression_Literal_PrecisionTimestamp_:
		micros, err := microseconds(kind.PrecisionTimestamp.GetValue(), kind.PrecisionTimestamp.GetPrecision())
		return layout.Timestamp(micros), timestampIn(""), err
	case *pb.Expression_Literal_PrecisionTimestampTz:
		micros, err := microseconds(kind.PrecisionTimestampTz.GetValue(), kind.PrecisionTimestampTz.GetPrecision())
		return layout.Instant(micros), timestampIn("UTC"), err
	case *pb.Expression_Literal_IntervalYearToMonth_, *pb.Expression_Literal_IntervalDayToSecond_:
		return intervalValue(l.GetIntervalYearToMonth(), l.GetIntervalDayToSecond())
	case *pb.Expression_Literal_IntervalCompound_:
		return intervalValue(kind.IntervalCompound.GetIntervalYearToMonth(), kind.IntervalCompound.GetIntervalDayToSecond())
	case *pb.Expression_Literal_Decimal_:
		d := kind.Decimal
		if len(d.GetValue()) != 16 {
			return layout.Null(), nil, fmt.Errorf("a decimal literal has %d bytes, not 16", len(d.GetValue()))
		}
		unscaled := decimal128.New(int64(binary.LittleEndian.Uint64(d.GetValue()[8:])), binary.LittleEndian.Uint64(d.GetValue()))
		t, err := plan.CanonicalType(&arrow.Decimal128Type{Precision: d.GetPrecision(), Scale: d.GetScale()})
		return layout.Decimal(unscaled, d.GetScale()), t, err
	}
	return layout.Null(), nil, unsupportedVariant("literal", l)
}

// microseconds converts a count of units of 10^-precision seconds.
func microseconds(units int64, precision int32) (int64, error) {
	if precision >= 0 && precision <= 12 {
		if v, ok := layout.Decimal(decimal128.FromI64(units), precision-6).As(int64Type); ok {
			return v.Int(), nil
		}
	}
	return 0, unsupported(fmt.Sprintf("the time %de-%d seconds, which is no 64-bit count of microseconds,", units, precision))
}

//nolint:staticcheck // Isthmus wrote the deprecated microseconds.
func intervalValue(long *pb.Expression_Literal_IntervalYearToMonth, short *pb.Expression_Literal_IntervalDayToSecond) (layout.Value, arrow.DataType, error) {
	const microsPerDay = 86_400_000_000
	fraction, err := microseconds(short.GetSubseconds(), short.GetPrecision())
	rest := int64(short.GetSeconds())*1_000_000 + int64(short.GetMicroseconds()) + fraction%microsPerDay
	months, days := 12*int64(long.GetYears())+int64(long.GetMonths()), int64(short.GetDays())+fraction/microsPerDay+rest/microsPerDay
	if int64(int32(months)) != months || int64(int32(days)) != days {
		err = fmt.Errorf("an interval of %d months and %d days is too long", months, days)
	}
	return layout.Interval(arrow.MonthDayNanoInterval{Months: int32(months), Days: int32(days), Nanoseconds: rest % microsPerDay * 1000}), intervalType, err
}
