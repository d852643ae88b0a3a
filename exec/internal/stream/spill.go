package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// A Spill holds batches in one temporary file, made at the first write, and gives them back in
// any order. So any number of sorted runs or queues cost one descriptor. It is safe for
// concurrent use.
//
// A batch is written as its bare buffers. Arrow IPC would repeat the schema for each batch that is
// read out of order, and cannot write every array.
type Spill struct {
	mem   memory.Allocator
	open  func() (File, error)
	size  atomic.Int64
	count atomic.Int64

	mu   sync.Mutex
	file File
}

// A File is where a Spill keeps its bytes. Closing it discards them.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// NewSpill returns a spill in dir, or in the system's temporary folder for "".
func NewSpill(mem memory.Allocator, dir string) *Spill {
	return NewSpillTo(mem, func() (File, error) { return createTemp(dir) })
}

// NewSpillTo returns a spill that calls open when it first needs a file.
func NewSpillTo(mem memory.Allocator, open func() (File, error)) *Spill {
	return &Spill{mem: mem, open: open}
}

// createTemp unlinks the file at once where the system allows it, so that not even a killed
// process leaves it behind.
func createTemp(dir string) (File, error) {
	f, err := os.CreateTemp(dir, "unshuffle-spill-*")
	if err != nil {
		return nil, err
	}
	if os.Remove(f.Name()) != nil {
		return removeOnClose{f}, nil
	}
	return f, nil
}

type removeOnClose struct{ *os.File }

func (f removeOnClose) Close() error { return errors.Join(f.File.Close(), os.Remove(f.Name())) }

// Spilled is a batch in a Spill.
type Spilled struct {
	schema   *arrow.Schema
	rows     int64
	at, size int64
}

// Bytes returns the size of the batch on disk.
func (s *Spilled) Bytes() int64 { return s.size }

// Bytes returns the bytes written so far.
func (s *Spill) Bytes() int64 { return s.size.Load() }

// Batches returns the number of batches written so far.
func (s *Spill) Batches() int64 { return s.count.Load() }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Write stores a batch. The caller keeps its reference.
func (s *Spill) Write(batch arrow.RecordBatch) (*Spilled, error) {
	compact, err := column.Compact(s.mem, batch)
	if err != nil {
		return nil, err
	}
	defer compact.Release()
	bytes := scratch.Get().(*[]byte)
	defer scratch.Put(bytes)
	*bytes = (*bytes)[:0]

	spilled := &Spilled{schema: batch.Schema(), rows: batch.NumRows()}
	for _, c := range compact.Columns() {
		*bytes = appendArray(*bytes, c.Data())
	}
	spilled.size = int64(len(*bytes))
	spilled.at = s.size.Add(spilled.size) - spilled.size
	file, err := s.ensureFile()
	if err == nil {
		_, err = file.WriteAt(*bytes, spilled.at)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot spill rows past memory_limit to disk: %w", err)
	}
	s.count.Add(1)
	return spilled, nil
}

func (s *Spill) ensureFile() (File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		file, err := s.open()
		if err != nil {
			return nil, err
		}
		s.file = file
	}
	return s.file, nil
}

// Read returns a stored batch, which the caller releases.
func (s *Spill) Read(spilled *Spilled) (arrow.RecordBatch, error) {
	bytes := memory.NewResizableBuffer(s.mem)
	defer bytes.Release()
	bytes.ResizeNoShrink(int(spilled.size))
	file, err := s.ensureFile()
	if err == nil {
		_, err = file.ReadAt(bytes.Bytes(), spilled.at)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read spilled rows back: %w", Failure(err))
	}
	cols, in := make([]arrow.Array, spilled.schema.NumFields()), arrayReader{bytes: bytes}
	for i := range cols {
		d := in.array(spilled.schema.Field(i).Type)
		cols[i] = array.MakeFromData(d)
		d.Release()
		defer cols[i].Release()
	}
	return array.NewRecordBatch(spilled.schema, cols, spilled.rows), nil
}

// Stream returns the given batches in order, reading each when it is asked for.
// Closing the stream leaves the spill open.
func (s *Spill) Stream(batches []*Spilled) Stream { return &spillStream{s, batches} }

type spillStream struct {
	spill   *Spill
	batches []*Spilled
}

func (s *spillStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(s.batches) == 0 {
		return nil, io.EOF
	}
	next := s.batches[0]
	s.batches = s.batches[1:]
	return s.spill.Read(next)
}

func (s *spillStream) Close() { s.batches = nil }

// Close discards the file. No Read or Write may be running, or follow.
func (s *Spill) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
		s.file = nil
	}
}
