package accumulate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// exactSum sums integers or decimals with no overflow on the way, so the order of rows never decides
// whether a query fails. A group's sum is small[id] + excess[id].
type exactSum struct {
	output
	small   []int64
	excess  []int192 // what small could not take; shorter than it, and usually empty
	present presence
}

func (s *exactSum) Add(groups int, ids []int32, args []arrow.Array) error {
	arg, nulls := args[0], keys.ValidityOf(args[0])
	s.small = recycle.Extend(s.small, groups)
	s.present.add(groups, ids, nulls)
	switch arg.DataType().ID() {
	case arrow.INT8:
		addIntegers(s, ids, keys.Values[int8](arg), nulls)
	case arrow.INT16:
		addIntegers(s, ids, keys.Values[int16](arg), nulls)
	case arrow.INT32:
		addIntegers(s, ids, keys.Values[int32](arg), nulls)
	case arrow.INT64:
		addIntegers(s, ids, keys.Values[int64](arg), nulls)
	case arrow.UINT8:
		addIntegers(s, ids, keys.Values[uint8](arg), nulls)
	case arrow.UINT16:
		addIntegers(s, ids, keys.Values[uint16](arg), nulls)
	case arrow.UINT32:
		addIntegers(s, ids, keys.Values[uint32](arg), nulls)
	case arrow.UINT64:
		s.addUnsigned(ids, keys.Values[uint64](arg), nulls)
	case arrow.DECIMAL128:
		s.addDecimals(ids, keys.Values[decimal128.Num](arg), nulls)
	}
	return nil
}

// add64 returns a + b, and a number that is negative if that overflowed.
func add64(a, b int64) (sum, overflow int64) {
	sum = a + b
	return sum, (a ^ sum) & (b ^ sum)
}

func addIntegers[T arrow.IntType | uint8 | uint16 | uint32](s *exactSum, ids []int32, values []T, nulls keys.Validity) {
	at := 0
	if !nulls.HasNulls() {
		at = addSmallIntegers(s.small, ids, values)
	}
	for ; at < len(ids); at++ {
		if !nulls.IsNull(at) {
			s.addSmall(ids[at], int64(values[at]))
		}
	}
}

// addSmallIntegers stops at the first row that would overflow, and returns it. Having no call keeps the loop in registers.
func addSmallIntegers[T arrow.IntType | uint8 | uint16 | uint32](sums []int64, ids []int32, values []T) int {
	values = values[:len(ids)]
	for i, id := range ids {
		sum, overflow := add64(sums[id], int64(values[i]))
		if overflow < 0 {
			return i
		}
		sums[id] = sum
	}
	return len(ids)
}

func (s *exactSum) addUnsigned(ids []int32, values []uint64, nulls keys.Validity) {
	for i, id := range ids {
		switch v := values[i]; {
		case nulls.IsNull(i):
		case v <= math.MaxInt64:
			s.addSmall(id, int64(v))
		default:
			s.addExcess(id, int192{low: v})
		}
	}
}

func (s *exactSum) addDecimals(ids []int32, values []decimal128.Num, nulls keys.Validity) {
	at := 0
	if !nulls.HasNulls() {
		at = addSmallDecimals(s.small, ids, values)
	}
	for ; at < len(ids); at++ {
		switch low := int64(values[at].LowBits()); {
		case nulls.IsNull(at):
		case values[at].HighBits() == low>>63:
			s.addSmall(ids[at], low)
		default:
			s.addExcess(ids[at], fromDecimal(values[at]))
		}
	}
}

// addSmallDecimals is addSmallIntegers for decimals, and also stops at one that needs more than 64 bits.
func addSmallDecimals(sums []int64, ids []int32, values []decimal128.Num) int {
	values = values[:len(ids)]
	for i, id := range ids {
		low := int64(values[i].LowBits())
		sum, overflow := add64(sums[id], low)
		if overflow < 0 || values[i].HighBits() != low>>63 {
			return i
		}
		sums[id] = sum
	}
	return len(ids)
}

func (s *exactSum) addSmall(id int32, v int64) {
	sum, overflow := add64(s.small[id], v)
	if overflow < 0 {
		// Emptying the small part, rather than passing it by, returns later rows to the fast loop.
		s.addExcess(id, fromInt64(s.small[id]))
		sum = v
	}
	s.small[id] = sum
}

func (s *exactSum) addExcess(id int32, v int192) {
	s.excess = recycle.Extend(s.excess, len(s.small))
	s.excess[id] = s.excess[id].plus(v)
}

func (s *exactSum) total(id int) int192 {
	if id < len(s.excess) {
		return s.excess[id].plus(fromInt64(s.small[id]))
	}
	return fromInt64(s.small[id])
}

