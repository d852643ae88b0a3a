package exec_test

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

func bounded(bounds ...layout.Bounds) placer {
	return func(k plan.Expr) plan.Partitioning {
		p := byRange(10)(k)
		p.Layout = must(p.Layout.(*layout.Range).WithBounds(bounds))
		return p
	}
}

func sortedTable(table *plan.Table, order layout.Order) *plan.Table {
	return must(table.WithOrder(plan.SortKey{Expr: table.Column("k"), Order: order}))
}

func TestAFalseDeclarationFailsBeforeAnyRow(t *testing.T) {
	twoToFive := layout.Bounds{First: points(2)[0], Last: points(5)[0]}
	notNull := must(plan.NewTable("t", arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64}}, nil)))
	twoBatches := &source{keys: func(_ context.Context, _, batch int) ([]int64, error) {
		if batch > 2 {
			return nil, io.EOF
		}
		return [][]int64{{1, 5}, {}, {4, 9}}[batch], nil
	}}
	for want, table := range map[string]*plan.Table{
		"table t: a row with key 10 is in partition 0, but range(k) splits (10) puts it in partition 1": keyTable(byRange(10), fixed([]int64{9, 10}, nil)),

		"key 9 is in partition 1":                           keyTable(byRange(10), fixed(nil, []int64{10, 9})),
		"key null is in partition 0":                        keyTable(byRange(10), fixed([]int64{null}, nil)),
		"hash(k) into 2 puts it in partition":               keyTable(byHash(2), fixed(sequence(0, 9), nil)),
		"key 1 is outside the bounds of partition 0, which": keyTable(bounded(twoToFive, layout.Bounds{}), fixed([]int64{2, 1}, nil)),
		"key 6 is outside the bounds of partition 0, which": keyTable(bounded(twoToFive, layout.Bounds{}), fixed([]int64{5, 6}, nil)),
		"partition 1 is declared empty":                     keyTable(bounded(twoToFive, layout.Bounds{Empty: true}), fixed(nil, []int64{11})),
		"not sorted by (k): 4 comes after 5":                sortedTable(keyTable(anyhow(1), twoBatches), layout.Order{}),
		"not sorted by (k desc nulls last): 3 comes after":  sortedTable(keyTable(anyhow(1), fixed([]int64{4, null, 3})), layout.Order{Descending: true}),
		"column k is declared not null":                     notNull.WithSource(fixed([]int64{1, null})),
	} {
		// The scan reads neither the key nor any partition.
		pruned := slices.Repeat([]bool{true}, table.Partitioning().Layout.Partitions())
		root := must(must(plan.NewScan(table, "").WithFilter(nil, pruned)).WithColumns())
		_, err := exec.Run(t.Context(), root, exec.Options{Allocator: columntest.Allocator(t)})
		expectError(t, err, want)
		mustRun(t, root, exec.Options{CheckLayouts: exec.CheckOff})
	}
}

func TestStrayNullsMayBeAnywhere(t *testing.T) {
	for _, place := range []placer{byRange(10), byHash(2), bounded(layout.Bounds{Empty: true}, layout.Bounds{Last: points(20)[0]})} {
		stray := func(k plan.Expr) plan.Partitioning {
			p := place(k)
			p.StrayNulls = true
			return p
		}
		if got, _ := mustRun(t, scan(stray, fixed([]int64{null}, []int64{null})), exec.Options{}); len(got) != 2 {
			t.Errorf("got %v", got)
		}
	}
}

// boastful claims what its rows do not keep.
type boastful struct {
	reverse
	claims *plan.Properties
}

func (b boastful) Properties([]plan.Properties) plan.Properties { return *b.claims }

func TestCheckAllTestsWhatIsDerived(t *testing.T) {
	input := scan(anyhow(2), fixed([]int64{1, 2}, []int64{3, 4}))
	for want, claims := range map[string]plan.Properties{
		"is not sorted by (t.k)":                    {Order: []plan.SortKey{{Expr: key(input)}}},
		"Reverse: a row with key 3 is in partition": {Partitionings: []plan.Partitioning{byRange(4)(key(input))}},
	} {
		root := boastful{reverse{opaque{input}}, &claims}
		mustRun(t, root, exec.Options{CheckLayouts: exec.CheckOff})
		_, _, err := run(t, root, exec.Options{CheckLayouts: exec.CheckAll, Parallelism: 1})
		expectError(t, err, want)
	}
}

func TestAnEmptinessThatCannotBeCheckedIsNotBelieved(t *testing.T) {
	input := scan(anyhow(2), fixed([]int64{1, 2}, []int64{3, 4}))
	claim := &boastful{reverse{opaque{input}}, &plan.Properties{Empty: []bool{false, true}}}
	root := must(rules.Optimize(t.Context(), must(plan.NewRepartition(claim, byRange(3)(key(input)))), rules.Options{}))
	if got, _ := mustRun(t, root, exec.Options{CheckLayouts: exec.CheckOff}); len(got) != 4 {
		t.Errorf("got %v", got)
	}
}

func TestMemoryTablePlacesAndSortsACopy(t *testing.T) {
	keys := append(sequence(0, 20_000), null)
	load := func(table *plan.Table) *plan.Table {
		batch := keyBatch(columntest.Allocator(t), keys)
		defer batch.Release()
		return must(exec.MemoryTable(table, batch))
	}
	table := load(sortedTable(keyTable(byRange(3, 19_998), nil), layout.Order{Descending: true, NullsFirst: true}))
	got, _ := mustRun(t, plan.NewScan(table, ""), exec.Options{CheckLayouts: exec.CheckAll})
	if rows, _ := table.Rows(); rows != 20_001 || !slices.Equal(got[:4], []int64{2, 1, 0, 19_997}) || !slices.Equal(got[19_998:], []int64{null, 19_999, 19_998}) {
		t.Errorf("%d rows: %v … %v", rows, got[:4], got[19_998:])
	}
	for _, place := range []placer{byHash(7), anyhow(3)} {
		if got, _ := mustRun(t, plan.NewScan(load(keyTable(place, nil)), ""), exec.Options{CheckLayouts: exec.CheckAll}); len(got) != len(keys) {
			t.Errorf("%d rows", len(got))
		}
	}

	for want, place := range map[string]placer{"puts it in partition": byRange(4, 5), "placed in 3 partitions": byRange(3)} {
		_, _, err := run(t, plan.NewScan(must(table.WithPartitioning(place(table.Column("k")))), ""), exec.Options{})
		expectError(t, err, want)
	}
	_, err := exec.MemoryTable(table, columntest.Batch(columntest.FromJSON(t, arrow.BinaryTypes.String, `["a"]`)))
	expectError(t, err, `table t: column "k": found type utf8, expected int64`)
}
