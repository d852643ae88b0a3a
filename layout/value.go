package layout

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// ValueKind says what a [Value] holds.
type ValueKind uint8

// The kinds of value. Integers of every width and decimals of every scale are all KindExact.
const (
	KindNull ValueKind = iota
	KindBool
	KindExact
	KindFloat
	KindString
	KindBinary
	KindDate
	KindTimestamp // a wall-clock time, with no zone
	KindInstant   // a timestamp with a zone
	KindInterval
)

// Value is one scalar. The zero Value is null. Compare values with [Value.Compare], not with ==:
// 10 and 10.0 are the same key.
type Value struct {
	kind   ValueKind
	narrow bool  // a float that came from a float32, and prints as one
	scale  int32 // of an exact number
	hi     int64
	lo     uint64
	text   string
}

// Null returns the null value.
func Null() Value { return Value{} }

// Bool returns a boolean. False sorts before true.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, lo: 1}
	}
	return Value{kind: KindBool}
}

// Int returns a signed integer.
func Int(i int64) Value { return Value{kind: KindExact, hi: i >> 63, lo: uint64(i)} }

// Uint returns an unsigned integer.
func Uint(u uint64) Value { return Value{kind: KindExact, lo: u} }

// Decimal returns the number unscaled × 10^-scale.
func Decimal(unscaled decimal128.Num, scale int32) Value {
	return Value{kind: KindExact, scale: scale, hi: unscaled.HighBits(), lo: unscaled.LowBits()}
}

// Float returns a float64.
func Float(f float64) Value { return Value{kind: KindFloat, lo: math.Float64bits(f)} }

// Float32 returns a float32.
func Float32(f float32) Value {
	return Value{kind: KindFloat, narrow: true, lo: math.Float64bits(float64(f))}
}

// String returns a string. Strings sort by their bytes.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Binary returns a copy of b as a value.
func Binary(b []byte) Value { return Value{kind: KindBinary, text: string(b)} }

// Date returns a date, counted in days from 1970-01-01.
func Date(days int32) Value { return Value{kind: KindDate, lo: uint64(int64(days))} }

// Timestamp returns a wall-clock time, counted in microseconds from 1970-01-01 00:00.
func Timestamp(micros int64) Value { return Value{kind: KindTimestamp, lo: uint64(micros)} }

// Instant returns the value of a timestamp with a zone, counted in microseconds from 1970-01-01 00:00 UTC.
func Instant(micros int64) Value { return Value{kind: KindInstant, lo: uint64(micros)} }

// Interval returns a span of calendar time. Intervals compare field by field, months first.
func Interval(i arrow.MonthDayNanoInterval) Value {
	return Value{kind: KindInterval, scale: i.Months, hi: int64(i.Days), lo: uint64(i.Nanoseconds)}
}

// Kind says what v holds.
func (v Value) Kind() ValueKind { return v.kind }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Bool reports whether v is the boolean true.
func (v Value) Bool() bool { return v.kind == KindBool && v.lo == 1 }

// Int returns a signed integer's value, a date's days, or the microseconds of a timestamp or instant.
func (v Value) Int() int64 { return int64(v.lo) }

// Uint returns an unsigned integer's value.
func (v Value) Uint() uint64 { return v.lo }

// Decimal returns an exact number, integers included, as unscaled × 10^-scale.
func (v Value) Decimal() (unscaled decimal128.Num, scale int32) {
	return decimal128.New(v.hi, v.lo), v.scale
}

// Float returns a float's value.
func (v Value) Float() float64 { return math.Float64frombits(v.lo) }

// Text returns the bytes of a string or binary value.
func (v Value) Text() string { return v.text }

// Interval returns an interval's value.
func (v Value) Interval() arrow.MonthDayNanoInterval {
	return arrow.MonthDayNanoInterval{Months: v.scale, Days: int32(v.hi), Nanoseconds: int64(v.lo)}
}

const (
	microsPerDay    = 86_400_000_000
	timestampFormat = "2006-01-02 15:04:05.999999"
)

// String spells v as a literal of the plan language.
func (v Value) String() string {
	switch v.kind {
	case KindBool:
		return strconv.FormatBool(v.Bool())
	case KindExact:
		return v.exactString()
	case KindFloat:
		return v.floatString()
	case KindString:
		return "'" + strings.ReplaceAll(v.text, "'", "''") + "'"
	case KindBinary:
		return "x'" + hex.EncodeToString([]byte(v.text)) + "'"
	case KindDate:
		return "date '" + time.Unix(v.Int()*86_400, 0).UTC().Format(time.DateOnly) + "'"
	case KindTimestamp:
		return "timestamp '" + time.UnixMicro(v.Int()).UTC().Format(timestampFormat) + "'"
	case KindInstant:
		return "timestamp '" + time.UnixMicro(v.Int()).UTC().Format(timestampFormat) + "Z'"
	case KindInterval:
		return "interval '" + intervalString(v.Interval()) + "'"
	}
	return "null"
}

func (v Value) exactString() string {
	if v.scale <= 0 {
		return v.rat().RatString()
	}
	return v.rat().FloatString(int(v.scale))
}

func (v Value) floatString() string {
	f := v.Float()
	switch {
	case math.IsNaN(f):
		return "'NaN'"
	case math.IsInf(f, 1):
		return "'Infinity'"
	case math.IsInf(f, -1):
		return "'-Infinity'"
	case v.narrow:
		return strconv.FormatFloat(f, 'g', -1, 32)
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func intervalString(i arrow.MonthDayNanoInterval) string {
	var parts []string
	add := func(n int64, unit string) {
		if n == 1 {
			parts = append(parts, "1 "+unit)
		} else if n != 0 {
			parts = append(parts, fmt.Sprintf("%d %ss", n, unit))
		}
	}
	d := time.Duration(i.Nanoseconds)
	add(int64(i.Months), "month")
	add(int64(i.Days), "day")
	add(int64(d/time.Hour), "hour")
	add(int64(d%time.Hour/time.Minute), "minute")
	add(int64(d%time.Minute/time.Second), "second")
	add(int64(d%time.Second/time.Microsecond), "microsecond")
	if len(parts) == 0 {
		return "0 seconds"
	}
	return strings.Join(parts, " ")
}
