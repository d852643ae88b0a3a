package eval_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

var (
	int8Type   = arrow.PrimitiveTypes.Int8
	int64Type  = arrow.PrimitiveTypes.Int64
	stringType = arrow.BinaryTypes.String
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A fixture is a batch whose columns are named a, b and so on.
type fixture struct {
	t         *testing.T
	env       eval.Env
	batch     arrow.RecordBatch
	functions []*plan.Function
}

func over(t *testing.T, cols ...arrow.Array) *fixture {
	return &fixture{t: t, env: eval.Env{Allocator: columntest.Allocator(t), Partition: 7}, batch: columntest.Batch(cols...)}
}

// sliced returns JSON values as an array that starts inside its buffers.
func sliced(t *testing.T, dt arrow.DataType, values string) arrow.Array {
	whole := columntest.FromJSON(t, dt, "[null, "+values+"]")
	return array.NewSlice(whole, 1, int64(whole.Len()))
}

func (f *fixture) parse(source string) (plan.Expr, []*plan.Column) {
	f.t.Helper()
	catalog := dsl.Catalog{Tables: []*plan.Table{must(plan.NewTable("t", f.batch.Schema()))}, Functions: f.functions}
	node, err := dsl.ParsePipeline("scan t | project "+source+" as result", catalog)
	if err != nil {
		f.t.Fatal(err)
	}
	project := node.(*plan.Project)
	return project.Exprs()[0], project.Input().Columns()
}

// run returns each row's text. It also holds a condition's selected rows to its values.
func (f *fixture) run(source string) ([]string, error) {
	f.t.Helper()
	e, input := f.parse(source)
	results, err := must(eval.Compile([]plan.Expr{e}, input)).Eval(f.env, f.batch)
	if err != nil {
		return nil, err
	}
	defer results[0].Release()
	if !arrow.TypeEqual(results[0].DataType(), e.Type()) {
		f.t.Errorf("%s gave %v, not %v", source, results[0].DataType(), e.Type())
	}
	texts, trues := make([]string, results[0].Len()), []int32{}
	for i := range texts {
		if texts[i] = eval.Text(results[0], i); texts[i] == "true" {
			trues = append(trues, int32(i))
		}
	}
	if e.Type().ID() == arrow.BOOL {
		if selected, err := must(eval.CompilePredicate(e, input)).Select(f.env, f.batch, nil); err != nil || !slices.Equal(selected, trues) {
			f.t.Errorf("%s selects %v (%v), but is true at %v", source, selected, err, trues)
		}
	}
	return texts, nil
}

// check takes lines of "expression => rows", with rows joined by " | ", or "expression => error: part of the message".
func (f *fixture) check(cases string) {
	f.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		rows, err := f.run(source)
		if part, fails := strings.CutPrefix(want, "error: "); fails {
			if err == nil || !strings.Contains(err.Error(), part) {
				f.t.Errorf("%s gave %v, %v; want an error with %q", source, rows, err, part)
			}
		} else if got := strings.Join(rows, " | "); err != nil || got != want {
			f.t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

func constants(t *testing.T, cases string) {
	t.Helper()
	over(t, sliced(t, int8Type, "0")).check(cases)
}

func TestDecidedRowsRaiseNoError(t *testing.T) {
	over(t, sliced(t, int64Type, "0, 2, null, 5"), sliced(t, stringType, `"x", "4", null, " 010 "`)).check(`
		10 % a => error: division by zero: 10 % 0, in 10 % t.a
		a + 9223372036854775806 => error: overflow: 2 + 9223372036854775806 does not fit int64
		cast(b as int32) => error: cannot cast 'x' to int32: expected a whole number
		case when a = 0 then -1 else 10 % a end => -1 | 0 | null | 0
		case when a = 0 then 1 when 10 % a = 0 then cast(b as int32) end => 1 | 4 | null | 10
		case when a > 9 then 1 % 0 else 3 end => 3 | 3 | 3 | 3
		case when a > 4 then 1 % 0 else 3 end => error: division by zero
		a <> 0 and 10 % a = 0 => false | true | null | true
		a = 0 or 10 / a > 2 => true | true | null | false
		not (a = 0 or (a > 1 and 10 / a > 2 and 10 / a < 9)) => false | false | null | true
		coalesce(a, cast(b as int64), 7) => 0 | 2 | 7 | 5
		coalesce(null, case when a = 2 then b end) => null | 4 | null | null
		a in (0, 5) => true | false | null | true
		a in (5, 68) => false | false | null | true
		a in (5, 69) => false | false | null | true
		a in (-64, 0) => true | false | null | false
		a in (64, 69) => false | false | null | false
		a in (0, null) => true | null | null | null
		a + 1 in (3, a * 2 - 4) => false | true | null | true
		a is not distinct from null => false | false | true | false`)
}

func TestNullSlotsRaiseNoError(t *testing.T) {
	hiding := func(arr arrow.Array) arrow.Array {
		old := arr.Data()
		buffers := append([]*memory.Buffer{memory.NewBufferBytes([]byte{0b10})}, old.Buffers()[1:]...)
		return array.MakeFromData(array.NewData(old.DataType(), 2, buffers, old.Children(), 1, 0))
	}
	hidden := func(dt arrow.DataType, values string) arrow.Array { return hiding(columntest.FromJSON(t, dt, values)) }
	over(t,
		hidden(int8Type, "[-128, 1]"), hidden(arrow.PrimitiveTypes.Float64, "[0, 2]"), hidden(stringType, `["x", "3"]`),
		hidden(arrow.ListOf(stringType), `[["x"], ["4"]]`), hidden(arrow.StructOf(arrow.Field{Name: "s", Type: stringType, Nullable: true}), `[{"s": "x"}, {"s": "5"}]`),
	).check(`
		a + a => null | 2
		a * a => null | 1
		-a => null | -1
		cast(a as uint8) => null | 1
		1 / b => null | 0.5
		cast(c as decimal(3, 1)) => null | 3.0
		'3' like c escape c => error: ends with its escape
		cast(d as list<int8>) => null | [4]
		cast(e as struct<n: int8>) => null | {n: 5}
		cast(e.s as int8) => null | 5`)
}

func TestThreeValuedLogic(t *testing.T) {
	boolType := arrow.FixedWidthTypes.Boolean
	over(t, sliced(t, boolType, "true, true, true, false, false, false, null, null, null"), sliced(t, boolType, "true, false, null, true, false, null, true, false, null")).check(`
		a and b => true | false | null | false | false | false | null | false | null
		a or b => true | true | true | true | false | null | true | null | null
		not (a and b) => false | true | null | true | true | true | null | true | null
		not (a = b) or null => null | true | null | true | null | null | null | null | null
		a is not distinct from b => true | false | false | false | true | false | false | false | true
		a is null and b is not null => false | false | false | false | false | false | true | true | false
		a > b => false | true | null | false | false | null | null | null | null
		a in (b, true) => true | true | true | false | true | null | null | null | null`)
}

func TestNestedValues(t *testing.T) {
	over(t, sliced(t, int64Type, "1, null, 3"), sliced(t, arrow.ListOf(int64Type), "[1, 2], [], null")).check(`
		[a, 2] => [1, 2] | [null, 2] | [3, 2]
		[a, 2] = b => true | false | null
		[a] < [2] => true | true | false
		b in ([1, 2], [5]) => true | false | null
		length(b) => 2 | 0 | null
		{x: a, y: ['s']} => {x: 1, y: [s]} | {x: null, y: [s]} | {x: 3, y: [s]}
		({x: b}).x => [1, 2] | [] | null
		case when a = 1 then b else [] end => [1, 2] | [] | []
		map('k', a, 'j', 0) => {k -> 1, j -> 0} | {k -> null, j -> 0} | {k -> 3, j -> 0}
		map('k', a, 'j', 0) = map('j', 0, 'k', 1) => true | false | false
		map(a, 1) => error: key cannot be null
		map(3, 0, coalesce(a, 0), 1) => error: the key 3 twice
		cast(map(1.2, 0, 1.4, 0) as map<int8, int8>) => error: the key 1 twice
		cast(map('1', b) as map<int8, list<string>>) => {1 -> [1, 2]} | {1 -> []} | {1 -> null}
		hash(a) => -1712319331 | 42 | 519220707
		partition_id() + a => 8 | null | 10`)
}

func TestEqualPartsAreComputedOnce(t *testing.T) {
	for volatile, want := range map[bool]int{false: 1, true: 3} {
		f, calls := over(t, sliced(t, int64Type, "1, 2")), 0
		f.functions = []*plan.Function{{
			Name: "same", Params: []arrow.DataType{int64Type}, Result: int64Type, Volatile: volatile,
			Eval: func(_ memory.Allocator, args []arrow.Array, _ int) (arrow.Array, error) {
				calls++
				args[0].Retain()
				return args[0], nil
			},
		}}
		f.check("same(a) + same(a) * case when a = 2 then same(a) else 0 end => 1 | 6")
		if calls != want {
			t.Errorf("volatile %t: %d calls, want %d", volatile, calls, want)
		}
	}
}

func TestFunctionResultIsChecked(t *testing.T) {
	f := over(t, sliced(t, int64Type, "1, 2"))
	f.functions = []*plan.Function{{
		Name: "short", Params: []arrow.DataType{int64Type}, Result: int64Type,
		Eval: func(mem memory.Allocator, _ []arrow.Array, _ int) (arrow.Array, error) {
			return eval.ArrayOf(mem, int64Type, []layout.Value{layout.Int(1)})
		},
	}}
	f.check("short(a) => error: function short returned 1 rows of int64, not 2")
}

func TestNoRowsRaiseNoError(t *testing.T) {
	if rows, err := over(t, columntest.FromJSON(t, int64Type, "[]")).run("a + 1 % 0 > 0"); err != nil || len(rows) != 0 {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestConstant(t *testing.T) {
	f := over(t, sliced(t, int8Type, "0"))
	sum, _ := f.parse("1.5 + 2")
	if v, err := eval.Constant(sum); err != nil || v.String() != "3.5" {
		t.Errorf("1.5 + 2 is %v, %v", v, err)
	}
	list, _ := f.parse("[1]")
	if _, err := eval.Constant(list); !errors.Is(err, eval.ErrNested) {
		t.Errorf("a list gave %v", err)
	}
	column, _ := f.parse("a + 1")
	if _, err := eval.Constant(column); err == nil {
		t.Error("a column was taken for a constant")
	}
}

func TestOversizedResultIsRefusedBeforeItIsBuilt(t *testing.T) {
	f := over(t, must(eval.ArrayOf(memory.DefaultAllocator, stringType, slices.Repeat([]layout.Value{layout.String("")}, 40_000))))
	long := "'" + strings.Repeat("x", 60_000) + "'"
	f.check("concat(a, " + long + ") => error: too large\n[a, " + long + "] => error: too large")
}
