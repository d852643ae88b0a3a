package keys

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// SortBytesPerRow is the working memory of [Sort].
const SortBytesPerRow = 24

// Sort returns the n rows of cols in order. Equal rows keep their order.
//
// It reads each key as a series of 64-bit digits, sorts the rows by the first, and looks at a later
// digit or key only among rows that tie.
func Sort(ctx context.Context, n int, cols []arrow.Array, orders []Order) ([]int32, error) {
	s := sorter{radixSorter: newRadixSorter(ctx, n), keys: make([]sortKey, len(cols))}
	defer s.release()
	for k, col := range cols {
		var err error
		if s.keys[k], err = newSortKey(col, orderAt(orders, k)); err != nil {
			return nil, err
		}
	}
	s.byKey(0, n, 0)
	return s.rows, ctx.Err()
}

type sorter struct {
	radixSorter
	keys []sortKey
}

type sortKey struct {
	order Order
	nulls Validity
	// digits writes the digit at the given depth of each row, which is not null.
	digits func(words []uint64, rows []int32, depth int)
	// continues reports whether rows that tie on a digit have another. Nil means that they never do.
	continues func(digit uint64, depth int) bool
	// compare takes the place of digits for a type that has none.
	compare Comparator
}

func (s *sorter) byKey(from, to, k int) {
	if to-from < 2 || k == len(s.keys) {
		return
	}
	key := &s.keys[k]
	if key.compare != nil {
		s.byComparison(from, to, k)
		return
	}
	if key.nulls.HasNulls() {
		split := s.partition(from, to, func(row int32) bool { return key.nulls.IsNull(int(row)) == key.order.NullsFirst })
		if key.order.NullsFirst {
			s.byKey(from, split, k+1)
			from = split
		} else {
			s.byKey(split, to, k+1)
			to = split
		}
	}
	s.byDigits(from, to, k, 0)
}

func (s *sorter) byDigits(from, to, k, depth int) {
	key := &s.keys[k]
	var flip uint64
	if key.order.Descending {
		flip = ^flip
	}
	// The largest tie is followed by this loop and the rest by recursion, so long strings need no deep stack.
	for ; to-from > 1 && !s.cancelled(to-from); depth++ {
		words := s.words[from:to]
		key.digits(words, s.rows[from:to], depth)
		if flip != 0 {
			for i := range words {
				words[i] ^= flip
			}
		}
		s.sortByWords(from, to)
		if key.continues == nil && k+1 == len(s.keys) {
			return
		}
		largestFrom, largestTo := 0, 0
		for start := from; start < to; {
			end := start + 1
			for end < to && s.words[end] == s.words[start] {
				end++
			}
			switch {
			case end-start == 1:
			case key.continues == nil || !key.continues(s.words[start]^flip, depth):
				s.byKey(start, end, k+1)
			case end-start > largestTo-largestFrom:
				s.byDigits(largestFrom, largestTo, k, depth+1)
				largestFrom, largestTo = start, end
			default:
				s.byDigits(start, end, k, depth+1)
			}
			start = end
		}
		from, to = largestFrom, largestTo
	}
}

func (s *sorter) byComparison(from, to, k int) {
	compare := s.keys[k].compare
	slices.SortFunc(s.rows[from:to], func(a, b int32) int {
		if !s.cancelled(1) {
			if c := compare(int(a), int(b)); c != 0 {
				return c
			}
		}
		return int(a - b)
	})
	for start := from; start < to && k+1 < len(s.keys); {
		end := start + 1
		for end < to && compare(int(s.rows[start]), int(s.rows[end])) == 0 {
			end++
		}
		s.byKey(start, end, k+1)
		start = end
	}
}

func newSortKey(col arrow.Array, order Order) (key sortKey, err error) {
	key = sortKey{order: order, nulls: ValidityOf(col)}
	switch col.DataType().ID() {
	case arrow.INT8:
		key.digits = integerDigits[int8](col, signBit)
	case arrow.INT16:
		key.digits = integerDigits[int16](col, signBit)
	case arrow.INT32, arrow.DATE32:
		key.digits = integerDigits[int32](col, signBit)
	case arrow.INT64, arrow.TIMESTAMP:
		key.digits = integerDigits[int64](col, signBit)
	case arrow.UINT8:
		key.digits = integerDigits[uint8](col, 0)
	case arrow.UINT16:
		key.digits = integerDigits[uint16](col, 0)
	case arrow.UINT32:
		key.digits = integerDigits[uint32](col, 0)
	case arrow.UINT64:
		key.digits = integerDigits[uint64](col, 0)
	case arrow.FLOAT32:
		key.digits = floatDigits[float32](col)
	case arrow.FLOAT64:
		key.digits = floatDigits[float64](col)
	case arrow.DECIMAL128:
		key.digits = decimalDigits(Values[decimal128.Num](col))
		key.continues = func(_ uint64, depth int) bool { return depth == 0 }
	case arrow.STRING, arrow.BINARY:
		key.digits = stringDigits(StringsOf(col))
		key.continues = func(digit uint64, _ int) bool { return byte(digit) > stringDigitBytes }
	default:
		key.compare, err = NewColumnComparator(col, col, order)
	}
	return key, err
}

func integerDigits[T arrow.IntType | arrow.UintType](col arrow.Array, flip uint64) func([]uint64, []int32, int) {
	values := Values[T](col)
	return func(words []uint64, rows []int32, _ int) {
		for i, row := range rows {
			words[i] = uint64(values[row]) ^ flip
		}
	}
}

func floatDigits[T float32 | float64](col arrow.Array) func([]uint64, []int32, int) {
	values := Values[T](col)
	return func(words []uint64, rows []int32, _ int) {
		for i, row := range rows {
			words[i] = FloatWord(float64(values[row]))
		}
	}
}

func decimalDigits(values []decimal128.Num) func([]uint64, []int32, int) {
	return func(words []uint64, rows []int32, depth int) {
		for i, row := range rows {
			if depth == 0 {
				words[i] = uint64(values[row].HighBits()) ^ signBit
			} else {
				words[i] = values[row].LowBits()
			}
		}
	}
}

// A string's digit is seven of its bytes, padded with zeros, over the count of the bytes left, up to eight.
const stringDigitBytes = 7

func stringDigits(values Strings) func([]uint64, []int32, int) {
	return func(words []uint64, rows []int32, depth int) {
		for i, row := range rows {
			rest := values.At(int(row))[depth*stringDigitBytes:]
			if len(rest) > stringDigitBytes {
				words[i] = binary.BigEndian.Uint64(rest)&^0xff | 8
				continue
			}
			word := uint64(len(rest))
			for k, b := range rest {
				word |= uint64(b) << (56 - 8*k)
			}
			words[i] = word
		}
	}
}
