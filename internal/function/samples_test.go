package function_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parsed(t arrow.DataType, texts ...string) (values []layout.Value) {
	for _, text := range texts {
		values = append(values, must(eval.Parse(text, t)))
	}
	return values
}

func ends(of func(int64) layout.Value, low, high int64) []layout.Value {
	return []layout.Value{of(low), of(low + 1), of(-1), of(0), of(1), of(2), of(high / 1000), of(high - 1), of(high)}
}

// extremes is a table with a column of each type, whose rows mix nulls with the values at the type's ends.
var extremes = sync.OnceValues(func() (*plan.Scan, arrow.RecordBatch) {
	const rows = 200
	types := arrow.PrimitiveTypes
	narrow, wide := &arrow.Decimal128Type{Precision: 3, Scale: 1}, &arrow.Decimal128Type{Precision: 38, Scale: 2}
	const nines = "999999999999999999999999999999999999.99"
	instants := ends(layout.Instant, math.MinInt64, math.MaxInt64)
	random := rand.New(rand.NewPCG(1, 2))
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range []struct {
		name   string
		typ    arrow.DataType
		values []layout.Value
	}{
		{"i", types.Int32, ends(layout.Int, math.MinInt32, math.MaxInt32)},
		{"n", types.Int64, ends(layout.Int, math.MinInt64, math.MaxInt64)},
		{"u", types.Uint64, parsed(types.Uint64, "0", "1", "18446744073709551615")},
		{"f", types.Float64, parsed(types.Float64, "0", "-0", "-1", "0.5", "2", "1e308", "-1e308", "5e-324", "NaN", "Inf", "-Inf")},
		{"r", types.Float32, parsed(types.Float32, "0", "-1", "0.5", "3e38", "NaN", "Inf")},
		{"m", narrow, parsed(narrow, "0", "0.1", "-1", "99.9", "-99.9")},
		{"w", wide, parsed(wide, "0", "0.01", "-1", nines, "-"+nines)},
		{"b", arrow.FixedWidthTypes.Boolean, []layout.Value{layout.Bool(true), layout.Bool(false)}},
		{"s", arrow.BinaryTypes.String, parsed(arrow.BinaryTypes.String, "", " a ", "(", `\`, "%", "éßİ", "\xff")},
		{"x", arrow.BinaryTypes.Binary, []layout.Value{layout.Binary(nil), layout.Binary([]byte{0, 255})}},
		{"d", types.Date32, ends(func(d int64) layout.Value { return layout.Date(int32(d)) }, math.MinInt32, math.MaxInt32)},
		{"t", &arrow.TimestampType{Unit: arrow.Microsecond}, ends(layout.Timestamp, math.MinInt64, math.MaxInt64)},
		{"east", &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "+09:00"}, instants},
		{"west", &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "America/St_Johns"}, instants},
		{"v", arrow.FixedWidthTypes.MonthDayNanoInterval, parsed(arrow.FixedWidthTypes.MonthDayNanoInterval, "0 days", "1 month", "-2147483648 days")},
	} {
		values := make([]layout.Value, rows)
		for i := range values {
			if at := random.IntN(len(c.values) + 1); at < len(c.values) {
				values[i] = c.values[at]
			}
		}
		fields = append(fields, arrow.Field{Name: c.name, Type: c.typ, Nullable: true})
		arrays = append(arrays, must(eval.ArrayOf(memory.DefaultAllocator, c.typ, values)))
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows)
	return plan.NewScan(must(exec.MemoryTable(must(plan.NewTable("extremes", batch.Schema())), batch)), ""), batch
})

// operands are the table's columns, nested values, and the constants that some functions need.
var operands = sync.OnceValue(func() (all []plan.Expr) {
	scan, _ := extremes()
	for _, c := range scan.Columns() {
		all = append(all, c)
	}
	text := func(s string) plan.Expr { return plan.LiteralOf(layout.String(s)) }
	return append(all,
		must(plan.NewCall(plan.OpList, all[0], all[0])), must(plan.NewCall(plan.OpStruct, text("year"), all[0])),
		must(plan.NewCall(plan.OpMap, text("year"), all[0])), text("year"), text("hour"), text("!"),
		plan.LiteralOf(layout.Int(1)), plan.LiteralOf(layout.Int(-2)), plan.LiteralOf(layout.Int(0)), plan.LiteralOf(layout.Float(0.5)), plan.LiteralOf(layout.Null()),
		plan.LiteralOf(layout.Interval(arrow.MonthDayNanoInterval{Days: 7})))
})

// wellTyped builds every call that operands can make, of up to three arguments; two if any number will do.
func wellTyped[T fmt.Stringer](s function.Signature, build func(args ...plan.Expr) (T, error)) (calls []T) {
	most := min(s.Most, 3)
	if s.Most == function.Many {
		most = max(s.Least, 2)
	}
	var extend func(args []plan.Expr)
	extend = func(args []plan.Expr) {
		if call, err := build(args...); err == nil {
			calls = append(calls, call)
		}
		for i := 0; len(args) < most && i < len(operands()); i++ {
			extend(append(args, operands()[i]))
		}
	}
	extend(nil)
	return calls
}

// few returns some items from all through a list.
func few[T any](all []T) (some []T) {
	for chunk := range slices.Chunk(all, len(all)/40+1) {
		some = append(some, chunk[0])
	}
	return some
}
