package keys_test

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

var (
	int64Type  = arrow.PrimitiveTypes.Int64
	stringType = arrow.BinaryTypes.String
	mapType    = arrow.MapOf(stringType, int64Type)
)

const (
	a1, a2, b1 = `{"key":"a","value":1}`, `{"key":"a","value":2}`, `{"key":"b","value":1}`
	ab, ba     = `[` + a1 + `,` + b1 + `]`, `[` + b1 + `,` + a1 + `]`
)

// Each ladder lists values in ascending order. Those within one step are equal keys.
var ladders = []struct {
	typ   arrow.DataType
	steps []string
}{
	{arrow.Null, nil},
	{arrow.FixedWidthTypes.Boolean, []string{"false", "true"}},
	{arrow.PrimitiveTypes.Int8, []string{"-128", "-1", "0", "127"}},
	{arrow.PrimitiveTypes.Int16, []string{"-32768", "-1", "255", "256"}},
	{arrow.PrimitiveTypes.Int32, []string{"-2147483648", "0", "2147483647"}},
	{int64Type, []string{`"-9223372036854775808"`, "-1", "0", `"9223372036854775807"`}},
	{arrow.PrimitiveTypes.Uint8, []string{"0", "127", "128", "255"}},
	{arrow.PrimitiveTypes.Uint16, []string{"0", "32768"}},
	{arrow.PrimitiveTypes.Uint32, []string{"1", "4000000000"}},
	{arrow.PrimitiveTypes.Uint64, []string{"0", "7", `"18446744073709551615"`}},
	{arrow.PrimitiveTypes.Float32, []string{`"-Inf"`, "-1.5", `"-0" | 0`, "2", `"+Inf"`, `"NaN"`}},
	{arrow.PrimitiveTypes.Float64, []string{`"-Inf"`, "-2", "-1e-300", `"-0" | 0`, "1e-300", `"+Inf"`, `"NaN"`}},
	{&arrow.Decimal128Type{Precision: 38, Scale: 1}, []string{`"-1e30"`, `"-0.1"`, `"0"`, `"1e18"`, `"1e30"`}},
	{arrow.FixedWidthTypes.Date32, []string{`"1969-12-31"`, `"1970-01-01"`}},
	{arrow.FixedWidthTypes.Timestamp_us, []string{"-1", "1"}},
	{arrow.FixedWidthTypes.MonthDayNanoInterval, []string{`{"months":-1}`, `{"days":-1}`, `{"nanoseconds":-1}`, `{"days":40}`, `{"months":1}`}},
	{stringType, []string{`""`, `"\u0000"`, `"\u0000\u0000"`, `"\u0001"`, `"\u0002"`, `"a"`, `"a\u0000"`, `"ab"`, `"é"`}},
	{arrow.ListOf(int64Type), []string{"[]", "[null]", "[null,1]", "[-1]", "[1]", "[1,null]", "[1,0]", "[2]"}},
	{arrow.ListOf(arrow.ListOf(stringType)), []string{"[]", "[null]", "[[]]", "[[],[]]", `[[""]]`, `[["a"],["b"]]`, `[["a","b"]]`}},
	{arrow.ListOf(arrow.PrimitiveTypes.Float64), []string{`["-0"] | [0]`, `["NaN"]`}},
	{
		arrow.StructOf(arrow.Field{Name: "s", Type: stringType, Nullable: true}, arrow.Field{Name: "n", Type: int64Type, Nullable: true}),
		[]string{`{"s":null,"n":null}`, `{"s":null,"n":9}`, `{"s":"a","n":null}`, `{"s":"a","n":1}`, `{"s":"ab","n":0}`},
	},
	{mapType, []string{"[]", "[" + a1 + "]", ab + " | " + ba, "[" + b1 + "," + a2 + "]", "[" + b1 + "]"}},
	{arrow.ListOf(mapType), []string{"[null]", "[" + ab + "," + ba + "] | [" + ba + "," + ab + "]"}},
	{arrow.MapOf(int64Type, mapType), []string{
		`[{"key":2,"value":` + ba + `},{"key":1,"value":null}] | [{"key":1,"value":null},{"key":2,"value":` + ab + `}]`,
	}},
}

const nullRank = -1

