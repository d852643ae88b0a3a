package hash

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A generator builds arrays of random types from raw buffers, so that it can make layouts that
// builders never do: slices at every level, live data under nulls, and buffers with no padding.
type generator struct {
	*rand.Rand
	place func([]byte) []byte // moves a buffer to where it will be read
}

func newGenerator(seed uint64) generator {
	return generator{rand.New(rand.NewPCG(seed, 0)), slices.Clone[[]byte]}
}

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) columns() (cols []arrow.Array) {
	if g.IntN(4) == 0 {
		return []arrow.Array{array.MakeFromData(g.fewPlainLists())}
	}
	rows := oneOf(g, g.IntN(10), g.IntN(70), 8*g.IntN(20), 500+g.IntN(700))
	for range oneOf(g, 1, 1, 2) {
		cols = append(cols, array.MakeFromData(g.data(rows, g.IntN(5))))
	}
	return cols
}

// fewPlainLists is what has a path of its own, and would seldom come by chance.
func (g generator) fewPlainLists() *array.Data {
	sliced := func(length int, build func(n int) draft) *array.Data {
		offset := oneOf(g, 0, g.IntN(20))
		return g.finish(build(offset+length), length, offset)
	}
	leaf := func(n int) draft {
		offsets := g.offsets(n, oneOf(g, 0, 2, 16))
		return oneOf(g,
			draft{typ: arrow.PrimitiveTypes.Int32, buffers: [][]byte{g.bytes(4 * n)}},
			draft{typ: arrow.PrimitiveTypes.Int64, buffers: [][]byte{g.bytes(8 * n)}},
			draft{typ: arrow.BinaryTypes.String, buffers: [][]byte{integers(4, offsets), g.bytes(offsets[n])}})
	}
	fields := func(n int) (d draft) {
		var fields []arrow.Field
		for f := range 1 + g.IntN(fewFields+1) {
			d.children = append(d.children, sliced(n, leaf))
			fields = append(fields, arrow.Field{Name: string(rune('a' + f)), Type: d.children[f].DataType(), Nullable: true})
		}
		d.typ = arrow.StructOf(fields...)
		return d
	}
	return sliced(g.IntN(fewLists+2), func(n int) draft {
		offsets := g.offsets(n, g.IntN(6))
		child := sliced(offsets[n], oneOf(g, leaf, fields))
		return draft{arrow.ListOf(child.DataType()), [][]byte{integers(4, offsets)}, []arrow.ArrayData{child}}
	})
}

// A draft is an array before it is sliced and given nulls.
type draft struct {
	typ      arrow.DataType
	buffers  [][]byte
	children []arrow.ArrayData
}

func (g generator) data(length, depth int) *array.Data {
	offset := oneOf(g, 0, 0, g.IntN(20))
	n := offset + length
	var d draft
	switch choice := g.IntN(12); {
	case depth == 0 && choice == 0 && g.IntN(3) == 0:
		return array.NewData(arrow.Null, length, []*memory.Buffer{nil}, nil, length, offset)
	case depth == 0 && choice < 6:
		d = g.fixedWidth(n)
	case depth == 0:
		d = g.strings(n)
	case choice < 3:
		d = g.structs(n, depth)
	case choice < 10:
		d = g.lists(n, depth)
	case choice == 10:
		return g.dictionary(length, offset, depth)
	default:
		return g.runEnds(length, offset, depth)
	}
	return g.finish(d, length, offset)
}

func (g generator) finish(d draft, length, offset int) *array.Data {
	buffers, nulls := []*memory.Buffer{nil}, 0
	if percent := oneOf(g, -1, -1, -1, 0, 1, 20, 90); percent >= 0 {
		valid := make([]byte, (offset+length+7)/8)
		for i := range offset + length {
			if g.IntN(100) >= percent {
				valid[i/8] |= 1 << (i % 8)
			}
		}
		buffers[0], nulls = memory.NewBufferBytes(g.place(valid)), array.UnknownNullCount
	}
	for _, b := range d.buffers {
		buffers = append(buffers, memory.NewBufferBytes(g.place(b)))
	}
	return array.NewData(d.typ, length, buffers, d.children, nulls, offset)
}

func (g generator) bytes(n int) []byte {
	b := make([]byte, n+7)
	for i := 0; i < n; i += 8 {
		binary.LittleEndian.PutUint64(b[i:], g.Uint64())
	}
	return b[:n]
}

