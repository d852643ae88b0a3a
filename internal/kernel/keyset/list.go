package keyset

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// A List is distinct keys: what one partition contributes to a filter.
type List struct {
	words   []int64  // ascending
	null    bool     // an integer key's null is among them
	extents []extent // of each column of a hashed key
}

// Len counts the words.
func (l List) Len() int { return len(l.words) }

// Bytes is the size in which the list is sent: its words as a bitmap, or as gaps in varints, whichever is smaller.
func (l List) Bytes() int64 {
	if len(l.words) == 0 {
		return headerBytes
	}
	gaps := uint64(0)
	for i, word := range l.words[1:] {
		gaps += uint64(bits.Len64(uint64(word-l.words[i]))+6) / 7
	}
	return headerBytes + int64(min(gaps, l.width()/8+1)) + l.extentBytes()
}

// width is one less than the number of words from the least to the greatest, so that it cannot overflow.
func (l List) width() uint64 { return uint64(l.words[len(l.words)-1] - l.words[0]) }

func (l List) extentBytes() (n int64) {
	for _, e := range l.extents {
		n += e.bytes()
	}
	return n
}

// Union merges lists of one shape.
func Union(lists ...List) List {
	if len(lists) == 1 {
		return lists[0]
	}
	var all List
	total := 0
	for _, l := range lists {
		total += len(l.words)
	}
	all.words = make([]int64, 0, total)
	for _, l := range lists {
		all.words, all.null = append(all.words, l.words...), all.null || l.null
		if all.extents == nil && l.extents != nil {
			all.extents = make([]extent, len(l.extents))
		}
		for k, e := range l.extents {
			all.extents[k].merge(e)
		}
	}
	all.words = sortDistinct(all.words)
	return all
}

// A Builder collects keys. The zero Builder has none.
type Builder struct {
	list    List
	settled int // how many words there were after duplicates were last removed
}

// Add collects the keys of some rows, which ascend.
func (b *Builder) Add(s *Scratch, shape Shape, cols []arrow.Array, rows []int32) error {
	for k, col := range cols {
		if !shape.NullsMatch[k] {
			rows = withoutNulls(&s.rows, rows, col)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if shape.hashed() {
		if err := b.addHashed(s, cols, rows); err != nil {
			return err
		}
	} else {
		present := withoutNulls(&s.rows, rows, cols[0])
		b.list.null = b.list.null || len(present) < len(rows)
		b.list.words = appendChanges(b.list.words, s.integers(cols[0], present))
	}
	// Removing duplicates whenever the words have doubled keeps both time and memory linear.
	const leastWords = 1 << 16
	if len(b.list.words) > 2*b.settled+leastWords {
		b.list.words = sortDistinct(b.list.words)
		b.settled = len(b.list.words)
	}
	return nil
}

func (b *Builder) addHashed(s *Scratch, cols []arrow.Array, rows []int32) error {
	hashes, err := s.hash(cols, rows)
	if err != nil {
		return err
	}
	b.list.words = appendChanges(b.list.words, hashes)
	if b.list.extents == nil {
		b.list.extents = make([]extent, len(cols))
	}
	for k, col := range cols {
		b.list.extents[k].add(s, col, rows)
	}
	return nil
}

// appendChanges leaves out each value that repeats the one before it.
func appendChanges[T int64 | uint32](words []int64, values []T) []int64 {
	if len(values) == 0 {
		return words
	}
	n := len(words)
	words = slices.Grow(words, len(values))[:n+len(values)]
	last := ^values[0]
	for _, v := range values {
		words[n] = int64(v)
		if v != last {
			n++
		}
		last = v
	}
	return words[:n]
}

// Memory returns the bytes that the builder holds.
func (b *Builder) Memory() int64 { return 8 * int64(cap(b.list.words)) }

// List returns the keys. The builder must not be used again.
func (b *Builder) List() List {
	b.list.words = sortDistinct(b.list.words)
	return b.list
}

// sortDistinct works in place.
func sortDistinct(words []int64) []int64 {
	if slices.IsSorted(words) {
		return slices.Compact(words)
	}
	low := slices.Min(words)
	switch width := uint64(slices.Max(words) - low); {
	case width/64 < 4*uint64(len(words)):
		bitmap := recycle.Make[uint64](int(width/64 + 1))
		defer recycle.Free(bitmap)
		setBits(bitmap, words, low)
		words = words[:0]
		for i, set := range bitmap {
			for ; set != 0; set &= set - 1 {
				words = append(words, low+int64(64*i+bits.TrailingZeros64(set)))
			}
		}
		return words
	case len(words) > fewKeys:
		radixSort(words, low, bits.Len64(width))
	default:
		slices.Sort(words)
	}
	return slices.Compact(words)
}

func setBits(bitmap []uint64, words []int64, low int64) {
	for _, word := range words {
		at := uint64(word - low)
		bitmap[at/64] |= 1 << (at % 64)
	}
}

// radixSort sorts words that exceed low by less than 2 to the power of width.
func radixSort(words []int64, low int64, width int) {
	const digitBits, digits = 11, 1 << 11
	spare := recycle.Dirty[int64](len(words))
	defer recycle.Free(spare)
	from, to := words, spare
	for shift := 0; shift < width; shift += digitBits {
		var starts [digits]int
		for _, word := range from {
			starts[uint64(word-low)>>shift%digits]++
		}
		at := 0
		for d, n := range starts {
			starts[d], at = at, at+n
		}
		for _, word := range from {
			d := uint64(word-low) >> shift % digits
			to[starts[d]] = word
			starts[d]++
		}
		from, to = to, from
	}
	copy(words, from)
}
