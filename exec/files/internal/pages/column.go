package pages

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/endian"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// values decodes the values of one type. A batch's non-null values are gathered side by side, and are
// moved apart at the end only if there were nulls.
type values interface {
	setDictionary(data []byte, n int) error
	// width estimates the bytes of one value, from the dictionary if there is one.
	width() int
	begin(mem memory.Allocator, rows int)
	// plain appends n values, and returns the rest of the page.
	plain(data []byte, n int) ([]byte, error)
	lookup(indices []uint32) error
	// finish hands over the batch's buffers. valid is nil if no row is null.
	finish(valid []byte, rows int) []*memory.Buffer
	// close releases the dictionary, and a batch that was begun and not finished.
	close()
}

var errIndex = errors.New("a page refers to a value that its dictionary does not have")

// indexRun is how many dictionary indices are unpacked at once: few enough to stay in the first-level cache.
const indexRun = 2048

// Column decodes one column chunk.
type Column struct {
	pages    *pageReader
	dataType arrow.DataType
	nullable bool
	values   values

	left    int // rows left in the current page
	levels  hybrid
	encoded bool // by dictionary
	indices hybrid
	plain   []byte

	valid    []byte
	unpacked [indexRun]uint32
}

// NewColumn returns a decoder that gives arrays of type t, or nil if this package cannot decode such a column.
func NewColumn(chunk Chunk, column *schema.Column, encodings []parquet.Encoding, t arrow.DataType) *Column {
	if endian.IsBigEndian || column.MaxRepetitionLevel() > 0 || column.MaxDefinitionLevel() > 1 {
		return nil
	}
	for _, e := range encodings {
		switch e {
		case parquet.Encodings.Plain, parquet.Encodings.PlainDict, parquet.Encodings.RLEDict, parquet.Encodings.RLE:
		case parquet.Encodings.BitPacked: // parquet-java names it for levels that are not there
		default:
			return nil
		}
	}
	v := newValues(column, t)
	if v == nil {
		return nil
	}
	return &Column{pages: newPageReader(chunk), dataType: t, nullable: column.MaxDefinitionLevel() == 1, values: v}
}

// Close releases the decoder's buffers.
func (c *Column) Close() {
	c.values.close()
	c.pages.close()
}

// Width estimates the bytes of one value. It knows the dictionary once [Column.SkipTo] has been called.
func (c *Column) Width() int { return c.values.width() }

// SkipTo moves a new decoder to a row. Pages that end before it are not read.
func (c *Column) SkipTo(row int64, mem memory.Allocator) error {
	row, err := c.nextPage(row)
	for row > 0 && err == nil {
		n := min(row, indexRun)
		var passed arrow.Array
		if passed, err = c.Next(int(n), mem); err == nil {
			passed.Release()
		}
		row -= n
	}
	return err
}

// nextPage loads the data page that holds the row skip rows ahead, and returns that row's place in it.
func (c *Column) nextPage(skip int64) (int64, error) {
	for {
		h, err := c.pages.advance()
		if err != nil {
			return 0, err
		}
		isData := h.kind == dataPageV1 || h.kind == dataPageV2
		if isData && int64(h.values) <= skip {
			skip -= int64(h.values)
			continue
		}
		if !isData && h.kind != dictionaryPage {
			continue
		}
		data, err := c.pages.read(h)
		if err != nil {
			return 0, err
		}
		if isData {
			return skip, c.startPage(h, data)
		}
		if err := c.values.setDictionary(data, int(h.values)); err != nil {
			return 0, err
		}
	}
}

func (c *Column) startPage(h header, data []byte) error {
	start, end := int64(h.repetitionBytes), int64(h.repetitionBytes+h.levelBytes)
	if h.kind == dataPageV1 && c.nullable {
		if e := parquet.Encoding(h.levelEncoding); e != parquet.Encodings.RLE {
			return fmt.Errorf("nulls in the %v encoding are not supported", e)
		}
		start, end = 4, 4+int64(binary.LittleEndian.Uint32(data[:4]))
	}
	if end > int64(len(data)) {
		return errShortPage
	}
	c.left, c.levels, data = int(h.values), hybrid{data: data[start:end], width: 1}, data[end:]
	switch e := parquet.Encoding(h.encoding); e {
	case parquet.Encodings.Plain:
		c.encoded, c.plain = false, data
	case parquet.Encodings.PlainDict, parquet.Encodings.RLEDict:
		c.encoded, c.indices = true, hybrid{}
		if len(data) > 0 { // a page of nulls may stop before the width
			c.indices = hybrid{data: data[1:], width: uint(data[0])}
		}
		if c.indices.width > 32 {
			return errIndex
		}
	default:
		return fmt.Errorf("a page is in the %v encoding, which the footer does not list", e)
	}
	return nil
}

// Next decodes exactly the given number of rows.
func (c *Column) Next(rows int, mem memory.Allocator) (arrow.Array, error) {
	c.values.begin(mem, rows)
	c.valid = resize(c.valid, int(bitutil.BytesForBits(int64(rows))))
	nulls := 0
	for done := 0; done < rows; {
		if c.left == 0 {
			if _, err := c.nextPage(0); err != nil {
				return nil, err
			}
		}
		n := min(c.left, rows-done)
		present := n
		if c.nullable {
			var err error
			if present, err = c.levels.bits(c.valid, done, n); err != nil {
				return nil, err
			}
		}
		if err := c.decode(present); err != nil {
			return nil, err
		}
		c.left, done, nulls = c.left-n, done+n, nulls+n-present
	}
	buffers := []*memory.Buffer{nil}
	var valid []byte
	if nulls > 0 {
		valid = c.valid
		buffers[0] = allocate(mem, len(valid))
		copy(buffers[0].Bytes(), valid)
	}
	buffers = append(buffers, c.values.finish(valid, rows)...)
	data := array.NewData(c.dataType, rows, buffers, nil, nulls, 0)
	defer data.Release()
	memory.ReleaseBuffers(buffers)
	return array.MakeFromData(data), nil
}

func (c *Column) decode(n int) (err error) {
	if !c.encoded {
		c.plain, err = c.values.plain(c.plain, n)
		return err
	}
	for ; n > 0; n -= indexRun {
		run := c.unpacked[:min(n, indexRun)]
		if err := c.indices.indices(run); err != nil {
			return err
		}
		if err := c.values.lookup(run); err != nil {
			return err
		}
	}
	return nil
}

// allocate returns size bytes with undefined content.
func allocate(mem memory.Allocator, size int) *memory.Buffer { return recycle.Buffer(mem, size) }
