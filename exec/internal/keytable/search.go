package keytable

import "math"

// wordSlotsFor returns the size of a hash table that is full at the given number of keys. One that
// outgrows the cache is kept fuller, since its time goes to page faults and misses, not collisions.
func wordSlotsFor(keys int) int {
	return int(min(max(8*int64(keys)/5, min(4*int64(keys), cachedSlots))+1, math.MaxUint32))
}

// home turns a word into a slot by its hash's top bits, so that growing a table reads and writes in order.
func home(word uint64, slots int) uint32 { return uint32(mix(word) >> 32 * uint64(slots) >> 32) }

func following(at uint32, slots int) uint32 {
	if at++; at == uint32(slots) {
		return 0
	}
	return at
}

// A blockSearch looks up a block of words in a hash table.
//
// All searches advance together, a slot at a time. Each step first fetches its slots, in a loop so
// short that the cache misses overlap, and then judges them with no branch that could be guessed wrong.
// Indexes are taken modulo blockRows only to spare the bounds checks.
type blockSearch struct {
	ends    [blockRows]uint32 // the slot that each row has reached
	rows    [blockRows]uint16 // those still searching
	fetched [blockRows]wordSlot
}

func (s *Scratch) searcher() *blockSearch {
	if s.search == nil {
		s.search = new(blockSearch)
	}
	return s.search
}

// run sets the ids of at most blockRows words.
func (b *blockSearch) run(slots []wordSlot, words []uint64, ids []int32) {
	b.findHomes(words, len(slots))
	b.fetchHomes(slots, len(words))
	for n := b.judgeHomes(words, ids); n > 0; n = b.judgeNext(words, ids, n) {
		b.fetchNext(slots, n)
	}
}

// The steps are not inlined, so that each has the registers to itself.
//
//go:noinline
func (b *blockSearch) findHomes(words []uint64, slots int) {
	ends := b.ends[:len(words)]
	for i, word := range words {
		ends[i] = home(word, slots)
	}
}

//go:noinline
func (b *blockSearch) fetchHomes(slots []wordSlot, n int) {
	for i, at := range b.ends[:n] {
		b.fetched[i] = slots[at]
	}
}

//go:noinline
func (b *blockSearch) fetchNext(slots []wordSlot, n uint) {
	rows := b.rows[:n]
	for _, row := range rows {
		b.ends[row%blockRows] = following(b.ends[row%blockRows], len(slots))
	}
	for i, row := range rows {
		b.fetched[i] = slots[b.ends[row%blockRows]]
	}
}

//go:noinline
func (b *blockSearch) judgeHomes(words []uint64, ids []int32) (searching uint) {
	ids = ids[:len(words)]
	for i, slot := range b.fetched[:len(words)] {
		ids[i], b.rows[searching%blockRows] = slot.id-1, uint16(i)
		searching += slot.holdsOther(words[i])
	}
	return searching
}

//go:noinline
func (b *blockSearch) judgeNext(words []uint64, ids []int32, n uint) (searching uint) {
	for i, row := range b.rows[:n] {
		slot := b.fetched[i]
		ids[row], b.rows[searching%blockRows] = slot.id-1, row
		searching += slot.holdsOther(words[row])
	}
	return searching
}

// holdsOther returns 1 if the slot is taken by another word, and otherwise 0.
func (slot wordSlot) holdsOther(word uint64) uint {
	difference := slot.word ^ word
	return uint((difference | -difference) & uint64(-int64(slot.id)) >> 63)
}
