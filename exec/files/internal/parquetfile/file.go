// Package parquetfile reads Parquet files: their footers, the statistics that can be trusted, and their rows.
package parquetfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/cespare/xxhash/v2"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/ipcfile"
)

const (
	// blockRows is the size at which a large row group is cut, so that several partitions can share it.
	blockRows = 256 << 10
	// No row group is cut past enoughBlocks in a file, so a footer that claims absurdly many rows costs no memory.
	enoughBlocks = 1 << 10
	maxRows      = 1 << 40
	// A longer fixed length must fit in its chunk, since the library makes room for a batch before it reads a value.
	plausibleLength = 64 << 10
)

// File is the footer of a Parquet file.
type File struct {
	*columns
	size   int64
	footer []byte
	groups []rowGroup
	blocks []block
	rows   []int64 // of each block
	// whole decodes all of the footer, for the library's reader.
	whole func() (*metadata.FileMetaData, error)
}

// columns is what a footer comes to without its row groups. It does not change, so files share it.
type columns struct {
	stored   []byte
	meta     *metadata.FileMetaData
	calendar calendar
	repairs

	schema   *arrow.Schema
	leaves   [][]int // for each column, its leaves in the Parquet schema
	flat     []bool  // whether a column is not nested
	meanings []meaning
	orders   []boundOrder // for each leaf
}

// recentColumns, by a hash of their bytes, spare all but the first of a table's files most of the work of opening one.
var recentColumns [32]atomic.Pointer[columns]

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
	rows, groups, rest, err := splitFooter(footer)
	if err != nil {
		return nil, errUndecodable
	}
	f := &File{size: size, footer: footer, groups: groups}
	if f.columns, err = columnsOf(rest); err != nil {
		return nil, err
	}
	if err := f.cutBlocks(rows); err != nil {
		return nil, fmt.Errorf("its footer is corrupt: %w", err)
	}
	f.whole = sync.OnceValues(f.decodeWhole)
	return f, nil
}

func columnsOf(stored []byte) (_ *columns, err error) {
	recent := &recentColumns[xxhash.Sum64(stored)%uint64(len(recentColumns))]
	if known := recent.Load(); known != nil && bytes.Equal(known.stored, stored) {
		return known, nil
	}
	c := &columns{stored: stored}
	if c.meta, err = decodeFooter(stored); err != nil {
		return nil, err
	}
	if c.calendar, err = calendarOf(c.meta.KeyValueMetadata()); err != nil {
		return nil, err
	}
	if err := c.readSchema(); err != nil {
		return nil, fmt.Errorf("its schema cannot be read: %w", err)
	}
	recent.Store(c)
	return c, nil
}

// Schema lists the file's columns.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Blocks gives the row count of each block: a row group, or part of a large one.
func (f *File) Blocks() []int64 { return f.rows }

func (c *columns) readSchema() error {
	var err error
	if c.repairs, err = buildSchema(c.meta); err != nil {
		return err
	}
	for leaf := range c.meta.Schema.NumColumns() {
		c.orders = append(c.orders, c.boundOrder(leaf))
	}
	origin, err := c.arrowSchema()
	if err != nil {
		return err
	}
	manifest, err := pqarrow.NewSchemaManifest(c.meta.Schema, nil, nil)
	if err != nil {
		return err
	}
	fields := make([]arrow.Field, len(manifest.Fields))
	for i, field := range manifest.Fields {
		var written arrow.DataType
		if len(origin) == len(fields) {
			written = origin[i].Type
		}
		c.meanings, c.leaves = append(c.meanings, c.meaningOf(field, written, c.int96)), append(c.leaves, appendLeaves(nil, field))
		c.flat = append(c.flat, field.IsLeaf() && c.meta.Schema.Column(field.ColIndex).MaxRepetitionLevel() == 0)
		fields[i] = *field.Field
		fields[i].Type = c.meanings[i].dataType
	}
	c.schema = arrow.NewSchema(fields, nil)
	return nil
}

// arrowSchema returns the fields that an Arrow writer recorded.
func (c *columns) arrowSchema() ([]arrow.Field, error) {
	stored := c.meta.KeyValueMetadata().FindValue(arrowSchemaKey)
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

func (f *File) cutBlocks(rows int64) error {
	total := int64(0)
	for g, group := range f.groups {
		if group.rows < 0 || group.rows > maxRows || len(group.chunks) != f.meta.Schema.NumColumns() {
			return fmt.Errorf("row group %d has %d rows and %d columns", g, group.rows, len(group.chunks))
		}
		if group.rows == 0 {
			continue
		}
		for leaf := range group.chunks {
			if err := f.checkChunk(group, leaf); err != nil {
				return fmt.Errorf("in row group %d, column %q %w", g, f.meta.Schema.Column(leaf).Path(), err)
			}
		}
		pieces := min((group.rows+blockRows-1)/blockRows, int64(max(enoughBlocks/len(f.groups), 1)))
		for p := range pieces {
			start, end := group.rows*p/pieces, group.rows*(p+1)/pieces
			f.blocks, f.rows = append(f.blocks, block{g, start}), append(f.rows, end-start)
		}
		total += group.rows
	}
	if total != rows {
		return fmt.Errorf("it counts %d rows in all, and %d in its row groups", rows, total)
	}
	return nil
}

func (f *File) checkChunk(group rowGroup, leaf int) error {
	switch c, column := &group.chunks[leaf], f.meta.Schema.Column(leaf); {
	case !c.described || c.elsewhere:
		return errors.New("is encrypted, or is not in this file")
	case c.offset < 0 || c.compressed < 0 || c.compressed > f.size-c.offset:
		return errors.New("lies outside the file")
	case c.values < group.rows || c.values > group.rows && column.MaxRepetitionLevel() == 0:
		return fmt.Errorf("has %d values for %d rows", c.values, group.rows)
	case c.physical != column.PhysicalType() && (c.physical != parquet.Types.Int96 || !f.int96[leaf]):
		return errors.New("has another type than the schema gives it")
	case c.physical == parquet.Types.FixedLenByteArray && int64(column.TypeLength()) > max(c.uncompressed, plausibleLength) &&
		c.readStatistics(f.footer).nulls != c.values:
		return fmt.Errorf("has no room for a value of %d bytes", column.TypeLength())
	}
	return nil
}
