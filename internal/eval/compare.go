package eval

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An order keeps the rows at which a < b, or a = b if equal is set; flip is 1 to keep the others.
// Every type is totally ordered, NaN included, so these two give all six comparisons.
type order func(a, b arrow.Array, rows []int32, equal bool, flip int) ([]int32, error)

func comparison(op plan.Op, left, right arrow.DataType) test {
	keep := orderOf(left, right)
	equal := op == plan.OpEqual || op == plan.OpNotEqual
	negated := op == plan.OpNotEqual || op == plan.OpLessEqual || op == plan.OpGreaterEqual
	first := bit(op == plan.OpGreater || op == plan.OpLessEqual)
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		return keep(args[first], args[1-first], rows, equal, bit(want == negated))
	}
}

func orderOf(left, right arrow.DataType) order {
	switch left.ID() {
	case arrow.INT8:
		return orderIntegers[int8]
	case arrow.INT16:
		return orderIntegers[int16]
	case arrow.INT32, arrow.DATE32:
		return orderIntegers[int32]
	case arrow.INT64, arrow.TIMESTAMP:
		return orderIntegers[int64]
	case arrow.UINT8:
		return orderIntegers[uint8]
	case arrow.UINT16:
		return orderIntegers[uint16]
	case arrow.UINT32:
		return orderIntegers[uint32]
	case arrow.UINT64:
		return orderIntegers[uint64]
	case arrow.FLOAT32:
		return orderFloats[float32]
	case arrow.FLOAT64:
		return orderFloats[float64]
	case arrow.STRING, arrow.BINARY:
		return orderStrings
	case arrow.DECIMAL128:
		if scaleOf(left) == scaleOf(right) {
			return orderDecimals
		}
		return orderAcrossScales
	}
	return orderAsKeys
}

func orderIntegers[T integer](left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	a, ma := operand[T](left)
	b, mb := operand[T](right)
	kept := 0
	switch {
	case ma == 0 && mb != 0 && equal:
		return orderIntegers[T](right, left, rows, equal, flip)
	case mb == 0 && ma != 0 && equal:
		return keepBetween(a, b[0], b[0], rows, flip), nil
	case mb == 0 && ma != 0:
		return keepBetween(a, b[0], maxOf[T](), rows, 1-flip), nil
	case ma == 0 && mb != 0:
		return keepBetween(b, minOf[T](), a[0], rows, 1-flip), nil
	case equal:
		for _, r := range rows {
			rows[kept] = r
			kept += bit(a[int(r)&ma] == b[int(r)&ma]) ^ flip
		}
	default:
		for _, r := range rows {
			rows[kept] = r
			kept += bit(a[int(r)&ma] < b[int(r)&ma]) ^ flip
		}
	}
	return rows[:kept], nil
}

// keepBetween tests low <= v <= high with one unsigned comparison.
func keepBetween[T integer](values []T, low, high T, rows []int32, flip int) []int32 {
	from, span, kept := uint64(low), uint64(high)-uint64(low), 0
	for _, r := range rows {
		rows[kept] = r
		kept += bit(uint64(values[r])-from <= span) ^ flip
	}
	return rows[:kept]
}

func orderFloats[T float](left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	a, ma := operand[T](left)
	b, mb := operand[T](right)
	kept := 0
	for _, r := range rows {
		x, y := a[int(r)&ma], b[int(r)&mb]
		rows[kept] = r
		if equal {
			kept += (bit(x == y) | bit(x != x)&bit(y != y)) ^ flip
		} else {
			kept += (bit(x < y) | bit(y != y)&^bit(x != x)) ^ flip
		}
	}
	return rows[:kept], nil
}

