package eval

import (
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Parse reads text as a value of a scalar type, as a cast from string does.
func Parse(text string, t arrow.DataType) (layout.Value, error) {
	source, err := ArrayOf(heap, arrow.BinaryTypes.String, []layout.Value{layout.String(text)})
	if err != nil {
		return layout.Null(), err
	}
	arr, err := Cast(heap, source, t)
	if err != nil {
		return layout.Null(), err
	}
	return ValueAt(arr, 0), nil
}

// parser returns nil if text cannot be cast to t.
func parser(t arrow.DataType) kernel {
	switch t.ID() {
	case arrow.BOOL:
		return parseBools
	case arrow.INT8:
		return parsing(parseInteger[int8])
	case arrow.INT16:
		return parsing(parseInteger[int16])
	case arrow.INT32:
		return parsing(parseInteger[int32])
	case arrow.INT64:
		return parsing(parseInteger[int64])
	case arrow.UINT8:
		return parsing(parseInteger[uint8])
	case arrow.UINT16:
		return parsing(parseInteger[uint16])
	case arrow.UINT32:
		return parsing(parseInteger[uint32])
	case arrow.UINT64:
		return parsing(parseInteger[uint64])
	case arrow.FLOAT32:
		return parsing(parseFloat[float32])
	case arrow.FLOAT64:
		return parsing(parseFloat[float64])
	case arrow.DECIMAL128:
		precision, scale := precisionOf(t), scaleOf(t)
		return parsing(func(s string) (decimal, fault) { return parseDecimal(s, precision, scale) })
	case arrow.DATE32:
		return parsing(parseDate)
	case arrow.TIMESTAMP:
		z, zoned := zoneOf(t), datetime.IsZoned(t)
		return parsing(func(s string) (int64, fault) { return parseTimestamp(s, z, zoned) })
	case arrow.INTERVAL_MONTH_DAY_NANO:
		return parsing(parseInterval)
	}
	return nil
}

func parsing[R arrow.FixedWidthType](parse func(string) (R, fault)) kernel {
	return func(c *call) (arrow.Array, error) {
		s := textsOf(c.args[0])
		return eachRow(c, func(i int) (R, fault) { return parse(strings.TrimSpace(s.at(i))) })
	}
}

func parseBools(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	var trues []int32
	for _, r := range keepValid(c.args[0], allRows(c.rows)) {
		switch strings.ToLower(strings.TrimSpace(s.at(int(r)))) {
		case "true", "t", "yes", "y", "1":
			trues = append(trues, r)
		case "false", "f", "no", "n", "0":
		default:
			return nil, rowError{malformed, int(r)}
		}
	}
	return c.trueAt(trues), nil
}

func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && s[n]-'0' < 10 {
		n++
	}
	return s[:n], s[n:]
}

func parseInteger[T integer](s string) (T, fault) {
	s, negative := cutSign(s)
	if digits, rest := cutDigits(s); digits == "" || rest != "" {
		return 0, malformed
	}
	n, err := strconv.ParseUint(s, 10, 64)
	if err != nil {
		return 0, overflow
	}
	return integerOf[T](magnitude{lo: n}.signed(negative))
}

func parseFloat[T float](s string) (T, fault) {
	f, err := strconv.ParseFloat(s, 8*int(unsafe.Sizeof(T(0))))
	if err != nil && !errors.Is(err, strconv.ErrRange) || strings.ContainsAny(s, "xX_") {
		return 0, malformed
	}
	return T(f), fine
}

// A numeral is the digits of whole and fraction, read as one integer, × 10^exponent.
type numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func scanNumber(s string) (n numeral, ok bool) {
	s, n.negative = cutSign(s)
	n.whole, s = cutDigits(s)
	if rest, found := strings.CutPrefix(s, "."); found {
		n.fraction, s = cutDigits(rest)
	}
	if s != "" {
		exponent, err := strconv.ParseInt(s[1:], 10, 32)
		if s[0]|0x20 != 'e' || err != nil {
			return n, false
		}
		n.exponent = int(exponent)
	}
	n.exponent -= len(n.fraction)
	return n, n.whole != "" || n.fraction != ""
}

// scaled returns n × 10^scale with halves rounded away from zero, or false if that has over 38 digits.
func (n numeral) scaled(scale int) (decimal, bool) {
	places := n.exponent + scale
	kept := len(n.whole) + len(n.fraction) + min(places, 0)
	var m magnitude
	for _, digits := range []string{n.whole, n.fraction} {
		for i := 0; i < len(digits) && kept >= 0; i, kept = i+1, kept-1 {
			digit := uint64(digits[i] - '0')
			if kept == 0 {
				m = m.plus(digit / 5)
				continue
			}
			tens, ok := m.times(10)
			if m = tens.plus(digit); !ok || m.hi>>63 != 0 {
				return decimal{}, false
			}
		}
	}
	d, ok := shift(m.signed(n.negative), max(places, 0))
	return d, ok && fits(d, maxDigits)
}

func parseDecimal(s string, precision, scale int) (decimal, fault) {
	n, ok := scanNumber(s)
	if !ok {
		return decimal{}, malformed
	}
	d, ok := n.scaled(scale)
	return d, overflowIf(!ok || !fits(d, precision))
}
