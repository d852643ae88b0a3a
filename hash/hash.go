package hash

import (
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

//go:generate go run -C internal/asmgen . -out ../../avx2_gen_amd64.s -stubs ../../avx2_gen_amd64.go -pkg hash
//go:generate go run -C internal/asmgen . -xxh64 -out ../../xxh64_gen_amd64.s -stubs ../../xxh64_gen_amd64.go -pkg hash

// Seed is the value that Spark starts every row from.
const Seed = 42

// Murmur3 folds row i of each column, in order, into hashes[i]. With every hash
// set to [Seed] beforehand, int32(hashes[i]) is Spark's hash(cols...).
//
// An unsupported type, or a column whose length is not len(hashes), is an error
// that leaves hashes as they were. An offset or index that points outside its
// array is an error too, but may be found after some hashes have changed.
func Murmur3(hashes []uint32, cols ...arrow.Array) error {
	return fastestMurmur3.fold(hashes, cols)
}

// XXH64 is [Murmur3] for Spark's xxhash64(cols...), which is int64(hashes[i]).
func XXH64(hashes []uint64, cols ...arrow.Array) error {
	return fastestXXH64.fold(hashes, cols)
}

// state is the running hash of a row.
type state interface{ uint32 | uint64 }

// kernels is one implementation of one hash function. Every leaf type comes down
// to 4 bytes, 8 bytes or a byte string.
type kernels[H state] struct {
	// width is the multiple of lanes at which the kernels are fastest.
	width int
	// minLanes is the fewest lanes for which a pass over any elements beats finishing each row alone.
	minLanes int
	// passLanes is the most lanes in a pass over list elements. With fewer, the rows' elements stay
	// nearer in the cache from one pass to the next; with more, more strings share a length.
	passLanes int

	// These fold count consecutive values into each live lane.
	ints  func(h []H, values []uint32, at selection, count int)
	longs func(h []H, values []uint64, at selection, count int)
	// shortStrings folds one string into each live lane that it can, and sets the others in s.rest.
	shortStrings func(s *leafScratch, h []H, column *node, at selection)
	// someStrings, which may be nil, is shortStrings for a tiny batch with no scratch. It returns a bit for each row left.
	someStrings func(h []H, offsets []int32, data []byte) (rest uint64)
	// spans folds each span into its lane.
	spans func(s *leafScratch, h []H, spans []span)

	// warm starts to bring b into the cache.
	warm func(b []byte)

	walkers sync.Pool
}

func (k *kernels[H]) fold(hashes []H, cols []arrow.Array) error {
	if len(cols) == 1 && k.foldFlat(hashes, cols[0]) {
		return nil
	}
	w, ok := k.walkers.Get().(*walker[H])
	if !ok {
		w = &walker[H]{kernels: k}
	}
	err := w.foldColumns(hashes, cols)
	w.reset()
	k.walkers.Put(w)
	return err
}

func (w *walker[H]) foldColumns(hashes []H, cols []arrow.Array) error {
	for c, col := range cols {
		if col == nil {
			return fmt.Errorf("hash: column %d is nil", c)
		}
		data := col.Data()
		if data.Len() != len(hashes) {
			return fmt.Errorf("hash: length mismatch: column %d has %d rows, but there are %d hashes", c, data.Len(), len(hashes))
		}
		root, err := w.tree.describe(data, 0, len(hashes))
		if err != nil {
			return fmt.Errorf("hash: column %d: %w", c, err)
		}
		w.roots = append(w.roots, root)
	}
	for c, root := range w.roots {
		w.foldColumn(root, hashes)
		if w.err != nil {
			return fmt.Errorf("hash: column %d: %w", c, w.err)
		}
	}
	return nil
}
