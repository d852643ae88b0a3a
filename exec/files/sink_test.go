package files_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

func scanOf(batches ...arrow.RecordBatch) *plan.Scan {
	return plan.NewScan(must(exec.MemoryTable(must(plan.NewTable("t", batches[0].Schema())), batches...)), "")
}

// run returns a plan's rows, and counts its exchanges that route rows by key.
func run(t *testing.T, root plan.Node) (rows []string, routing int, err error) {
	physical := must(rules.Optimize(t.Context(), root, rules.Options{Distribution: distribution.Options{TargetPartitions: 2}}))
	result, err := exec.Run(t.Context(), physical, exec.Options{Allocator: columntest.Allocator(t), CheckLayouts: exec.CheckAll, Sink: files.Sink{}})
	if err != nil {
		return nil, 0, err
	}
	defer result.Release()
	for result.Next() {
		rows = append(rows, rowTexts(result.RecordBatch())...)
	}
	for node := range plan.Walk(physical) {
		if result.Stats(node).RowsRouted > 0 {
			routing++
		}
	}
	return rows, routing, result.Err()
}

func write(t *testing.T, input plan.Node, folder string, overwrite bool) error {
	_, _, err := run(t, must(plan.NewWrite(input, folder, overwrite)))
	return err
}

func snapshot(folder string) map[string]string {
	found := map[string]string{}
	for _, entry := range must(os.ReadDir(folder)) {
		data, _ := os.ReadFile(filepath.Join(folder, entry.Name()))
		found[entry.Name()] = string(data)
	}
	return found
}

func TestEveryTypeSurvivesAWrite(t *testing.T) {
	_, all := everyType(t)
	columns := slices.DeleteFunc(slices.Clone(all.Columns()), func(c arrow.Array) bool { return c.DataType().ID() == arrow.INTERVAL_MONTH_DAY_NANO })
	zoned := &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Asia/Tokyo"}
	deep := arrow.MapOf(stringType, arrow.StructOf(field("l", arrow.ListOf(zoned)), field("n", arrow.Null)))
	for dt, values := range map[arrow.DataType]string{
		zoned: "1, null, 3", &arrow.TimestampType{Unit: arrow.Microsecond}: "1, null, -3", &arrow.Decimal128Type{Precision: 5, Scale: 2}: "-1.5, null, 3",
		deep: `[{"key": "k", "value": {"l": [1, null]}}, {"key": "j"}], null, []`, arrow.ListOf(arrow.Null): "[null], null, []",
	} {
		columns = append(columns, columntest.FromJSON(t, dt, "["+values+","+values+","+values+"]"))
	}
	for _, c := range columns {
		t.Run(plan.TypeName(c.DataType()), func(t *testing.T) {
			whole := columntest.Batch(c)
			input := scanOf(whole.NewSlice(0, 4), whole.NewSlice(4, 5), whole.NewSlice(5, 9))
			folder := filepath.Join(t.TempDir(), "out")
			ok(t, write(t, input, folder, false))
			table := tableOf(t, open(t, folder), onePartition)
			want(t, plan.TypeName(table.Columns()[0].Type()), plan.TypeName(c.DataType()))
			want(t, contents(t, table, nil), strings.Join(rowTexts(whole), " "))
		})
	}
	intervals := column.Nulls(memory.DefaultAllocator, arrow.FixedWidthTypes.MonthDayNanoInterval, 1)
	wantError(t, write(t, scanOf(columntest.Batch(intervals)), t.TempDir(), false), `column "a" is interval, which Parquet cannot hold`)
}

