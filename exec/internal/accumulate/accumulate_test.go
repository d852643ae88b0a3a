package accumulate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A fixture is a measure of one column, x, with its arguments for every row.
type fixture struct {
	mem   memory.Allocator
	whole *plan.HashAggregate
	m     plan.Measure
	args  []arrow.Array
}

func newFixture(t *testing.T, call string, typ arrow.DataType, texts []string) fixture {
	values := make([]layout.Value, len(texts))
	for i, text := range texts {
		if text != "null" {
			values[i] = must(eval.Parse(text, typ))
		}
	}
	table := must(plan.NewTable("t", arrow.NewSchema([]arrow.Field{{Name: "x", Type: typ, Nullable: true}}, nil)))
	a := must(dsl.ParsePipeline("scan t | aggregate "+call+" as result", dsl.Catalog{Tables: []*plan.Table{table}})).(*plan.Aggregate)
	f := fixture{mem: columntest.Allocator(t), whole: plan.NewHashAggregate(a), m: a.Measures()[0]}
	batch := columntest.Batch(must(eval.ArrayOf(memory.NewGoAllocator(), typ, values)))
	f.args = must(must(eval.Compile(f.m.Args, a.Input().Columns())).Eval(eval.Env{Allocator: memory.NewGoAllocator()}, batch))
	return f
}

func (f fixture) rows(from, to int) (args []arrow.Array) {
	for _, arg := range f.args {
		args = append(args, array.NewSlice(arg, int64(from), int64(to)))
	}
	return args
}

// textsOf releases arr. An error is the one text.
func textsOf(arr arrow.Array, err error) (texts []string) {
	if err != nil {
		return []string{err.Error()}
	}
	defer arr.Release()
	for i := range arr.Len() {
		texts = append(texts, eval.Text(arr, i))
	}
	return texts
}

// aggregated puts each batch's rows in one group.
func (f fixture) aggregated(m plan.Measure, phase plan.Phase, batches ...[]arrow.Array) (arrow.Array, error) {
	acc := accumulate.New(f.mem, m, phase)
	defer acc.Release()
	for _, args := range batches {
		if err := acc.Add(1, make([]int32, args[0].Len()), args); err != nil {
			return nil, err
		}
	}
	return acc.Result(0, 1)
}

func (f fixture) complete(batches ...[]arrow.Array) string {
	return textsOf(f.aggregated(f.m, plan.Complete, batches...))[0]
}

// inPhases gives each batch to a partial phase of its own. It reports false for a measure that has none.
func (f fixture) inPhases(batches ...[]arrow.Array) (string, bool) {
	final, err := f.whole.Split()
	if err != nil {
		return "", false
	}
	states := make([][]arrow.Array, len(batches))
	for i, args := range batches {
		for _, m := range final.Input().(*plan.HashAggregate).Measures() {
			states[i] = append(states[i], must(f.aggregated(m, plan.Partial, args)))
		}
		defer column.Release(states[i])
	}
	return textsOf(f.aggregated(final.Measures()[0], plan.Final, states...))[0], true
}

var (
	int64Type   = arrow.PrimitiveTypes.Int64
	float64Type = arrow.PrimitiveTypes.Float64
	stringType  = arrow.BinaryTypes.String
)

func alike(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && strings.Contains(a, ".") && math.Abs(x-y) <= 1e-12*math.Abs(x)
}

func TestValuesInEveryPhase(t *testing.T) {
	cents := &arrow.Decimal128Type{Precision: 5, Scale: 2}
	for _, c := range []struct {
		call         string
		typ          arrow.DataType
		values, want string
	}{
		{"count(x)", int64Type, "1 null 1", "2"},
		{"count(x)", int64Type, "null", "0"},
		{"count(distinct x)", float64Type, "0 -0 NaN NaN null", "2"},
		{"sum(x)", int64Type, "9223372036854775807 5 -6", "9223372036854775806"},
		{"sum(x)", int64Type, "9223372036854775807 1", "overflow: the sum of result does not fit int64"},
		{"sum(x)", int64Type, "null null", "null"},
		{"sum(distinct x)", cents, "1.5 1.5 2", "3.50"},
		{"avg(x)", cents, "0.01 0.01 null 0", "0.006667"},
		{"avg(x)", int64Type, "9223372036854775807 9223372036854775807", "9.223372036854776e+18"},
		{"min(x)", float64Type, "NaN 3 null", "3.0"},
		{"max(x)", float64Type, "Inf NaN 3", "NaN"},
		{"max(x)", stringType, "b null é a", "é"},
		{"bool_or(x > 1)", int64Type, "1 null 2", "true"},
		{"bool_and(x > 1)", int64Type, "1 null 2", "false"},
		{"bool_and(x > 1)", int64Type, "null", "null"},
		{"count_if(x > 1)", int64Type, "1 null 2 3", "2"},
		{"var_samp(x)", float64Type, "1000000001 1000000002 null 1000000003", "1.0"},
		{"var_samp(x)", float64Type, "7 null", "null"},
		{"var_pop(x)", float64Type, "7 null", "0.0"},
		{"stddev_pop(x)", int64Type, "2 4 4 4 5 5 7 9", "2.0"},
		{"stddev(x)", float64Type, "1 Inf 2", "NaN"},
		{"median(x)", int64Type, "4 null 1 2 10", "3.0"},
		{"median(x)", float64Type, "Inf Inf", "Infinity"},
		{"median(x)", stringType, "b a", "a"},
		{"median(x)", arrow.PrimitiveTypes.Date32, "2024-01-02 2024-01-01", "2024-01-01 12:00:00"},
		{"median(distinct x)", int64Type, "1 1 1 2 6", "2.0"},
		{"quantile_cont(x, -0.25)", int64Type, "1 10", "7.75"},
		{"quantile_disc(x, 0)", cents, "2 1", "1.00"},
		{"quantile_disc(x, 0.5)", int64Type, "null", "null"},
		{"string_agg(x)", stringType, "b null a", "b,a"},
		{"string_agg(x, '' order by x desc)", int64Type, "9 10 null 9", "1099"},
		{"string_agg(distinct x, '-' order by x)", int64Type, "9 10 9", "9-10"},
		{"string_agg(x, null)", stringType, "a b", "null"},
		{"approx_count_distinct(x)", float64Type, "0 -0 null 1 1 NaN", "3"},
		{"approx_count_distinct(x)", stringType, "null", "0"},
	} {
		values := strings.Fields(c.values)
		f := newFixture(t, c.call, c.typ, values)
		for cut := range len(values) + 1 {
			first, second := f.rows(0, cut), f.rows(cut, len(values))
			if got := f.complete(first, second); !alike(got, c.want) {
				t.Errorf("%s of %s is %s, not %s", c.call, c.values, got, c.want)
			}
			if got, ok := f.inPhases(first, second); ok && !alike(got, c.want) {
				t.Errorf("%s of %s, in phases cut at %d, is %s, not %s", c.call, c.values, cut, got, c.want)
			}
		}
	}
}

