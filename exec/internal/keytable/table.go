// Package keytable numbers the distinct keys of Arrow columns, for joins and groups.
//
// Every key column is first reduced to one 64-bit word a row, equal exactly when the keys are: a
// number or a short string is its own word, and anything longer is interned. So one set of tight
// loops serves every type, and keys that lie close together are looked up without hashing.
package keytable

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// Missing is the id of a key that a table does not hold.
const Missing = -1

// ErrFull reports more distinct keys than ids.
var ErrFull = errors.New("more than 2,147,483,647 distinct keys in one partition: use more partitions")

// A Table gives each distinct key an id, counting from 0. A null equals a null. Any number of
// goroutines may call Find, each with its own Scratch, while none inserts.
type Table struct {
	interned interner
	single   wordIndex  // for one key column
	compound tupleIndex // for several
	ranked   *rankIndex // in place of single, in some tables made by Build
	nullID   int32      // of a single key column's null
	count    int32
}

// New returns an empty table. Every call on it must pass columns of the same types.
func New() *Table { return &Table{nullID: Missing} }

// Scratch is working memory that calls reuse. The zero value is ready.
type Scratch struct {
	words   [][]uint64
	buffers [][]uint64
	hashes  []uint64
	encoded []byte
	fresh   []int32
	search  *blockSearch
	touched uint64 // keeps the compiler from dropping loads whose purpose is to fill the cache
}

// Release frees the memory for reuse, and leaves s ready.
func (s *Scratch) Release() {
	for _, buffer := range s.buffers {
		recycle.Free(buffer)
	}
	recycle.Free(s.hashes)
	recycle.Free(s.fresh)
	*s = Scratch{}
}

// Len returns the number of ids given out.
func (t *Table) Len() int { return int(t.count) }

// Bytes returns the memory that the table holds.
func (t *Table) Bytes() int64 {
	return t.interned.bytes() + t.single.bytes() + t.compound.bytes() + t.ranked.bytes()
}

// Release frees the table's memory for reuse, and leaves it empty.
func (t *Table) Release() {
	recycle.Free(t.interned.slots)
	recycle.Free(t.interned.data)
	recycle.Free(t.interned.ends)
	recycle.Free(t.single.direct)
	recycle.Free(t.single.slots)
	recycle.Free(t.compound.slots)
	recycle.Free(t.compound.tuples)
	*t = *New()
}

// Insert sets ids[i] to the id of row i of cols, adding the keys that are new. It returns one row
// for each new id, in the order of the ids, valid until s is used again.
func (t *Table) Insert(s *Scratch, cols []arrow.Array, ids []int32) (fresh []int32, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	if int(t.count) > math.MaxInt32-len(ids) {
		return nil, ErrFull
	}
	if err := s.reduce(cols, t.interned.add); err != nil {
		return nil, err
	}
	s.fresh = resize(s.fresh, len(ids)+1)[:0]
	if len(cols) == 1 {
		t.insertSingle(s, keys.ValidityOf(cols[0]), ids)
	} else {
		t.compound.insert(s, s.withNullMasks(cols, t.compound.width), ids)
	}
	t.count += int32(len(s.fresh))
	return s.fresh, nil
}

func (t *Table) insertSingle(s *Scratch, nulls keys.Validity, ids []int32) {
	if !nulls.HasNulls() {
		t.single.insert(s, s.words[0], ids, 0, t.count)
		return
	}
	// A null row repeats the word before it, which adds no key and keeps the loops free of tests.
	words, first := s.writable(0), 0
	for first < len(ids) && nulls.IsNull(first) {
		first++
	}
	for i := first + 1; i < len(ids); i++ {
		if nulls.IsNull(i) {
			words[i] = words[i-1]
		}
	}
	if first < len(ids) {
		t.single.insert(s, words, ids, first, t.count)
	}
	for i := range ids {
		if nulls.IsNull(i) {
			if t.nullID == Missing {
				t.nullID = t.count + int32(len(s.fresh))
				s.fresh = append(s.fresh, int32(i))
			}
			ids[i] = t.nullID
		}
	}
}

// Find sets ids[i] to the id of row i of cols, or to Missing.
func (t *Table) Find(s *Scratch, cols []arrow.Array, ids []int32) error {
	if t.count == 0 || len(ids) == 0 {
		for i := range ids {
			ids[i] = Missing
		}
		return nil
	}
	if err := s.reduce(cols, t.interned.find); err != nil {
		return err
	}
	switch {
	case len(cols) > 1:
		t.compound.find(s, s.withNullMasks(cols, t.compound.width), ids)
		return nil
	case t.ranked != nil:
		t.ranked.find(s.words[0], ids)
	default:
		t.single.find(s, s.words[0], ids)
	}
	SetWhereNull(ids, cols[0], t.nullID)
	return nil
}

// SetWhereNull sets ids[i] to id where row i of col is null.
func SetWhereNull(ids []int32, col arrow.Array, id int32) {
	keys.Fill(ids, keys.ValidityOf(col), id)
}

// resize returns a slice of n elements with undefined content, in s if it has room.
func resize[T int32 | uint64](s []T, n int) []T {
	return recycle.Reserve(s[:0], n)[:n]
}
