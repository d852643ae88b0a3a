package exec_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func readerOf(batches ...arrow.RecordBatch) array.RecordReader {
	return must(array.NewRecordReader(batches[0].Schema(), batches))
}

func splitAt(at ...int64) layout.Layout {
	return must(layout.NewRange(layout.Ordering{{}}, points(at...)...))
}

func TestAnExchangeTakesKeysOfEveryType(t *testing.T) {
	for _, arr := range columntest.EveryType(t, 50) {
		canonical, err := plan.CanonicalType(arr.DataType())
		if err != nil {
			continue // neither unions nor decimals of 50 digits can be keys
		}
		targets := []layout.Layout{must(layout.NewSampled(layout.Ordering{{}}, 3))}
		if id := canonical.ID(); id != arrow.FLOAT32 { // Spark has no float16, and no hash of one
			targets = append(targets, must(layout.NewHash(3, canonical)))
		}
		for _, to := range targets {
			batch := columntest.Batch(arr)
			opts := exec.Options{Allocator: columntest.Allocator(t), MemoryLimit: 2000, SpillDir: t.TempDir()}
			x := must(exec.NewExchange(t.Context(), []array.RecordReader{readerOf(batch), readerOf(batch)}, exec.ExchangeSpec{Keys: []int{0}, To: to}, opts))
			var got []string
			home := map[string]int{}
			for p, out := range x.Outputs() {
				for out.Next() {
					for _, row := range columntest.Rows(t, out.RecordBatch().Column(0)) {
						if first, seen := home[row]; seen && first != p {
							t.Errorf("%s to %v: %s is in partitions %d and %d", arr.DataType(), to, row, first, p)
						}
						got, home[row] = append(got, row), p
					}
				}
				if out.Err() != nil {
					t.Errorf("%s to %v: %v", arr.DataType(), to, out.Err())
				}
			}
			x.Close()
			if want := slices.Sorted(slices.Values(slices.Repeat(columntest.Rows(t, arr), 2))); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("%s to %v: the rows differ", arr.DataType(), to)
			}
		}
	}
}

func TestAnExchangesOutputEndsWhileAnUnrelatedInputStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		resume := make(chan struct{})
		stalled := array.ReaderFromIter(keySchema, func(func(arrow.RecordBatch, error) bool) { <-resume })
		defer stalled.Release()
		inputs := []array.RecordReader{stalled, readerOf(keyBatch(memory.DefaultAllocator, []int64{25, 12}))}
		x := must(exec.NewExchange(ctx, inputs, exec.ExchangeSpec{Keys: []int{0}, From: splitAt(10), To: splitAt(5, 10, 20)}, exec.Options{Parallelism: 1}))
		defer x.Close()
		defer close(resume)
		first := make(chan error)
		go func() {
			_, err := readKeys(x.Outputs()[0])
			first <- err
		}()
		synctest.Wait()
		if got := must(readKeys(x.Outputs()[3])); !slices.Equal(got, []int64{25}) {
			t.Errorf("got %v", got)
		}
		if cancel(); !errors.Is(<-first, context.Canceled) {
			t.Error("cancelling did not end the stalled output")
		}
	})
}

func TestClosingAnExchangeReleasesWhatWasNotRead(t *testing.T) {
	mem := columntest.Allocator(t)
	var inputs []array.RecordReader
	for range 3 {
		batch := keyBatch(mem, sequence(0, 100))
		inputs = append(inputs, readerOf(batch))
		batch.Release()
	}
	x := must(exec.NewExchange(t.Context(), inputs, exec.ExchangeSpec{To: must(layout.NewRoundRobin(4))}, exec.Options{Allocator: mem}))
	for _, in := range inputs {
		in.Release()
	}
	x.Outputs()[1].Release()
	if !x.Outputs()[0].Next() {
		t.Error("no rows")
	}
	x.Close()
	x.Close()
}

func TestExchangesThatAreRefused(t *testing.T) {
	ints, texts := readerOf(keyBatch(memory.DefaultAllocator, nil)), readerOf(columntest.Batch(columntest.FromJSON(t, arrow.BinaryTypes.String, `[]`)))
	for want, c := range map[string]struct {
		inputs []array.RecordReader
		spec   exec.ExchangeSpec
	}{
		"at least one input":          {nil, exec.ExchangeSpec{To: layout.Single{}}},
		"needs a target":              {[]array.RecordReader{ints}, exec.ExchangeSpec{}},
		"is utf8, not int64":          {[]array.RecordReader{ints, texts}, exec.ExchangeSpec{To: layout.Single{}}},
		"0 key columns":               {[]array.RecordReader{ints}, exec.ExchangeSpec{To: splitAt(1)}},
		"not among the 1 columns":     {[]array.RecordReader{ints}, exec.ExchangeSpec{Keys: []int{1}, To: splitAt(1)}},
		"but there are 1 inputs":      {[]array.RecordReader{ints}, exec.ExchangeSpec{Keys: []int{0}, From: splitAt(1), To: splitAt(1)}},
		"not fit a key of type":       {[]array.RecordReader{texts}, exec.ExchangeSpec{Keys: []int{0}, To: splitAt(1)}},
		"but the layout hashes int32": {[]array.RecordReader{ints}, exec.ExchangeSpec{Keys: []int{0}, To: must(layout.NewHash(2, arrow.PrimitiveTypes.Int32))}},
	} {
		_, err := exec.NewExchange(t.Context(), c.inputs, c.spec, exec.Options{})
		expectError(t, err, want)
	}
}