func numbers(n int) (texts []string) {
	for i := range n {
		texts = append(texts, strconv.Itoa(i+1))
	}
	return texts
}

func TestDiscreteQuantilesTakeTheFractionAsWritten(t *testing.T) {
	for percent := 1; percent <= 100; percent++ {
		f := newFixture(t, fmt.Sprintf("quantile_disc(x, %.2f)", float64(percent)/100), int64Type, numbers(100))
		if got := f.complete(f.args); got != strconv.Itoa(percent) {
			t.Errorf("percentile %d of 1 to 100 is %s", percent, got)
		}
	}
}

func TestEstimatesAreClose(t *testing.T) {
	slow.Skip(t)
	for _, n := range []int{1000, 60_000} {
		f := newFixture(t, "approx_count_distinct(x)", int64Type, numbers(n))
		merged, _ := f.inPhases(f.rows(0, n/2+100), f.rows(n/2-100, n))
		for _, estimate := range []string{f.complete(f.args), merged} {
			if math.Abs(must(strconv.ParseFloat(estimate, 64))/float64(n)-1) > 0.025 {
				t.Errorf("%d values are counted as %s", n, estimate)
			}
		}
	}
}

// Running and sliding frames each have ways of their own, which must give what aggregating the frame gives.
func TestFramesMatchTheirRows(t *testing.T) {
	const rows, window = 90, 40
	random, values := rand.New(rand.NewPCG(1, 2)), slices.Repeat([]string{"null"}, rows)
	for i := 3; i < rows; i++ {
		if random.IntN(5) > 0 {
			values[i] = strconv.Itoa(random.IntN(20))
		}
	}
	for _, call := range []string{
		"count(distinct x)", "sum(x)", "avg(x)", "max(x)", "min(cast(x as string))", "bool_or(x > 17)", "stddev(x)", "var_pop(distinct x)", "median(x)",
		"median(distinct x)", "quantile_disc(x, -0.3)", "string_agg(x)", "string_agg(x, ' ' order by x desc)", "approx_count_distinct(x)",
	} {
		f := newFixture(t, call, int64Type, values)
		check := func(kind string, got []string, starts, ends []int32) {
			for i := range starts {
				if want := f.complete(f.rows(int(starts[i]), int(ends[i]))); len(got) != rows || !alike(got[i], want) {
					t.Fatalf("%s %s, at row %d, is not %s: %v", kind, call, i, want, got)
				}
			}
		}
		var frames, starts, ends []int32
		var continues []bool
		for i := range int32(rows) {
			frames, starts, ends = append(frames, i/2), append(starts, i/window*window), append(ends, i/2*2+2)
			if i%2 == 0 {
				continues = append(continues, i%window != 0)
			}
		}
		check("running", textsOf(accumulate.Running(f.mem, f.m, f.args, frames, continues)), starts, ends)
		for _, width := range []int32{0, 2, 30} {
			for i := range int32(rows) {
				starts[i], ends[i] = max(i-width, 0), min(i+width/2, rows)
			}
			check("sliding", textsOf(accumulate.Sliding(t.Context(), f.mem, f.m, f.args, starts, ends)), starts, ends)
		}
	}
}

func TestARunningStringTooLargeIsRefused(t *testing.T) {
	const rows = 5000
	f := newFixture(t, "string_agg(x)", stringType, slices.Repeat([]string{strings.Repeat("x", 1000)}, rows))
	frames, continues := make([]int32, rows), make([]bool, rows)
	for i := range frames {
		frames[i], continues[i] = int32(i), i > 0
	}
	if got := textsOf(accumulate.Running(f.mem, f.m, f.args, frames, continues)); got[0] != column.ErrTooLarge.Error() {
		t.Errorf("got %.80s", got[0])
	}
}
