package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/csv"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
)

func TestSpillReturnsEveryTypeInAnyOrder(t *testing.T) {
	dir := t.TempDir()
	spill := NewSpill(columntest.Allocator(t), dir)
	arrs := columntest.EveryType(t, 20)
	for _, arr := range slices.Clone(arrs) {
		arrs = append(arrs, array.NewSlice(arr, 2, 2))
	}
	var handles []*Spilled
	for _, arr := range arrs {
		h, err := spill.Write(columntest.Batch(arr))
		if err != nil {
			t.Fatal(err)
		}
		handles = append(handles, h)
	}
	for i, h := range slices.Backward(handles) {
		batch, err := spill.Read(h)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := columntest.Rows(t, batch.Column(0)), columntest.Rows(t, arrs[i]); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", arrs[i].DataType(), got, want)
		}
		batch.Release()
	}
	spill.Close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestBudget(t *testing.T) {
	b := NewBudget(2048)
	if !b.TryHold(2000) || b.TryHold(100) {
		t.Error("spillable bytes must fit the limit")
	}
	if err := b.Pin(2000); err != nil {
		t.Errorf("bytes that can spill must not fail a join: %v", err)
	}
	if err := b.Pin(100); err == nil || !strings.HasPrefix(err.Error(), "does not fit in memory_limit (2KB)") {
		t.Errorf("got %v", err)
	}
	b.Free(2000)
	if b.TryHold(100) {
		t.Error("pinned bytes must count against spillable ones")
	}
	b.Unpin(2000)
	if b.Used() != 0 {
		t.Errorf("%d bytes are left", b.Used())
	}
}

func TestATruncatedReaderIsNotAnEnd(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arrow.PrimitiveTypes.Int64}}, nil)
	broken := array.ReaderFromIter(schema, func(yield func(arrow.RecordBatch, error) bool) {
		yield(nil, fmt.Errorf("page 3: %w", io.EOF))
	})
	if _, err := Collect(t.Context(), FromReader(broken)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	damaged := csv.NewReader(iotest.OneByteReader(strings.NewReader("1\nx\n")), schema, csv.WithChunk(10))
	if _, err := Collect(t.Context(), FromReader(damaged)); err == nil {
		t.Error("a batch that came with an error was accepted")
	}
}
