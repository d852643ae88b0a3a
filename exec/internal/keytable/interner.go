package keytable

import (
	"bytes"
	"hash/maphash"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

var internSeed = maphash.MakeSeed()

// unknownWord stands for a value that was never interned, so it equals no word in the table.
const unknownWord = internedTag | 1<<55

// An interner numbers byte strings.
type interner struct {
	slots taggedSlots
	data  []byte
	ends  []int
}

func (x *interner) bytes() int64 { return int64(8*len(x.slots) + cap(x.data) + 8*cap(x.ends)) }

func (x *interner) add(value []byte) uint64 {
	if 2*len(x.ends) >= len(x.slots) {
		x.slots = x.slots.grown(len(x.ends) + 1)
	}
	hash := maphash.Bytes(internSeed, value)
	at, id := x.locate(hash, value)
	if id == Missing {
		id = int32(len(x.ends))
		x.slots[at] = taggedSlot(hash, id)
		x.data = append(recycle.Reserve(x.data, len(value)), value...)
		x.ends = append(recycle.Reserve(x.ends, 1), len(x.data))
	}
	return internedTag | uint64(id)
}

func (x *interner) find(value []byte) uint64 {
	if len(x.ends) == 0 {
		return unknownWord
	}
	if _, id := x.locate(maphash.Bytes(internSeed, value), value); id != Missing {
		return internedTag | uint64(id)
	}
	return unknownWord
}

// locate returns the id of value, or Missing and the free slot where it belongs.
func (x *interner) locate(hash uint64, value []byte) (at uint64, id int32) {
	mask := uint64(len(x.slots) - 1)
	for at = hash >> 32 & mask; x.slots[at] != 0; at = (at + 1) & mask {
		if slot := x.slots[at]; slot>>32 == hash>>32 {
			id, start := slotID(slot), 0
			if id > 0 {
				start = x.ends[id-1]
			}
			if bytes.Equal(x.data[start:x.ends[id]], value) {
				return at, id
			}
		}
	}
	return at, Missing
}
