package keyset

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// A Set tests rows against a list of keys. Dense integers are a bitmap, and few words a sorted list: both are exact.
// Otherwise it is bounds and a Bloom filter. It is safe for concurrent use.
type Set struct {
	shape     Shape
	empty     bool
	null      bool
	low, high int64
	bitmap    []uint64 // from low on, with a clear bit after high
	bloom     bloom
	few       []int64 // checked for the rows that pass bloom
	ranges    [][]Range
	bytes     int64
}

// NewSet returns the set of a list's keys.
func NewSet(shape Shape, l List) *Set {
	s := &Set{shape: shape, null: l.null, empty: len(l.words) == 0 && !l.null, ranges: make([][]Range, len(shape.Types))}
	if s.empty {
		s.bytes = headerBytes
		return s
	}
	if len(l.words) == 0 {
		l.words = []int64{0} // for nulls to be tested as
	}
	s.low, s.high = l.words[0], l.words[len(l.words)-1]
	if !shape.hashed() && fitsBitmap(float64(len(l.words)), float64(l.width())) {
		s.bitmap = make([]uint64, (l.width()+1)/64+1)
		setBits(s.bitmap, l.words, s.low)
	} else {
		s.fillBloom(l.words)
	}
	most := mostRanges
	if s.Exact() {
		s.bytes = l.Bytes()
	} else {
		s.bytes, most = headerBytes+32*int64(len(s.bloom))+l.extentBytes(), 1
	}
	if !shape.hashed() {
		s.ranges[0] = rangesOf(l.words, most, shape.Types[0])
	}
	for k, e := range l.extents {
		s.ranges[k] = e.ranges(shape.Types[k])
	}
	return s
}

func (s *Set) fillBloom(words []int64) {
	if len(words) <= fewKeys {
		s.few = words
	}
	s.bloom = newBloom(len(words))
	for _, word := range words {
		if s.shape.hashed() {
			s.bloom.add(uint32(word))
		} else {
			s.bloom.add(mix(word))
		}
	}
}

// Empty reports whether no row can pass.
func (s *Set) Empty() bool { return s.empty }

// Exact reports whether only the words that were added pass.
func (s *Set) Exact() bool { return s.bloom == nil || s.few != nil }

// Bytes is the size in which the set is sent. An exact set is sent as its list.
func (s *Set) Bytes() int64 { return s.bytes }

// Memory returns the bytes that the set holds.
func (s *Set) Memory() int64 { return int64(8*len(s.bitmap) + 32*len(s.bloom) + 8*cap(s.few)) }

// Ranges returns ascending ranges that hold all values but null of one key column, or nil if none are known.
// If enforced is true, Select passes no other value.
func (s *Set) Ranges(column int) (ranges []Range, enforced bool) {
	return s.ranges[column], !s.shape.hashed()
}

// Select returns those of some ascending rows whose keys may be in the set. The result is in kept, which may hold rows.
func (s *Set) Select(scratch *Scratch, cols []arrow.Array, rows []int32, kept *[]int32) (_ []int32, err error) {
	out, n := resize(kept, len(rows)), 0
	switch {
	case s.empty:
	case s.shape.hashed():
		n, err = s.selectHashed(scratch, cols, rows, out)
	case s.bitmap != nil:
		n = selectBits(out, rows, s.integers(scratch, cols[0], rows), s.bitmap, s.low, uint64(s.high-s.low)+1)
	default:
		n = s.selectSparse(scratch, s.integers(scratch, cols[0], rows), rows, out)
	}
	out = out[:n]
	for k, col := range cols {
		if !s.null && (!s.shape.NullsMatch[k] || !s.shape.hashed()) {
			out = withoutNulls(kept, out, col)
		}
	}
	return out, err
}

// integers gives a null the word of a member, if null is one.
func (s *Set) integers(scratch *Scratch, col arrow.Array, rows []int32) []int64 {
	words := scratch.integers(col, rows)
	if !s.null {
		return words
	}
	copy(scratch.words, words)
	nulls := keys.ValidityOf(col)
	for i, row := range rows {
		if nulls.IsNull(int(row)) {
			scratch.words[i] = s.low
		}
	}
	return scratch.words
}

func selectBits(kept, rows []int32, words []int64, bitmap []uint64, low int64, outside uint64) (n int) {
	rows = rows[:len(words)]
	for i, word := range words {
		at := min(uint64(word-low), outside)
		kept[n] = rows[i]
		n += int(bitmap[at/64] >> (at % 64) & 1)
	}
	return n
}

func (s *Set) selectSparse(scratch *Scratch, words []int64, rows, kept []int32) int {
	hashes := resize(&scratch.hashes, len(words))
	for i, word := range words {
		hashes[i] = mix(word)
	}
	return confirm(s, scratch, words, hashes, rows, kept)
}

func (s *Set) selectHashed(scratch *Scratch, cols []arrow.Array, rows, kept []int32) (int, error) {
	hashes, err := scratch.hash(cols, rows)
	if err != nil {
		return 0, err
	}
	return confirm(s, scratch, hashes, hashes, rows, kept), nil
}

// confirm probes the Bloom filter, and tests the words that pass it against the bounds and the exact list.
func confirm[T int64 | uint32](s *Set, scratch *Scratch, words []T, hashes []uint32, rows, kept []int32) (n int) {
	places := resize(&scratch.places, len(words))
	for _, i := range places[:s.bloom.probe(places, scratch.All(len(words)), hashes)] {
		word := int64(words[i])
		passes := word >= s.low && word <= s.high
		if s.few != nil {
			_, passes = slices.BinarySearch(s.few, word)
		}
		if kept[n] = rows[i]; passes {
			n++
		}
	}
	return n
}
