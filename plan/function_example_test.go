package plan_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

func orFatal[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// runQuery prints the plan and the rows of a query over a table t (k, x), which is cut at k = 100 and 200.
func runQuery(query string, functions ...*plan.Function) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64}, {Name: "x", Type: arrow.PrimitiveTypes.Float64}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"k": 7, "x": 3}, {"k": 140, "x": 4}, {"k": 150, "x": 12}, {"k": 900, "x": 0}]`))
	table := orFatal(plan.NewTable("t", orFatal(batch, err).Schema()))
	byKey := orFatal(plan.ByRange([]plan.SortKey{{Expr: table.Columns()[0]}}, layout.Point{layout.Int(100)}, layout.Point{layout.Int(200)}))
	table = orFatal(exec.MemoryTable(orFatal(table.WithPartitioning(byKey)), batch))

	ctx := context.Background()
	logical := orFatal(dsl.ParseSQL(query, dsl.Catalog{Tables: []*plan.Table{table}, Functions: functions}))
	physical := orFatal(rules.Optimize(ctx, logical, rules.Options{}))
	fmt.Print(plan.Format(physical))
	rows := orFatal(exec.Run(ctx, physical, exec.Options{}))
	defer rows.Release()
	for rows.Next() {
		fmt.Println(rows.RecordBatch().Columns())
	}
	orFatal(0, rows.Err())
}

// hundreds never decreases, so a range on k keeps each of its groups in one partition, and a filter on it prunes.
func ExampleFunction_monotone() {
	hundreds := &plan.Function{
		Name: "hundreds", Params: []arrow.DataType{arrow.PrimitiveTypes.Int64}, Result: arrow.PrimitiveTypes.Int64,
		NeverFails: true, Monotone: true,
		Eval: func(mem memory.Allocator, args []arrow.Array, rows int) (arrow.Array, error) {
			k, b := args[0].(*array.Int64), array.NewInt64Builder(mem)
			defer b.Release()
			for i := range rows {
				if k.IsNull(i) {
					b.AppendNull()
				} else {
					b.Append(k.Value(i) / 100)
				}
			}
			return b.NewArray(), nil
		},
	}
	runQuery("select hundreds(k) as h, count(*) as n from t where hundreds(k) <= 1 group by h", hundreds)
	// Output:
	// HashAggregate count(*) as n by hundreds(t.k) as h
	//   Filter hundreds(t.k) <= 1
	//     Scan t [k] range(k) splits (100, 200), reads 2 of 3
	// [[0] [1]]
	// [[1] [2]]
}

// The state of norm is a sum of squares. Each partition sends one, in place of its rows.
func ExampleFunction_aggregate() {
	float64Type := arrow.PrimitiveTypes.Float64
	newArray := func(mem memory.Allocator, values []float64) arrow.Array {
		b := array.NewFloat64Builder(mem)
		defer b.Release()
		b.AppendValues(values, nil)
		return b.NewArray()
	}
	sumOfPowers := func(power float64) func(memory.Allocator, []arrow.Array, []int32, int) (arrow.Array, error) {
		return func(mem memory.Allocator, args []arrow.Array, groups []int32, count int) (arrow.Array, error) {
			sums := make([]float64, count)
			for i, x := range args[0].(*array.Float64).Float64Values() {
				sums[groups[i]] += math.Pow(x, power)
			}
			return newArray(mem, sums), nil
		}
	}
	norm := &plan.Function{
		Name: "norm", Params: []arrow.DataType{float64Type}, State: float64Type, Result: float64Type,
		Partial: sumOfPowers(2),
		Merge:   sumOfPowers(1),
		Eval: func(mem memory.Allocator, args []arrow.Array, rows int) (arrow.Array, error) {
			roots := make([]float64, rows)
			for i, sum := range args[0].(*array.Float64).Float64Values() {
				roots[i] = math.Sqrt(sum)
			}
			return newArray(mem, roots), nil
		},
	}
	runQuery("select norm(x) as length from t", norm)
	// Output:
	// HashAggregate final norm(length_part) as length
	//   Exchange gather 3 -> 1 [3 channels]: the aggregate has no keys to partition by
	//     HashAggregate partial norm(t.x) as length_part
	//       Scan t [x] range(k) splits (100, 200)
	// [[13]]
}
