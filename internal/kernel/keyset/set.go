package keyset

import (
	"slices"
	"sync"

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

var scratches = sync.Pool{New: func() any { return new(Scratch) }}

// Select returns the rows whose keys may be in the set, in the memory of kept.
func (s *Set) Select(cols []arrow.Array, kept *[]int32) ([]int32, error) {
	scratch := scratches.Get().(*Scratch)
	defer scratches.Put(scratch)
	out, n := resize(kept, cols[0].Len()), 0
	switch id := cols[0].DataType().ID(); {
	case s.empty:
	case s.shape.hashed():
		hashes, err := scratch.hash(cols, All(len(out)))
		if err != nil {
			return nil, err
		}
		n = confirm(s, hashes, hashes, out)
	case s.bitmap == nil:
		words, hashes := s.integers(scratch, cols[0]), resize(&scratch.hashes, len(out))
		for i, word := range words {
			hashes[i] = mix(word)
		}
		n = confirm(s, words, hashes, out)
	case !s.null && (id == arrow.INT32 || id == arrow.DATE32):
		n = selectBits(s, keys.Values[int32](cols[0]), out)
	default:
		n = selectBits(s, s.integers(scratch, cols[0]), out)
	}
	out = out[:n]
	for k, col := range cols {
		if !s.null && (!s.shape.NullsMatch[k] || !s.shape.hashed()) {
			out = withoutNulls(kept, out, col)
		}
	}
	return out, nil
}

// integers gives a null the word of a member, if null is one.
func (s *Set) integers(scratch *Scratch, col arrow.Array) []int64 {
	words, nulls := scratch.integers(col, All(col.Len())), keys.ValidityOf(col)
	if !s.null || !nulls.HasNulls() {
		return words
	}
	own := resize(&scratch.words, len(words))
	for i, word := range words {
		if own[i] = word; nulls.IsNull(i) {
			own[i] = s.low
		}
	}
	return own
}

func selectBits[T int32 | int64](s *Set, words []T, kept []int32) (n int) {
	bitmap, low, outside := s.bitmap, s.low, uint64(s.high-s.low)+1
	for i, word := range words {
		at := min(uint64(int64(word)-low), outside)
		kept[n] = int32(i)
		n += int(bitmap[at/64] >> (at % 64) & 1)
	}
	return n
}

// confirm probes the Bloom filter, and tests the words that pass it against the bounds and the exact list.
func confirm[T int64 | uint32](s *Set, words []T, hashes []uint32, kept []int32) (n int) {
	for _, i := range kept[:s.bloom.probe(kept, All(len(words)), hashes)] {
		word := int64(words[i])
		passes := word >= s.low && word <= s.high
		if s.few != nil {
			_, passes = slices.BinarySearch(s.few, word)
		}
		if kept[n] = i; passes {
			n++
		}
	}
	return n
}
