package eval

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Cast converts an array between two of a plan's types, as cast does in Spark's ANSI mode. The caller releases the result.
func Cast(mem memory.Allocator, arr arrow.Array, to arrow.DataType) (arrow.Array, error) {
	switch {
	case arrow.TypeEqual(arr.DataType(), to):
		return retained(arr), nil
	case arr.Len() == 0 || isAllNull(arr):
		return column.Nulls(mem, to, arr.Len()), nil
	}
	return apply(mem, cast, to, []arrow.Array{arr}, true)
}

func cast(c *call) (arrow.Array, error) {
	from := c.args[0].DataType()
	convert := converter(from, c.typ)
	if convert == nil {
		return nil, fmt.Errorf("cannot cast %s to %s", plan.TypeName(from), plan.TypeName(c.typ))
	}
	arr, err := convert(c)
	if at := (rowError{}); errors.As(err, &at) {
		return nil, castError(quoted(c.args[0], at.row), c.typ, at.fault)
	}
	return arr, err
}

func castError(value string, to arrow.DataType, problem fault) error {
	reason := "overflow, the value is out of range"
	if problem == malformed {
		reason = "expected " + expectation(to)
	}
	return fmt.Errorf("cannot cast %s to %s: %s", value, plan.TypeName(to), reason)
}

func expectation(t arrow.DataType) string {
	switch id := t.ID(); {
	case id == arrow.BOOL:
		return "true or false"
	case id == arrow.STRING:
		return "UTF-8 text"
	case id == arrow.DATE32:
		return "a date such as 2024-01-31"
	case id == arrow.TIMESTAMP:
		return "a time such as 2024-01-31 10:00:00"
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		return "amounts of years, months, weeks, days, hours, minutes, seconds, milliseconds or microseconds, such as 1 day 12 hours"
	case arrow.IsInteger(id):
		return "a whole number"
	}
	return "a number"
}

// converter returns nil if there is no such cast.
func converter(from, to arrow.DataType) kernel {
	isTime := func(t arrow.DataType) bool { return t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP }
	switch f, t := from.ID(), to.ID(); {
	case f == arrow.STRING && t == arrow.BINARY, datetime.IsZoned(from) && datetime.IsZoned(to),
		f == arrow.DECIMAL128 && t == f && scaleOf(from) == scaleOf(to) && precisionOf(from) <= precisionOf(to):
		return relabel
	case f == arrow.BINARY && t == arrow.STRING:
		return binaryToString
	case t == arrow.STRING:
		return func(c *call) (arrow.Array, error) { return eachText(c, NewFormatter(c.args[0])) }
	case f == arrow.STRING:
		return parser(to)
	case arrow.IsNested(f) && f == t && from.(arrow.NestedType).NumFields() == to.(arrow.NestedType).NumFields():
		return castNested
	case isTime(from) && isTime(to):
		return castTime
	}
	return numberConverter(from, to)
}

// relabel gives the same buffers another type.
func relabel(c *call) (arrow.Array, error) {
	old := c.args[0].Data()
	data := array.NewData(c.typ, old.Len(), old.Buffers(), nil, old.NullN(), old.Offset())
	defer data.Release()
	return array.MakeFromData(data), nil
}

func binaryToString(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	for i := range c.rows {
		if !c.isNull(i) && !utf8.ValidString(s.at(i)) {
			return nil, rowError{malformed, i}
		}
	}
	return relabel(c)
}

func castTime(c *call) (arrow.Array, error) {
	clock, z := wallClocks(c.args[0]), zoneOf(c.typ)
	if c.typ.ID() == arrow.TIMESTAMP {
		return eachRow(c, func(i int) (int64, fault) { return z.join(clock(i)) })
	}
	return eachRow(c, func(i int) (int32, fault) {
		days, _ := clock(i)
		return int32(days), fine
	})
}

func numberConverter(from, to arrow.DataType) kernel {
	switch to.ID() {
	case arrow.BOOL:
		return toBool
	case arrow.INT8:
		return toInteger[int8](from)
	case arrow.INT16:
		return toInteger[int16](from)
	case arrow.INT32:
		return toInteger[int32](from)
	case arrow.INT64:
		return toInteger[int64](from)
	case arrow.UINT8:
		return toInteger[uint8](from)
	case arrow.UINT16:
		return toInteger[uint16](from)
	case arrow.UINT32:
		return toInteger[uint32](from)
	case arrow.UINT64:
		return toInteger[uint64](from)
	case arrow.FLOAT32:
		return toFloat[float32](from)
	case arrow.FLOAT64:
		return toFloat[float64](from)
	case arrow.DECIMAL128:
		return toDecimal(from, precisionOf(to), scaleOf(to))
	}
	return nil
}

// through converts the argument to a type that holds all its values, and runs then on that.
func through(t arrow.DataType, then kernel) kernel {
	return func(c *call) (arrow.Array, error) {
		wide, err := Cast(c.mem, c.args[0], t)
		if err != nil {
			return nil, err
		}
		defer wide.Release()
		second := *c
		second.args = []arrow.Array{wide}
		return then(&second)
	}
}