// integers encodes values in width bytes each.
func integers(width int, values []int) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, uint64(v))[:len(b)+width]
	}
	return b
}

var fixedWidthTypes = []arrow.DataType{
	arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16,
	arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Uint64,
	arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Date32, arrow.PrimitiveTypes.Date64,
	arrow.FixedWidthTypes.Timestamp_s, arrow.FixedWidthTypes.Timestamp_us, arrow.FixedWidthTypes.Timestamp_ns,
	arrow.FixedWidthTypes.Duration_ms, arrow.FixedWidthTypes.Duration_ns,
	arrow.FixedWidthTypes.Time32s, arrow.FixedWidthTypes.Time32ms, arrow.FixedWidthTypes.Time64us, arrow.FixedWidthTypes.Time64ns,
	arrow.FixedWidthTypes.MonthInterval, arrow.FixedWidthTypes.DayTimeInterval, arrow.FixedWidthTypes.MonthDayNanoInterval,
	&arrow.Decimal32Type{Precision: 9}, &arrow.Decimal64Type{Precision: 18},
	&arrow.Decimal128Type{Precision: 18}, &arrow.Decimal128Type{Precision: 38},
	&arrow.Decimal256Type{Precision: 18}, &arrow.Decimal256Type{Precision: 38},
	&arrow.FixedSizeBinaryType{ByteWidth: 3}, &arrow.FixedSizeBinaryType{ByteWidth: 16}, &arrow.FixedSizeBinaryType{ByteWidth: 70},
}

func (g generator) fixedWidth(n int) draft {
	typ := oneOf(g, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, oneOf(g, fixedWidthTypes...), oneOf(g, fixedWidthTypes...))
	bits := typ.(arrow.FixedWidthDataType).BitWidth()
	values := g.bytes((n*bits + 7) / 8)
	for value := range slices.Chunk(values, max(bits/8, 1)) {
		switch t := typ.(type) {
		case arrow.DecimalType:
			size := 1 + g.IntN(int(t.GetPrecision())*2/5)
			for i := size; i < len(value); i++ {
				value[i] = byte(int8(value[size-1]) >> 7)
			}
		case *arrow.Uint64Type:
			clear(value[g.IntN(9):])
		case *arrow.Float32Type:
			binary.LittleEndian.PutUint32(value, oneOf(g, g.Uint32(), 0, 1<<31, 0x7f800000, 0xff800001))
		case *arrow.Float64Type:
			binary.LittleEndian.PutUint64(value, oneOf(g, g.Uint64(), 0, 1<<63, math.Float64bits(math.Inf(-1)), math.MaxUint64))
		}
	}
	return draft{typ: typ, buffers: [][]byte{values}}
}

// offsets returns n+1 offsets whose steps average about mean, in one of several patterns.
func (g generator) offsets(n, mean int) []int {
	pattern, odd := g.IntN(6), g.IntN(n+1)
	offsets := []int{oneOf(g, 0, g.IntN(10))}
	for i := range n {
		length := g.IntN(2*mean + 1)
		switch {
		case pattern <= 1 && (pattern == 0 || i != odd):
			length = mean
		case pattern == 2:
			length = 2 * mean * (n - i) / n
		case pattern == 3:
			length = 300 / (1 + g.IntN(300))
		case pattern == 4 && g.IntN(100) == 0:
			length = 100 + g.IntN(100)
		}
		offsets = append(offsets, offsets[i]+length)
	}
	return offsets
}

func (g generator) strings(n int) draft {
	offsets := g.offsets(n, oneOf(g, 0, 1, 4, 16, 16, 33, 130))
	data := g.bytes(offsets[n])
	switch g.IntN(5) {
	case 0:
		return draft{typ: oneOf[arrow.DataType](g, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.LargeBinary), buffers: [][]byte{integers(8, offsets), data}}
	case 1:
		views := make([]arrow.ViewHeader, n)
		for i := range views {
			if views[i].SetBytes(data[offsets[i]:offsets[i+1]]); !views[i].IsInline() {
				views[i].SetIndexOffset(g.Int32N(2), int32(offsets[i]))
			}
		}
		return draft{typ: oneOf[arrow.DataType](g, arrow.BinaryTypes.StringView, arrow.BinaryTypes.BinaryView), buffers: [][]byte{arrow.GetBytes(views), data, data}}
	}
	return draft{typ: oneOf[arrow.DataType](g, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary), buffers: [][]byte{integers(4, offsets), data}}
}

