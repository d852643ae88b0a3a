package keytable

import (
	"context"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

const (
	// rankSpread is how many bits a rankIndex may have for each key. It is then about the size of a hash table.
	rankSpread = 128
	// smallExtent is an extent whose rankIndex stays in the cache, however few its keys.
	smallExtent = 1 << 17
	// buildRows is how many rows Build handles between looks at its context.
	buildRows = 1 << 14
)

// Build returns the table of keys that are all known at once, and sets ids[i] to the id of row i.
// Nothing may be inserted afterwards. It calls fits with the table's size as that grows, and stops at an error.
func Build(ctx context.Context, cols []arrow.Array, ids []int32, fits func(bytes int64) error) (*Table, error) {
	t, s := New(), new(Scratch)
	if len(cols) == 1 && len(ids) > 0 && isInteger(cols[0].DataType()) {
		if err := s.reduce(cols, nil); err != nil {
			return nil, err
		}
		if t.rank(s, cols[0], ids) {
			return t, fits(t.Bytes())
		}
		// With repeated keys, a table that grows may fit where one sized for every row does not.
		if slots := wordSlotsFor(len(ids)); fits(16*int64(slots)) == nil {
			t.single.slots = recycle.Make[wordSlot](slots)
		}
	}
	for from := 0; from < len(ids); from += buildRows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := t.insertRange(s, cols, ids, from, min(from+buildRows, len(ids))); err != nil {
			return nil, err
		}
		if err := fits(t.Bytes()); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Table) insertRange(s *Scratch, cols []arrow.Array, ids []int32, from, to int) error {
	slices := make([]arrow.Array, len(cols))
	for k, col := range cols {
		slices[k] = array.NewSlice(col, int64(from), int64(to))
		defer slices[k].Release()
	}
	_, err := t.Insert(s, slices, ids[from:to])
	return err
}

func isInteger(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP
}

// A rankIndex has a bit for every word in a span, and a key's id is the number of set bits before
// its own. At two bits a word it stays in the cache where a hash table would not, and a miss costs
// no more than a hit.
type rankIndex struct {
	base   uint64
	blocks []rankBlock // ends with an empty block, which words outside the span read
}

type rankBlock struct {
	bits   uint32
	before int32
}

func (x *rankIndex) bytes() int64 {
	if x == nil {
		return 0
	}
	return 8 * int64(len(x.blocks))
}

// rank indexes the words in s, unless they lie too far apart.
func (t *Table) rank(s *Scratch, col arrow.Array, ids []int32) bool {
	present, nulls := s.words[0], keys.ValidityOf(col)
	if nulls.HasNulls() {
		present = make([]uint64, 0, len(ids))
		for i, word := range s.words[0] {
			if !nulls.IsNull(i) {
				present = append(present, word)
			}
		}
	}
	seen := emptySpan.including(present)
	if seen.extent() > max(rankSpread*uint64(len(present)), smallExtent) {
		return false
	}
	base, blocks := uint64(seen.low), make([]rankBlock, seen.extent()/32+2)
	for _, word := range present {
		blocks[(word-base)/32].bits |= 1 << ((word - base) % 32)
	}
	for i := range blocks {
		blocks[i].before = t.count
		t.count += int32(bits.OnesCount32(blocks[i].bits))
	}
	t.ranked = &rankIndex{base, blocks}
	t.ranked.find(s.words[0], ids)
	if len(present) < len(ids) {
		t.nullID = t.count
		t.count++
		SetWhereNull(ids, col, t.nullID)
	}
	return true
}

func (x *rankIndex) find(words []uint64, ids []int32) {
	base, blocks := x.base, x.blocks
	last := uint64(len(blocks) - 1)
	ids = ids[:len(words)]
	for i, word := range words {
		at := word - base
		block := blocks[min(at/32, last)]
		upTo := block.bits << (^at % 32) // the key's own bit is now the top one
		ids[i] = (block.before+int32(bits.OnesCount32(upTo)))&(int32(upTo)>>31) - 1
	}
}
