package keytable

import (
	"math/bits"
	"math/rand/v2"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// The seed is random so that no input is slow every time. Ids never depend on it.
var wordSeed = rand.Uint64()

// mix spreads every bit of a word over the result. One round leaves evenly spaced keys in clusters.
func mix(word uint64) uint64 {
	high, low := bits.Mul64(word^wordSeed, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}

// A table with more than cachedSlots slots is read a block of rows at a time: one pass with no
// branch loads each row's first slot, so that the misses overlap, and a second does the work.
const (
	cachedSlots = 1 << 14
	blockRows   = 512
)

// slotsFor returns a power of two that leaves at least half the slots free.
func slotsFor(keys int) int { return 1 << bits.Len(uint(max(2*keys, 16)-1)) }

// taggedSlots is an open-addressed table whose keys are kept elsewhere. A slot holds the top half
// of a hash, which also picks its place, over an id plus one; so a free slot is zero.
type taggedSlots []uint64

func taggedSlot(hash uint64, id int32) uint64 { return hash>>32<<32 | uint64(id+1) }

func slotID(slot uint64) int32 { return int32(slot) - 1 }

// grown returns a copy with room for the given number of keys, and frees the original.
func (old taggedSlots) grown(keys int) taggedSlots {
	defer recycle.Free(old)
	slots := taggedSlots(recycle.Make[uint64](slotsFor(keys)))
	for _, slot := range old {
		if slot != 0 {
			slots.place(slot)
		}
	}
	return slots
}

// place stores a slot whose key is known to be new.
func (t taggedSlots) place(slot uint64) {
	mask := uint64(len(t) - 1)
	at := slot >> 32 & mask
	for t[at] != 0 {
		at = (at + 1) & mask
	}
	t[at] = slot
}

func (t taggedSlots) touch(s *Scratch, hashes []uint64) {
	if len(t) <= cachedSlots {
		return
	}
	var sum uint64
	for _, hash := range hashes {
		sum += t[hash>>32&uint64(len(t)-1)]
	}
	s.touched = sum
}
