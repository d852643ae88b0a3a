package runtimefilter

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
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

// Test returns the test of a set at one partition of its receiver. keys reads the given columns.
// A steady test is applied to every row, however many pass.
func Test(set *keyset.Set, keys exchange.KeyFunc, steady bool, columns []int, harmless bool) sieve.Test {
	test := sieve.Test{Columns: columns, Harmless: harmless, Select: func(batch arrow.RecordBatch, buffer []int32) ([]int32, error) {
		cols, err := keys(batch)
		if err != nil {
			return nil, err
		}
		defer column.Release(cols)
		return set.Select(cols, &buffer)
	}}
	if !steady {
		t := new(trial)
		test.Rests, test.Tested = t.rests, t.record
	}
	return test
}

// A trial is how a filter has done lately.
type trial struct {
	tested, passed int
	rest, lastRest int
}

func (t *trial) rests(rows int) bool {
	if t.rest <= 0 {
		return false
	}
	t.rest -= rows
	return true
}

func (t *trial) record(tested, passed int) {
	if t.tested, t.passed = t.tested+tested, t.passed+passed; t.tested < sampleRows {
		return
	}
	if float64(t.passed) > mostPassed*float64(t.tested) {
		t.rest = max(firstRest, 2*t.lastRest)
	}
	t.tested, t.passed, t.lastRest = 0, 0, max(t.rest, 0)
}
