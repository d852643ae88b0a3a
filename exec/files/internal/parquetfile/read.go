package parquetfile

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/pages"
)

// columnReader decodes one column of one row group.
type columnReader interface {
	Skip(rows int64, mem memory.Allocator) error
	Width() (int, error)
	Next(rows int, picks []int32, mem memory.Allocator) (arrow.Array, error)
	Close()
}

type reader struct {
	file     *File
	source   io.ReaderAt
	mem      memory.Allocator
	columns  []int
	from, to int // the blocks not yet begun

	group     int
	open      []columnReader
	left      int64 // rows to read from the open row group
	batchRows int64
	start     int64               // the batch's first row in the group
	rows      int                 // of the batch
	reached   []int64             // the row at which each decoder stands
	general   *pqarrow.FileReader // made when first needed
}

// Read reads the given columns of blocks from to to-1.
func (f *File) Read(r io.ReaderAt, from, to int, columns []int, mem memory.Allocator) (datafile.Reader, error) {
	return &reader{file: f, source: r, mem: mem, columns: columns, from: from, to: to}, nil
}

func (r *reader) Next() (_ datafile.Batch, err error) {
	batch := datafile.Batch{Columns: make([]arrow.Array, len(r.columns))}
	if batch.Rows, err = r.Advance(); err != nil {
		return datafile.Batch{}, err
	}
	done := false
	defer func() {
		if !done { // the library also fails by panicking
			batch.Release()
		}
	}()
	for i := range r.columns {
		if batch.Columns[i], err = r.Decode(i, nil); err != nil {
			return datafile.Batch{}, err
		}
	}
	done = true
	return batch, nil
}

// Advance implements [datafile.Deferring].
func (r *reader) Advance() (int, error) {
	if r.left == 0 {
		r.Close()
		if r.from == r.to {
			return 0, io.EOF
		}
		if err := r.openGroup(); err != nil {
			return 0, err
		}
	}
	r.start += int64(r.rows)
	r.rows = int(min(r.left, r.batchRows))
	r.left -= int64(r.rows)
	return r.rows, nil
}

// reach brings a column's decoder to the batch, past any that did not need it.
func (r *reader) reach(i int) (err error) {
	if behind := r.start - r.reached[i]; behind > 0 {
		err = r.open[i].Skip(behind, r.mem)
	}
	r.reached[i] = r.start + int64(r.rows)
	return err
}

// Decode implements [datafile.Deferring].
func (r *reader) Decode(i int, picks []int32) (values arrow.Array, err error) {
	if err = r.reach(i); err == nil {
		values, err = r.open[i].Next(r.rows, picks, r.mem)
	}
	return values, r.blame(r.columns[i], err)
}

// Dictionary implements [datafile.Deferring].
func (r *reader) Dictionary(i int) (values arrow.Array, err error) {
	if flat, ok := r.open[i].(*pages.Column); ok {
		values, err = flat.Dictionary(r.file.groups[r.group].rows, r.mem)
	}
	return values, r.blame(r.columns[i], err)
}

// Codes implements [datafile.Deferring].
func (r *reader) Codes(dst []int32, i int, picks []int32) (_ []int32, err error) {
	if err = r.reach(i); err == nil {
		dst, err = r.open[i].(*pages.Column).Codes(dst, r.rows, picks)
	}
	return dst, r.blame(r.columns[i], err)
}

func (r *reader) Close() {
	for _, column := range r.open {
		column.Close()
	}
	r.open = nil
}

func (r *reader) blame(column int, err error) error {
	if err == nil {
		return nil
	}
	//nolint:errorlint // an io.EOF from the library must not pass for the end of the rows
	return fmt.Errorf("column %q cannot be read in row group %d: %v", r.file.schema.Field(column).Name, r.group, err)
}

func (r *reader) openGroup() error {
	first := r.file.blocks[r.from]
	r.group, r.start, r.rows, r.reached = first.group, first.start, 0, make([]int64, len(r.columns))
	for ; r.from < r.to && r.file.blocks[r.from].group == r.group; r.from++ {
		r.left += r.file.rows[r.from]
	}
	group, rowBytes := r.file.groups[r.group], int64(1)
	for _, column := range r.columns {
		decoder, err := r.openColumn(column)
		if err != nil {
			return r.blame(column, err)
		}
		r.open = append(r.open, decoder)
		width, err := decoder.Width()
		if err != nil {
			return r.blame(column, err)
		}
		stored := int64(0)
		for _, leaf := range r.file.leaves[column] {
			stored += group.chunks[leaf].uncompressed / group.rows
		}
		rowBytes += min(max(stored, int64(width)), datafile.BatchBytes)
	}
	r.batchRows = min(max(datafile.BatchBytes/rowBytes, 1), datafile.BatchRows)
	return nil
}

func (r *reader) chunk(leaf int) pages.Chunk {
	c := &r.file.groups[r.group].chunks[leaf]
	return pages.Chunk{File: r.source, Offset: c.offset, Size: c.compressed, Uncompressed: c.uncompressed, Codec: c.codec}
}

func (r *reader) encodings(leaf int) []parquet.Encoding {
	return r.file.groups[r.group].chunks[leaf].encodingList()
}

func (r *reader) openColumn(column int) (columnReader, error) {
	m := r.file.meanings[column]
	if leaf, ok := r.file.flatLeaf(column); ok {
		switch c := pages.NewColumn(r.chunk(leaf), r.file.meta.Schema.Column(leaf), r.encodings(leaf), m.dataType); {
		case c != nil && m.legacy == nil:
			return c, nil
		case c != nil:
			return meantColumn{c, m}, nil
		}
	}
	c, err := r.openGeneral(column)
	return meantColumn{c, m}, err
}