func TestAWrittenFolderKeepsItsLayout(t *testing.T) {
	rows := columntest.Batch(
		columntest.FromJSON(t, int64Type, "[5, null, 25, 5, 1, 5]"), columntest.FromJSON(t, stringType, `["x", "y", "z", "a", "b", "c"]`))
	repartition := func(input plan.Node, p plan.Partitioning, err error) plan.Node {
		return must(plan.NewRepartition(input, must(p, err)))
	}
	byRange := func(input plan.Node, key plan.Expr, points ...layout.Point) plan.Node {
		p, err := plan.ByRange([]plan.SortKey{{Expr: key}}, points...)
		return repartition(input, p, err)
	}
	sampled := func(input plan.Node, n int, keys ...plan.Expr) plan.Node {
		return repartition(input, plan.Partitioning{Layout: must(layout.NewSampled(make(layout.Ordering, len(keys)), n)), Keys: keys}, nil)
	}
	scan := scanOf(rows)
	a, b := scan.Column("a"), scan.Column("b")
	ten, twenty := layout.Point{layout.Int(10)}, layout.Point{layout.Int(20)}
	hashed, err := plan.ByHash(3, b, a)
	other := plan.NewScan(scan.Table(), "u")
	joined := must(plan.NewJoin(plan.Inner, scan, other, must(plan.NewCall(plan.OpEqual, b, other.Column("b")))))
	for _, c := range []struct {
		input plan.Node
		want  string // the start of the layout
	}{
		{byRange(scan, a, ten, twenty), "range(a) splits (10, 20)"},
		{repartition(scan, hashed, err), "hash(b, a) into 3"},
		{must(plan.NewProject(byRange(scan, a, ten), plan.As(a, "Order Id"))), `range("Order Id") splits (10)`},
		{must(plan.NewProject(byRange(scan, a, ten), plan.As(b, "a"))), "round_robin into 2"},
		{byRange(joined, other.Column("a"), ten), `range("u.a") splits (10)`},
		{byRange(scan, compare(plan.OpModulo, a, 7), layout.Point{layout.Int(3)}), "range(a % 7) splits (3)"},
		{sampled(scan, 3, a, b), "range(a, b) splits (("},
		{sampled(scan, 40, a), "range(a) splits ("},
	} {
		folder := filepath.Join(t.TempDir(), "new", "out")
		ok(t, write(t, c.input, folder, false))
		table := tableOf(t, open(t, folder), files.Layout{})
		if got := table.Partitioning().String(); !strings.HasPrefix(got, c.want) || table.Partitioning().Layout.Partitions() < 2 {
			t.Errorf("got %s, want %s", got, c.want)
		}
		due, _, _ := run(t, c.input)
		got, _, err := run(t, plan.NewScan(table, ""))
		ok(t, err)
		want(t, fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(due))))
	}

	folder := t.TempDir()
	ok(t, write(t, repartition(scan, hashed, nil), folder, false))
	d := open(t, filepath.Join(folder, "*"))
	ok(t, checkLayout(t, tableOf(t, d, files.Layout{Partitioning: must(plan.ByHash(3, d.Columns()[1], d.Columns()[0]))})))
	narrowed := open(t, folder, field("a", arrow.PrimitiveTypes.Int32), field("b", stringType))
	want(t, tableOf(t, narrowed, files.Layout{}).Partitioning().String(), "round_robin into 3")

	ok(t, write(t, must(plan.NewSort(scan, plan.SortKey{Expr: b, Order: layout.Order{Descending: true}})), folder, true))
	want(t, fmt.Sprint(tableOf(t, open(t, folder, field("B", stringType)), files.Layout{}).Order()), "[B desc nulls last]")
}

// Every later release has to read these folders. Never write them again.
func TestFoldersOfVersion1(t *testing.T) {
	for name, c := range map[string]struct{ layout, order, rows string }{
		"range": {
			"range(day desc, price) splits ((date '2024-03-01', 1.50), (date '2024-02-01', null))", "[day desc price]",
			"null:2.00:c 2024-03-01:1.00:b |  | 2024-01-01:9.99:a",
		},
		"hash":          {"hash(upper(name)) into 2", "[]", "2024-01-01:9.99:a | 2024-03-01:1.00:b null:2.00:c"},
		"plain-range":   {"range(k) splits (10, 20)", "[]", "1:ash:1.50 | 12:birch:null 15:null:-3.25 | 27:oak:40.00 null:yew:0.01"},
		"compound-hash": {"hash(k, name) into 3", "[]", " | 12:birch:null null:yew:0.01 | 1:ash:1.50 15:null:-3.25 27:oak:40.00"},
		"sorted":        {"range(k desc) splits (14)", "[k desc]", "null:yew:0.01 27:oak:40.00 15:null:-3.25 | 12:birch:null 1:ash:1.50"},
		"nested": {
			"hash(id) into 2", "[]",
			"null:null:{y -> null, z -> -2.0}:null:1969-12-31 23:59:59.999999+09:00 | " +
				"{region: north, n: 1}:[a, null]:{x -> 1.5}:[[1, 2], []]:2024-05-01 08:30:00+09:00 {region: south, n: null}:[]:null:[null]:null",
		},
	} {
		table := tableOf(t, open(t, filepath.Join("testdata/v1", name)), files.Layout{})
		want(t, table.Partitioning().String(), c.layout)
		want(t, fmt.Sprint(table.Order()), c.order)
		want(t, contents(t, table, nil), c.rows)
		ok(t, checkLayout(t, table))
	}
}

