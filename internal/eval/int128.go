package eval

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// decimal is an unscaled decimal. Arrow's own division and rescaling of it allocate big integers, so these are written out.
type decimal = decimal128.Num

const (
	maxDigits  = 38
	wordDigits = 19
)

var powersOfTen = [wordDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// magnitude is a decimal without its sign.
type magnitude struct{ hi, lo uint64 }

func magnitudeOf(d decimal) magnitude {
	d = d.Abs()
	return magnitude{uint64(d.HighBits()), d.LowBits()}
}

func (m magnitude) signed(negative bool) decimal {
	d := decimal128.New(int64(m.hi), m.lo)
	if negative {
		return d.Negate()
	}
	return d
}

// times reports false if the product needs more than 127 bits.
func (m magnitude) times(by uint64) (magnitude, bool) {
	carried, lo := bits.Mul64(m.lo, by)
	lost, hi := bits.Mul64(m.hi, by)
	hi, carry := bits.Add64(hi, carried, 0)
	return magnitude{hi, lo}, lost|carry|hi>>63 == 0
}

func (m magnitude) plus(n uint64) magnitude {
	lo, carry := bits.Add64(m.lo, n, 0)
	return magnitude{m.hi + carry, lo}
}

func (m magnitude) divided(by uint64) (quotient magnitude, rest uint64) {
	if m.hi != 0 {
		quotient.hi, rest = m.hi/by, m.hi%by
	}
	quotient.lo, rest = bits.Div64(rest, m.lo, by)
	return quotient, rest
}

func (m magnitude) dividedHalfUp(by uint64) magnitude {
	quotient, rest := m.divided(by)
	return quotient.plus(uint64(bit(rest >= by-rest)))
}

func (m magnitude) truncated(digits int) magnitude {
	for digits = min(digits, maxDigits+1); digits > 0; digits -= wordDigits {
		m, _ = m.divided(powersOfTen[min(digits, wordDigits)])
	}
	return m
}

// truncate drops the last digits of d.
func truncate(d decimal, digits int) decimal {
	return magnitudeOf(d).truncated(digits).signed(d.HighBits() < 0)
}

// shift multiplies d by 10^places, rounding halves away from zero. It reports false if 128 bits cannot hold the result.
func shift(d decimal, places int) (decimal, bool) {
	if places == 0 || d.Sign() == 0 {
		return d, true
	}
	m, ok := magnitudeOf(d), true
	if places < 0 {
		last := min(-places, wordDigits)
		m = m.truncated(-places - last).dividedHalfUp(powersOfTen[last])
	}
	for ; places > 0 && ok; places -= wordDigits {
		m, ok = m.times(powersOfTen[min(places, wordDigits)])
	}
	return m.signed(d.HighBits() < 0), ok
}

// roundDecimal rounds away the last digits of d, and puts back zeros for all but the dropped ones.
func roundDecimal(d decimal, digits, dropped int) (decimal, bool) {
	d, _ = shift(d, -digits)
	return shift(d, digits-dropped)
}

func fits(d decimal, precision int) bool {
	m, limit := magnitudeOf(d), magnitudeOf(decimal128.GetScaleMultiplier(precision))
	return m.hi < limit.hi || m.hi == limit.hi && m.lo < limit.lo
}

// compareShifted compares a × 10^places with b.
func compareShifted(a, b decimal, places int) int {
	if places < 0 {
		return -compareShifted(b, a, -places)
	}
	if shifted, ok := shift(a, places); ok {
		return shifted.Cmp(b)
	}
	return a.Sign()
}

func decimalOf[T integer](v T) decimal { return decimal128.New(-int64(bit(v < 0)), uint64(v)) }

func integerOf[T integer](d decimal) (T, fault) {
	v := T(d.LowBits())
	return v, overflowIf(decimalOf(v) != d)
}
