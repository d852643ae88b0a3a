package stream

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// A spilled array is its length, offset, null count and number of buffers; each buffer's size, or -1,
// and bytes; then its children or its dictionary. Everything is a whole number of 8-byte words.
const word = 8

func appendInts(b []byte, ints ...int) []byte {
	for _, n := range ints {
		b = binary.NativeEndian.AppendUint64(b, uint64(n))
	}
	return b
}

func padding(size int) int { return -size & (word - 1) }

func appendArray(b []byte, d arrow.ArrayData) []byte {
	b = appendInts(b, d.Len(), d.Offset(), d.NullN(), len(d.Buffers()))
	for _, buffer := range d.Buffers() {
		if buffer == nil {
			b = appendInts(b, -1)
			continue
		}
		b = append(appendInts(b, buffer.Len()), buffer.Bytes()...)
		b = append(b, make([]byte, padding(buffer.Len()))...)
	}
	for _, c := range d.Children() {
		b = appendArray(b, c)
	}
	if dictionary := d.Dictionary().(*array.Data); dictionary != nil {
		b = appendArray(b, dictionary)
	}
	return b
}

// arrayReader makes arrays that point into spilled bytes.
type arrayReader struct {
	bytes *memory.Buffer
	at    int
}

func (r *arrayReader) int() int {
	r.at += word
	return int(binary.NativeEndian.Uint64(r.bytes.Bytes()[r.at-word:]))
}

func (r *arrayReader) array(dt arrow.DataType) *array.Data {
	length, offset, nulls := r.int(), r.int(), r.int()
	buffers := make([]*memory.Buffer, r.int())
	for i := range buffers {
		if size := r.int(); size >= 0 {
			buffers[i] = memory.SliceBuffer(r.bytes, r.at, size)
			defer buffers[i].Release()
			r.at += size + padding(size)
		}
	}
	var children []arrow.ArrayData
	switch stored := column.Storage(dt).(type) {
	case *arrow.DictionaryType:
		dictionary := r.array(stored.ValueType)
		defer dictionary.Release()
		return array.NewDataWithDictionary(dt, length, buffers, nulls, offset, dictionary)
	case arrow.NestedType:
		for _, f := range stored.Fields() {
			child := r.array(f.Type)
			defer child.Release()
			children = append(children, child)
		}
	}
	return array.NewData(dt, length, buffers, children, nulls, offset)
}