func orderDecimals(left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	a, ma := operand[decimal](left)
	b, mb := operand[decimal](right)
	kept := 0
	switch {
	case equal:
		for _, r := range rows {
			x, y := a[int(r)&ma], b[int(r)&mb]
			rows[kept] = r
			kept += bit(x.LowBits()^y.LowBits()|uint64(x.HighBits()^y.HighBits()) == 0) ^ flip
		}
	case ma != 0 && mb == 0:
		return keepBelow(a, b[0], rows, flip), nil
	case ma == 0 && mb != 0:
		// a < b is not b < a+1, and 38 digits leave room for the 1.
		return keepBelow(b, a[0].Add(decimalOf(int8(1))), rows, 1-flip), nil
	default:
		for _, r := range rows {
			rows[kept] = r
			kept += below(a[int(r)&ma], b[int(r)&mb]) ^ flip
		}
	}
	return rows[:kept], nil
}

// below is 1 if x < y, and otherwise 0.
func below(x, y decimal) int {
	_, borrow := bits.Sub64(x.LowBits(), y.LowBits(), 0)
	_, borrow = bits.Sub64(uint64(x.HighBits())^1<<63, uint64(y.HighBits())^1<<63, borrow)
	return int(borrow)
}

func keepBelow(values []decimal, limit decimal, rows []int32, flip int) []int32 {
	kept := 0
	for _, r := range rows {
		rows[kept] = r
		kept += below(values[r], limit) ^ flip
	}
	return rows[:kept]
}

func orderStrings(left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	a, b, kept := textsOf(left), textsOf(right), 0
	if equal && flip == 0 && a.mask != 0 && b.mask == 0 {
		rows = keepLength(a.offsets, int32(len(b.at(0))), rows)
	}
	for _, r := range rows {
		x, y := a.at(int(r)), b.at(int(r))
		rows[kept] = r
		if equal {
			kept += bit(sameText(x, y)) ^ flip
		} else {
			kept += bit(x < y) ^ flip
		}
	}
	return rows[:kept], nil
}

// keepLength rules out most unequal strings with no branch, and without reading them.
func keepLength(offsets []int32, length int32, rows []int32) []int32 {
	kept := 0
	for _, r := range rows {
		rows[kept] = r
		kept += bit(offsets[r+1]-offsets[r] == length)
	}
	return rows[:kept]
}

// sameText looks at the first bytes before it pays for a call.
func sameText(x, y string) bool {
	return len(x) == len(y) && (len(x) == 0 || x[0] == y[0] && (len(x) == 1 || x == y))
}

func orderAcrossScales(left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	a, b := keys.Values[decimal](left), keys.Values[decimal](right)
	shift := scaleOf(right.DataType()) - scaleOf(left.DataType())
	return orderBy(func(i, j int) int { return compareShifted(a[i], b[j], shift) }, left, right, rows, equal, flip), nil
}

func orderAsKeys(left, right arrow.Array, rows []int32, equal bool, flip int) ([]int32, error) {
	compare, err := keys.NewColumnComparator(left, right, keys.Order{})
	if err != nil {
		return nil, err
	}
	return orderBy(compare, left, right, rows, equal, flip), nil
}

func orderBy(compare keys.Comparator, left, right arrow.Array, rows []int32, equal bool, flip int) []int32 {
	ma, mb, kept := maskOf(left), maskOf(right), 0
	for _, r := range rows {
		c := compare(int(r)&ma, int(r)&mb)
		rows[kept] = r
		kept += bit(equal && c == 0 || !equal && c < 0) ^ flip
	}
	return rows[:kept]
}

func notDistinct(equal test) kernel {
	return func(c *call) (_ arrow.Array, err error) {
		left, right := keepValid(c.args[0], allRows(c.rows)), keepValid(c.args[1], allRows(c.rows))
		same := keepValid(c.args[1], slices.Clone(left))
		onlyRight := without(right, same)
		bothNull := without(without(allRows(c.rows), left), onlyRight)
		if len(same) > 0 {
			if same, err = equal(c.args, same, true); err != nil {
				return nil, err
			}
		}
		return c.trueAt(append(same, bothNull...)), nil
	}
}
