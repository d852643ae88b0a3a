// Package columntest gives tests an array of every Arrow type, and a way to compare their rows.
package columntest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Allocator returns an allocator that fails the test if anything is left unreleased. Its memory
// comes dirty, as recycled memory does.
func Allocator(t testing.TB) *memory.CheckedAllocator {
	mem := memory.NewCheckedAllocator(dirty{memory.NewGoAllocator()})
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

type dirty struct{ memory.Allocator }

func (d dirty) Allocate(size int) []byte {
	b := d.Allocator.Allocate(size)
	memory.Set(b, 0xa5)
	return b
}

// Free spoils the memory, so that a use after release shows.
func (dirty) Free(b []byte) { memory.Set(b, 0x5a) }

// FromJSON returns the array that a JSON list spells. It is released when the test ends.
func FromJSON(t testing.TB, dt arrow.DataType, text string) arrow.Array {
	t.Helper()
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(text))
	if err != nil {
		t.Fatalf("%s %s: %v", dt, text, err)
	}
	t.Cleanup(arr.Release)
	return arr
}

// Rows returns each row of arr as JSON.
func Rows(t testing.TB, arr arrow.Array) []string {
	t.Helper()
	rows := make([]string, arr.Len())
	for i := range rows {
		text, err := json.Marshal(arr.GetOneForMarshal(i))
		if err != nil {
			t.Fatal(err)
		}
		rows[i] = string(text)
	}
	return rows
}

// Batch returns a batch of the given columns, named a, b and so on.
func Batch(cols ...arrow.Array) arrow.RecordBatch {
	fields := make([]arrow.Field, len(cols))
	for i, c := range cols {
		fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: c.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), cols, -1)
}

// EveryType returns an array of n rows for each layout that Arrow has. Each has nulls, and is a
// slice that starts inside a byte of its bitmap.
func EveryType(t testing.TB, n int) []arrow.Array {
	const (
		numbers = `1, null, 3, 3, 100`
		texts   = `"a", null, "", "longer than the twelve bytes of a view, and than thirty-two", "é", "thirteen bytes"`
		binary  = `"YQ==", null, "", "bG9uZ2VyIHRoYW4gdHdlbHZlIGJ5dGVz"`
		lists   = `[1, null], null, [], [3, 4], [5, 6, 7]`
		unions  = `[0, 1], [1, "x"], [1, null], [0, 4], [1, "yy"]`
	)
	i32, str := arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String
	dictionary := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: str}
	fields := []arrow.Field{{Name: "n", Type: i32, Nullable: true}, {Name: "s", Type: str, Nullable: true}}
	var arrs []arrow.Array
	for _, c := range []struct {
		dt     arrow.DataType
		values string
	}{
		{arrow.Null, `null`},
		{arrow.FixedWidthTypes.Boolean, `true, null, false, true, true`},
		{arrow.PrimitiveTypes.Int8, numbers},
		{arrow.PrimitiveTypes.Uint16, numbers},
		{i32, `1, 2, 3`},
		{arrow.PrimitiveTypes.Float64, numbers},
		{arrow.FixedWidthTypes.Float16, numbers},
		{&arrow.Decimal64Type{Precision: 10, Scale: 2}, numbers},
		{&arrow.Decimal128Type{Precision: 30, Scale: 2}, numbers},
		{&arrow.Decimal256Type{Precision: 50, Scale: 2}, numbers},
		{arrow.FixedWidthTypes.Timestamp_ns, numbers},
		{arrow.FixedWidthTypes.MonthDayNanoInterval, `{"months": 1, "days": 2, "nanoseconds": 3}, null, {"days": 5}`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, `"YWJj", null, "ZGVm"`},
		{extensions.NewUUIDType(), `"00000000-0000-0000-0000-000000000001", null, "00000000-0000-0000-0000-000000000002"`},
		{str, texts},
		{arrow.BinaryTypes.LargeString, texts},
		{arrow.BinaryTypes.StringView, texts},
		{arrow.BinaryTypes.Binary, binary},
		{arrow.BinaryTypes.BinaryView, binary},
		{dictionary, texts},
		{arrow.ListOf(i32), lists},
		{arrow.LargeListOf(i32), lists},
		{arrow.ListViewOf(i32), lists},
		{arrow.LargeListViewOf(i32), lists},
		{arrow.FixedSizeListOf(2, i32), `[1, null], null, [3, 4]`},
		{arrow.ListOf(dictionary), `["a", null], null, ["b", "a"]`},
		{arrow.ListOf(arrow.BinaryTypes.StringView), `[` + texts + `], null, []`},
		{arrow.StructOf(fields...), `{"n": 1, "s": "a"}, null, {"n": null, "s": "bb"}`},
		{arrow.ListOf(arrow.StructOf(fields...)), `[{"n": 1, "s": "a"}, null], null, [{"n": 2}]`},
		{arrow.MapOf(str, i32), `[{"key": "b", "value": 1}, {"key": "a", "value": null}], null, []`},
		{arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int16, str), `"a", "a", null, null, "b", "b", "b"`},
		{arrow.RunEndEncodedOf(i32, arrow.PrimitiveTypes.Int64), numbers},
		{arrow.SparseUnionOf(fields, []arrow.UnionTypeCode{0, 1}), unions},
		{arrow.DenseUnionOf(fields, []arrow.UnionTypeCode{0, 1}), unions},
	} {
		const skip = 3
		slice := array.NewSlice(FromJSON(t, c.dt, "["+strings.Repeat(c.values+",", n+skip)+c.values+"]"), skip, int64(skip+n))
		t.Cleanup(slice.Release)
		arrs = append(arrs, slice)
	}
	return arrs
}
