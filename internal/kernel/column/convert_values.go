package column

import (
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
)

// mapValues appends f of each value that is not null. f reports whether its result fits.
func mapValues[From, To any](p *parts, d arrow.ArrayData, to arrow.DataType, f func(From) (To, bool)) error {
	dst, v := add[To](p, d.Len()), validityOf(d)
	for row, x := range values[From](d, 1) {
		var y To
		if v.valid(row) {
			var ok bool
			if y, ok = f(x); !ok {
				return fmt.Errorf("a value of type %s is out of range for %s", d.DataType(), to)
			}
		}
		dst[row] = y
	}
	return nil
}

// rescale converts x between units, flooring, and reports whether the result fits.
func rescale(x int64, from, to arrow.TimeUnit) (int64, bool) {
	if from.Multiplier() < to.Multiplier() {
		return datetime.FloorDiv(x, int64(to.Multiplier()/from.Multiplier())), true
	}
	factor := int64(from.Multiplier() / to.Multiplier())
	return x * factor, x <= math.MaxInt64/factor && x >= math.MinInt64/factor
}

func clockText[T int32 | int64](times []T, unit arrow.TimeUnit) func(int) []byte {
	var text []byte
	return func(row int) []byte {
		micros, _ := rescale(int64(times[row]), unit, arrow.Microsecond)
		text = time.UnixMicro(micros).UTC().AppendFormat(text[:0], "15:04:05.000000")
		if micros == (24 * time.Hour).Microseconds() {
			copy(text, "24") // the end of the day must not sort as its start
		}
		return text
	}
}

func convertTimes(p *parts, d arrow.ArrayData, to arrow.DataType) error {
	type interval = arrow.MonthDayNanoInterval
	const day = 24 * time.Hour
	switch from := Storage(d.DataType()); {
	case from.ID() == arrow.TIMESTAMP && to.ID() == arrow.TIMESTAMP:
		fromUnit, toUnit := from.(*arrow.TimestampType).Unit, to.(*arrow.TimestampType).Unit
		return mapValues(p, d, to, func(x int64) (int64, bool) { return rescale(x, fromUnit, toUnit) })
	case from.ID() == arrow.DATE64 && to.ID() == arrow.DATE32:
		return mapValues(p, d, to, func(x int64) (int32, bool) {
			days := datetime.FloorDiv(x, day.Milliseconds())
			return int32(days), fits[int32](days)
		})
	case to.ID() != arrow.INTERVAL_MONTH_DAY_NANO:
		return mismatch(d, to)
	case from.ID() == arrow.DURATION:
		unit := from.(*arrow.DurationType).Unit
		return mapValues(p, d, to, func(x int64) (interval, bool) {
			return dayTime(0, x, unit.Multiplier())
		})
	case from.ID() == arrow.INTERVAL_MONTHS:
		return mapValues(p, d, to, func(x int32) (interval, bool) { return interval{Months: x}, true })
	case from.ID() == arrow.INTERVAL_DAY_TIME:
		return mapValues(p, d, to, func(x arrow.DayTimeInterval) (interval, bool) {
			return dayTime(x.Days, int64(x.Milliseconds), time.Millisecond)
		})
	}
	return mismatch(d, to)
}

// dayTime carries whole days out of a time, since intervals compare field by field.
func dayTime(days int32, n int64, unit time.Duration) (arrow.MonthDayNanoInterval, bool) {
	perDay := int64(24 * time.Hour / unit)
	total, rest := int64(days)+n/perDay, n%perDay
	if total > 0 && rest < 0 {
		total, rest = total-1, rest+perDay
	} else if total < 0 && rest > 0 {
		total, rest = total+1, rest-perDay
	}
	return arrow.MonthDayNanoInterval{Days: int32(total), Nanoseconds: rest * int64(unit)}, fits[int32](total)
}

