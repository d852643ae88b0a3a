package column

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
)

var (
	i32, i64 = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	str      = arrow.BinaryTypes.String
	micros   = &arrow.TimestampType{Unit: arrow.Microsecond}
	seconds  = &arrow.TimestampType{Unit: arrow.Second}
	interval = arrow.FixedWidthTypes.MonthDayNanoInterval
)

func decimal(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

func structOf(dt arrow.DataType) arrow.DataType {
	return arrow.StructOf(arrow.Field{Name: "f", Type: dt, Nullable: true})
}

func TestConvert(t *testing.T) {
	const long = `"more than twelve bytes", "", "x"`
	mem := columntest.Allocator(t)
	for _, c := range []struct {
		from, to arrow.DataType
		in, want string // want is in if empty
	}{
		{arrow.Null, arrow.ListOf(str), `null`, ``},
		{arrow.BinaryTypes.LargeString, str, long, ``},
		{arrow.BinaryTypes.StringView, str, long, ``},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, arrow.BinaryTypes.Binary, `"YWJj"`, ``},
		{extensions.NewUUIDType(), arrow.BinaryTypes.Binary, `"00000000-0000-0000-0000-000000000001"`, `"AAAAAAAAAAAAAAAAAAAAAQ=="`},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint8, ValueType: arrow.BinaryTypes.Binary}, arrow.BinaryTypes.Binary, `"YWJj", "YQ==", "YWJj"`, ``},
		{arrow.RunEndEncodedOf(i32, i32), i64, `1, 1, 2`, ``},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, micros, `-1, -1000, -1001, 1999`, `-1, -1, -2, 1`},
		{seconds, micros, `-2, 3`, `-2000000, 3000000`},
		{arrow.FixedWidthTypes.Date64, arrow.FixedWidthTypes.Date32, `-86400000, 172800000`, `-1, 2`},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, decimal(5, 2), `"-1.25"`, ``},
		{&arrow.Decimal64Type{Precision: 15, Scale: 2}, decimal(20, 4), `"-1.25"`, ``},
		{&arrow.Decimal256Type{Precision: 50, Scale: 2}, decimal(38, 2), `"-1.25", "123456789012345678901234567890.12"`, ``},
		{arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Float32, `1.5, -0.25`, ``},
		{arrow.PrimitiveTypes.Uint32, i64, `4000000000`, ``},
		{arrow.FixedWidthTypes.Time32s, str, `3661`, `"01:01:01.000000"`},
		{arrow.FixedWidthTypes.Time64ns, str, `86399999999999`, `"23:59:59.999999"`},
		{arrow.FixedWidthTypes.Duration_ms, interval, `-3`, `{"nanoseconds": -3000000}`},
		{arrow.FixedWidthTypes.Duration_s, interval, `-129600`, `{"days": -1, "nanoseconds": -43200000000000}`},
		{arrow.FixedWidthTypes.Duration_s, arrow.PrimitiveTypes.Int64, `7`, `7`},
		{arrow.FixedWidthTypes.MonthInterval, interval, `{"months": 3}`, ``},
		{arrow.FixedWidthTypes.DayTimeInterval, interval, `{"days": 1, "milliseconds": 2}`, `{"days": 1, "nanoseconds": 2000000}`},
		{arrow.LargeListOf(arrow.BinaryTypes.StringView), arrow.ListOf(str), `[` + long + `], []`, ``},
		{arrow.ListViewOf(i32), arrow.ListOf(i32), `[1, null], [2]`, ``},
		{arrow.FixedSizeListOf(2, i32), arrow.ListOf(i32), `[1, null], [2, 3]`, ``},
		{arrow.ListOfNonNullable(i32), arrow.ListOf(i32), `[1], [2, 3]`, ``},
		{structOf(seconds), structOf(micros), `{"f": 1}, {"f": null}`, `{"f": 1000000}, {"f": null}`},
		{arrow.MapOf(arrow.BinaryTypes.LargeString, i32), arrow.MapOf(str, i64), `[{"key": "b", "value": 1}, {"key": "a", "value": null}]`, ``},
	} {
		if c.want == "" {
			c.want = c.in
		}
		whole := columntest.FromJSON(t, c.from, "["+c.in+","+c.in+", null,"+c.in+"]")
		want := columntest.Rows(t, columntest.FromJSON(t, c.to, "["+c.want+","+c.want+", null,"+c.want+"]"))
		for _, skip := range []int{0, 1, whole.Len()} {
			got, err := Convert(mem, array.NewSlice(whole, int64(skip), int64(whole.Len())), c.to)
			if err != nil {
				t.Fatalf("%s: %v", c.from, err)
			}
			if !arrow.TypeEqual(got.DataType(), c.to) {
				t.Errorf("%s became %s", c.from, got.DataType())
			}
			expectRows(t, got, want[skip:])
			got.Release()
		}
	}
}

func TestConvertRefuses(t *testing.T) {
	mem := columntest.Allocator(t)
	for _, c := range []struct {
		from, to arrow.DataType
		in, want string
	}{
		{seconds, micros, `9223372036855`, "out of range"},
		{arrow.ListOf(seconds), arrow.ListOf(micros), `[-9223372036855]`, "out of range"},
		{arrow.FixedWidthTypes.Duration_s, interval, `185542587187200`, "out of range"},
		{&arrow.Decimal256Type{Precision: 50}, decimal(38, 0), `"1` + strings.Repeat("0", 38) + `"`, "out of range"},
		{&arrow.Decimal256Type{Precision: 50}, decimal(38, 0), `"340282366920938463463374607431768211457"`, "out of range"},
		{i64, i32, `1`, "found type int64, expected int32"},
		{i32, arrow.PrimitiveTypes.Uint64, `1`, "found type"},
		{i64, str, `1`, "found type"},
		{str, arrow.Null, `"a"`, "found type"},
		{decimal(10, 3), decimal(10, 2), `1`, "found type"},
		{structOf(i32), arrow.StructOf(arrow.Field{Name: "g", Type: i32}), `{"f": 1}`, "found type"},
	} {
		if _, err := Convert(mem, columntest.FromJSON(t, c.from, "["+c.in+"]"), c.to); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}

func TestConvertIgnoresWhatLiesUnderANull(t *testing.T) {
	huge := columntest.FromJSON(t, seconds, `[9223372036855, 1]`)
	secondOnly := []*memory.Buffer{memory.NewBufferBytes([]byte{0b10})}
	structs := array.MakeFromData(array.NewData(structOf(seconds), 2, secondOnly, []arrow.ArrayData{huge.Data()}, 1, 0))
	got := must(Convert(columntest.Allocator(t), structs, structOf(micros)))
	defer got.Release()
	expectRows(t, got, columntest.Rows(t, columntest.FromJSON(t, structOf(micros), `[null, {"f": 1000000}]`)))
}

func TestConvertSubnormalHalf(t *testing.T) {
	bits := memory.NewBufferBytes(arrow.GetBytes([]uint16{0x8001}))
	half := array.MakeFromData(array.NewData(arrow.FixedWidthTypes.Float16, 1, []*memory.Buffer{nil, bits}, nil, 0, 0))
	got := must(Convert(memory.DefaultAllocator, half, arrow.PrimitiveTypes.Float32))
	if v := got.(*array.Float32).Value(0); v != -0x1p-24 {
		t.Errorf("got %g", v)
	}
}
