// Package parquetfile reads Parquet files: their footers, the statistics that can be trusted, and their rows.
package parquetfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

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
	size   int64
	meta   *metadata.FileMetaData
	schema *arrow.Schema
	leaves [][]int // for each column, its leaves in the Parquet schema
	blocks []block
	rows   []int64 // of each block
}

type block struct {
	group int
	start int64 // its first row in the group
}

// Open reads and checks a footer.
func Open(r io.ReaderAt, size int64) (*File, error) {
	reader, err := file.NewParquetReader(io.NewSectionReader(r, 0, size))
	if err != nil {
		return nil, fmt.Errorf("it is truncated, corrupt or not Parquet: %s", strings.TrimPrefix(err.Error(), "parquet: "))
	}
	f := &File{size: size, meta: reader.MetaData()}
	if err := f.readSchema(); err != nil {
		return nil, fmt.Errorf("its schema cannot be read: %w", err)
	}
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
	if stored := f.meta.KeyValueMetadata().FindValue("ARROW:schema"); stored != nil {
		message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*stored, "="))
		if err != nil {
			return err
		}
		if err := ipcfile.CheckSchema(message); err != nil {
			return err
		}
	}
	manifest, err := pqarrow.NewSchemaManifest(f.meta.Schema, f.meta.KeyValueMetadata(), nil)
	if err != nil {
		return err
	}
	fields := make([]arrow.Field, len(manifest.Fields))
	f.leaves = make([][]int, len(fields))
	for i, field := range manifest.Fields {
		fields[i] = arrow.Field{Name: field.Field.Name, Type: field.Field.Type, Nullable: field.Field.Nullable}
		f.leaves[i] = appendLeaves(nil, field)
		if field.IsLeaf() {
			fields[i].Type = plainType(f.meta.Schema.Column(field.ColIndex), field.Field.Type)
		}
	}
	f.schema = arrow.NewSchema(fields, nil)
	return nil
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

// plainType drops the encoding that a column had in the writer's memory: its pages are the same either way.
func plainType(column *schema.Column, t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return plainType(column, t.ValueType)
	case *arrow.LargeStringType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType:
		return arrow.BinaryTypes.Binary
	case *arrow.TimestampType:
		if column.PhysicalType() == parquet.Types.Int96 {
			return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: t.TimeZone}
		}
	}
	return t
}

// flatLeaf returns the Parquet column of a column that is not nested.
func (f *File) flatLeaf(column int) (leaf int, ok bool) {
	if len(f.leaves[column]) != 1 {
		return 0, false
	}
	leaf = f.leaves[column][0]
	descriptor := f.meta.Schema.Column(leaf)
	return leaf, len(descriptor.ColumnPath()) == 1 && descriptor.MaxRepetitionLevel() == 0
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
