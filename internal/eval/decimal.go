package eval

import (
	"math/big"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/plan"
)

func decimalArithmetic(n *node, digits int) kernel {
	precision, scale, from := precisionOf(n.typ), scaleOf(n.typ), scaleOf(n.args[0].typ)
	switch n.op {
	case plan.OpNegate:
		return unary(func(a decimal) (decimal, fault) { return a.Negate(), fine })
	case plan.OpAbs:
		return unary(func(a decimal) (decimal, fault) { return a.Abs(), fine })
	case plan.OpRound:
		return unary(func(a decimal) (decimal, fault) {
			rounded, ok := roundDecimal(a, max(from-digits, 0), from-scale)
			return rounded, overflowIf(!ok || !fits(rounded, precision))
		})
	case plan.OpFloor, plan.OpCeil:
		away := 1 - 2*bit(n.op == plan.OpFloor)
		return unary(func(a decimal) (decimal, fault) {
			whole := truncate(a, from)
			if back, _ := shift(whole, from); back != a && a.Sign() == away {
				whole = whole.Add(decimalOf(int64(away)))
			}
			return whole, fine
		})
	}
	d := decimalOp{op: n.op, left: from, right: scaleOf(n.args[1].typ), precision: precision, scale: scale}
	careful := pairwise(d.apply)
	switch common := max(d.left, d.right); {
	case n.op == plan.OpMultiply && scale == d.left+d.right:
		return checkedInBulk(n.op, careful, multiplySmall)
	case (n.op == plan.OpAdd || n.op == plan.OpSubtract) && scale == common && common-min(d.left, d.right) <= 18:
		return checkedInBulk(n.op, careful, d.addSmall)
	}
	return careful
}

// decimalOp is arithmetic on decimals of two scales.
type decimalOp struct {
	op               plan.Op
	left, right      int
	precision, scale int
}

// excess is zero if d fits 64 bits.
func excess(d decimal) int64 { return d.HighBits() ^ int64(d.LowBits())>>63 }

// product is below 2^126, and so has at most 38 digits.
func product(a, b int64) decimal {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return decimal128.New(int64(hi)-a>>63&b-b>>63&a, lo)
}

// multiplySmall cannot overflow: a result type has either all the digits that its operands can need, or 38.
func multiplySmall(_ plan.Op, out, a, b []decimal, ma, mb int) bool {
	var large int64
	for i := range out {
		x, y := a[i&ma], b[i&mb]
		large |= excess(x) | excess(y)
		out[i] = product(int64(x.LowBits()), int64(y.LowBits()))
	}
	return large == 0
}

func (d decimalOp) addSmall(op plan.Op, out, a, b []decimal, ma, mb int) bool {
	unitA, unitB := int64(powersOfTen[d.scale-d.left]), int64(powersOfTen[d.scale-d.right])
	if op == plan.OpSubtract {
		unitB = -unitB
	}
	var large int64
	for i := range out {
		x, y := a[i&ma], b[i&mb]
		large |= excess(x) | excess(y)
		out[i] = product(int64(x.LowBits()), unitA).Add(product(int64(y.LowBits()), unitB))
	}
	return large == 0
}

func (d decimalOp) apply(a, b decimal) (decimal, fault) {
	if (d.op == plan.OpDivide || d.op == plan.OpModulo) && b.Sign() == 0 {
		return decimal{}, divisionByZero
	}
	result, ok := d.within128(a, b)
	if !ok {
		result, ok = d.unbounded(a, b)
	}
	return result, overflowIf(!ok || !fits(result, d.precision))
}

// within128 reports false if a step needs more than 128 bits.
func (d decimalOp) within128(a, b decimal) (decimal, bool) {
	if d.op == plan.OpMultiply {
		if excess(b) != 0 {
			a, b = b, a
		}
		m, ok := magnitudeOf(a).times(magnitudeOf(b).lo)
		if !ok || excess(b) != 0 {
			return decimal{}, false
		}
		return shift(m.signed(a.HighBits()^b.HighBits() < 0), d.scale-d.left-d.right)
	}
	if d.op == plan.OpDivide {
		places := d.scale - d.left + d.right
		dividend, ok := shift(a, places)
		if !ok || places < 0 || excess(b) != 0 {
			return decimal{}, false
		}
		return magnitudeOf(dividend).dividedHalfUp(magnitudeOf(b).lo).signed(a.HighBits()^b.HighBits() < 0), true
	}
	common := max(d.left, d.right)
	a, okA := shift(a, common-d.left)
	b, okB := shift(b, common-d.right)
	if !okA || !okB || d.op == plan.OpModulo && excess(b) != 0 {
		return decimal{}, false
	}
	switch d.op {
	case plan.OpModulo:
		_, rest := magnitudeOf(a).divided(magnitudeOf(b).lo)
		return shift(magnitude{lo: rest}.signed(a.Sign() < 0), d.scale-common)
	case plan.OpSubtract:
		b = b.Negate()
	}
	sum := a.Add(b)
	if (a.HighBits()^sum.HighBits())&(b.HighBits()^sum.HighBits()) < 0 {
		return decimal{}, false
	}
	return shift(sum, d.scale-common)
}

// unbounded reports false if the result needs more than 128 bits.
func (d decimalOp) unbounded(a, b decimal) (decimal, bool) {
	// With both operands in units of 10^-common, the exact result is x/y.
	common := max(d.left, d.right)
	x, y := a.BigInt(), b.BigInt()
	x.Mul(x, bigPowerOfTen(common-d.left))
	y.Mul(y, bigPowerOfTen(common-d.right))
	switch d.op {
	case plan.OpAdd:
		x, y = x.Add(x, y), bigPowerOfTen(common)
	case plan.OpSubtract:
		x, y = x.Sub(x, y), bigPowerOfTen(common)
	case plan.OpModulo:
		x, y = x.Rem(x, y), bigPowerOfTen(common)
	case plan.OpMultiply:
		x, y = x.Mul(x, y), bigPowerOfTen(2*common)
	}
	away := big.NewInt(int64(x.Sign() * y.Sign()))
	_, rest := x.QuoRem(x.Mul(x, bigPowerOfTen(d.scale)), y, new(big.Int))
	if rest.Lsh(rest, 1).CmpAbs(y) >= 0 {
		x.Add(x, away)
	}
	if x.BitLen() > 127 {
		return decimal{}, false
	}
	return decimal128.FromBigInt(x), true
}

func bigPowerOfTen(n int) *big.Int {
	if n <= maxDigits {
		return decimal128.GetScaleMultiplier(n).BigInt()
	}
	p := bigPowerOfTen(n - maxDigits)
	return p.Mul(p, bigPowerOfTen(maxDigits))
}

func scaleOf(t arrow.DataType) int     { return int(t.(*arrow.Decimal128Type).Scale) }
func precisionOf(t arrow.DataType) int { return int(t.(*arrow.Decimal128Type).Precision) }
