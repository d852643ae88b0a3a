package plan_test

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

func ExampleTable_WithReplicated() {
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "shop", Type: arrow.PrimitiveTypes.Int64}}, nil)
	table := must(plan.NewTable("sales", schema))
	sales := plan.NewScan(must(table.WithPartitioning(must(plan.ByHash(8, table.Column("id"))))), "")
	shops := plan.NewScan(must(plan.NewTable("shops", schema)).WithRows(1_000_000).WithReplicated(true), "")
	join := must(plan.NewJoin(plan.Left, sales, shops, must(plan.NewCall(plan.OpEqual, sales.Column("shop"), shops.Column("shop")))))

	physical := must(rules.Optimize(context.Background(), join, rules.Options{Distribution: distribution.Options{TargetPartitions: 8}}))
	fmt.Print(plan.Format(physical))
	fmt.Println(distribution.Estimate(physical, 8).Moved().Rows, "rows move")
	// Output:
	// HashJoin left on sales.shop = shops.shop
	//   Scan sales hash(id) into 8
	//   Exchange broadcast 1 -> 8 [8 channels]: every worker has these rows, so none moves
	//     Scan shops replicated
	// 0 rows move
}
