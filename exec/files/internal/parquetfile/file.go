// Package parquetfile reads Parquet files: their footers, the statistics that can be trusted, and their rows.
package parquetfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/ipcfile"
)

const (
	// blockRows is the size at which a large row group is cut, so that several partitions can share it.
	blockRows = 256 << 10
	// maxGroupBlocks keeps a footer that claims absurdly many rows from costing memory.
	maxGroupBlocks = 1 << 10
	maxRows        = 1 << 40
)

// File is the footer of a Parquet file.
type File struct {
	*columns
	size     int64
	meta     *metadata.FileMetaData
	calendar calendar
	blocks   []block
	rows     []int64 // of each block
}

// columns is what a footer's schema comes to. It does not change, so files share it.
type columns struct {
	// stored is the start of the footer, up to the end of its schema, and marks is its key-value metadata.
	stored []byte
	marks  []string
	parsed metadata.FileMetaData // only its two forms of the schema
	repairs

	schema   *arrow.Schema
	leaves   [][]int // for each column, its leaves in the Parquet schema
	flat     []bool  // whether a column is not nested
	meanings []meaning
}

// latestColumns spares all but the first of a table's files the reading of their schema, which is half the work of opening one.
var latestColumns atomic.Pointer[columns]

type block struct {
	group int
	start int64 // its first row in the group
}

// Open reads and checks a footer.
func Open(r io.ReaderAt, size int64) (*File, error) {
	footer, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	f := &File{size: size, columns: latestColumns.Load()}
	if f.columns != nil && bytes.HasPrefix(footer, f.stored) {
		if f.meta, err = decodeFooter(withoutSchema(footer[len(f.stored):]), size); err != nil {
			return nil, err
		}
	}
	if f.meta == nil || !slices.Equal(marksOf(f.meta), f.marks) {
		if f.meta, err = decodeFooter(footer, size); err != nil {
			return nil, err
		}
		f.columns = &columns{stored: bytes.Clone(footer[:schemaEnd(footer)]), marks: marksOf(f.meta)}
	}
	if f.calendar, err = calendarOf(f.meta.KeyValueMetadata()); err != nil {
		return nil, err
	}
	if f.schema == nil {
		if err := f.readSchema(); err != nil {
			return nil, fmt.Errorf("its schema cannot be read: %w", err)
		}
		if len(f.stored) > 0 {
			latestColumns.Store(f.columns)
		}
	}
	f.meta.FileMetaData.Schema, f.meta.Schema = f.parsed.FileMetaData.Schema, f.parsed.Schema
	f.apply(f.meta)
	if err := f.cutBlocks(); err != nil {
		return nil, fmt.Errorf("its footer is corrupt: %w", err)
	}
	return f, nil
}

// Schema lists the file's columns.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Blocks gives the row count of each block: a row group, or part of a large one.
func (f *File) Blocks() []int64 { return f.rows }

func (f *File) readSchema() error {
	var err error
	if f.repairs, err = buildSchema(f.meta); err != nil {
		return err
	}
	zeroed(&f.parsed.FileMetaData).Schema, f.parsed.Schema = f.meta.FileMetaData.Schema, f.meta.Schema
	origin, err := f.arrowSchema()
	if err != nil {
		return err
	}
	manifest, err := pqarrow.NewSchemaManifest(f.meta.Schema, nil, nil)
	if err != nil {
		return err
	}
	fields := make([]arrow.Field, len(manifest.Fields))
	for i, field := range manifest.Fields {
		var written arrow.DataType
		if len(origin) == len(fields) {
			written = origin[i].Type
		}
		f.meanings, f.leaves = append(f.meanings, f.meaningOf(field, written, f.int96)), append(f.leaves, appendLeaves(nil, field))
		f.flat = append(f.flat, field.IsLeaf() && f.meta.Schema.Column(field.ColIndex).MaxRepetitionLevel() == 0)
		fields[i] = *field.Field
		fields[i].Type = f.meanings[i].dataType
	}
	f.schema = arrow.NewSchema(fields, nil)
	return nil
}

// arrowSchema returns the fields that an Arrow writer recorded.
func (f *File) arrowSchema() ([]arrow.Field, error) {
	stored := f.meta.KeyValueMetadata().FindValue(arrowSchemaKey)
	if stored == nil {
		return nil, nil
	}
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*stored, "="))
	if err != nil {
		return nil, err
	}
	if err := ipcfile.CheckSchema(message); err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema().Fields(), nil
}

func appendLeaves(leaves []int, field pqarrow.SchemaField) []int {
	if field.IsLeaf() {
		return append(leaves, field.ColIndex)
	}
	for _, child := range field.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

// flatLeaf returns the Parquet column of a column that is not nested.
func (f *File) flatLeaf(column int) (leaf int, ok bool) {
	if !f.flat[column] {
		return 0, false
	}
	return f.leaves[column][0], true
}

func (f *File) cutBlocks() error {
	total := int64(0)
	for g, group := range f.meta.RowGroups {
		if group.NumRows < 0 || group.NumRows > maxRows || len(group.Columns) != f.meta.Schema.NumColumns() {
			return fmt.Errorf("row group %d has %d rows and %d columns", g, group.NumRows, len(group.Columns))
		}
		if group.NumRows == 0 {
			continue
		}
		for leaf := range group.Columns {
			if err := f.checkChunk(g, leaf); err != nil {
				return fmt.Errorf("in row group %d, column %q %w", g, f.meta.Schema.Column(leaf).Path(), err)
			}
		}
		pieces := min((group.NumRows+blockRows-1)/blockRows, maxGroupBlocks)
		for p := range pieces {
			start, end := group.NumRows*p/pieces, group.NumRows*(p+1)/pieces
			f.blocks, f.rows = append(f.blocks, block{g, start}), append(f.rows, end-start)
		}
		total += group.NumRows
	}
	if total != f.meta.GetNumRows() {
		return fmt.Errorf("it counts %d rows in all, and %d in its row groups", f.meta.GetNumRows(), total)
	}
	return nil
}

func (f *File) checkChunk(group, leaf int) error {
	chunk, column := f.meta.RowGroups[group].Columns[leaf], f.meta.Schema.Column(leaf)
	if chunk.MetaData == nil || chunk.IsSetCryptoMetadata() || chunk.GetFilePath() != "" {
		return errors.New("is encrypted, or is not in this file")
	}
	rows, values := f.meta.RowGroups[group].NumRows, chunk.MetaData.NumValues
	offset, size := f.chunkOffset(group, leaf), chunk.MetaData.TotalCompressedSize
	switch {
	case offset < 0 || size < 0 || size > f.size-offset:
		return errors.New("lies outside the file")
	case values < rows || values > rows && column.MaxRepetitionLevel() == 0:
		return fmt.Errorf("has %d values for %d rows", values, rows)
	case parquet.Type(chunk.MetaData.Type) != column.PhysicalType():
		return errors.New("has another type than the schema gives it")
	}
	return nil
}

func (f *File) chunkOffset(group, leaf int) int64 {
	chunk := f.meta.RowGroups[group].Columns[leaf].MetaData
	if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
		return min(dictionary, chunk.DataPageOffset)
	}
	return chunk.DataPageOffset
}
