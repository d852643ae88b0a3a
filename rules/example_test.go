package rules_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// scanOf scans a table with one column, id, split at 100.
func scanOf(name string) *plan.Scan {
	table := must(plan.NewTable(name, arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)))
	byID := must(plan.ByRange([]plan.SortKey{{Expr: table.Column("id")}}, layout.Point{layout.Int(100)}))
	return plan.NewScan(must(table.WithPartitioning(byID)), "")
}

// The tables share a layout, so no row moves, and a filter on one prunes both.
func ExampleOptimize() {
	orders, items := scanOf("orders"), scanOf("items")
	join := must(plan.NewJoin(plan.Inner, orders, items, must(plan.NewCall(plan.OpEqual, orders.Column("id"), items.Column("id")))))
	recent := must(plan.NewFilter(join, must(plan.NewCall(plan.OpGreater, orders.Column("id"), plan.LiteralOf(layout.Int(150))))))

	fmt.Print(plan.Format(must(rules.Optimize(context.Background(), recent, rules.Options{}))))
	// Output:
	// HashJoin inner on orders.id = items.id
	//   Filter orders.id > 150
	//     Scan orders range(id) splits (100), reads 1 of 2
	//   Filter items.id > 150
	//     Scan items range(id) splits (100), reads 1 of 2
}

// A planner that knows id to be unique drops a distinct on it.
func ExampleNew() {
	dropDistinct := rules.New("DropDistinctID", "removes a distinct over a table's id", func(a *plan.Aggregate) (plan.Node, error) {
		scan, ok := a.Input().(*plan.Scan)
		if !ok || len(a.Measures()) > 0 || len(a.Keys()) != 1 || !plan.Equal(a.Keys()[0].Expr, scan.Column("id")) {
			return a, nil
		}
		return plan.NewProject(scan, a.Keys()...)
	})
	orders := scanOf("orders")
	distinct := must(plan.NewAggregate(orders, plan.Keep(orders.Column("id"))))

	fmt.Print(plan.Format(must(rules.Rewrite(context.Background(), distinct, rules.Options{
		Rules: []rules.Rule{dropDistinct},
		Trace: func(step rules.Step) { fmt.Println("fired", step.Rule) },
	}))))
	// Output:
	// fired DropDistinctID
	// fired DropIdentityProject
	// Scan orders range(id) splits (100)
}
