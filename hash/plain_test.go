package hash

// The plain loops: for each benchmark shape, the best code that hashes a row at a time.

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

func hashBytes(h uint32, b []byte) uint32 {
	i := 0
	for ; i < len(b)-3; i += 4 {
		h = murmurMix(h, binary.LittleEndian.Uint32(b[i:i+4]))
	}
	for ; i < len(b); i++ {
		h = murmurMix(h, uint32(int8(b[i])))
	}
	return murmurFinish(h, uint32(len(b)))
}

// validity is a null bitmap. The zero value means that nothing is null.
type validity struct {
	bitmap []byte
	offset uint
}

func validityOf(a arrow.Array) validity {
	if a.NullN() == 0 {
		return validity{}
	}
	return validity{a.NullBitmapBytes(), uint(a.Data().Offset())}
}

func (v validity) all() bool { return v.bitmap == nil }

func (v validity) has(i int) bool {
	p := uint(i) + v.offset
	return v.bitmap == nil || v.bitmap[p/8]>>(p%8)&1 != 0
}

// listOffsets returns the Len()+1 offsets of a list that may be a slice.
func listOffsets(l *array.List) []int32 {
	return l.Offsets()[l.Data().Offset():][:l.Len()+1]
}

// stringParts returns the Len()+1 offsets of s and the buffer that they index.
func stringParts(s *array.String) (offsets []int32, data []byte) {
	if buf := s.Data().Buffers()[2]; buf != nil {
		data = buf.Bytes()
	}
	return s.ValueOffsets(), data
}

// All but scalarListStructNulls assume that there are no nulls.

func scalarInt64(col arrow.Array, hashes []uint32) {
	for i, v := range col.(*array.Int64).Int64Values()[:len(hashes)] {
		hashes[i] = murmurFinish(murmurMix(murmurMix(hashes[i], uint32(v)), uint32(v>>32)), 8)
	}
}

func scalarString(col arrow.Array, hashes []uint32) {
	offsets, data := stringParts(col.(*array.String))
	start := offsets[0]
	for i, end := range offsets[1:][:len(hashes)] {
		hashes[i] = hashBytes(hashes[i], data[start:end])
		start = end
	}
}

func scalarListInt32(col arrow.Array, hashes []uint32) {
	l := col.(*array.List)
	offsets, values := listOffsets(l), l.ListValues().(*array.Int32).Int32Values()
	for i, h := range hashes {
		for _, v := range values[offsets[i]:offsets[i+1]] {
			h = murmurFinish(murmurMix(h, uint32(v)), 4)
		}
		hashes[i] = h
	}
}

func scalarListListInt32(col arrow.Array, hashes []uint32) {
	l := col.(*array.List)
	inner := l.ListValues().(*array.List)
	offsets, innerOffsets := listOffsets(l), listOffsets(inner)
	values := inner.ListValues().(*array.Int32).Int32Values()
	for i, h := range hashes {
		// List boundaries add nothing to the hash, so a row is one run of values.
		for _, v := range values[innerOffsets[offsets[i]]:innerOffsets[offsets[i+1]]] {
			h = murmurFinish(murmurMix(h, uint32(v)), 4)
		}
		hashes[i] = h
	}
}

func scalarListStruct(col arrow.Array, hashes []uint32) {
	l := col.(*array.List)
	s := l.ListValues().(*array.Struct)
	offsets, ints := listOffsets(l), s.Field(0).(*array.Int32).Int32Values()
	strOffsets, data := stringParts(s.Field(1).(*array.String))
	for i, h := range hashes {
		for e, end := int(offsets[i]), int(offsets[i+1]); e < end; e++ {
			h = murmurFinish(murmurMix(h, uint32(ints[e])), 4)
			h = hashBytes(h, data[strOffsets[e]:strOffsets[e+1]])
		}
		hashes[i] = h
	}
}

func scalarListStructNulls(col arrow.Array, hashes []uint32) {
	l := col.(*array.List)
	s := l.ListValues().(*array.Struct)
	offsets, ints := listOffsets(l), s.Field(0).(*array.Int32).Int32Values()
	strOffsets, data := stringParts(s.Field(1).(*array.String))
	rowValid, elemValid := validityOf(l), validityOf(s)
	intValid, strValid := validityOf(s.Field(0)), validityOf(s.Field(1))
	for i, h := range hashes {
		if !rowValid.has(i) {
			continue
		}
		for e, end := int(offsets[i]), int(offsets[i+1]); e < end; e++ {
			if !elemValid.has(e) {
				continue
			}
			if intValid.has(e) {
				h = murmurFinish(murmurMix(h, uint32(ints[e])), 4)
			}
			if strValid.has(e) {
				h = hashBytes(h, data[strOffsets[e]:strOffsets[e+1]])
			}
		}
		hashes[i] = h
	}
}

func scalarMapStringInt32(col arrow.Array, hashes []uint32) {
	m := col.(*array.Map)
	offsets, items := listOffsets(m.List), m.Items().(*array.Int32).Int32Values()
	keyOffsets, data := stringParts(m.Keys().(*array.String))
	for i, h := range hashes {
		for e, end := int(offsets[i]), int(offsets[i+1]); e < end; e++ {
			h = hashBytes(h, data[keyOffsets[e]:keyOffsets[e+1]])
			h = murmurFinish(murmurMix(h, uint32(items[e])), 4)
		}
		hashes[i] = h
	}
}

func plainXXH64Int64(col arrow.Array, hashes []uint64) {
	for row, v := range col.(*array.Int64).Int64Values() {
		hashes[row] = xxFinish(xxMix8(hashes[row]+(prime5+8), uint64(v)))
	}
}

func plainXXH64String(col arrow.Array, hashes []uint64) {
	offsets, data := col.(*array.String).ValueOffsets(), col.Data().Buffers()[2].Bytes()
	for row := range hashes {
		hashes[row] = xxBytes(hashes[row], data[offsets[row]:offsets[row+1]])
	}
}