func (g generator) structs(n, depth int) (d draft) {
	var fields []arrow.Field
	for f := range oneOf(g, 0, 1, 2, 2, 3, 3) {
		d.children = append(d.children, g.data(n, g.IntN(depth)))
		fields = append(fields, arrow.Field{Name: string(rune('a' + f)), Type: d.children[f].DataType(), Nullable: true})
	}
	d.typ = arrow.StructOf(fields...)
	return d
}

func (g generator) lists(n, depth int) draft {
	mean := oneOf(g, 0, 1, 2, 3, 5, 11)
	offsets := g.offsets(n, mean)
	total := offsets[n]
	if total > 8000 {
		depth = 1
	}
	switch choice := g.IntN(8); choice {
	case 0:
		size := max(mean, 1)
		child := g.data(n*size, depth-1)
		return draft{arrow.FixedSizeListOf(int32(size), child.DataType()), nil, []arrow.ArrayData{child}}
	case 1:
		keys, items := array.NewData(arrow.PrimitiveTypes.Int32, total, []*memory.Buffer{nil, memory.NewBufferBytes(g.place(g.bytes(4 * total)))}, nil, 0, 0), g.data(total, depth-1)
		typ := arrow.MapOf(keys.DataType(), items.DataType())
		entries := array.NewData(typ.Elem(), total, []*memory.Buffer{nil}, []arrow.ArrayData{keys, items}, 0, 0)
		return draft{typ, [][]byte{integers(4, offsets)}, []arrow.ArrayData{entries}}
	case 2, 3:
		sizes := make([]int, n)
		for i := range sizes {
			sizes[i] = offsets[i+1] - offsets[i]
			offsets[i] = g.IntN(total - sizes[i] + 1)
		}
		child := []arrow.ArrayData{g.data(total, depth-1)}
		if choice == 2 {
			return draft{arrow.ListViewOf(child[0].DataType()), [][]byte{integers(4, offsets[:n]), integers(4, sizes)}, child}
		}
		return draft{arrow.LargeListViewOf(child[0].DataType()), [][]byte{integers(8, offsets[:n]), integers(8, sizes)}, child}
	default:
		child := []arrow.ArrayData{g.data(total, depth-1)}
		if choice == 4 {
			return draft{arrow.LargeListOf(child[0].DataType()), [][]byte{integers(8, offsets)}, child}
		}
		return draft{arrow.ListOf(child[0].DataType()), [][]byte{integers(4, offsets)}, child}
	}
}

func (g generator) dictionary(length, offset, depth int) *array.Data {
	p := arrow.PrimitiveTypes
	index := oneOf(g, p.Int8, p.Uint8, p.Int16, p.Uint16, p.Int32, p.Uint32, p.Int64, p.Uint64)
	values, indices := g.data(1+g.IntN(127), depth-1), make([]int, offset+length)
	for i := range indices {
		indices[i] = g.IntN(values.Len())
	}
	typ := &arrow.DictionaryType{IndexType: index, ValueType: values.DataType()}
	d := g.finish(draft{typ: typ, buffers: [][]byte{integers(index.(arrow.FixedWidthDataType).Bytes(), indices)}}, length, offset)
	d.SetDictionary(values)
	return d
}

func (g generator) runEnds(length, offset, depth int) *array.Data {
	longest := oneOf(g, 1, 3, 40)
	ends := []int{1 + g.IntN(longest)}
	for ends[len(ends)-1] < offset+length {
		ends = append(ends, ends[len(ends)-1]+1+g.IntN(longest))
	}
	typ := oneOf(g, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64)
	if ends[len(ends)-1] > math.MaxInt16 {
		typ = arrow.PrimitiveTypes.Int32
	}
	buffer := memory.NewBufferBytes(g.place(integers(typ.(arrow.FixedWidthDataType).Bytes(), ends)))
	children := []arrow.ArrayData{array.NewData(typ, len(ends), []*memory.Buffer{nil, buffer}, nil, 0, 0), g.data(len(ends), depth-1)}
	return array.NewData(arrow.RunEndEncodedOf(typ, children[1].DataType()), length, []*memory.Buffer{nil}, children, 0, offset)
}
