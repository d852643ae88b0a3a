package runtimefilter

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
)

// A filter that passes more than mostPassed of sampleRows rows is not worth testing. It rests, for twice as many rows
// each time, and is then tried again, since rows are often clustered.
const (
	sampleRows = 4096
	mostPassed = 0.9
	firstRest  = 16 * sampleRows
)

// A Test is one filter at one partition of its receiver.
type Test struct {
	// Set is nil if the filter is off.
	Set  *keyset.Set
	Keys exchange.KeyFunc
	// Steady tests every row, however many pass.
	Steady bool
	// Passed is told how many rows of each batch pass this test and those before it.
	Passed func(rows int)

	tested, passed int
	rest, lastRest int
}

// A Receiver applies filters one after another, and copies the rows that remain once.
type Receiver struct {
	Tests   []Test
	scratch keyset.Scratch
	kept    []int32
}

// Apply returns the rows of a batch that pass.
func (r *Receiver) Apply(mem memory.Allocator, batch arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	rows := r.scratch.All(int(batch.NumRows()))
	for i := range r.Tests {
		t := &r.Tests[i]
		if t.Set != nil && len(rows) > 0 && !t.rests(len(rows)) {
			if rows, err = r.test(t, batch, rows); err != nil {
				return nil, err
			}
		}
		t.Passed(len(rows))
	}
	if len(rows) == int(batch.NumRows()) {
		batch.Retain()
		return batch, nil
	}
	return column.TryTakeBatch(mem, batch, rows)
}

func (r *Receiver) test(t *Test, batch arrow.RecordBatch, rows []int32) ([]int32, error) {
	cols, err := t.Keys(batch)
	if err != nil {
		return nil, err
	}
	defer column.Release(cols)
	kept, err := t.Set.Select(&r.scratch, cols, rows, &r.kept)
	t.record(len(rows), len(kept))
	return kept, err
}

func (t *Test) rests(rows int) bool {
	if t.rest <= 0 {
		return false
	}
	t.rest -= rows
	return true
}

func (t *Test) record(tested, passed int) {
	if t.tested, t.passed = t.tested+tested, t.passed+passed; t.tested < sampleRows || t.Steady {
		return
	}
	if float64(t.passed) > mostPassed*float64(t.tested) {
		t.rest = max(firstRest, 2*t.lastRest)
	}
	t.tested, t.passed, t.lastRest = 0, 0, max(t.rest, 0)
}