func TestAFolderThatWasChangedIsRefused(t *testing.T) {
	for cause, change := range map[string]func(folder string){
		"part-00001.parquet: it was written with the folder, and is missing": func(folder string) {
			ok(t, os.Remove(filepath.Join(folder, "part-00001.parquet")))
		},
		"x.parquet: it was added": func(folder string) {
			put(t, folder, "x.parquet", must(os.ReadFile(filepath.Join(folder, "part-00001.parquet"))))
		},
		"part-00001.parquet: it has changed": func(folder string) {
			put(t, folder, "part-00001.parquet", must(os.ReadFile(filepath.Join(folder, "part-00000.parquet"))))
		},
		"_unshuffle.json is corrupt":    func(folder string) { put(t, folder, "_unshuffle.json", []byte(`{"version": 1, "lay`)) },
		"_unshuffle.json has version 2": func(folder string) { put(t, folder, "_unshuffle.json", []byte(`{"version": 2, "layout": {}}`)) },
	} {
		folder := t.TempDir()
		ok(t, os.CopyFS(folder, os.DirFS("testdata/v1/range")))
		change(folder)
		_, err := open(t, folder).Table(t.Context(), "t", files.Layout{})
		wantError(t, err, cause)
		tableOf(t, open(t, filepath.Join(folder, "*")), files.Layout{})
	}
}

func TestAFailedWriteLeavesTheOldContents(t *testing.T) {
	parent := t.TempDir()
	folder := filepath.Join(parent, "out")
	ok(t, write(t, scanOf(batch(t, int64Type, "1, 0")), folder, false))
	before := snapshot(folder)
	table := tableOf(t, open(t, folder), files.Layout{})
	scan := plan.NewScan(table, "")
	failing := must(plan.NewProject(scan, plan.As(must(plan.NewCall(plan.OpQuotient, scan.Column("a"), scan.Column("a"))), "a")))

	wantError(t, write(t, scan, folder, false), folder, "not empty")
	wantError(t, write(t, failing, folder, true), "zero")
	wantError(t, write(t, failing, filepath.Join(parent, "other"), false), "zero")
	want(t, maps.Equal(snapshot(folder), before), true)
	want(t, len(snapshot(parent)), 1)

	ok(t, write(t, must(plan.NewProject(scan, plan.As(compare(plan.OpAdd, scan.Column("a"), 1), "a"))), folder, true))
	want(t, contents(t, tableOf(t, open(t, folder), files.Layout{}), nil), "2 1")
	want(t, len(snapshot(parent)), 1)
	wantError(t, errors.New(contents(t, table, nil)), "has changed")
}

func TestAReaderThatFailsIsNotTakenForTheEnd(t *testing.T) {
	rows := batch(t, int64Type, "1")
	tx := must(files.Sink{}.Begin(t.Context(), must(plan.NewWrite(scanOf(rows), t.TempDir(), false))))
	defer tx.Abort()
	broken := array.ReaderFromIter(rows.Schema(), func(yield func(arrow.RecordBatch, error) bool) { yield(nil, errors.New("lost")) })
	defer broken.Release()
	wantError(t, tx.WritePartition(t.Context(), 0, broken), "lost")
}

func TestSparkBucketsJoinWithNoRowRouted(t *testing.T) {
	bucketed := func(name string, n int) *plan.Scan {
		d := open(t, "../../testdata/spark-buckets/"+name)
		return plan.NewScan(tableOf(t, d, files.Layout{Partitioning: must(plan.ByHash(n, d.Columns()[0]))}), name)
	}
	a, b := bucketed("a8", 8), bucketed("b4", 4)
	joined := must(plan.NewJoin(plan.Inner, a, b, must(plan.NewCall(plan.OpEqual, a.Column("k"), b.Column("k")))))
	rows, routing, err := run(t, must(plan.NewAggregate(joined, nil, must(plan.NewMeasure("n", plan.Count)),
		must(plan.NewMeasure("sa", plan.Sum, a.Column("va"))), must(plan.NewMeasure("sb", plan.Sum, b.Column("vb"))))))
	ok(t, err)
	want(t, fmt.Sprint(rows, routing), "[5911:2599969624:2666127025] 0")
}
