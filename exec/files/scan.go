package files

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// scan is a stream of some of a table's columns, in the table's types. It has one file open at a time.
type scan struct {
	spans   []span // still to be read; the first may be open
	columns []int
	schema  *arrow.Schema
	mem     memory.Allocator

	handle *os.File
	reader datafile.Reader
}

func newScan(table *plan.Table, spans []span, columns []int, mem memory.Allocator) *scan {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = table.Schema().Field(c)
	}
	return &scan{spans: spans, columns: columns, schema: arrow.NewSchema(fields, nil), mem: mem}
}

func (s *scan) Read(ctx context.Context) (arrow.RecordBatch, error) {
	for ; len(s.spans) > 0; s.spans = s.spans[1:] {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f := s.spans[0].file
		batch, err := s.next()
		if s.handle != nil {
			// Asked after every read, as a file that is rewritten in place can decode to anything.
			if changed := f.unchanged(s.handle.Stat()); changed != nil {
				if err == nil {
					batch.Release()
				}
				err = changed
			}
		}
		if !stream.IsEnd(err) {
			return batch, f.blame(err)
		}
		s.Close()
	}
	return nil, io.EOF
}

// Close closes the open file.
func (s *scan) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.handle != nil {
		closeRead(s.handle)
	}
	s.reader, s.handle = nil, nil
}

func (s *scan) open(at span) (err error) {
	if s.handle, err = at.file.reopen(); err != nil {
		return err
	}
	if at.from == at.to {
		return io.EOF
	}
	stored := make([]int, len(s.columns))
	for i, c := range s.columns {
		stored[i] = at.file.columns[c].index
	}
	s.reader, err = at.file.data.Read(s.handle, at.from, at.to, stored, s.mem)
	return stream.Failure(err)
}

// next reads from the first span.
func (s *scan) next() (_ arrow.RecordBatch, err error) {
	defer datafile.Recover(&err)
	at := s.spans[0]
	if s.reader == nil {
		if err := s.open(at); err != nil {
			return nil, err
		}
	}
	batch, err := s.reader.Next()
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	for i, read := range batch.Columns {
		converted, err := at.file.columns[s.columns[i]].convert(s.mem, read)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", s.schema.Field(i).Name, err)
		}
		read.Release()
		batch.Columns[i] = converted
	}
	return array.NewRecordBatch(s.schema, batch.Columns, int64(batch.Rows)), nil
}

// visitRows shows visit every batch of a span, and blames the file for what visit refuses.
func visitRows(ctx context.Context, table *plan.Table, at span, columns []int, visit func(arrow.RecordBatch) error) error {
	rows := newScan(table, []span{at}, columns, recycle.Allocator{})
	defer rows.Close()
	return stream.Each(ctx, rows, func(batch arrow.RecordBatch) error { return at.file.blame(visit(batch)) })
}
