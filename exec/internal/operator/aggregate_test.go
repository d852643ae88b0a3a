package operator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/plan"
)

// measures returns every kind of aggregate that gives a cell of a row; naiveMeasures is their reference.
func (t table) measures(distinct bool) []plan.Measure {
	measures := []plan.Measure{
		must(plan.NewMeasure("rows", plan.Count)), must(plan.NewMeasure("keys", plan.Count, t.k)),
		must(plan.NewMeasure("total", plan.Sum, t.v)),
		must(plan.NewMeasure("least", plan.Min, t.k)), must(plan.NewMeasure("most", plan.Max, t.k)),
	}
	for i := 1; i < len(measures); i++ {
		measures[i].Distinct = distinct
	}
	return measures
}

func naiveMeasures(rows []row, distinct bool) row {
	present := func(col int) (values []int64) {
		for _, r := range rows {
			if r[col] != null && (!distinct || !slices.Contains(values, r[col])) {
				values = append(values, r[col])
			}
		}
		return values
	}
	ks, result := present(atK), row{int64(len(rows)), 0, null, null, null}
	if result[1] = int64(len(ks)); len(ks) > 0 {
		result[3], result[4] = slices.Min(ks), slices.Max(ks)
	}
	for _, v := range present(atV) {
		result[2] = max(result[2], 0) + v
	}
	return result
}

func naiveAggregate(rows []row, keyColumns []int, distinct bool) (result []row) {
	groups := map[[2]int64][]row{}
	if len(keyColumns) == 0 {
		groups[[2]int64{}] = nil
	}
	for _, r := range rows {
		var key [2]int64
		for i, col := range keyColumns {
			key[i] = r[col]
		}
		groups[key] = append(groups[key], r)
	}
	for key, members := range groups {
		result = append(result, slices.Concat(key[:len(keyColumns)], naiveMeasures(members, distinct)))
	}
	return result
}

func aggregateNode(t table, keyColumns []int, measures ...plan.Measure) *plan.HashAggregate {
	var keys []plan.Projection
	for _, col := range keyColumns {
		keys = append(keys, plan.Keep(t.node.Columns()[col])...)
	}
	return plan.NewHashAggregate(must(plan.NewAggregate(t.node, keys, measures...)))
}

// inTwoPhases runs the Partial under its own environment.
func inTwoPhases(node *plan.HashAggregate, input stream.Stream, partialEnv, env operator.Env) stream.Stream {
	final := must(node.Split())
	return operator.Aggregate(final, operator.Aggregate(final.Input().(*plan.HashAggregate), input, partialEnv), env)
}

func TestAggregateAgreesWithAMapOfGroups(t *testing.T) {
	eachSeed(t, 200, anyLimit, func(f fixture) {
		input := f.table(f.keyType(), []int{0, 1, 10, 10, 300, 300, 300, 12000}[f.IntN(8)], []int64{1, 5, 100, 1e4, 1e12}[f.IntN(5)])
		keyColumns := [][]int{nil, {atK}, {atJ}, {atK, atJ}}[f.IntN(4)]
		distinct := f.IntN(3) == 0 && len(input.rows) < 1000
		node := aggregateNode(input, keyColumns, input.measures(distinct)...)
		want := naiveAggregate(input.rows, keyColumns, distinct)
		f.wantRows(node, f.read(operator.Aggregate(node, f.stream(input), f.env)), want)
		if !distinct {
			partialEnv := newFixture(f.T, 0, []int64{0, 1, 50000}[f.IntN(3)]).env
			f.wantRows(node, f.read(inTwoPhases(node, f.stream(input), partialEnv, f.env)), want)
		}
	})
}

func TestAPartialThatDoesNotReduceDropsItsTable(t *testing.T) {
	f := newFixture(t, 0, 0)
	input := f.table(int64Type, 100_000, 1e12)
	for i, r := range input.rows {
		r[atK] = int64(i)
	}
	node := must(aggregateNode(input, []int{atK}, input.measures(false)[0]).Split()).Input().(*plan.HashAggregate)
	partial := operator.Aggregate(node, f.stream(input), f.env)
	defer partial.Close()
	var rows int64
	err := stream.Each(t.Context(), partial, func(batch arrow.RecordBatch) error {
		if rows += batch.NumRows(); rows > 80_000 && f.env.Budget.Used() > 0 {
			return fmt.Errorf("a table of %d bytes is held after %d rows", f.env.Budget.Used(), rows)
		}
		return nil
	})
	if err != nil || rows != 100_000 {
		t.Errorf("got %d rows and error %v", rows, err)
	}
}

