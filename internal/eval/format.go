package eval

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Text returns the text of one row. See [NewFormatter].
func Text(arr arrow.Array, row int) string { return string(NewFormatter(arr)(nil, row)) }

// NewFormatter returns a function that appends the text of a row of arr, which has one of a plan's types.
// A scalar's text casts back to the same value, except that binary is in hexadecimal. A null is null, and
// nested values are [1, 2], {a: 1} and {k -> v}.
func NewFormatter(arr arrow.Array) func(dst []byte, row int) []byte {
	if arr.Len() == 0 {
		return nil
	}
	format, nulls := formatterOf(arr), keys.ValidityOf(arr)
	if !nulls.HasNulls() {
		return format
	}
	return func(dst []byte, i int) []byte {
		if nulls.IsNull(i) {
			return append(dst, "null"...)
		}
		return format(dst, i)
	}
}

type formatter = func(dst []byte, row int) []byte

func formatterOf(arr arrow.Array) formatter {
	switch arr := arr.(type) {
	case *array.String:
		return func(dst []byte, i int) []byte { return append(dst, arr.Value(i)...) }
	case *array.Binary:
		return func(dst []byte, i int) []byte { return hex.AppendEncode(dst, arr.Value(i)) }
	case *array.Float32:
		return func(dst []byte, i int) []byte { return appendFloat(dst, float64(arr.Value(i)), 32) }
	case *array.Float64:
		return func(dst []byte, i int) []byte { return appendFloat(dst, arr.Value(i), 64) }
	case *array.Date32:
		return func(dst []byte, i int) []byte { return midnight(int64(arr.Value(i))).AppendFormat(dst, time.DateOnly) }
	case *array.Timestamp:
		return timestampFormatter(arr)
	case *array.MonthDayNanoInterval:
		return func(dst []byte, i int) []byte {
			return append(dst, strings.Split(layout.Interval(arr.Value(i)).String(), "'")[1]...)
		}
	case *array.Map:
		key, value := NewFormatter(arr.Keys()), NewFormatter(arr.Items())
		return listFormatter(arr, "{}", func(dst []byte, i int) []byte { return value(append(key(dst, i), " -> "...), i) })
	case *array.List:
		return listFormatter(arr, "[]", NewFormatter(arr.ListValues()))
	case *array.Struct:
		return structFormatter(arr)
	}
	if id := arr.DataType().ID(); !arrow.IsInteger(id) && id != arrow.DECIMAL128 {
		return func(dst []byte, i int) []byte { return append(dst, arr.ValueStr(i)...) }
	}
	return func(dst []byte, i int) []byte {
		unscaled, scale := ValueAt(arr, i).Decimal()
		return appendDecimal(dst, unscaled, int(scale))
	}
}

func timestampFormatter(arr *array.Timestamp) formatter {
	t := arr.DataType().(*arrow.TimestampType)
	location, _ := t.GetZone()
	return func(dst []byte, i int) []byte {
		at := time.UnixMicro(int64(arr.Value(i))).In(location)
		dst = at.AppendFormat(dst, time.DateTime+".999999")
		if t.TimeZone == "" {
			return dst
		}
		if _, offset := at.Zone(); offset%60 != 0 {
			return at.AppendFormat(dst, "Z07:00:00")
		}
		return at.AppendFormat(dst, "Z07:00")
	}
}

func listFormatter(arr array.ListLike, brackets string, element formatter) formatter {
	return func(dst []byte, row int) []byte {
		from, to := arr.ValueOffsets(row)
		dst = append(dst, brackets[0])
		for i := from; i < to; i++ {
			if i > from {
				dst = append(dst, ", "...)
			}
			dst = element(dst, int(i))
		}
		return append(dst, brackets[1])
	}
}

func structFormatter(arr *array.Struct) formatter {
	fields := arr.DataType().(*arrow.StructType).Fields()
	formats := make([]formatter, len(fields))
	for k := range formats {
		formats[k] = NewFormatter(arr.Field(k))
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for k, format := range formats {
			if k > 0 {
				dst = append(dst, ", "...)
			}
			dst = format(append(append(dst, fields[k].Name...), ": "...), row)
		}
		return append(dst, '}')
	}
}

// appendFloat gives the shortest digits that read back as f, with a point or an exponent to show that it is a float.
func appendFloat(dst []byte, f float64, width int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size != 0 && size < 1e-5:
		return strconv.AppendFloat(dst, f, 'e', -1, width)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, width); bytes.IndexByte(dst[start:], '.') < 0 {
		return append(dst, ".0"...)
	}
	return dst
}

func appendDecimal(dst []byte, d decimal, scale int) []byte {
	if d.Sign() < 0 {
		dst = append(dst, '-')
	}
	var room [2 * maxDigits]byte
	digits := room[:0]
	if m := magnitudeOf(d); m.hi == 0 {
		digits = strconv.AppendUint(digits, m.lo, 10)
	} else {
		digits = d.Abs().BigInt().Append(digits, 10)
	}
	whole := len(digits) - scale
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
