package manifest

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Values are spelled here, apart from how results are printed, because this spelling must never change.

const intervalFormat = "%d months %d days %d nanoseconds"

func formatValue(v layout.Value) *string {
	switch v.Kind() {
	case layout.KindNull:
		return nil
	case layout.KindBool:
		return new(strconv.FormatBool(v.Bool()))
	case layout.KindExact:
		unscaled, scale := v.Decimal()
		return new(new(big.Rat).SetFrac(unscaled.BigInt(), decimal128.GetScaleMultiplier(int(scale)).BigInt()).FloatString(int(scale)))
	case layout.KindFloat:
		return new(strconv.FormatFloat(v.Float(), 'g', -1, 64))
	case layout.KindString:
		return new(v.Text())
	case layout.KindBinary:
		return new(hex.EncodeToString([]byte(v.Text())))
	case layout.KindInterval:
		i := v.Interval()
		return new(fmt.Sprintf(intervalFormat, i.Months, i.Days, i.Nanoseconds))
	}
	return new(strconv.FormatInt(v.Int(), 10))
}

func parseValue(text *string, t arrow.DataType) (layout.Value, error) {
	if text == nil {
		return layout.Null(), nil
	}
	if v, ok := parseText(*text, t); ok {
		if v, ok = v.As(t); ok {
			return v, nil
		}
	}
	return layout.Null(), fmt.Errorf("%q is not a value of type %s", *text, plan.TypeName(t))
}

func parseText(text string, t arrow.DataType) (layout.Value, bool) {
	switch t := t.(type) {
	case *arrow.BooleanType:
		b, err := strconv.ParseBool(text)
		return layout.Bool(b), err == nil
	case *arrow.Float32Type, *arrow.Float64Type:
		f, err := strconv.ParseFloat(text, 64)
		return layout.Float(f), err == nil
	case *arrow.StringType:
		return layout.String(text), utf8.ValidString(text) // JSON would change any other
	case *arrow.BinaryType:
		b, err := hex.DecodeString(text)
		return layout.Binary(b), err == nil
	case *arrow.Date32Type:
		days, err := strconv.ParseInt(text, 10, 32)
		return layout.Date(int32(days)), err == nil
	case *arrow.TimestampType:
		micros, err := strconv.ParseInt(text, 10, 64)
		if t.TimeZone == "" {
			return layout.Timestamp(micros), err == nil
		}
		return layout.Instant(micros), err == nil
	case *arrow.MonthDayNanoIntervalType:
		var i arrow.MonthDayNanoInterval
		_, err := fmt.Sscanf(text, intervalFormat, &i.Months, &i.Days, &i.Nanoseconds)
		return layout.Interval(i), err == nil
	}
	whole, fraction, _ := strings.Cut(text, ".")
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || unscaled.BitLen() > 127 || len(fraction) > decimal128.MaxPrecision {
		return layout.Null(), false
	}
	return layout.Decimal(decimal128.FromBigInt(unscaled), int32(len(fraction))), true
}

// parseType reads the scalar types as plan.TypeName spells them.
func parseType(name string) (arrow.DataType, error) {
	var d arrow.Decimal128Type
	if _, err := fmt.Sscanf(name, "decimal(%d, %d)", &d.Precision, &d.Scale); err == nil {
		return plan.CanonicalType(&d)
	}
	if zone, ok := strings.CutPrefix(name, "timestamp('"); ok {
		return plan.CanonicalType(&arrow.TimestampType{TimeZone: strings.TrimSuffix(zone, "')")})
	}
	p, f := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	for _, t := range []arrow.DataType{
		arrow.Null, f.Boolean, p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64, p.Float32, p.Float64,
		arrow.BinaryTypes.String, arrow.BinaryTypes.Binary, f.Date32, &arrow.TimestampType{Unit: arrow.Microsecond}, f.MonthDayNanoInterval,
	} {
		if plan.TypeName(t) == name {
			return t, nil
		}
	}
	return nil, fmt.Errorf("the type %q is unknown", name)
}
