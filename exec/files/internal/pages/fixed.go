package pages

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// newValues returns the decoder from a column's stored type to t, or nil.
func newValues(column *schema.Column, t arrow.DataType) values {
	id := t.ID()
	switch column.PhysicalType() {
	case parquet.Types.Int32:
		switch id {
		case arrow.INT8, arrow.UINT8:
			return &fixed[uint8]{stored: 4, convert: narrow[uint8]}
		case arrow.INT16, arrow.UINT16:
			return &fixed[uint16]{stored: 4, convert: narrow[uint16]}
		case arrow.INT32, arrow.UINT32, arrow.DATE32:
			return &fixed[uint32]{stored: 4, convert: same[uint32]}
		case arrow.DECIMAL128:
			return &fixed[decimal128.Num]{stored: 4, convert: decimalsOfInt32}
		}
	case parquet.Types.Int64:
		switch id {
		case arrow.INT64, arrow.UINT64, arrow.TIMESTAMP, arrow.DURATION:
			return &fixed[uint64]{stored: 8, convert: same[uint64]}
		case arrow.DECIMAL128:
			return &fixed[decimal128.Num]{stored: 8, convert: decimalsOfInt64}
		}
	case parquet.Types.Float:
		if id == arrow.FLOAT32 {
			return &fixed[uint32]{stored: 4, convert: same[uint32]}
		}
	case parquet.Types.Double:
		if id == arrow.FLOAT64 {
			return &fixed[uint64]{stored: 8, convert: same[uint64]}
		}
	case parquet.Types.FixedLenByteArray:
		if size := column.TypeLength(); id == arrow.DECIMAL128 && size >= 1 && size <= 16 {
			return &fixed[decimal128.Num]{stored: size, convert: decimalsOfBytes(size)}
		}
		if id == arrow.TIMESTAMP && column.TypeLength() == parquet.Int96SizeBytes {
			return &fixed[int64]{stored: parquet.Int96SizeBytes, convert: MicrosOfInt96}
		}
	case parquet.Types.ByteArray:
		if id == arrow.STRING || id == arrow.BINARY {
			return &text{isString: id == arrow.STRING}
		}
	}
	return nil
}

// fixed decodes values of one size.
type fixed[T arrow.FixedWidthType] struct {
	stored     int // bytes of a value in a plain page
	convert    func(out []T, data []byte)
	dictionary []T
	buffer     *memory.Buffer
	out        []T // the values so far, with room for the batch
}

func (f *fixed[T]) width() int {
	var value T
	return int(unsafe.Sizeof(value))
}

func (f *fixed[T]) setDictionary(data []byte, n int) error {
	if n > len(data)/f.stored {
		return errShortPage
	}
	recycle.Free(f.dictionary)
	f.dictionary = recycle.Dirty[T](n)
	f.convert(f.dictionary, data)
	return nil
}

func (f *fixed[T]) begin(mem memory.Allocator, rows int) {
	f.buffer = allocate(mem, rows*f.width())
	f.out = arrow.GetData[T](f.buffer.Bytes())[:0]
}

func (f *fixed[T]) extend(n int) []T {
	f.out = f.out[:len(f.out)+n]
	return f.out[len(f.out)-n:]
}

func (f *fixed[T]) plain(data []byte, n int) ([]byte, error) {
	if n > len(data)/f.stored {
		return nil, errShortPage
	}
	f.convert(f.extend(n), data)
	return data[n*f.stored:], nil
}

func (f *fixed[T]) pick(p *picker, data []byte, n int) ([]byte, error) {
	return p.fixed(data, n, f.stored)
}

func (f *fixed[T]) lookup(indices []uint32) error {
	dictionary, out := f.dictionary, f.extend(len(indices))[:len(indices)]
	for i, index := range indices {
		if uint(index) >= uint(len(dictionary)) {
			return errIndex
		}
		out[i] = dictionary[index]
	}
	return nil
}

func (f *fixed[T]) finish(valid []byte, rows int) []*memory.Buffer {
	var zero T
	spread(f.out[:rows], len(f.out), valid, zero)
	buffer := f.buffer
	f.buffer, f.out = nil, nil
	return []*memory.Buffer{buffer}
}

func (f *fixed[T]) close() {
	memory.ReleaseBuffers([]*memory.Buffer{f.buffer})
	recycle.Free(f.dictionary)
	f.buffer, f.out, f.dictionary = nil, nil, nil
}

func same[T uint32 | uint64](out []T, data []byte) { copy(arrow.GetBytes(out), data) }

func narrow[T uint8 | uint16](out []T, data []byte) {
	for i := range out {
		out[i] = T(binary.LittleEndian.Uint32(data[4*i:]))
	}
}

func decimalsOfInt32(out []decimal128.Num, data []byte) {
	for i := range out {
		v := int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
		out[i] = decimal128.New(v>>63, uint64(v))
	}
}

func decimalsOfInt64(out []decimal128.Num, data []byte) {
	for i := range out {
		v := int64(binary.LittleEndian.Uint64(data[8*i:]))
		out[i] = decimal128.New(v>>63, uint64(v))
	}
}

// decimalsOfBytes reads big-endian two's complement. It loads whole words, the last of them from the page's padding.
func decimalsOfBytes(size int) func([]decimal128.Num, []byte) {
	if size <= 8 {
		return func(out []decimal128.Num, data []byte) {
			for i := range out {
				v := int64(binary.BigEndian.Uint64(data[i*size:i*size+8])) >> ((64 - 8*size) & 63)
				out[i] = decimal128.New(v>>63, uint64(v))
			}
		}
	}
	return func(out []decimal128.Num, data []byte) {
		for i := range out {
			value := data[i*size : (i+1)*size]
			high := int64(binary.BigEndian.Uint64(value)) >> ((128 - 8*size) & 63)
			out[i] = decimal128.New(high, binary.BigEndian.Uint64(value[size-8:]))
		}
	}
}

// MicrosOfInt96 reads Spark's default timestamps: nanoseconds of the day, then the Julian day.
// Going through nanoseconds since 1970 would overflow outside the years 1677 to 2262.
func MicrosOfInt96(out []int64, data []byte) {
	const unixEpochDay, microsPerDay = 2_440_588, 86_400_000_000
	for i := range out {
		nanos := int64(binary.LittleEndian.Uint64(data[12*i:]))
		day := int64(int32(binary.LittleEndian.Uint32(data[12*i+8:])))
		out[i] = (day-unixEpochDay)*microsPerDay + nanos/1000
	}
}
