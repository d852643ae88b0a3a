package files

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
)

// siftable is a reader of Parquet files that the engine may also read a column at a time.
type siftable struct {
	array.RecordReader
	scan *scan
}

// Deferred implements [sieve.Deferrer].
func (r siftable) Deferred(blame func(error) error) sieve.Source {
	return &deferredScan{scan: r.scan, owner: r.RecordReader, blame: blame}
}

// deferredScan is a scan as a [sieve.Source].
type deferredScan struct {
	*scan
	owner  array.RecordReader
	blame  func(error) error
	rows   int
	stored []int // each column's place among those that the open file is read for
}

func (s *deferredScan) Close() { s.owner.Release() }

func (s *deferredScan) Advance(ctx context.Context) (int, error) {
	for len(s.spans) > 0 || len(s.later) > 0 {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if len(s.spans) == 0 {
			if err := s.loadMore(ctx); err != nil {
				return 0, s.blame(err)
			}
			continue
		}
		err := s.advance(ctx)
		if err == nil {
			return s.rows, nil
		}
		if changed := s.Verify(); changed != nil {
			return 0, changed
		}
		if !stream.IsEnd(err) {
			return 0, s.blame(s.spans[0].file.blame(err))
		}
		s.scan.Close()
		s.spans = s.spans[1:]
	}
	return 0, io.EOF
}

func (s *deferredScan) advance(ctx context.Context) (err error) {
	defer datafile.Recover(&err)
	if s.reader == nil {
		if err := s.open(ctx, s.spans[0]); err != nil {
			return err
		}
		s.stored = s.stored[:0]
		for i, read := 0, 0; i < len(s.columns); i++ {
			if s.stored = append(s.stored, read); s.binding(i).index >= 0 {
				read++
			}
		}
	}
	s.rows, err = s.file().Advance()
	return err
}

func (s *deferredScan) file() datafile.Deferring { return s.reader.(datafile.Deferring) }

func (s *deferredScan) binding(column int) binding { return s.spans[0].file.columns[s.columns[column]] }

// Verify notices a file that has been rewritten in place, which can decode to anything.
func (s *deferredScan) Verify() error {
	if s.handle == nil {
		return nil
	}
	return s.blame(s.spans[0].file.blame(s.handle.Check()))
}

// explain puts the file's name on an error, or its change in the error's place.
func (s *deferredScan) explain(err *error) {
	if *err != nil {
		*err = cmp.Or(s.Verify(), s.blame(s.spans[0].file.blame(*err)))
	}
}

func (s *deferredScan) Decode(column int, rows []int32) (values arrow.Array, err error) {
	defer s.explain(&err)
	defer datafile.Recover(&err)
	b, n := s.binding(column), len(rows)
	if rows == nil {
		n = s.rows
	}
	if b.index < 0 {
		return repeat(s.mem, b.constant, b.wanted, n)
	}
	read, err := s.file().Decode(s.stored[column], rows)
	if err != nil {
		return nil, err
	}
	defer read.Release()
	if values, err = b.convert(s.mem, read); err != nil {
		return nil, fmt.Errorf("column %q: %w", s.schema.Field(column).Name, err)
	}
	return values, nil
}

func (s *deferredScan) Dictionary(column int) (values arrow.Array, err error) {
	defer s.explain(&err)
	defer datafile.Recover(&err)
	b := s.binding(column)
	if b.index < 0 || !arrow.TypeEqual(s.spans[0].file.data.Schema().Field(b.index).Type, b.wanted) {
		return nil, nil
	}
	return s.file().Dictionary(s.stored[column])
}

func (s *deferredScan) Codes(dst []int32, column int, rows []int32) (_ []int32, err error) {
	defer s.explain(&err)
	defer datafile.Recover(&err)
	return s.file().Codes(dst, s.stored[column], rows)
}
