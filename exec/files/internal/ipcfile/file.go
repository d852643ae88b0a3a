// Package ipcfile reads Arrow IPC, in both the file and the stream format.
package ipcfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
)

// maxExpansion is how many times larger than the whole file one decompressed buffer may be. Zstandard's limit is a little lower.
const maxExpansion = 1 << 16

// File is the index of an IPC file or stream.
type File struct {
	size     int64
	isStream bool
	schema   *arrow.Schema
	messages []message // a stream's messages, or a file's record batches
	blocks   []int     // the messages that hold rows
	rows     []int64
}

// Open finds a file's schema and record batches without reading their rows.
func Open(r io.ReaderAt, size int64) (*File, error) {
	magic, err := readBytes(r, 0, int64(len(ipc.Magic)), size)
	if err != nil {
		return nil, err
	}
	f := &File{size: size, isStream: !bytes.Equal(magic, ipc.Magic)}
	if f.isStream {
		err = f.walkStream(r)
	} else {
		err = f.readFooter(r)
	}
	if err != nil {
		return nil, err
	}
	for i, m := range f.messages {
		if m.rows > 0 {
			f.blocks, f.rows = append(f.blocks, i), append(f.rows, m.rows)
		}
	}
	batches, err := f.open(r, nil)
	if err != nil {
		return nil, err
	}
	defer batches.close()
	f.schema = batches.schema
	return f, nil
}

// Schema lists the file's columns.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Blocks gives the row count of each record batch that has rows.
func (f *File) Blocks() []int64 { return f.rows }

func (f *File) walkStream(r io.ReaderAt) error {
	for offset := int64(0); ; {
		m, err := readMessage(r, offset, f.size)
		offset += m.size
		switch {
		case errors.Is(err, io.EOF) && (len(f.messages) == 0 || offset < f.size):
			return errors.New("it is corrupt: the stream ends before the file does")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case (m.kind == ipc.MessageSchema) != (len(f.messages) == 0):
			return errTruncated
		}
		f.messages = append(f.messages, m)
	}
}

func (f *File) readFooter(r io.ReaderAt) error {
	tailSize := int64(4 + len(ipc.Magic))
	tail, err := readBytes(r, f.size-tailSize, tailSize, f.size)
	if err != nil || !bytes.Equal(tail[4:], ipc.Magic) {
		return errTruncated
	}
	footerSize := int64(binary.LittleEndian.Uint32(tail))
	data, err := readBytes(r, f.size-tailSize-footerSize, footerSize, f.size)
	if err != nil {
		return err
	}
	footer := root(data)
	if err := footer.child(footerSchema).checkSchema(); err != nil {
		return err
	}
	for _, field := range []int{footerDictionaries, footerBatches} {
		const blockSize = 24 // an offset, then two sizes
		start, n := footer.vector(field)
		for i := range flatbuffers.UOffsetT(n) {
			m, err := readMessage(r, footer.GetInt64(start+blockSize*i), f.size)
			if err != nil || (m.kind == ipc.MessageRecordBatch) != (field == footerBatches) {
				return errTruncated
			}
			if field == footerBatches {
				f.messages = append(f.messages, m)
			}
		}
	}
	return nil
}

// batches gives record batches, each valid until the next.
type batches struct {
	schema *arrow.Schema
	read   func(message int) (arrow.RecordBatch, error)
	close  func()
}

// open prepares to read the given messages in order. It allocates on the Go heap, because the library
// does not release what it has decoded of a batch that turns out to be corrupt.
func (f *File) open(r io.ReaderAt, wanted []int) (batches, error) {
	mem := datafile.Bounded(memory.NewGoAllocator(), min(f.size*maxExpansion, max(f.size, 2<<30)+64))
	options := []ipc.Option{ipc.WithAllocator(mem), ipc.WithBodySizeLimit(f.size), ipc.WithMetadataSizeLimit(f.size)}
	if !f.isStream {
		reader, err := ipc.NewFileReader(io.NewSectionReader(r, 0, f.size), options...)
		if err != nil {
			return batches{}, corrupt(err)
		}
		return batches{reader.Schema(), reader.RecordBatch, func() { _ = reader.Close() }}, nil
	}
	// A shorter stream: the schema, the wanted batches, and every dictionary that precedes one of them.
	var parts []io.Reader
	for i, m := range f.messages {
		isWanted := len(wanted) > 0 && wanted[0] == i
		if isWanted || m.kind != ipc.MessageRecordBatch {
			parts = append(parts, io.NewSectionReader(r, m.offset, m.size))
		}
		if isWanted {
			wanted = wanted[1:]
		}
	}
	reader, err := ipc.NewReader(io.MultiReader(parts...), options...)
	if err != nil {
		return batches{}, corrupt(err)
	}
	return batches{reader.Schema(), func(int) (arrow.RecordBatch, error) { return reader.Read() }, reader.Release}, nil
}

func corrupt(err error) error {
	return fmt.Errorf("it is corrupt: %v", err) //nolint:errorlint // an io.EOF from the library must not pass for the end of the rows
}

type reader struct {
	batches  batches
	messages []int
	columns  []int
	current  arrow.RecordBatch
	given    int64 // rows of current
}

// Read reads the given columns of blocks from to to-1.
func (f *File) Read(r io.ReaderAt, from, to int, columns []int, _ memory.Allocator) (datafile.Reader, error) {
	opened, err := f.open(r, f.blocks[from:to])
	if err != nil {
		return nil, err
	}
	return &reader{batches: opened, messages: f.blocks[from:to], columns: columns}, nil
}

func (r *reader) Close() { r.batches.close() }

func (r *reader) Next() (datafile.Batch, error) {
	if r.current == nil || r.given == r.current.NumRows() {
		if len(r.messages) == 0 {
			return datafile.Batch{}, io.EOF
		}
		record, err := r.batches.read(r.messages[0])
		if err != nil {
			return datafile.Batch{}, corrupt(err)
		}
		for _, c := range r.columns {
			if err := datafile.Validate(record.Column(c)); err != nil {
				return datafile.Batch{}, fmt.Errorf("column %q is corrupt: %w", record.ColumnName(c), err)
			}
		}
		r.current, r.given, r.messages = record, 0, r.messages[1:]
	}
	end := min(r.given+datafile.BatchRows, r.current.NumRows())
	batch := datafile.Batch{Rows: int(end - r.given)}
	for _, c := range r.columns {
		batch.Columns = append(batch.Columns, array.NewSlice(r.current.Column(c), r.given, end))
	}
	r.given = end
	return batch, nil
}
