package sieve

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// Decoded makes a source of a stream, whose columns are decoded already. It takes the stream over.
func Decoded(rows stream.Stream, mem memory.Allocator) Source { return &decoded{rows: rows, mem: mem} }

type decoded struct {
	rows  stream.Stream
	mem   memory.Allocator
	batch arrow.RecordBatch
}

func (d *decoded) Advance(ctx context.Context) (_ int, err error) {
	d.drop()
	if d.batch, err = d.rows.Read(ctx); err != nil {
		return 0, err
	}
	return int(d.batch.NumRows()), nil
}

func (d *decoded) Decode(c int, rows []int32) (arrow.Array, error) {
	return Pick(d.mem, d.batch.Column(c), rows)
}

// Pick returns some rows of an array, or all for nil.
func Pick(mem memory.Allocator, values arrow.Array, rows []int32) (arrow.Array, error) {
	if rows == nil {
		values.Retain()
		return values, nil
	}
	return column.TryTake(mem, values, rows)
}

func (*decoded) Dictionary(int) (arrow.Array, error) { return nil, nil }

func (*decoded) Codes([]int32, int, []int32) ([]int32, error) { return nil, errors.ErrUnsupported }

func (*decoded) Verify() error { return nil }

func (d *decoded) drop() {
	if d.batch != nil {
		d.batch.Release()
		d.batch = nil
	}
}

func (d *decoded) Close() {
	d.drop()
	d.rows.Close()
}
