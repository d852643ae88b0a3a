package hash

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// unchecked presents data as an array without the checks that arrow-go's constructors make.
type unchecked struct {
	arrow.Array
	data arrow.ArrayData
}

func (u unchecked) Data() arrow.ArrayData { return u.data }

// rawData has no nulls.
func rawData(d draft, length int) *array.Data {
	buffers := []*memory.Buffer{nil}
	for _, b := range d.buffers {
		buffers = append(buffers, memory.NewBufferBytes(b))
	}
	return array.NewData(d.typ, length, buffers, d.children, 0, 0)
}

func int32s(length int) *array.Data {
	return rawData(draft{typ: arrow.PrimitiveTypes.Int32, buffers: [][]byte{make([]byte, 4*length)}}, length)
}

func wantError(t *testing.T, rows int, want string, cols ...arrow.Array) {
	t.Helper()
	for _, err := range []error{
		Murmur3(seeded[uint32](rows), cols...), portableMurmur3.fold(seeded[uint32](rows), cols), XXH64(seeded[uint64](rows), cols...),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func TestUnsupportedTypesAreNamed(t *testing.T) {
	fields, codes := []arrow.Field{{Name: "a", Type: arrow.PrimitiveTypes.Int32}}, []arrow.UnionTypeCode{0}
	for _, bad := range []arrow.DataType{
		arrow.FixedWidthTypes.Float16, &arrow.Decimal256Type{Precision: 39},
		arrow.SparseUnionOf(fields, codes), arrow.DenseUnionOf(fields, codes),
	} {
		for _, typ := range []arrow.DataType{bad, arrow.ListOf(arrow.StructOf(arrow.Field{Name: "f", Type: bad}))} {
			b := array.NewBuilder(memory.DefaultAllocator, typ)
			wantError(t, 0, "column 0: unsupported type "+bad.String(), b.NewArray())
			b.AppendNulls(3)
			wantError(t, 3, "column 0: unsupported type "+bad.String(), b.NewArray())
		}
	}
}

func TestBadArgumentsLeaveHashesAlone(t *testing.T) {
	good := array.MakeFromData(int32s(3))
	wantError(t, 2, "column 0 has 3 rows, but there are 2 hashes", good)
	for want, bad := range map[string]arrow.Array{
		"column 1 has 4 rows, but there are 3 hashes": array.MakeFromData(int32s(4)),
		"column 1: unsupported type float16":          array.MakeArrayOfNull(memory.DefaultAllocator, arrow.FixedWidthTypes.Float16, 3),
		"column 1 is nil":                             nil,
	} {
		wantError(t, 3, want, good, bad)
		if h := seeded[uint32](3); Murmur3(h, good, bad) == nil || !slices.Equal(h, seeded[uint32](3)) {
			t.Errorf("%s: the hashes changed", want)
		}
	}
}

func TestBadOffsetsInATinyStringColumn(t *testing.T) {
	offsets := slices.Clone(consecutive[:17])
	offsets[5] = 1000
	d := draft{typ: arrow.BinaryTypes.String, buffers: [][]byte{integers(4, offsets), make([]byte, 100)}}
	wantError(t, 16, "element 4 "+badBytes, array.MakeFromData(rawData(d, 16)))
}

func TestMalformedArraysAreNamed(t *testing.T) {
	i32 := arrow.PrimitiveTypes.Int32
	for _, rows := range []int{1, 64} { // a row alone, and lanes
		// endingIn is the offsets 0, 1, 2 and so on, except for the last.
		endingIn := func(last int) []byte { return integers(4, append(slices.Clone(consecutive[:rows]), last)) }
		children := []arrow.ArrayData{int32s(rows)}
		dictionary := rawData(draft{typ: &arrow.DictionaryType{IndexType: i32, ValueType: i32}, buffers: [][]byte{endingIn(rows + 1)[4:]}}, rows)
		dictionary.SetDictionary(int32s(rows + 1))
		view := slices.Repeat(integers(4, []int{20, 0, 1, 0}), rows)
		for _, c := range []struct {
			want string
			data *array.Data
		}{
			{"int64 array: buffer 1 has 7 bytes", rawData(draft{typ: arrow.PrimitiveTypes.Int64, buffers: [][]byte{make([]byte, 7)}}, rows)},
			{"bool array: a bitmap has 0 bytes", rawData(draft{typ: arrow.FixedWidthTypes.Boolean}, rows)},
			{badBytes, rawData(draft{typ: arrow.BinaryTypes.String, buffers: [][]byte{endingIn(201), make([]byte, 200)}}, rows)},
			{badBytes, rawData(draft{typ: arrow.BinaryTypes.String, buffers: [][]byte{endingIn(-1), make([]byte, 200)}}, rows)},
			{badBytes, rawData(draft{typ: arrow.BinaryTypes.StringView, buffers: [][]byte{view, make([]byte, 200)}}, rows)},
			{badList, rawData(draft{arrow.ListOf(i32), [][]byte{endingIn(rows + 1)}, children}, rows)},
			{badList, rawData(draft{arrow.ListOf(i32), [][]byte{endingIn(-1)}, children}, rows)},
			{badList, rawData(draft{arrow.ListOf(i32), [][]byte{endingIn(rows)}, []arrow.ArrayData{int32s(rows - 1)}}, rows)},
			{badList, rawData(draft{arrow.ListViewOf(i32), [][]byte{endingIn(0), endingIn(math.MaxInt32)[4:]}, children}, rows)},
			{"its parent needs", rawData(draft{arrow.FixedSizeListOf(2, i32), nil, children}, rows)},
			{"0 children for 1 fields", rawData(draft{typ: arrow.StructOf(arrow.Field{Name: "a", Type: i32})}, rows)},
			{"a child or a dictionary is missing", rawData(draft{typ: arrow.ListOf(i32)}, rows)},
			{"its runs end before", rawData(draft{arrow.RunEndEncodedOf(i32, i32), nil, []arrow.ArrayData{int32s(1), int32s(1)}}, rows)},
			{badIndex, dictionary},
		} {
			wantError(t, rows, c.want, unchecked{data: c.data})
		}
	}
}