// unchecked converts as Go does, for casts that cannot fail. It returns nil unless from is a bool, an integer or a float.
func unchecked[R integer | float](from arrow.DataType) kernel {
	switch from.ID() {
	case arrow.BOOL:
		return func(c *call) (arrow.Array, error) {
			values := c.args[0].(*array.Boolean)
			return eachRow(c, func(i int) (R, fault) { return R(bit(values.Value(i))), fine })
		}
	case arrow.INT8:
		return convertAll[int8, R]
	case arrow.INT16:
		return convertAll[int16, R]
	case arrow.INT32:
		return convertAll[int32, R]
	case arrow.INT64:
		return convertAll[int64, R]
	case arrow.UINT8:
		return convertAll[uint8, R]
	case arrow.UINT16:
		return convertAll[uint16, R]
	case arrow.UINT32:
		return convertAll[uint32, R]
	case arrow.UINT64:
		return convertAll[uint64, R]
	case arrow.FLOAT32:
		return convertAll[float32, R]
	case arrow.FLOAT64:
		return convertAll[float64, R]
	}
	return nil
}

func convertAll[A, R integer | float](c *call) (arrow.Array, error) {
	buf, out := newValues[R](c.mem, c.rows)
	for i, v := range keys.Values[A](c.args[0])[:len(out)] {
		out[i] = R(v)
	}
	return c.result(buf), nil
}

func narrow[R, A integer](v A) (R, fault) {
	return R(v), overflowIf(A(R(v)) != v || (R(v) < 0) != (v < 0))
}

// fitsInt64 reports whether every value of t is an int64.
func fitsInt64(t arrow.DataType) bool {
	return t.ID() == arrow.BOOL || arrow.IsInteger(t.ID()) && t.ID() != arrow.UINT64
}

func toInteger[R integer](from arrow.DataType) kernel {
	switch id := from.ID(); {
	case id == arrow.DECIMAL128:
		scale := scaleOf(from)
		return unary(func(d decimal) (R, fault) { return integerOf[R](truncate(d, scale)) })
	case arrow.IsFloating(id):
		low, limit := float64(minOf[R]()), 2*float64(maxOf[R]()/2+1)
		return through(arrow.PrimitiveTypes.Float64, unary(func(f float64) (R, fault) {
			f = math.Trunc(f)
			return R(f), overflowIf(!(f >= low && f < limit))
		}))
	case id == arrow.UINT64:
		return unary(narrow[R, uint64])
	case !fitsInt64(from):
		return nil
	case int64(minOf[R]()) == math.MinInt64:
		return unchecked[int64](from)
	}
	return through(arrow.PrimitiveTypes.Int64, unary(narrow[R, int64]))
}

func toFloat[R float](from arrow.DataType) kernel {
	if from.ID() != arrow.DECIMAL128 {
		return unchecked[R](from)
	}
	scale, width := scaleOf(from), 8*int(unsafe.Sizeof(R(0)))
	// Dividing two numbers that the float holds exactly rounds once, and so correctly.
	exact, exactScale := uint64(1<<53), 22
	if width == 32 {
		exact, exactScale = 1<<24, 10
	}
	unit := R(math.Pow10(scale))
	return unary(func(d decimal) (R, fault) {
		if m := magnitudeOf(d); m.hi == 0 && m.lo <= exact && scale <= exactScale {
			return R(int64(d.LowBits())) / unit, fine
		}
		var digits [48]byte
		f, _ := strconv.ParseFloat(string(appendDecimal(digits[:0], d, scale)), width)
		return R(f), fine
	})
}

func toDecimal(from arrow.DataType, precision, scale int) kernel {
	rescale := func(d decimal, places int) (decimal, fault) {
		d, ok := shift(d, places)
		return d, overflowIf(!ok || !fits(d, precision))
	}
	switch id := from.ID(); {
	case id == arrow.DECIMAL128:
		places := scale - scaleOf(from)
		return unary(func(d decimal) (decimal, fault) { return rescale(d, places) })
	case arrow.IsFloating(id):
		return through(arrow.PrimitiveTypes.Float64, unary(func(f float64) (decimal, fault) {
			d, problem := parseDecimal(strconv.FormatFloat(f, 'e', -1, 64), precision, scale)
			return d, overflowIf(problem != fine)
		}))
	case id == arrow.UINT64:
		return unary(func(v uint64) (decimal, fault) { return rescale(decimalOf(v), scale) })
	case !fitsInt64(from):
		return nil
	}
	return through(arrow.PrimitiveTypes.Int64, unary(func(v int64) (decimal, fault) { return rescale(decimalOf(v), scale) }))
}

// toBool goes by way of float64, in which no number but zero becomes zero.
func toBool(c *call) (arrow.Array, error) {
	return through(arrow.PrimitiveTypes.Float64, func(c *call) (arrow.Array, error) {
		values := keys.Values[float64](c.args[0])
		return c.trueAt(keepIf(allRows(c.rows), true, func(i int) bool { return values[i] != 0 })), nil
	})(c)
}
