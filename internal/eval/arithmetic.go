package eval

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float interface{ float32 | float64 }
)

func minOf[T integer]() T {
	if ^T(0) > 0 {
		return 0
	}
	return T(1) << (8*unsafe.Sizeof(T(0)) - 1)
}

func maxOf[T integer]() T { return ^minOf[T]() }

func arithmetic(n *node) kernel {
	digits := 0
	if n.op == plan.OpRound {
		if n.args[1].constant == nil {
			return nil
		}
		digits = int(ValueAt(n.args[1].constant, 0).Int())
	}
	switch n.args[0].typ.ID() {
	case arrow.INT8:
		return integerArithmetic[int8](n.op, digits)
	case arrow.INT16:
		return integerArithmetic[int16](n.op, digits)
	case arrow.INT32:
		return integerArithmetic[int32](n.op, digits)
	case arrow.INT64:
		return integerArithmetic[int64](n.op, digits)
	case arrow.UINT8:
		return integerArithmetic[uint8](n.op, digits)
	case arrow.UINT16:
		return integerArithmetic[uint16](n.op, digits)
	case arrow.UINT32:
		return integerArithmetic[uint32](n.op, digits)
	case arrow.UINT64:
		return integerArithmetic[uint64](n.op, digits)
	case arrow.FLOAT32:
		return floatArithmetic[float32](n.op, digits)
	case arrow.FLOAT64:
		return floatArithmetic[float64](n.op, digits)
	case arrow.DECIMAL128:
		return decimalArithmetic(n, digits)
	}
	return timeArithmetic(n)
}

func add[T integer](a, b T) (T, fault) { return a + b, overflowIf((a+b < a) != (b < 0)) }

func subtract[T integer](a, b T) (T, fault) { return a - b, overflowIf((a-b > a) != (b < 0)) }

func multiply[T integer](a, b T) (T, fault) {
	product := a * b
	return product, overflowIf(a != 0 && (product/a != b || a < 0 && b < 0 && product < 0))
}

func negate[T integer](a T) (T, fault) { return subtract(0, a) }

func integerArithmetic[T integer](op plan.Op, digits int) kernel {
	switch op {
	case plan.OpAdd:
		return checkedInBulk(op, pairwise(add[T]), integerLoop[T])
	case plan.OpSubtract:
		return checkedInBulk(op, pairwise(subtract[T]), integerLoop[T])
	case plan.OpMultiply:
		return checkedInBulk(op, pairwise(multiply[T]), integerLoop[T])
	case plan.OpQuotient:
		return pairwise(func(a, b T) (T, fault) {
			if b == 0 {
				return 0, divisionByZero
			}
			return a / b, overflowIf(a < 0 && b < 0 && a/b < 0)
		})
	case plan.OpModulo:
		return pairwise(func(a, b T) (T, fault) {
			if b == 0 {
				return 0, divisionByZero
			}
			return a % b, fine
		})
	case plan.OpNegate:
		return unary(negate[T])
	case plan.OpAbs:
		return unary(func(a T) (T, fault) {
			if a < 0 {
				return negate(a)
			}
			return a, fine
		})
	case plan.OpRound:
		if digits < 0 {
			return unary(func(a T) (T, fault) {
				rounded, _ := roundDecimal(decimalOf(a), -digits, 0)
				return integerOf[T](rounded)
			})
		}
	}
	return unchanged
}

// checkedInBulk runs a loop that looks at no nulls and only reports whether all went surely well.
// If not, the careful kernel computes the batch again.
func checkedInBulk[T arrow.FixedWidthType](op plan.Op, careful kernel, loop func(op plan.Op, out, a, b []T, ma, mb int) bool) kernel {
	return func(c *call) (arrow.Array, error) {
		a, ma := operand[T](c.args[0])
		b, mb := operand[T](c.args[1])
		buf, out := newValues[T](c.mem, c.rows)
		if loop(op, out, a, b, ma, mb) {
			return c.result(buf), nil
		}
		buf.Release()
		return careful(c)
	}
}

func integerLoop[T integer](op plan.Op, out, a, b []T, ma, mb int) bool {
	doubt := 0
	switch op {
	case plan.OpAdd:
		for i := range out {
			x, y := a[i&ma], b[i&mb]
			out[i] = x + y
			doubt |= bit(x+y < x) ^ bit(y < 0)
		}
	case plan.OpSubtract:
		for i := range out {
			x, y := a[i&ma], b[i&mb]
			out[i] = x - y
			doubt |= bit(x-y > x) ^ bit(y < 0)
		}
	default:
		// The margin is far wider than a float product's error.
		safe := float64(maxOf[T]()) * 0.999
		for i := range out {
			x, y := a[i&ma], b[i&mb]
			out[i] = x * y
			doubt |= bit(math.Abs(float64(x)*float64(y)) > safe)
		}
	}
	return doubt == 0
}

func floatLoop[T float](op plan.Op, out, a, b []T, ma, mb int) bool {
	zeros := 0
	switch op {
	case plan.OpAdd:
		for i := range out {
			out[i] = a[i&ma] + b[i&mb]
		}
	case plan.OpSubtract:
		for i := range out {
			out[i] = a[i&ma] - b[i&mb]
		}
	case plan.OpMultiply:
		for i := range out {
			out[i] = a[i&ma] * b[i&mb]
		}
	default:
		for i := range out {
			out[i] = a[i&ma] / b[i&mb]
			zeros |= bit(b[i&mb] == 0)
		}
	}
	return zeros == 0
}

func floatArithmetic[T float](op plan.Op, digits int) kernel {
	dividing := func(f func(a, b T) T) kernel {
		return pairwise(func(a, b T) (T, fault) {
			if b == 0 {
				return 0, divisionByZero
			}
			return f(a, b), fine
		})
	}
	mapping := func(f func(float64) float64) kernel {
		return unary(func(a T) (T, fault) { return T(f(float64(a))), fine })
	}
	switch op {
	case plan.OpModulo:
		return dividing(func(a, b T) T { return T(math.Mod(float64(a), float64(b))) })
	case plan.OpNegate:
		return mapping(func(a float64) float64 { return -a })
	case plan.OpAbs:
		return mapping(math.Abs)
	case plan.OpFloor:
		return mapping(math.Floor)
	case plan.OpCeil:
		return mapping(math.Ceil)
	case plan.OpRound:
		return mapping(func(a float64) float64 { return roundFloat(a, digits, 8*int(unsafe.Sizeof(T(0)))) })
	}
	// Only a division can leave the loop in doubt.
	return checkedInBulk(op, dividing(func(a, b T) T { return a / b }), floatLoop[T])
}

// roundFloat rounds the shortest decimal that spells x, as Spark does: 2.675 becomes 2.68, though the float is a little less.
func roundFloat(x float64, digits, width int) float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return x
	}
	if width == 64 && digits >= 0 && digits <= 22 {
		unit := math.Pow10(digits)
		scaled := float64(x * unit)
		if nearest := math.Round(scaled); math.Abs(scaled) < 1e12 && math.Abs(scaled-nearest) < 0.499 {
			return nearest/unit + 0 // never -0
		}
	}
	number, _ := scanNumber(strconv.FormatFloat(x, 'e', -1, width))
	if number.exponent >= -digits {
		return x + 0 // never -0
	}
	unscaled, _ := number.scaled(digits)
	rounded, _ := strconv.ParseFloat(strconv.FormatInt(int64(unscaled.LowBits()), 10)+"e"+strconv.Itoa(-digits), width)
	return rounded
}
