package pages

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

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
	// pick copies some of n plain values to the picker, and returns the rest of the page.
	pick(p *picker, data []byte, n int) ([]byte, error)
	lookup(indices []uint32) error
	// finish hands over the batch's buffers. valid is read only if some rows have no value.
	finish(valid []byte, rows int) []*memory.Buffer
	// close releases the dictionary, and a batch that was begun and not finished.
	close()
}

var errIndex = errors.New("a page refers to a value that its dictionary does not have")

// indexRun is how many dictionary indices are unpacked at once: few enough to stay in the first-level cache.
const indexRun = 2048

// skipRun is how many rows are passed over at once.
const skipRun = 1 << 14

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

	entries    int         // of the dictionary
	dictionary arrow.Array // set once it has been asked for, if every page uses it
	surveyed   bool
	codes      []int32 // while it is not nil, indices go here and are not looked up

	valid    []byte
	unpacked []uint32
	picker   picker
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
	c.picker.close()
	recycle.Free(c.unpacked)
	if c.unpacked = nil; c.dictionary != nil {
		c.dictionary.Release()
		c.dictionary = nil
	}
}

// Width estimates the bytes of one value. It must be called before any row is read.
func (c *Column) Width() (int, error) {
	if _, varies := c.values.(*text); varies {
		if err := c.loadDictionary(); err != nil {
			return 0, err
		}
	}
	return c.values.width(), nil
}

// loadDictionary reads the first page, if that is a dictionary and has not been read.
func (c *Column) loadDictionary() error {
	if c.pages.next != c.pages.chunk.Offset {
		return nil
	}
	h, err := c.pages.advance()
	if err != nil || h.kind != dictionaryPage {
		c.pages.next = c.pages.chunk.Offset
		return err
	}
	return c.readDictionary(h)
}

func (c *Column) readDictionary(h header) error {
	data, err := c.pages.read(h)
	if err != nil {
		return err
	}
	c.entries = int(h.values)
	return c.values.setDictionary(data, c.entries)
}

// Skip passes over some rows. Pages that end among them are not read.
func (c *Column) Skip(rows int64, _ memory.Allocator) (err error) {
	if rows >= int64(c.left) {
		if rows, err = c.nextPage(rows - int64(c.left)); err != nil {
			return err
		}
	}
	for ; rows > 0 && err == nil; rows -= skipRun {
		_, err = c.read(int(min(rows, skipRun)), []int32{})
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
		if isData {
			data, err := c.pages.read(h)
			if err != nil {
				return 0, err
			}
			return skip, c.startPage(h, data)
		}
		if h.kind == dictionaryPage {
			if err := c.readDictionary(h); err != nil {
				return 0, err
			}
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

// Next decodes exactly the given number of rows, and returns some ascending ones of them, or all for nil.
func (c *Column) Next(rows int, picks []int32, mem memory.Allocator) (arrow.Array, error) {
	n := countPicked(rows, picks)
	c.values.begin(mem, n)
	present, err := c.read(rows, picks)
	if err != nil {
		return nil, err
	}
	return c.finish(n, n-present, c.validOf(picks), mem), nil
}

func countPicked(rows int, picks []int32) int {
	if picks == nil {
		return rows
	}
	return len(picks)
}

func (c *Column) validOf(picks []int32) []byte {
	if picks == nil {
		return c.valid
	}
	return c.picker.valid
}

func (c *Column) finish(rows, nulls int, valid []byte, mem memory.Allocator) arrow.Array {
	buffers := []*memory.Buffer{nil}
	if nulls > 0 {
		buffers[0] = allocate(mem, len(valid))
		copy(buffers[0].Bytes(), valid)
	}
	buffers = append(buffers, c.values.finish(valid, rows)...)
	data := array.NewData(c.dataType, rows, buffers, nil, nulls, 0)
	defer data.Release()
	memory.ReleaseBuffers(buffers)
	return array.MakeFromData(data)
}

// read consumes rows, decodes those that are picked and not null, and counts them.
func (c *Column) read(rows int, picks []int32) (decoded int, err error) {
	c.valid = resize(c.valid, int(bitutil.BytesForBits(int64(rows))))
	c.picker.begin(len(picks))
	for done, picked := 0, 0; done < rows; {
		if c.left == 0 {
			if _, err := c.nextPage(0); err != nil {
				return 0, err
			}
		}
		n := min(c.left, rows-done)
		present, valid := n, []byte(nil)
		if c.nullable {
			if present, err = c.levels.bits(c.valid, done, n); err != nil {
				return 0, err
			}
		}
		if present < n {
			valid = c.valid
		}
		if picks == nil {
			err = c.decode(present)
			decoded += present
		} else {
			end, _ := slices.BinarySearch(picks, int32(done+n))
			c.picker.locate(picks[picked:end], picked, valid, done, n)
			err = c.decodePicked(present)
			picked, decoded = end, decoded+len(c.picker.places)
		}
		if err != nil {
			return 0, err
		}
		c.left, done = c.left-n, done+n
	}
	return decoded, nil
}

func (c *Column) decode(n int) (err error) {
	switch {
	case c.codes != nil:
		return c.indices.indices(c.moreCodes(n))
	case !c.encoded:
		c.plain, err = c.values.plain(c.plain, n)
		return err
	}
	for ; n > 0; n -= indexRun {
		run := c.scratch(min(n, indexRun))
		if err := c.indices.indices(run); err != nil {
			return err
		}
		if err := c.values.lookup(run); err != nil {
			return err
		}
	}
	return nil
}

// decodePicked is decode for the values at the picker's places.
func (c *Column) decodePicked(n int) (err error) {
	places := c.picker.places
	switch {
	case c.codes != nil:
		return c.indices.pick(c.moreCodes(len(places)), places, n)
	case c.encoded:
		run := c.scratch(len(places))
		if err := c.indices.pick(run, places, n); err != nil || len(run) == 0 {
			return err
		}
		return c.values.lookup(run)
	}
	if c.plain, err = c.values.pick(&c.picker, c.plain, n); err == nil && len(places) > 0 {
		_, err = c.values.plain(c.picker.stored, len(places))
	}
	return err
}

func (c *Column) scratch(n int) []uint32 {
	c.unpacked = recycle.Reserve(c.unpacked[:0], n)
	return c.unpacked[:n]
}

// allocate returns size bytes with undefined content.
func allocate(mem memory.Allocator, size int) *memory.Buffer { return recycle.Buffer(mem, size) }