// build returns a slice, so that offsets are tested, with a null and then the steps; and each row's step.
func build(t *testing.T, mem memory.Allocator, typ arrow.DataType, steps []string) (arrow.Array, []int) {
	t.Helper()
	values, ranks := []string{"null", "null"}, []int{nullRank}
	for rank, step := range steps {
		for value := range strings.SplitSeq(step, " | ") {
			values, ranks = append(values, value), append(ranks, rank)
			values[0] = value
		}
	}
	whole, _, err := array.FromJSON(mem, typ, strings.NewReader("["+strings.Join(values, ",")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Release()
	return array.NewSlice(whole, 1, int64(whole.Len())), ranks
}

func wantOrder(a, b int, order keys.Order) int {
	if a == nullRank || b == nullRank {
		if order.NullsFirst {
			return cmp.Compare(a, b)
		}
		return cmp.Compare(b, a)
	}
	if order.Descending {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

func TestComparisonEncodingAndHashAgree(t *testing.T) {
	for _, ladder := range ladders {
		t.Run(ladder.typ.String(), func(t *testing.T) {
			mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
			defer mem.AssertSize(t, 0)
			arr, ranks := build(t, mem, ladder.typ, ladder.steps)
			defer arr.Release()
			sorted, err := keys.SortMaps(mem, arr)
			if err != nil {
				t.Fatal(err)
			}
			defer sorted.Release()
			hashed, err := layout.NewHash(layout.MaxPartitions, ladder.typ)
			if err != nil {
				t.Fatal(err)
			}
			hashes := make([]int32, arr.Len())
			if err := keys.Locate(hashed, hashes, arr); err != nil {
				t.Fatal(err)
			}
			for _, order := range []keys.Order{{}, {Descending: true}, {NullsFirst: true}, {Descending: true, NullsFirst: true}} {
				compare, err := keys.NewColumnComparator(arr, sorted, order)
				if err != nil {
					t.Fatal(err)
				}
				var rows keys.Rows
				if err := rows.Encode(arr.Len(), []arrow.Array{arr}, []keys.Order{order}); err != nil {
					t.Fatal(err)
				}
				for i := range ranks {
					for j := range ranks {
						want := wantOrder(ranks[i], ranks[j], order)
						if got := cmp.Compare(compare(i, j), 0); got != want {
							t.Errorf("%+v: rows %d and %d compare %d, want %d", order, i, j, got, want)
						}
						if got := bytes.Compare(rows.Row(i), rows.Row(j)); got != want {
							t.Errorf("%+v: encodings %d and %d compare %d, want %d", order, i, j, got, want)
						}
						if want != 0 && bytes.HasPrefix(rows.Row(i), rows.Row(j)) {
							t.Errorf("%+v: encoding %d starts with encoding %d", order, i, j)
						}
						if want == 0 && hashes[i] != hashes[j] {
							t.Errorf("equal rows %d and %d hash apart", i, j)
						}
					}
				}
			}
		})
	}
}

func TestLaterKeysBreakTies(t *testing.T) {
	first, _, _ := array.FromJSON(memory.DefaultAllocator, stringType, strings.NewReader(`["a","a","a","ab"]`))
	second, _, _ := array.FromJSON(memory.DefaultAllocator, int64Type, strings.NewReader(`[2,1,null,3]`))
	cols, orders := []arrow.Array{first, second}, []keys.Order{{}, {Descending: true}}
	compare, err := keys.NewComparator(cols, cols, orders)
	if err != nil {
		t.Fatal(err)
	}
	encode, err := keys.NewEncoder(cols, orders)
	if err != nil {
		t.Fatal(err)
	}
	for i := 1; i < first.Len(); i++ {
		if compare(i-1, i) >= 0 || bytes.Compare(encode(nil, i-1), encode(nil, i)) >= 0 {
			t.Errorf("row %d does not come before row %d", i-1, i)
		}
	}
	if _, err := keys.NewColumnComparator(first, second, keys.Order{}); err == nil {
		t.Error("compared a string with an integer")
	}
}

func TestEveryNaNIsOneKey(t *testing.T) {
	if keys.FloatWord(math.Float64frombits(0xfff8000000000123)) != keys.FloatWord(math.NaN()) {
		t.Error("a negative NaN with a payload differs from NaN")
	}
}
