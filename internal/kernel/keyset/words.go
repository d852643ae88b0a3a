// Package keyset holds the keys of a runtime filter, and tests rows against them.
//
// Each key is reduced to a word. One integer, date, timestamp or short decimal is its own word, so bounds and
// bitmaps apply. Any other key is its 32-bit hash. A [Builder] turns one partition's keys into a [List], and lists
// are merged into a [Set], which never lacks a key that was added.
package keyset

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// Shape describes the key columns.
type Shape struct {
	Types []arrow.DataType
	// NullsMatch says of each column whether a null is a key like any other. If not, its row has no key.
	NullsMatch []bool
}

// IsInteger reports whether the values of a type are their own words.
func IsInteger(t arrow.DataType) bool {
	const int64Digits = 18
	d, isDecimal := t.(*arrow.Decimal128Type)
	id := t.ID()
	return arrow.IsInteger(id) && id != arrow.UINT64 || id == arrow.DATE32 || id == arrow.TIMESTAMP || isDecimal && d.Precision <= int64Digits
}

func (s Shape) hashed() bool { return len(s.Types) > 1 || !IsInteger(s.Types[0]) }

// Scratch is working memory that calls reuse. The zero value is ready.
type Scratch struct {
	words        []int64
	hashes       []uint32
	places, rows []int32
}

func resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// All returns the rows from 0 to n-1. The caller must not change them.
func All(n int) []int32 {
	if usual := usualRows(); n <= len(usual) {
		return usual[:n:n]
	}
	return countTo(n)
}

var usualRows = sync.OnceValue(func() []int32 { return countTo(1 << 15) })

func countTo(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// integers returns the words of some rows of a column, which ascend. It may return the column's own memory.
func (s *Scratch) integers(col arrow.Array, rows []int32) []int64 {
	if id := col.DataType().ID(); len(rows) == col.Len() && (id == arrow.INT64 || id == arrow.TIMESTAMP) {
		return keys.Values[int64](col)
	}
	words := resize(&s.words, len(rows))
	switch col.DataType().ID() {
	case arrow.INT8:
		gather(words, keys.Values[int8](col), rows)
	case arrow.UINT8:
		gather(words, keys.Values[uint8](col), rows)
	case arrow.INT16:
		gather(words, keys.Values[int16](col), rows)
	case arrow.UINT16:
		gather(words, keys.Values[uint16](col), rows)
	case arrow.INT32, arrow.DATE32:
		gather(words, keys.Values[int32](col), rows)
	case arrow.UINT32:
		gather(words, keys.Values[uint32](col), rows)
	case arrow.DECIMAL128:
		values := keys.Values[decimal128.Num](col)
		for i, row := range rows {
			words[i] = int64(values[row].LowBits())
		}
	default:
		gather(words, keys.Values[int64](col), rows)
	}
	return words
}

func gather[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64](words []int64, values []T, rows []int32) {
	for i, row := range rows[:len(words)] {
		words[i] = int64(values[row])
	}
}

// hash returns the hashes of some rows, which ascend. Keys that a join takes as equal, such as 0.0 and -0.0, hash alike.
func (s *Scratch) hash(cols []arrow.Array, rows []int32) ([]uint32, error) {
	hashes := resize(&s.hashes, cols[0].Len())
	for i := range hashes {
		hashes[i] = hash.Seed
	}
	for _, col := range cols {
		sorted, err := keys.SortMaps(memory.DefaultAllocator, col)
		if err != nil {
			return nil, err
		}
		err = hash.Murmur3(hashes, sorted)
		if sorted.Release(); err != nil {
			return nil, err
		}
	}
	if len(rows) < len(hashes) {
		for i, row := range rows {
			hashes[i] = hashes[row]
		}
	}
	return hashes[:len(rows)], nil
}

// withoutNulls writes to kept the rows at which a column is not null. It returns rows itself if there are no nulls.
func withoutNulls(kept *[]int32, rows []int32, col arrow.Array) []int32 {
	nulls := keys.ValidityOf(col)
	if !nulls.HasNulls() {
		return rows
	}
	out, n := resize(kept, len(rows)), 0
	for _, row := range rows {
		out[n] = row
		if !nulls.IsNull(int(row)) {
			n++
		}
	}
	return out[:n]
}
