package files

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// scan is a stream of some of a table's columns, in the table's types. It has one file open at a time.
type scan struct {
	spans   []span // of files that are loaded; the first may be open
	later   []span
	skipper *skipper // may be nil
	columns []int
	schema  *arrow.Schema
	mem     memory.Allocator

	handle store.Handle
	reader datafile.Reader
}

func newScan(table *plan.Table, spans []span, columns []int, mem memory.Allocator) *scan {
	fields := slice.Map(columns, table.Schema().Field)
	return &scan{later: spans, columns: columns, schema: arrow.NewSchema(fields, nil), mem: mem}
}

func (s *scan) Read(ctx context.Context) (arrow.RecordBatch, error) {
	for len(s.spans) > 0 || len(s.later) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(s.spans) == 0 {
			if err := s.loadMore(ctx); err != nil {
				return nil, err
			}
			continue
		}
		batch, err := s.next(ctx)
		if s.handle != nil {
			// Asked after every read, as a file that is rewritten in place can decode to anything.
			if changed := s.handle.Check(); changed != nil {
				if err == nil {
					batch.Release()
				}
				err = changed
			}
		}
		if !stream.IsEnd(err) {
			return batch, s.spans[0].file.blame(err)
		}
		s.Close()
		s.spans = s.spans[1:]
	}
	return nil, io.EOF
}

// loadMore reads the footers of the next listed files, whose row groups may then be skipped.
func (s *scan) loadMore(ctx context.Context) error {
	const footersAhead = 16
	next := slices.Clone(s.later[:1])
	if next[0].file.listing == nil {
		s.spans, s.later = next, s.later[1:]
		return nil
	}
	if store.IsRemote(next[0].file.path) {
		next = slices.Clone(s.later[:min(len(s.later), footersAhead)])
	}
	err := inParallelBy(ctx, len(next), len(next), func(i int) (err error) {
		next[i], err = next[i].load(ctx)
		return err
	})
	if err == nil {
		s.spans, s.later = s.skipper.skip(next), s.later[len(next):]
	}
	return err
}

// Close closes the open file.
func (s *scan) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.handle != nil {
		s.handle.Close()
	}
	s.reader, s.handle = nil, nil
}

func (s *scan) open(ctx context.Context, at span) (err error) {
	f := at.file
	if s.handle, err = f.store.Open(ctx, f.object); err != nil {
		return err
	}
	if at.from == at.to {
		return io.EOF
	}
	var stored []int
	for _, c := range s.columns {
		if index := f.columns[c].index; index >= 0 {
			stored = append(stored, index)
		}
	}
	if footer, ok := f.data.(*parquetfile.File); ok {
		s.handle.Expect(footer.Ranges(at.from, at.to, stored)...)
	} else {
		s.handle.Expect([]store.Range{{Size: f.object.Size}})
	}
	s.reader, err = f.data.Read(s.handle, at.from, at.to, stored, s.mem)
	return stream.Failure(err)
}

// next reads from the first span.
func (s *scan) next(ctx context.Context) (_ arrow.RecordBatch, err error) {
	defer datafile.Recover(&err)
	at := s.spans[0]
	if s.reader == nil {
		if err := s.open(ctx, at); err != nil {
			return nil, err
		}
	}
	batch, err := s.reader.Next()
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	read, converted := batch.Columns, make([]arrow.Array, 0, len(s.columns))
	defer func() { column.Release(converted) }()
	for i, c := range s.columns {
		var values arrow.Array
		if b := at.file.columns[c]; b.index < 0 {
			values, err = repeat(s.mem, b.constant, b.wanted, batch.Rows)
		} else {
			values, err = b.convert(s.mem, read[0])
			read = read[1:]
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", s.schema.Field(i).Name, err)
		}
		converted = append(converted, values)
	}
	return array.NewRecordBatch(s.schema, converted, int64(batch.Rows)), nil
}

// visitRows shows visit every batch of a span, and blames the file for what visit refuses.
func visitRows(ctx context.Context, table *plan.Table, at span, columns []int, visit func(arrow.RecordBatch) error) error {
	rows := newScan(table, []span{at}, columns, recycle.Allocator{})
	defer rows.Close()
	return stream.Each(ctx, rows, func(batch arrow.RecordBatch) error { return at.file.blame(visit(batch)) })
}
