package keys

import (
	"context"
	"math/bits"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

const (
	insertionRows  = 24
	radixBits      = 10
	workPerContext = 1 << 16 // rows handled between looks at the context
)

// A radixSorter orders ranges of rows by the words beside them, stably.
type radixSorter struct {
	words, spareWords []uint64
	rows, spareRows   []int32

	ctx     context.Context
	work    int
	stopped bool
}

func newRadixSorter(ctx context.Context, n int) radixSorter {
	s := radixSorter{
		ctx:   ctx,
		words: recycle.Dirty[uint64](n), spareWords: recycle.Dirty[uint64](n),
		rows: make([]int32, n), spareRows: recycle.Dirty[int32](n),
	}
	for i := range s.rows {
		s.rows[i] = int32(i)
	}
	return s
}

// release frees all but the rows.
func (s *radixSorter) release() {
	recycle.Free(s.words)
	recycle.Free(s.spareWords)
	recycle.Free(s.spareRows)
}

// cancelled counts rows about to be handled, and reports whether to give up.
func (s *radixSorter) cancelled(rows int) bool {
	if s.work += rows; s.work >= workPerContext {
		s.work, s.stopped = 0, s.ctx.Err() != nil
	}
	return s.stopped
}

// partition moves the rows that go first to the front of a range, and returns where the others start.
func (s *radixSorter) partition(from, to int, goesFirst func(row int32) bool) int {
	split, later := from, s.spareRows[:0]
	for _, row := range s.rows[from:to] {
		if goesFirst(row) {
			s.rows[split] = row
			split++
		} else {
			later = append(later, row)
		}
	}
	copy(s.rows[split:], later)
	return split
}

func (s *radixSorter) sortByWords(from, to int) {
	words, rows := s.words[from:to], s.rows[from:to]
	if len(words) <= insertionRows {
		insertionSort(words, rows)
		return
	}
	low, high, previous, descents := words[0], words[0], words[0], uint64(0)
	for _, word := range words {
		_, descent := bits.Sub64(word, previous, 0)
		low, high, previous, descents = min(low, word), max(high, word), word, descents|descent
	}
	if descents == 0 || s.cancelled(len(words)) {
		return
	}
	// The buckets divide only the span that the words cover, and are no more than the rows.
	width := min(radixBits, bits.Len(uint(len(words)))-1)
	shift := uint(max(bits.Len64(high-low)-width, 0)) & 63
	var counts [1 << radixBits]int32
	ends := counts[:1<<width]
	for _, word := range words {
		ends[(word-low)>>shift]++
	}
	var total int32
	for bucket, count := range ends {
		ends[bucket], total = total, total+count
	}
	spareWords, spareRows := s.spareWords[:len(words)], s.spareRows[:len(words)]
	for i, word := range words {
		at := &ends[(word-low)>>shift]
		spareWords[*at], spareRows[*at] = word, rows[i]
		*at++
	}
	copy(words, spareWords)
	copy(rows, spareRows)
	if shift == 0 {
		return
	}
	var start int32
	for _, end := range ends {
		if end-start > insertionRows {
			s.sortByWords(from+int(start), from+int(end))
		} else if end-start > 1 {
			insertionSort(words[start:end], rows[start:end])
		}
		start = end
	}
}

func insertionSort(words []uint64, rows []int32) {
	rows = rows[:len(words)]
	for i := 1; i < len(words); i++ {
		word, row, at := words[i], rows[i], i
		for ; at > 0 && words[at-1] > word; at-- {
			words[at], rows[at] = words[at-1], rows[at-1]
		}
		words[at], rows[at] = word, row
	}
}
