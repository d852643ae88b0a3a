package check

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestClaims(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int32, Nullable: true}}, nil)
	base := must(plan.NewTable("t", schema))
	k := base.Column("k")
	placed := func(l layout.Layout, stray bool) *plan.Table {
		return must(base.WithPartitioning(plan.Partitioning{Layout: l, Keys: []plan.Expr{k}, StrayNulls: stray}))
	}
	at := func(n int64) layout.Point { return layout.Point{layout.Int(n)} }
	ranged := must(layout.NewRange(layout.Ordering{{}}, at(10)))
	bounded := must(ranged.WithBounds([]layout.Bounds{{First: at(3), Last: at(5)}, {Empty: true}}))
	hashed := must(layout.NewHash(4, k.Type()))                             // Spark's hash(1) is -559580957, which is 3 modulo 4
	bucketed := must(layout.NewBucket(layout.IcebergBucket(), 4, k.Type())) // 34 hashes to 2017239379
	grid := must(base.WithPartitioning(plan.Partitioning{Layout: must(layout.NewProduct(ranged, bucketed)), Keys: []plan.Expr{k, k}}))
	sorted := must(base.WithOrder(plan.SortKey{Expr: k}))
	required := must(plan.NewTable("t", arrow.NewSchema([]arrow.Field{{Name: "k", Type: k.Type()}}, nil)))

	for name, c := range map[string]struct {
		table     *plan.Table
		partition int
		batches   string
		want      string
	}{
		"a point opens its partition":  {placed(ranged, false), 1, "10, 11, null", ""},
		"a point closes the one below": {placed(ranged, false), 0, "9, 10", "key 10 is in partition 0, but range(k) splits (10) puts it in partition 1"},
		"a null has a place":           {placed(ranged, false), 0, "null", "key null is in partition 0"},
		"a stray null has none":        {placed(ranged, true), 0, "null, 9", ""},
		"bounds are inclusive":         {placed(bounded, false), 0, "3, 5", ""},
		"below the bounds":             {placed(bounded, false), 0, "2", "which start at 3"},
		"above the bounds":             {placed(bounded, false), 0, "6", "which end at 5"},
		"an empty partition":           {placed(bounded, false), 1, "10", "partition 1 is declared empty"},
		"the right bucket":             {placed(hashed, false), 3, "1", ""},
		"the wrong bucket":             {placed(hashed, false), 0, "1", "puts it in partition 3"},
		"a null is in bucket 0":        {placed(bucketed, false), 0, "null", ""},
		"the right cell":               {grid, 7, "34", ""},
		"the wrong row of cells":       {grid, 3, "34", "field 1 of the layout"},
		"the wrong column of cells":    {grid, 6, "34", "bucket(k) into 4 puts it in partition 3"},
		"ties are in order":            {sorted, 0, "1, 1 | 1, null", ""},
		"out of order in a batch":      {sorted, 0, "2, 1", "1 comes after 2"},
		"out of order across batches":  {sorted, 0, "1, 3 | | 2", "2 comes after 3"},
		"not null":                     {required, 0, "1 | null", "column k is declared not null"},
	} {
		t.Run(name, func(t *testing.T) {
			mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
			defer mem.AssertSize(t, 0)
			rows := must(must(Table(c.table)).Partition(mem, c.partition))
			got := ""
			for batch := range strings.SplitSeq(c.batches, "|") {
				keys, _, err := array.FromJSON(memory.NewGoAllocator(), k.Type(), strings.NewReader("["+batch+"]"))
				if err != nil {
					t.Fatal(err)
				}
				if err := rows.Check(array.NewRecordBatch(schema, []arrow.Array{keys}, int64(keys.Len()))); err != nil {
					got = err.Error()
				}
			}
			if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
	if !must(Table(base)).Trivial() {
		t.Error("a table that claims nothing needs no check")
	}
}
