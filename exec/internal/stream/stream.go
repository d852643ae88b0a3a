// Package stream holds what operators and exchanges share: streams of Arrow batches, the
// memory budget of a query, and spill files.
package stream

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// BatchRows is the number of rows that a producer aims to put in one batch.
const BatchRows = 8192

// A Stream is the rows of one partition. One goroutine uses it at a time.
type Stream interface {
	// Read returns the next batch, which the caller releases, or io.EOF at the end.
	// After any error, only Close may be called.
	Read(ctx context.Context) (arrow.RecordBatch, error)
	// Close releases what the stream holds, its inputs included. It may be called early or twice.
	Close()
}

// Of returns a stream of the given batches. It takes over the caller's references.
func Of(batches ...arrow.RecordBatch) Stream { return &fixed{batches} }

type fixed struct{ batches []arrow.RecordBatch }

func (s *fixed) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(s.batches) == 0 {
		return nil, io.EOF
	}
	batch := s.batches[0]
	s.batches = s.batches[1:]
	return batch, nil
}

func (s *fixed) Close() {
	Release(s.batches)
	s.batches = nil
}

// Release releases each batch.
func Release(batches []arrow.RecordBatch) {
	for _, b := range batches {
		b.Release()
	}
}

// Each calls visit with every batch of s, and releases the batch afterwards. It does not close s.
func Each(ctx context.Context, s Stream, visit func(arrow.RecordBatch) error) error {
	visitAndRelease := func(batch arrow.RecordBatch) error {
		defer batch.Release()
		return visit(batch)
	}
	for {
		batch, err := s.Read(ctx)
		if IsEnd(err) {
			return nil
		}
		if err == nil {
			err = visitAndRelease(batch)
		}
		if err != nil {
			return err
		}
	}
}

// IsEnd reports whether err is the end of a stream. An error that only wraps io.EOF, as that
// of a truncated file may, is a failure: taking it for the end would lose rows.
func IsEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // see above
}

// Collect reads s to its end and closes it. The caller releases the batches.
func Collect(ctx context.Context, s Stream) ([]arrow.RecordBatch, error) {
	defer s.Close()
	var batches []arrow.RecordBatch
	err := Each(ctx, s, func(b arrow.RecordBatch) error {
		b.Retain()
		batches = append(batches, b)
		return nil
	})
	if err != nil {
		Release(batches)
		return nil, err
	}
	return batches, nil
}

// FromReader returns a stream of r's batches. Closing it releases r.
func FromReader(r array.RecordReader) Stream { return &readerStream{r} }

type readerStream struct{ reader array.RecordReader }

func (s *readerStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	more := s.reader.Next()
	// Arrow's CSV reader returns a damaged batch together with its error.
	if err := s.reader.Err(); err != nil && !IsEnd(err) {
		return nil, Failure(err)
	}
	if !more {
		return nil, io.EOF
	}
	batch := s.reader.RecordBatch()
	for _, c := range batch.Columns() {
		if int64(c.Len()) > batch.NumRows() { // Arrow allows it, and kernels count by the column
			return batch.NewSlice(0, batch.NumRows()), nil
		}
	}
	batch.Retain()
	return batch, nil
}

func (s *readerStream) Close() {
	if r := s.reader; r != nil {
		s.reader = nil
		r.Release()
	}
}

// Failure returns an error from outside the engine in a form that cannot pass for the end of
// a stream.
func Failure(err error) error {
	if errors.Is(err, io.EOF) {
		return truncated{err}
	}
	return err
}

type truncated struct{ cause error }

func (e truncated) Error() string { return e.cause.Error() }
func (e truncated) Unwrap() error { return io.ErrUnexpectedEOF }

// ToReader returns a reader of s's batches. Its last Release closes s.
func ToReader(ctx context.Context, schema *arrow.Schema, s Stream) array.RecordReader {
	r := &streamReader{ctx: ctx, schema: schema, stream: s}
	r.refs.Store(1)
	return r
}

// CloseReader ends a reader made by ToReader, whatever references to it remain.
func CloseReader(r array.RecordReader) {
	r.(*streamReader).dropBatch()
	r.(*streamReader).finish()
}

type streamReader struct {
	ctx    context.Context
	schema *arrow.Schema
	stream Stream
	refs   atomic.Int64
	batch  arrow.RecordBatch
	done   bool
	err    error
}

func (r *streamReader) Schema() *arrow.Schema          { return r.schema }
func (r *streamReader) RecordBatch() arrow.RecordBatch { return r.batch }
func (r *streamReader) Record() arrow.RecordBatch      { return r.batch }
func (r *streamReader) Err() error                     { return r.err }
func (r *streamReader) Retain()                        { r.refs.Add(1) }

func (r *streamReader) Release() {
	if r.refs.Add(-1) == 0 {
		CloseReader(r)
	}
}

func (r *streamReader) Next() bool {
	r.dropBatch()
	if r.done {
		return false
	}
	batch, err := r.stream.Read(r.ctx)
	if err != nil {
		if !IsEnd(err) {
			r.err = err
		}
		r.finish()
		return false
	}
	r.batch = batch
	return true
}

func (r *streamReader) finish() {
	if !r.done {
		r.done = true
		r.stream.Close()
	}
}

func (r *streamReader) dropBatch() {
	if r.batch != nil {
		r.batch.Release()
		r.batch = nil
	}
}

// Map returns the stream of f's result for each batch of s. f must not release its argument.
func Map(s Stream, f func(arrow.RecordBatch) (arrow.RecordBatch, error)) Stream { return &mapped{s, f} }

type mapped struct {
	Stream
	f func(arrow.RecordBatch) (arrow.RecordBatch, error)
}

func (m *mapped) Read(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := m.Stream.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	return m.f(batch)
}

// Lazy returns a stream that is opened by its first Read. If it is closed before that, it calls skip.
func Lazy(open func(context.Context) (Stream, error), skip func()) Stream {
	return &lazy{open: open, skip: skip}
}

type lazy struct {
	open   func(context.Context) (Stream, error)
	skip   func()
	stream Stream
}

func (l *lazy) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if l.stream == nil {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.skip = nil
		s, err := l.open(ctx)
		if err != nil {
			return nil, Failure(err)
		}
		l.stream = s
	}
	return l.stream.Read(ctx)
}

func (l *lazy) Close() {
	if skip := l.skip; skip != nil {
		l.skip = nil
		skip()
	}
	if l.stream != nil {
		l.stream.Close()
	}
}
