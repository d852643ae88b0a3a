package eval

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// floats maps every slot, null or not, so that the loop has no branch.
func floats(f func(float64) float64) kernel {
	return func(c *call) (arrow.Array, error) {
		buf, out := newValues[float64](c.mem, c.rows)
		for i, x := range keys.Values[float64](c.args[0])[:len(out)] {
			out[i] = f(x)
		}
		return c.result(buf), nil
	}
}

// partly is floats for a function that fails outside its domain.
func partly(f func(float64) float64, outside func(float64) bool) kernel {
	return func(c *call) (arrow.Array, error) {
		for i, x := range keys.Values[float64](c.args[0]) {
			if outside(x) && !c.isNull(i) {
				return nil, rowError{undefined, i}
			}
		}
		return floats(f)(c)
	}
}

func floatPairs(f func(a, b float64) float64) kernel {
	return pairwise(func(a, b float64) (float64, fault) { return f(a, b), fine })
}

func floatTest(holds func(float64) bool) test {
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		values, mask := operand[float64](args[0])
		return keepIf(rows, want, func(i int) bool { return holds(values[i&mask]) }), nil
	}
}

func isNegative(x float64) bool    { return x < 0 }
func isNotPositive(x float64) bool { return x <= 0 }
func isInfinite(x float64) bool    { return math.IsInf(x, 0) }
func exceedsOne(x float64) bool    { return math.Abs(x) > 1 }

func sign(x float64) (int32, fault) { return int32(bit(x > 0) - bit(x < 0)), fine }

// log10 is exact at the powers of ten, where Go's gives 2.9999999999999996 for 1000.
func log10(x float64) float64 {
	y := math.Log10(x)
	if n := math.Round(y); math.Abs(y-n) < 1e-12 && math.Pow10(int(n)) == x {
		return n
	}
	return y
}
