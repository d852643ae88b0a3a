package files_test

import (
	"context"
	"fmt"
	"log"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/plan"
)

func ExampleDataset_Table() {
	ctx := context.Background()
	dataset, err := files.Open(ctx, "../../testdata/demo/orders", files.Options{})
	if err != nil {
		log.Fatal(err)
	}
	orderKey := plan.SortKey{Expr: dataset.Columns()[0]}
	orders, err := dataset.Table(ctx, "orders", files.Layout{DeriveRange: []plan.SortKey{orderKey}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.Partitioning())
	// Output: range(o_orderkey) splits (15008, 30016, 45024)
}
