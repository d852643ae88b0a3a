package summary

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/cespare/xxhash/v2"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

const (
	sampleRows  = 16 << 10
	sampleBytes = 64 << 20
)

// A sample gives each row a random priority that depends only on its position, and keeps the rows with the lowest.
type sample struct {
	sync.Mutex
	schema          *arrow.Schema
	wholeRows, seen int64
	// Rows at or above the threshold can no longer be among the lowest.
	threshold uint64
	batches   []arrow.RecordBatch
	rows      []sampledRow // of the batches, end to end
	bytes     int64
}

type sampledRow struct {
	priority uint64
	bytes    int64 // the mean of the batch that it came from
}

func newSample(schema *arrow.Schema, wholeRows int64) *sample {
	return &sample{schema: schema, wholeRows: wholeRows, threshold: math.MaxUint64}
}

// add takes a batch whose first row has the given position.
func (s *sample) add(batch arrow.RecordBatch, first uint64) error {
	if batch.NumRows() == 0 {
		return nil
	}
	bytes := column.Size(batch) / batch.NumRows()
	s.Lock()
	defer s.Unlock()
	var chosen []int32
	for row := range int32(batch.NumRows()) {
		if priority := priorityOf(first + uint64(row)); priority < s.threshold {
			chosen, s.rows = append(chosen, row), append(s.rows, sampledRow{priority, bytes})
		}
	}
	s.seen, s.bytes = s.seen+batch.NumRows(), s.bytes+bytes*int64(len(chosen))
	if len(chosen) > 0 {
		taken, err := column.TryTakeBatch(memory.NewGoAllocator(), batch, chosen)
		if err != nil {
			return err
		}
		s.batches = append(s.batches, array.NewRecordBatch(s.schema, taken.Columns(), taken.NumRows()))
	}
	if int64(len(s.rows)) > 2*s.capacity() || s.bytes > 2*sampleBytes {
		return s.trim()
	}
	return nil
}

func (s *sample) capacity() int64 {
	if s.seen <= s.wholeRows {
		return max(s.wholeRows, sampleRows)
	}
	return sampleRows
}

// trim leaves one batch of the rows that fit, by ascending priority.
func (s *sample) trim() error {
	order := make([]int32, len(s.rows))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(s.rows[a].priority, s.rows[b].priority) })
	var kept []sampledRow
	s.bytes = 0
	for _, i := range order {
		row := s.rows[i]
		if int64(len(kept)) == s.capacity() || len(kept) > 0 && s.bytes+row.bytes > sampleBytes {
			s.threshold = row.priority
			break
		}
		kept, s.bytes = append(kept, row), s.bytes+row.bytes
	}
	all, err := column.ConcatBatches(memory.NewGoAllocator(), s.schema, s.batches)
	if err != nil {
		return err
	}
	all, err = column.TryTakeBatch(memory.NewGoAllocator(), all, order[:len(kept)])
	s.batches, s.rows = []arrow.RecordBatch{all}, kept
	return err
}

func (s *sample) finish() (arrow.RecordBatch, error) {
	if err := s.trim(); err != nil {
		return nil, err
	}
	column.CountNulls(s.batches[0]) // queries share it
	return s.batches[0], nil
}

func priorityOf(position uint64) uint64 {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], position)
	return xxhash.Sum64(bytes[:])
}