func (s *exactSum) Bytes() int64 {
	return int64(8*cap(s.small) + 24*cap(s.excess) + cap(s.present.seen))
}

func (s *exactSum) Release() {
	release(&s.small)
	release(&s.excess)
	s.present.release()
}

func (s *exactSum) carry(continues []bool) error {
	for i := range s.small {
		if !continues[i] {
			continue
		}
		s.addSmall(int32(i), s.small[i-1])
		if i <= len(s.excess) {
			s.addExcess(int32(i), s.excess[i-1])
		}
	}
	s.present.carry(continues)
	return nil
}

func (s *exactSum) Result(from, to int) (arrow.Array, error) {
	present := s.present.slice(from, to)
	if t, ok := s.measure.Column.Type().(*arrow.Decimal128Type); ok {
		limit := decimal128.GetScaleMultiplier(int(t.Precision))
		alwaysFits := len(s.excess) == 0 && t.Precision > 18
		return build(s.output, to-from, present, func(sums []decimal128.Num) error {
			for i := range sums {
				total := s.total(from + i)
				if !alwaysFits && !total.within(limit) {
					return s.overflow()
				}
				sums[i] = total.decimal()
			}
			return nil
		})
	}
	signed := s.measure.Column.Type().ID() == arrow.INT64
	if signed && len(s.excess) == 0 {
		return copyOf(s.output, s.small[from:to], present)
	}
	return build(s.output, to-from, present, func(sums []uint64) error {
		for i := range sums {
			total := s.total(from + i)
			if _, fits := total.int64(); signed && !fits || !signed && total.middle|total.high != 0 {
				return s.overflow()
			}
			sums[i] = total.low
		}
		return nil
	})
}

func (s *exactSum) divided(from int, counts []int64) (arrow.Array, error) {
	present := s.present.slice(from, from+len(counts))
	t, ok := s.measure.Column.Type().(*arrow.Decimal128Type)
	if !ok {
		return build(s.output, len(counts), present, func(means []float64) error {
			for i, n := range counts {
				means[i] = floatMean(s.total(from+i), max(n, 1))
			}
			return nil
		})
	}
	limit := decimal128.GetScaleMultiplier(int(t.Precision))
	addedDigits := t.Scale - s.measure.Args[0].Type().(*arrow.Decimal128Type).Scale
	factor := decimal128.GetScaleMultiplier(int(addedDigits)).LowBits()
	return build(s.output, len(counts), present, func(means []decimal128.Num) error {
		for i, n := range counts {
			mean, ok := decimalMean(s.total(from+i), factor, uint64(max(n, 1)))
			if !ok || !fromDecimal(mean).within(limit) {
				return s.overflow()
			}
			means[i] = mean
		}
		return nil
	})
}

func floatMean(total int192, n int64) float64 {
	if small, ok := total.int64(); ok {
		return float64(small) / float64(n)
	}
	mean, _ := new(big.Rat).SetFrac(total.big(), big.NewInt(n)).Float64()
	return mean
}

// decimalMean returns total * factor / n, with halves rounded away from zero, or false if that needs over 128 bits.
func decimalMean(total int192, factor, n uint64) (mean decimal128.Num, ok bool) {
	if small, ok := total.int64(); ok {
		high, low := bits.Mul64(uint64(max(small, -small)), factor)
		low, carry := bits.Add64(low, n/2, 0)
		high += carry
		low, _ = bits.Div64(high%n, low, n)
		mean = decimal128.New(int64(high/n), low)
	} else {
		q := total.big()
		q.Abs(q).Mul(q, big.NewInt(int64(factor))).Add(q, big.NewInt(int64(n/2))).Quo(q, big.NewInt(int64(n)))
		if q.BitLen() > 127 {
			return mean, false
		}
		mean = decimal128.FromBigInt(q)
	}
	if int64(total.high) < 0 {
		mean = mean.Negate()
	}
	return mean, true
}

// SafeRows is how many rows can be summed within the 38 digits of a Partial's column, if none is [Huge].
const SafeRows = 1 << 35

// Huge reports whether a Partial's measure is a sum with an argument of 2^90 or more.
func Huge(m plan.Measure, args []arrow.Array) bool {
	const highBits, safeDigits = 90 - 64, 27
	if m.Func != plan.Sum {
		return false
	}
	if t, ok := args[0].DataType().(*arrow.Decimal128Type); !ok || t.Precision <= safeDigits {
		return false
	}
	var magnitudes int64
	for _, v := range keys.Values[decimal128.Num](args[0]) {
		magnitudes |= v.HighBits() ^ v.HighBits()>>63
	}
	return magnitudes>>highBits != 0
}
