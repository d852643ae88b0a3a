package keytable

import (
	"math"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// directSpread is how many entries a direct table may have for each key. It is then about the size of a hash table.
const directSpread = 16

// A wordIndex numbers keys of one word. While they lie close together it addresses them directly;
// it changes form as they spread or fill in.
type wordIndex struct {
	seen  span
	count int

	direct []int32 // id plus one of the key base+i
	base   uint64

	slots []wordSlot
}

type wordSlot struct {
	word uint64
	id   int32 // plus one, so that a free slot is zero
}

// A span is the least and the greatest of some words, read as signed.
type span struct{ low, high int64 }

var emptySpan = span{math.MaxInt64, math.MinInt64}

func (r span) including(words []uint64) span {
	low, high := r.low, r.high
	for _, word := range words {
		low, high = min(low, int64(word)), max(high, int64(word))
	}
	return span{low, high}
}

// extent is one less than the number of words in the span, so that it cannot overflow.
func (r span) extent() uint64 { return uint64(r.high - r.low) }

func (x *wordIndex) bytes() int64 { return 4*int64(len(x.direct)) + 16*int64(len(x.slots)) }

// insert handles the rows from first on, giving new keys the ids from next on.
func (x *wordIndex) insert(s *Scratch, words []uint64, ids []int32, first int, next int32) {
	if x.count == 0 {
		x.seen = emptySpan
	}
	// Room is made a block at a time, so that a table of few keys stays small.
	for from := first; from < len(words); from += blockRows {
		to, before := min(from+blockRows, len(words)), len(s.fresh)
		x.seen = x.seen.including(words[from:to])
		x.reserve(x.count + to - from)
		if x.direct != nil {
			x.insertDirect(s, words[from:to], ids[from:to], int32(from), next+int32(before))
		} else {
			x.insertHashed(s, words[from:to], ids[from:to], int32(from), next+int32(before))
		}
		x.count += len(s.fresh) - before
	}
}

// reserve makes room for the given number of keys, all within x.seen.
func (x *wordIndex) reserve(keys int) {
	size := uint64(len(x.direct))
	lowAt, extent := uint64(x.seen.low)-x.base, x.seen.extent()
	if lowAt < size && extent < size-lowAt || wordSlotsFor(keys) <= len(x.slots) {
		return
	}
	old := *x
	defer recycle.Free(old.direct)
	defer recycle.Free(old.slots)
	x.direct, x.slots = nil, nil
	if extent < uint64(directSpread*keys) {
		// Slack on both sides keeps the cost linear when keys arrive in either order.
		var below, above uint64
		if x.count > 0 {
			below, above = extent/8, extent/8
			if old.direct != nil && lowAt < size {
				above = extent
			} else if old.direct != nil {
				below = extent
			}
		}
		x.base, x.direct = uint64(x.seen.low)-below, recycle.Make[int32](int(below+extent+1+above))
	} else {
		x.slots = recycle.Make[wordSlot](wordSlotsFor(2 * keys))
	}
	for i, id := range old.direct {
		if id != 0 {
			x.place(wordSlot{old.base + uint64(i), id})
		}
	}
	for _, slot := range old.slots {
		if slot.id != 0 {
			x.place(slot)
		}
	}
}

// place stores a key that is known to be new.
func (x *wordIndex) place(slot wordSlot) {
	if x.direct != nil {
		x.direct[slot.word-x.base] = slot.id
		return
	}
	at := home(slot.word, len(x.slots))
	for x.slots[at].id != 0 {
		at = following(at, len(x.slots))
	}
	x.slots[at] = slot
}

func (x *wordIndex) insertDirect(s *Scratch, block []uint64, ids []int32, firstRow, next int32) {
	direct, base := x.direct, x.base
	if len(direct) > cachedSlots {
		var sum int32
		for _, word := range block {
			sum += direct[word-base]
		}
		s.touched = uint64(sum)
	}
	fresh, n := s.fresh[len(s.fresh):cap(s.fresh)], int32(0)
	ids = ids[:len(block)]
	// No branch depends on whether a key is new, which cannot be predicted.
	for i, word := range block {
		entry := &direct[word-base]
		id := *entry
		isNew := (id - 1) >> 31
		id |= isNew & (next + n + 1)
		*entry, ids[i], fresh[n] = id, id-1, firstRow+int32(i)
		n -= isNew
	}
	s.fresh = s.fresh[:len(s.fresh)+int(n)]
}

func (x *wordIndex) insertHashed(s *Scratch, block []uint64, ids []int32, firstRow, next int32) {
	s.searcher().run(x.slots, block, ids)
	absent, n := s.search.rows[:len(block)], 0
	for i, id := range ids {
		absent[n] = uint16(i)
		n += int(uint32(id) >> 31)
	}
	slots := x.slots
	for _, i := range absent[:n] {
		// An earlier row of the block may have taken the free slot at which the search ended.
		at, word := s.search.ends[i], block[i]
		for slots[at].id != 0 && slots[at].word != word {
			at = following(at, len(slots))
		}
		slot := &slots[at]
		if slot.id == 0 {
			next++
			*slot = wordSlot{word, next}
			s.fresh = append(s.fresh, firstRow+int32(i))
		}
		ids[i] = slot.id - 1
	}
}

func (x *wordIndex) find(s *Scratch, words []uint64, ids []int32) {
	ids = ids[:len(words)]
	if x.slots == nil {
		direct, base := x.direct, x.base
		for i, word := range words {
			id := int32(0)
			if at := word - base; at < uint64(len(direct)) {
				id = direct[at]
			}
			ids[i] = id - 1
		}
		return
	}
	for from := 0; from < len(words); from += blockRows {
		to := min(from+blockRows, len(words))
		s.searcher().run(x.slots, words[from:to], ids[from:to])
	}
}