func TestArithmeticIsExactUntilTheFinalValue(t *testing.T) {
	const (
		maxInt, minInt, maxUint = "9223372036854775807", "-9223372036854775808", "18446744073709551615"
		nines                   = "99999999999999999999999999999999999999"
		overflow                = "overflow"
	)
	decimal := func(p, s int32) arrow.DataType { return &arrow.Decimal128Type{Precision: p, Scale: s} }
	float32Type, float64Type := arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	for _, c := range []struct {
		f      plan.MeasureFunc
		typ    arrow.DataType
		values []string
		want   string
	}{
		{plan.Sum, int64Type, []string{maxInt, maxInt, minInt, minInt}, "-2"},
		{plan.Sum, int64Type, []string{maxInt, "1"}, overflow},
		{plan.Sum, int64Type, []string{minInt, "-1"}, overflow},
		{plan.Sum, int64Type, []string{minInt, "-1", "null", "1"}, minInt},
		{plan.Sum, int64Type, []string{"null"}, "null"},
		{plan.Sum, arrow.PrimitiveTypes.Int8, []string{"127", "127"}, "254"},
		{plan.Sum, arrow.PrimitiveTypes.Uint32, []string{"4294967295", "1"}, "4294967296"},
		{plan.Sum, arrow.PrimitiveTypes.Uint64, []string{maxInt, maxInt, "1"}, maxUint},
		{plan.Sum, arrow.PrimitiveTypes.Uint64, []string{maxUint, "1"}, overflow},
		{plan.Sum, decimal(38, 0), []string{nines, nines, nines, "-" + nines, "-" + nines}, nines},
		{plan.Sum, decimal(38, 0), []string{nines, "1"}, overflow},
		{plan.Sum, decimal(38, 0), []string{"-" + nines, "-" + nines, "-" + nines, "-" + nines}, overflow},
		{plan.Sum, decimal(3, 2), []string{"9.99", "9.99"}, "19.98"},
		{plan.Sum, float32Type, []string{"1.5", "null", "2"}, "3.5"},
		{plan.Avg, int64Type, []string{"1", "null", "2"}, "1.5"},
		{plan.Avg, int64Type, []string{maxInt, maxInt, minInt, minInt}, "-0.5"},
		{plan.Avg, int64Type, nil, "null"},
		{plan.Avg, float64Type, []string{"1", "null", "4"}, "2.5"},
		{plan.Avg, decimal(5, 1), []string{"0.2", "0", "0"}, "0.06667"},
		{plan.Avg, decimal(38, 38), []string{"-1e-38", "0"}, "-0." + strings.Repeat("0", 37) + "1"},
		{plan.Avg, decimal(30, 0), []string{"-2e29", "0", "0"}, "-66666666666666666666666666666.6667"},
		{plan.Avg, decimal(38, 0), []string{nines}, overflow},
		{plan.Max, float64Type, []string{"1", "NaN", "+Inf"}, "NaN"},
		{plan.Min, float32Type, []string{"NaN", "1.5", "NaN"}, "1.5"},
		{plan.Max, arrow.PrimitiveTypes.Uint64, []string{"1", maxUint}, maxUint},
		{plan.Max, arrow.Null, []string{"null"}, "null"},
	} {
		t.Run(fmt.Sprint(c.f, c.values), func(t *testing.T) {
			env, x := newFixture(t, 0, 0).env, plan.NewColumn("", "x", c.typ)
			node := aggregateNode(table{node: plan.NewEmpty(x)}, nil, must(plan.NewMeasure("m", c.f, x)))
			input := func() stream.Stream {
				var batches []arrow.RecordBatch
				for _, v := range c.values {
					batches = append(batches, columntest.Batch(columntest.FromJSON(t, c.typ, strings.Replace(`["`+v+`"]`, `"null"`, "null", 1))))
				}
				return stream.Of(batches...)
			}
			for _, s := range []stream.Stream{operator.Aggregate(node, input(), env), inTwoPhases(node, input(), env, env)} {
				batches, err := stream.Collect(t.Context(), s)
				got := fmt.Sprint(err)
				if err == nil {
					got = eval.Text(batches[0].Column(0), 0)
				}
				if got != c.want && (c.want != overflow || !strings.Contains(got, overflow)) {
					t.Errorf("got %s, want %s", got, c.want)
				}
				stream.Release(batches)
			}
		})
	}
}

func TestAGroupsKeyDoesNotDependOnItsFirstRow(t *testing.T) {
	typ := arrow.MapOf(int64Type, arrow.PrimitiveTypes.Float64)
	input := columntest.Batch(columntest.FromJSON(t, typ, `[[{"key": 2, "value": "-0"}, {"key": 1, "value": 1}]]`))
	node := aggregateNode(table{node: plan.NewEmpty(plan.NewColumn("", "m", typ))}, []int{0})
	batches := must(stream.Collect(t.Context(), operator.Aggregate(node, stream.Of(input), newFixture(t, 0, 0).env)))
	defer stream.Release(batches)
	want := eval.Text(columntest.FromJSON(t, typ, `[[{"key": 1, "value": 1}, {"key": 2, "value": 0}]]`), 0)
	if got := eval.Text(batches[0].Column(0), 0); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
