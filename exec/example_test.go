package exec_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

var orders = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "item", Type: arrow.BinaryTypes.String},
}, nil)

func orderBatch(rows string) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, orders, strings.NewReader(rows))
	if err != nil {
		log.Fatal(err)
	}
	return batch
}

// Two streams split at 10 become three, split at 10 and 20. Only the second has its rows looked at.
func ExampleNewExchange() {
	var inputs []array.RecordReader
	for _, rows := range []string{
		`[{"id": 1, "item": "tea"}, {"id": 7, "item": "jam"}]`,
		`[{"id": 25, "item": "rye"}, {"id": 12, "item": "oats"}]`,
	} {
		batch := orderBatch(rows)
		defer batch.Release()
		in := must(array.NewRecordReader(orders, []arrow.RecordBatch{batch}))
		defer in.Release()
		inputs = append(inputs, in)
	}
	ascending, ten, twenty := layout.Ordering{{}}, layout.Point{layout.Int(10)}, layout.Point{layout.Int(20)}

	x, err := exec.NewExchange(context.Background(), inputs, exec.ExchangeSpec{
		Keys: []int{0},
		From: must(layout.NewRange(ascending, ten)),
		To:   must(layout.NewRange(ascending, ten, twenty)),
	}, exec.Options{MemoryLimit: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()

	for partition, out := range x.Outputs() {
		for out.Next() {
			fmt.Println(partition, out.RecordBatch().Columns())
		}
		if err := out.Err(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 0 [[1 7] ["tea" "jam"]]
	// 1 [[12] ["oats"]]
	// 2 [[25] ["rye"]]
}

func ExampleRun() {
	ctx := context.Background()
	batch := orderBatch(`[{"id": 1, "item": "tea"}, {"id": 7, "item": "jam"}, {"id": 9, "item": "rye"}]`)
	defer batch.Release()
	scan := plan.NewScan(must(exec.MemoryTable(must(plan.NewTable("orders", orders)), batch)), "")
	byItem := must(plan.NewSort(scan, plan.SortKey{Expr: scan.Column("item")}))
	physical := must(rules.Optimize(ctx, byItem, rules.Options{}))

	result, err := exec.Run(ctx, physical, exec.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer result.Release()
	for result.Next() {
		fmt.Println(result.RecordBatch().Columns())
	}
	if err := result.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Stats(physical).Rows, "rows")
	// Output:
	// [[7 9 1] ["jam" "rye" "tea"]]
	// 3 rows
}