func convertDecimals(p *parts, d arrow.ArrayData, to *arrow.Decimal128Type) error {
	from, ok := Storage(d.DataType()).(arrow.DecimalType)
	if !ok || from.GetScale() > to.Scale {
		return mismatch(d, to)
	}
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(to.Scale-from.GetScale())), nil)
	fit := func(x decimal128.Num) (decimal128.Num, bool) {
		if from.GetScale() != to.Scale {
			scaled := new(big.Int).Mul(x.BigInt(), factor)
			if scaled.BitLen() > 127 {
				return x, false
			}
			x = decimal128.FromBigInt(scaled)
		}
		return x, x.FitsInPrecision(to.Precision)
	}
	switch from.ID() {
	case arrow.DECIMAL32:
		return mapValues(p, d, to, func(x int32) (decimal128.Num, bool) { return fit(decimal128.FromI64(int64(x))) })
	case arrow.DECIMAL64:
		return mapValues(p, d, to, func(x int64) (decimal128.Num, bool) { return fit(decimal128.FromI64(x)) })
	case arrow.DECIMAL128:
		return mapValues(p, d, to, fit)
	}
	return mapValues(p, d, to, func(x decimal256.Num) (decimal128.Num, bool) {
		words := x.Array()
		low := decimal128.New(int64(words[1]), words[0])
		if decimal256.FromDecimal128(low) != x {
			return low, false
		}
		return fit(low)
	})
}

type number interface{ integer | float32 | float64 }

// widenNumbers converts to a type that holds every value of d's type.
func widenNumbers(p *parts, d arrow.ArrayData, to arrow.DataType) error {
	if !widens(Storage(d.DataType()), to) {
		return mismatch(d, to)
	}
	switch to.ID() {
	case arrow.INT16, arrow.UINT16:
		return widenTo[int16](p, d, to)
	case arrow.INT32, arrow.UINT32:
		return widenTo[int32](p, d, to)
	case arrow.FLOAT32:
		return widenTo[float32](p, d, to)
	case arrow.FLOAT64:
		return widenTo[float64](p, d, to)
	}
	return widenTo[int64](p, d, to)
}

func widens(from, to arrow.DataType) bool {
	sameKind := arrow.IsFloating(from.ID()) && arrow.IsFloating(to.ID()) ||
		arrow.IsInteger(from.ID()) && arrow.IsSignedInteger(to.ID()) ||
		arrow.IsUnsignedInteger(from.ID()) && arrow.IsUnsignedInteger(to.ID())
	return sameKind && from.(arrow.FixedWidthDataType).BitWidth() < to.(arrow.FixedWidthDataType).BitWidth()
}

func widenTo[To number](p *parts, d arrow.ArrayData, to arrow.DataType) error {
	switch Storage(d.DataType()).ID() {
	case arrow.INT8:
		return mapValues(p, d, to, widen[int8, To])
	case arrow.INT16:
		return mapValues(p, d, to, widen[int16, To])
	case arrow.INT32:
		return mapValues(p, d, to, widen[int32, To])
	case arrow.UINT8:
		return mapValues(p, d, to, widen[uint8, To])
	case arrow.UINT16:
		return mapValues(p, d, to, widen[uint16, To])
	case arrow.UINT32:
		return mapValues(p, d, to, widen[uint32, To])
	case arrow.FLOAT32:
		return mapValues(p, d, to, widen[float32, To])
	}
	return mapValues(p, d, to, func(x float16.Num) (To, bool) { return To(halfValue(x)), true })
}

func widen[From, To number](x From) (To, bool) { return To(x), true }

// halfValue decodes subnormal values itself: a subnormal is its fraction times 2^-24.
func halfValue(x float16.Num) float32 {
	bits := x.Uint16()
	if bits&0x7c00 != 0 {
		return x.Float32()
	}
	v := float32(bits&0x3ff) / (1 << 24)
	if bits&0x8000 != 0 {
		return -v
	}
	return v
}
