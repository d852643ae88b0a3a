package layout_test

import (
	"cmp"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
)

func dec(unscaled int64, scale int32) layout.Value {
	return layout.Decimal(decimal128.FromI64(unscaled), scale)
}

func TestValuesCompareByWhatTheyMean(t *testing.T) {
	const day = 86_400_000_000
	// Each list ascends, and the values of one row are equal.
	for _, rows := range [][][]layout.Value{
		{
			{layout.Float(math.Inf(-1))},
			{layout.Int(math.MinInt64), layout.Float(-0x1p63)},
			{dec(-15, 1), layout.Float32(-1.5)},
			{layout.Int(0), layout.Float(math.Copysign(0, -1)), layout.Float(0), dec(0, 5)},
			{dec(1, 1)},
			{layout.Float(0.1)},
			{layout.Int(10), layout.Uint(10), dec(10000, 3)},
			{layout.Float(0x1p53)},
			{layout.Int(1<<53 + 1)},
			{layout.Uint(math.MaxUint64)},
			{layout.Float(math.Inf(1))},
			{layout.Float(math.NaN()), layout.Float(-math.NaN())},
		},
		{{layout.String("")}, {layout.String("Z")}, {layout.String("a"), layout.Binary([]byte("a"))}, {layout.String("é")}},
		{{layout.Date(-1), layout.Timestamp(-day)}, {layout.Timestamp(-1)}, {layout.Date(0)}, {layout.Timestamp(1)}, {layout.Date(1)}},
		{{layout.Bool(false)}, {layout.Bool(true)}},
	} {
		for i, row := range rows {
			for j, other := range rows {
				for _, a := range row {
					for _, b := range other {
						if got := a.Compare(b); got != cmp.Compare(i, j) {
							t.Errorf("%v against %v is %d", a, b, got)
						}
					}
				}
			}
		}
	}
}

func TestAsIsExactOrRefuses(t *testing.T) {
	types := arrow.PrimitiveTypes
	for _, c := range []struct {
		v    layout.Value
		t    arrow.DataType
		want string
	}{
		{layout.Int(127), types.Int8, "127"},
		{layout.Int(128), types.Int8, ""},
		{layout.Int(-128), types.Int8, "-128"},
		{layout.Int(-129), types.Int8, ""},
		{layout.Int(255), types.Uint8, "255"},
		{layout.Int(256), types.Uint8, ""},
		{layout.Int(-1), types.Uint64, ""},
		{layout.Uint(math.MaxUint64), types.Int64, ""},
		{layout.Uint(math.MaxUint64), types.Uint64, "18446744073709551615"},
		{dec(200, 2), types.Int32, "2"},
		{dec(250, 2), types.Int32, ""},
		{layout.Int(5), &arrow.Decimal128Type{Precision: 3, Scale: 2}, "5.00"},
		{layout.Int(50), &arrow.Decimal128Type{Precision: 3, Scale: 2}, ""},
		{dec(1, 1), types.Float64, ""},
		{dec(5, 1), types.Float32, "0.5"},
		{layout.Float(math.NaN()), types.Float32, "'NaN'"},
		{layout.Float(math.NaN()), types.Int64, ""},
		{layout.Date(1), &arrow.TimestampType{Unit: arrow.Microsecond}, "timestamp '1970-01-02 00:00:00'"},
		{layout.Timestamp(1), types.Date32, ""},
		{layout.Timestamp(0), arrow.FixedWidthTypes.Timestamp_us, ""},
		{layout.String("5"), types.Int64, ""},
		{layout.Null(), types.Int64, "null"},
	} {
		got, ok := c.v.As(c.t)
		if ok != (c.want != "") || ok && got.String() != c.want {
			t.Errorf("%v as %v = %v, %v; want %q", c.v, c.t, got, ok, c.want)
		}
	}
}

func TestBadLayoutsAreRefused(t *testing.T) {
	one, p := layout.Ordering{{}}, func(v ...layout.Value) layout.Point { return v }
	failure := func(_ layout.Layout, err error) error { return err }
	for want, err := range map[string]error{
		"split point 2 (10) must come after 10":        failure(layout.NewRange(one, p(layout.Int(10)), p(dec(10, 0)))),
		"must come after 1 in desc":                    failure(layout.NewRange(layout.Ordering{{Descending: true}}, p(layout.Int(1)), p(layout.Int(2)))),
		"split point 1 (1, 2) has 2 values":            failure(layout.NewRange(one, p(layout.Int(1), layout.Int(2)))),
		"split point 2 ('a') has another type":         failure(layout.NewRange(one, p(layout.Int(1)), p(layout.String("a")))),
		"at least one key":                             failure(layout.NewHash(4)),
		"at least 1 partition":                         failure(layout.NewRoundRobin(0)),
		"over the limit":                               failure(layout.NewHash(2_000_000_000, i64)),
		"partition 0 (11 to 12) hold none of its keys": failure(asc(10).WithBounds([]layout.Bounds{{First: p(layout.Int(11)), Last: p(layout.Int(12))}, {}})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
