package keytable

import "github.com/unshuffle-go/unshuffle/internal/kernel/recycle"

// A tupleIndex numbers keys of several words.
type tupleIndex struct {
	slots  taggedSlots
	width  int
	tuples []uint64 // width words for each id
}

func (x *tupleIndex) bytes() int64 { return 8 * int64(len(x.slots)+cap(x.tuples)) }

func (x *tupleIndex) len() int { return len(x.tuples) / max(x.width, 1) }

func (s *Scratch) hashTuples(words [][]uint64) []uint64 {
	hashes := resize(s.hashes, len(words[0]))
	s.hashes = hashes
	clear(hashes)
	for _, column := range words {
		for i, word := range column[:len(hashes)] {
			hashes[i] = mix(hashes[i] + word)
		}
	}
	return hashes
}

func (x *tupleIndex) insert(s *Scratch, words [][]uint64, ids []int32) {
	if len(words) != x.width {
		x.widen(len(words))
	}
	hashes, next := s.hashTuples(words), int32(x.len())
	for from := 0; from < len(ids); from += blockRows {
		to := min(from+blockRows, len(ids))
		x.reserve(to - from)
		x.slots.touch(s, hashes[from:to])
		for i := from; i < to; i++ {
			at, id := x.locate(hashes[i], words, i)
			if id == Missing {
				id, next = next, next+1
				x.slots[at] = taggedSlot(hashes[i], id)
				for _, column := range words {
					x.tuples = append(x.tuples, column[i])
				}
				s.fresh = append(s.fresh, int32(i))
			}
			ids[i] = id
		}
	}
}

// reserve makes room for n more keys.
func (x *tupleIndex) reserve(n int) {
	if keys := x.len() + n; 2*keys > len(x.slots) {
		x.slots = x.slots.grown(keys)
	}
	x.tuples = recycle.Reserve(x.tuples, n*x.width)
}

// widen appends zero words to every key, when the first null brings masks.
func (x *tupleIndex) widen(width int) {
	tuples := recycle.Make[uint64](x.len() * width)
	clear(x.slots)
	for id := range x.len() {
		tuple := tuples[id*width:][:width]
		copy(tuple, x.tuples[id*x.width:][:x.width])
		var hash uint64
		for _, word := range tuple {
			hash = mix(hash + word)
		}
		x.slots.place(taggedSlot(hash, int32(id)))
	}
	recycle.Free(x.tuples)
	x.tuples, x.width = tuples, width
}

func (x *tupleIndex) find(s *Scratch, words [][]uint64, ids []int32) {
	words, masks := words[:x.width], words[x.width:]
	hashes := s.hashTuples(words)
	for from := 0; from < len(ids); from += blockRows {
		to := min(from+blockRows, len(ids))
		x.slots.touch(s, hashes[from:to])
		for i := from; i < to; i++ {
			_, ids[i] = x.locate(hashes[i], words, i)
		}
	}
	// A table without masks holds no null.
	for _, mask := range masks {
		for i, nulls := range mask {
			if nulls != 0 {
				ids[i] = Missing
			}
		}
	}
}

// locate returns the id of a row's key, or Missing and the free slot where it belongs.
func (x *tupleIndex) locate(hash uint64, words [][]uint64, row int) (at uint64, id int32) {
	slots := x.slots
	mask := uint64(len(slots) - 1)
candidates:
	for at = hash >> 32 & mask; slots[at] != 0; at = (at + 1) & mask {
		if slots[at]>>32 != hash>>32 {
			continue
		}
		id = slotID(slots[at])
		tuple := x.tuples[int(id)*len(words):][:len(words)]
		for k, column := range words {
			if tuple[k] != column[row] {
				continue candidates
			}
		}
		return at, id
	}
	return at, Missing
}
