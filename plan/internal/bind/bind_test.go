package bind

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Results are checked from SQL, by testdata/plans/sql and the random SQL of package oracle.

func scanOf(name string) *plan.Scan {
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	return plan.NewScan(must(plan.NewTable(name, schema)), "")
}

// firstBelow is (select k from u where k < outer limit 1), which needs the domain.
func firstBelow(b *Binder, outer *plan.Column) plan.Expr {
	u := scanOf("u")
	return must(b.Scalar(must(b.Limit(must(b.Filter(u, call(plan.OpLess, u.Column("k"), outer))), 1, 0))))
}

func TestNoColumnIsDefinedTwice(t *testing.T) {
	var b Binder
	outer := scanOf("t")
	value := firstBelow(&b, outer.Column("k"))
	filtered := must(b.Filter(outer, not(must(b.Any(plan.OpEqual, []plan.Expr{value}, scanOf("v"))))))
	root := must(b.Project(filtered, plan.As(value, "again")))

	defined := map[*plan.Column]bool{}
	for n := range plan.Walk(root) {
		if Outer(n) != nil {
			t.Fatalf("%v is still open", n)
		}
		columns := n.Columns()
		for _, input := range n.Inputs() {
			columns = without(columns, input.Columns())
		}
		for _, c := range columns {
			if defined[c] {
				t.Errorf("%v is defined twice in\n%s", c, plan.Format(root))
			}
			defined[c] = true
		}
	}
}

func TestVolatileOuterRowsAreNotRunTwice(t *testing.T) {
	random := &plan.Function{
		Name: "random", Result: arrow.PrimitiveTypes.Int64, Volatile: true,
		Eval: func(memory.Allocator, []arrow.Array, int) (arrow.Array, error) { return nil, nil },
	}
	var b Binder
	drawn := plan.As(must(random.Call()), "drawn")
	outer := must(b.Project(scanOf("t"), drawn))
	if _, err := b.Project(outer, plan.As(firstBelow(&b, drawn.Column), "v")); err == nil || !strings.Contains(err.Error(), "volatile") {
		t.Errorf("a subquery that needs the domain gave %v", err)
	}

	u := scanOf("u")
	below := must(b.Filter(u, call(plan.OpLess, u.Column("k"), drawn.Column)))
	count := must(b.Scalar(must(b.Aggregate(below, nil, must(plan.NewMeasure("n", plan.Count))))))
	if text := plan.Format(must(b.Project(outer, plan.As(count, "n")))); strings.Count(text, "random()") != 1 {
		t.Errorf("random() is not called once in\n%s", text)
	}
}
