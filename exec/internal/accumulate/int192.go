package accumulate

import (
	"math/big"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// int192 is a signed integer that no sum of fewer than 2^64 decimals overflows.
type int192 struct{ low, middle, high uint64 }

func fromInt64(v int64) int192 { return int192{uint64(v), uint64(v >> 63), uint64(v >> 63)} }

func fromDecimal(v decimal128.Num) int192 {
	return int192{v.LowBits(), uint64(v.HighBits()), uint64(v.HighBits() >> 63)}
}

func (a int192) plus(b int192) int192 {
	low, carry := bits.Add64(a.low, b.low, 0)
	middle, carry := bits.Add64(a.middle, b.middle, carry)
	return int192{low, middle, a.high + b.high + carry}
}

func (a int192) int64() (int64, bool) { return int64(a.low), a == fromInt64(int64(a.low)) }

func (a int192) decimal() decimal128.Num { return decimal128.New(int64(a.middle), a.low) }

// within reports whether a's magnitude is below limit.
func (a int192) within(limit decimal128.Num) bool {
	d := a.decimal()
	return a == fromDecimal(d) && d.Less(limit) && limit.Negate().Less(d)
}

func (a int192) big() *big.Int {
	n := decimal128.New(int64(a.high), a.middle).BigInt()
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(a.low))
}
