package layout

import (
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// As returns the value of type t that compares equal to v, or false if t has no such value. Null fits every type.
func (v Value) As(t arrow.DataType) (Value, bool) {
	if v.IsNull() {
		return v, true
	}
	switch id := t.ID(); {
	case arrow.IsInteger(id):
		return v.asInteger(t.(arrow.FixedWidthDataType).BitWidth(), arrow.IsSignedInteger(id))
	case id == arrow.DECIMAL128:
		d := t.(*arrow.Decimal128Type)
		return v.asDecimal(d.Precision, d.Scale)
	case id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return v.asFloat(id == arrow.FLOAT32)
	case id == arrow.BOOL:
		return v, v.kind == KindBool
	case id == arrow.STRING:
		return v, v.kind == KindString
	case id == arrow.BINARY:
		return Value{kind: KindBinary, text: v.text}, v.kind.family() == KindString
	case id == arrow.DATE32 && v.kind == KindTimestamp:
		days, rest := floorDiv(v.Int(), microsPerDay)
		return Date(int32(days)), rest == 0
	case id == arrow.DATE32:
		return v, v.kind == KindDate
	case id == arrow.TIMESTAMP && t.(*arrow.TimestampType).TimeZone != "":
		return v, v.kind == KindInstant
	case id == arrow.TIMESTAMP && v.kind == KindDate:
		micros := v.Int() * microsPerDay
		return Timestamp(micros), micros/microsPerDay == v.Int()
	case id == arrow.TIMESTAMP:
		return v, v.kind == KindTimestamp
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		return v, v.kind == KindInterval
	}
	return Value{}, false
}

func (v Value) asInteger(bits int, signed bool) (Value, bool) {
	if v.kind != KindExact || v.scale != 0 {
		var ok bool
		if v, ok = v.asDecimal(decimal128.MaxPrecision, 0); !ok {
			return Value{}, false
		}
	}
	if signed {
		return v, v.hi == v.Int()>>63 && v.Int()>>(bits-1) == v.hi
	}
	return v, v.hi == 0 && v.lo>>(bits-1) <= 1
}

func (v Value) asDecimal(precision, scale int32) (Value, bool) {
	finite := v.kind == KindExact || v.kind == KindFloat && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	if !finite || scale < 0 || precision < 1 || precision > decimal128.MaxPrecision {
		return Value{}, false
	}
	if v.kind != KindExact || v.scale != scale {
		r := v.rat()
		r.Mul(r, new(big.Rat).SetInt(pow10(scale)))
		if !r.IsInt() || r.Num().BitLen() > 127 {
			return Value{}, false
		}
		v = Decimal(decimal128.FromBigInt(r.Num()), scale)
	}
	unscaled, _ := v.Decimal()
	return v, unscaled.FitsInPrecision(precision)
}

func (v Value) asFloat(narrow bool) (Value, bool) {
	f, exact := v.Float(), v.kind == KindFloat
	if v.kind == KindExact {
		f, exact = v.rat().Float64()
	}
	if narrow {
		return Float32(float32(f)), exact && (float64(float32(f)) == f || math.IsNaN(f))
	}
	return Float(f), exact
}
