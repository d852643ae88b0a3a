package stream

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// A Buffer is a Stream of the batches added to it. It keeps them in memory while the budget
// allows, and on disk after that.
type Buffer struct {
	budget  *Budget
	spill   *Spill
	entries []buffered
}

type buffered struct {
	batch   arrow.RecordBatch // nil once spilled
	bytes   int64
	spilled *Spilled
}

// NewBuffer returns an empty buffer. Closing it leaves the spill open.
func NewBuffer(budget *Budget, spill *Spill) *Buffer { return &Buffer{budget: budget, spill: spill} }

// Add appends a batch. The caller keeps its reference.
func (b *Buffer) Add(batch arrow.RecordBatch) error {
	if bytes := column.Size(batch); b.budget.TryHold(bytes) {
		batch.Retain()
		b.entries = append(b.entries, buffered{batch: batch, bytes: bytes})
		return nil
	}
	spilled, err := b.spill.Write(batch)
	if err == nil {
		b.entries = append(b.entries, buffered{spilled: spilled})
	}
	return err
}

// Read takes out the oldest batch.
func (b *Buffer) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(b.entries) == 0 {
		return nil, io.EOF
	}
	e := b.entries[0]
	b.entries[0], b.entries = buffered{}, b.entries[1:]
	if e.batch == nil {
		return b.spill.Read(e.spilled)
	}
	b.budget.Free(e.bytes)
	return e.batch, nil
}

// Close releases the batches that were not read.
func (b *Buffer) Close() {
	for _, e := range b.entries {
		if e.batch != nil {
			e.batch.Release()
			b.budget.Free(e.bytes)
		}
	}
	b.entries = nil
}
