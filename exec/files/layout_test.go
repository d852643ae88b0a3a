package files_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func compare(op plan.Op, e plan.Expr, n int64) plan.Expr {
	return must(plan.NewCall(op, e, plan.LiteralOf(layout.Int(n))))
}

// spell gives a range layout's points and bounds.
func spell(table *plan.Table) string {
	r := table.Partitioning().Layout.(*layout.Range)
	text := fmt.Sprint(r.Points())
	for _, b := range r.Bounds() {
		if b.Empty {
			text += " empty"
		} else {
			text += fmt.Sprintf(" %v..%v", b.First, b.Last)
		}
	}
	return text
}

func TestDerivedSplitPoints(t *testing.T) {
	descending := layout.Order{Descending: true, NullsFirst: true}
	for _, c := range []struct {
		t     arrow.DataType
		order layout.Order
		files []string
		want  string
	}{
		{t: int64Type, files: []string{"20, 29", "", "1, 9"}, want: "[20] 1..9 20..29"},
		{t: int64Type, files: []string{"1, 5", "5, 9", "2, 3", "10"}, want: "[10] 1..9 10..10"},
		{t: int64Type, files: []string{"1", "5, null", "9"}, want: "[5] 1..1 5..null"},
		{t: int64Type, files: []string{"null", "1"}, want: "[null] 1..1 null..null"},
		{t: int64Type, files: []string{"", ""}, want: "[] empty"},
		{t: int64Type, order: descending, files: []string{"1, 2", "null, 9"}, want: "[2] null..9 2..1"},
		{t: arrow.PrimitiveTypes.Uint32, files: []string{"4000000000", "7"}, want: "[4000000000] 7..7 4000000000..4000000000"},
		{t: &arrow.Decimal128Type{Precision: 25, Scale: 1}, files: []string{"0.1, 25.6", "-25.7, -0.1"}, want: "[0.1] -25.7..-0.1 0.1..25.6"},
		{t: float64Type, files: []string{"1, 2", `3, "NaN"`}, want: "[3] 1..2 3..'NaN'"},
		{t: float64Type, files: []string{`1, "NaN"`, "3"}, want: "[] 1..'NaN'"},
		{t: float64Type, files: []string{"-1, -0.0", "0, 1"}, want: "[] -1..1"},
		{t: stringType, files: []string{`"é"`, `"", "z"`}, want: "['é'] ''..'z' 'é'..'é'"},
	} {
		d := open(t, folderOf(t, c.t, c.files...))
		table := tableOf(t, d, files.Layout{DeriveRange: []plan.SortKey{{Expr: d.Columns()[0], Order: c.order}}})
		want(t, spell(table), c.want)
		ok(t, checkLayout(t, table))
	}
}

func TestUnreliableStatisticsClaimNothing(t *testing.T) {
	words := asParquet(t, batch(t, stringType, `"a", "mz"`))
	for name, data := range map[string][]byte{
		"none":            asParquet(t, batch(t, stringType, `"a", "mz"`), parquet.WithStats(false)),
		"maximum dropped": asParquet(t, batch(t, stringType, `"a", "m`+strings.Repeat("z", 5000)+`"`)),
		"no column order": withFooter(t, words, func(m *metadata.FileMetaData) { m.ColumnOrders = nil }),
		"old writer":      withFooter(t, words, func(m *metadata.FileMetaData) { m.CreatedBy = new("parquet-mr version 1.7.0") }),
		"upside down": withFooter(t, words, func(m *metadata.FileMetaData) {
			s := m.RowGroups[0].Columns[0].MetaData.Statistics
			s.MinValue, s.MaxValue = s.MaxValue, s.MinValue
		}),
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, put(t, t.TempDir(), "x.parquet", data))
			_, err := d.Table(t.Context(), "t", files.Layout{DeriveRange: firstKey(d)})
			wantError(t, err, "x.parquet", "no reliable minimum and maximum")
			_, err = d.Table(t.Context(), "t", files.Layout{Partitioning: must(plan.ByRange(firstKey(d), layout.Point{layout.String("mm")}))})
			wantError(t, err, "x.parquet", "across the split point 'mm'")
			table := tableOf(t, d, files.Layout{Partitioning: must(plan.ByRange(firstKey(d), layout.Point{layout.String("n")}))})
			want(t, table.Partitioning().Layout.(*layout.Range).Bounds()[1].Empty, true)
		})
	}
}

func TestPartialStatistics(t *testing.T) {
	folder := folderOf(t, stringType, "", `"mm"`)
	put(t, folder, "0.parquet", withFooter(t, asParquet(t, batch(t, stringType, `"a", "mz"`)), func(m *metadata.FileMetaData) {
		s := m.RowGroups[0].Columns[0].MetaData.Statistics
		s.MaxValue, s.IsMaxValueExact = []byte("m"), new(false)
	}))
	d := open(t, folder)
	want(t, spell(tableOf(t, d, files.Layout{DeriveRange: firstKey(d)})), "[] 'a'..'mz'") // the files seem to overlap, so they are read
	d = open(t, filepath.Join(folder, "0.parquet"))
	want(t, spell(tableOf(t, d, files.Layout{DeriveRange: firstKey(d)})), "[] 'a'..'n'")

	put(t, folder, "0.parquet", withFooter(t, asParquet(t, batch(t, stringType, `"a", null`)), func(m *metadata.FileMetaData) {
		m.RowGroups[0].Columns[0].MetaData.Statistics.NullCount = nil
	}))
	d = open(t, folder)
	want(t, spell(tableOf(t, d, files.Layout{DeriveRange: firstKey(d)})), "[] 'a'..null")
}

func TestDeclaredSplitPoints(t *testing.T) {
	d := open(t, folderOf(t, int64Type, "25, 29", "1, 9", "20", ""))
	table := tableOf(t, d, splitAt(d, 10, 20))
	want(t, spell(table), "[10 20] 1..9 empty 20..29")
	want(t, contents(t, table, nil), "1 9 |  | 25 29 20")
	_, err := d.Table(t.Context(), "t", splitAt(d, 9))
	wantError(t, err, "1.parquet", "from 1 to 9, across the split point 9")

	folder := t.TempDir()
	put(t, folder, "x.csv", []byte("a\n7\n3\n"))
	d = open(t, folder)
	want(t, spell(tableOf(t, d, splitAt(d, 2))), "[2] empty 3..7")
	negated := []plan.SortKey{{Expr: must(plan.NewCall(plan.OpNegate, d.Columns()[0]))}}
	want(t, spell(tableOf(t, d, files.Layout{Partitioning: must(plan.ByRange(negated, layout.Point{layout.Int(0)}))})), "[0] -7..-3 empty")
	_, err = d.Table(t.Context(), "t", files.Layout{DeriveRange: firstKey(d)})
	wantError(t, err, "x.csv", "no statistics")
}

func TestRealBoundsSpareChannels(t *testing.T) {
	derived := func(contents ...string) layout.Layout {
		d := open(t, folderOf(t, int64Type, contents...))
		return tableOf(t, d, files.Layout{DeriveRange: firstKey(d)}).Partitioning().Layout
	}
	relation := layout.Relate(derived("1, 4", "6, 9", "12, 14", "16, 19"), derived("0, 9", "11, 19"))
	want(t, relation.Mapping.Channels(), 4)
}

func TestFalseClaimsNameTheFile(t *testing.T) {
	folder := folderOf(t, int64Type, "1, 2", "12, 11", "2, null", "3, 4")
	given := func(options files.Options, names ...string) *files.Dataset {
		for i, name := range names {
			names[i] = filepath.Join(folder, name+".parquet")
		}
		return must(files.OpenPartitions(t.Context(), names, options))
	}
	d := given(files.Options{}, "0", "1")
	ok(t, checkLayout(t, tableOf(t, d, splitAt(d, 10))))
	wantError(t, checkLayout(t, tableOf(t, d, splitAt(d, 12))), "1.parquet", "11")
	wantError(t, checkLayout(t, tableOf(t, d, splitAt(d, 1))), "0.parquet")
	wantError(t, checkLayout(t, tableOf(t, d, files.Layout{Order: firstKey(d)})), "1.parquet", "not sorted")
	wantError(t, checkLayout(t, tableOf(t, d, files.Layout{Partitioning: must(plan.ByHash(2, d.Columns()[0]))})), ".parquet")
	_, err := d.Table(t.Context(), "t", splitAt(d, 10, 20))
	wantError(t, err, "3 partitions, but 2 paths")

	d = given(files.Options{}, "[03]")
	ok(t, checkLayout(t, tableOf(t, d, files.Layout{Order: firstKey(d)})))
	d = given(files.Options{}, "[23]")
	wantError(t, checkLayout(t, tableOf(t, d, files.Layout{Order: firstKey(d)})), "3.parquet", "not sorted")
	d = given(declaring(arrow.Field{Name: "a", Type: int64Type}), "0", "2")
	wantError(t, checkLayout(t, tableOf(t, d, files.Layout{})), "2.parquet", "not null")
}

func TestStatisticsSpareReadingTheRows(t *testing.T) {
	data := asParquet(t, batch(t, int64Type, "1, 2"))
	clear(data[4:20]) // so that any read fails
	d := open(t, put(t, t.TempDir(), "x.parquet", data), arrow.Field{Name: "a", Type: int64Type})
	ok(t, checkLayout(t, tableOf(t, d, splitAt(d, 10))))
	wantError(t, checkLayout(t, tableOf(t, d, files.Layout{Order: firstKey(d)})), "x.parquet")
}

func TestSortedFilesAreReadInKeyOrder(t *testing.T) {
	d := open(t, folderOf(t, int64Type, "5, 9", "5, 5", "1, 5"))
	table := tableOf(t, d, files.Layout{DeriveRange: firstKey(d), Order: firstKey(d)})
	want(t, contents(t, table, nil), "1 5 5 5 5 9")
	d = open(t, folderOf(t, int64Type, "1, 9", "2, 8"))
	want(t, contents(t, tableOf(t, d, files.Layout{Order: firstKey(d), MaxPartitions: 1}), nil), "1 9 | 2 8")
}

// awkward lists values in ascending order, for types whose statistics are easy to misread.
var awkward = []struct {
	t      arrow.DataType
	values []string
}{
	{arrow.PrimitiveTypes.Int8, []string{"-128", "-1", "0", "1", "5", "127"}},
	{arrow.PrimitiveTypes.Uint32, []string{"0", "1", "2147483647", "2147483648", "4000000000", "4294967295"}},
	{arrow.PrimitiveTypes.Uint64, []string{"0", "1", "9223372036854775807", "9223372036854775808", "18446744073709551614", "18446744073709551615"}},
	{float64Type, []string{`"-Inf"`, "-0.0", "0", "1.5", `"Inf"`, `"NaN"`}},
	{arrow.PrimitiveTypes.Float32, []string{"-2", "0", "0.1", "7", `"NaN"`, `"NaN"`}},
	{&arrow.Decimal128Type{Precision: 20, Scale: 2}, []string{"-2.57", "-0.01", "0", "1.27", "1.28", "2.56"}},
	{stringType, []string{`""`, `"a"`, `"a\u0000"`, `"z"`, `"é"`, `"𝄞"`}},
	{arrow.FixedWidthTypes.Boolean, []string{"false", "false", "false", "true", "true", "true"}},
	{arrow.FixedWidthTypes.Timestamp_ns, []string{"-1001", "-1", "0", "999", "1001", "5000"}},
	{arrow.FixedWidthTypes.Date32, []string{"-9", "-1", "0", "1", "2", "99999"}},
}

// randomFolder writes files of two columns, each file drawn from a narrow band of the first column's values.
func randomFolder(t *testing.T, r *rand.Rand) (folder string, rows int) {
	folder, kinds := t.TempDir(), []int{r.IntN(len(awkward)), r.IntN(len(awkward))}
	for f := range 1 + r.IntN(4) {
		n, hasNulls := r.IntN(5), r.IntN(4) == 0
		var columns []arrow.Array
		for _, kind := range kinds {
			var values []string
			for low, width := r.IntN(6), 1+r.IntN(2); len(values) < n; {
				if values = append(values, awkward[kind].values[min(low+r.IntN(width), 5)]); hasNulls && r.IntN(2) == 0 {
					values[len(values)-1] = "null"
				}
			}
			columns = append(columns, columntest.FromJSON(t, awkward[kind].t, "["+strings.Join(values, ",")+"]"))
		}
		data := asParquet(t, columntest.Batch(columns...), parquet.WithMaxRowGroupLength(2), parquet.WithStats(r.IntN(12) > 0))
		put(t, folder, fmt.Sprint(f, ".parquet"), withFooter(t, data, func(m *metadata.FileMetaData) {
			for _, group := range m.RowGroups {
				if s := group.Columns[r.IntN(2)].MetaData.Statistics; s != nil && r.IntN(5) == 0 {
					s.NullCount = nil
				}
			}
		}))
		rows += n
	}
	return folder, rows
}

func pointsOf(t *testing.T, table *plan.Table, visit func(partition int, row layout.Point)) {
	ok(t, eachBatch(t, table, nil, func(p int, rows arrow.RecordBatch) {
		for row := range int(rows.NumRows()) {
			visit(p, layout.Point{eval.ValueAt(rows.Column(0), row), eval.ValueAt(rows.Column(1), row)})
		}
	}))
}

func TestRandomRangeLayoutsAreTrue(t *testing.T) {
	slow.Skip(t)
	split := 0
	for seed := range 250 {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		folder, rows := randomFolder(t, r)
		d := open(t, folder)
		var keys []plan.SortKey
		for _, c := range d.Columns()[:1+r.IntN(2)] {
			keys = append(keys, plan.SortKey{Expr: c, Order: layout.Order{Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}})
		}
		layouts := []files.Layout{{DeriveRange: keys}}
		pointsOf(t, tableOf(t, d, onePartition), func(_ int, row layout.Point) {
			layouts = append(layouts, files.Layout{Partitioning: must(plan.ByRange(keys, row[:len(keys)]))})
		})
		for _, l := range layouts {
			table, err := d.Table(t.Context(), "t", l)
			if err != nil {
				wantError(t, err, ".parquet: its ")
				continue
			}
			claim, seen := table.Partitioning().Layout.(*layout.Range), 0
			pointsOf(t, table, func(p int, row layout.Point) {
				b, order := claim.Bounds()[p], claim.Ordering()
				if seen++; claim.Locate(row) != p || b.Empty || order.Compare(row, b.First) < 0 || order.Compare(row, b.Last) > 0 {
					t.Fatalf("seed %d: %v is in partition %d of %v, %s", seed, row, p, order, spell(table))
				}
			})
			want(t, seen, rows)
			ok(t, checkLayout(t, table))
			if l.DeriveRange != nil && claim.Partitions() > 1 {
				split++
			}
		}
	}
	if split < 50 {
		t.Errorf("only %d derived layouts had a split point", split)
	}
}

func randomFilter(r *rand.Rand, columns []*plan.Column, rows []layout.Point, depth int) plan.Expr {
	c := r.IntN(2)
	literal := func() plan.Expr { return must(plan.NewLiteral(rows[r.IntN(len(rows))][c], columns[c].Type())) }
	switch kind := r.IntN(8); {
	case depth > 0 && kind < 2:
		return must(plan.NewCall(plan.OpNot, randomFilter(r, columns, rows, depth-1)))
	case depth > 0 && kind < 4:
		op := []plan.Op{plan.OpAnd, plan.OpOr}[kind-2]
		return must(plan.NewCall(op, randomFilter(r, columns, rows, depth-1), randomFilter(r, columns, rows, depth-1)))
	case kind == 4:
		return must(plan.NewCall(plan.OpIsNull, columns[c]))
	case kind == 5:
		return must(plan.NewCall(plan.OpIn, columns[c], literal(), literal()))
	}
	ops := []plan.Op{plan.OpEqual, plan.OpNotEqual, plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual, plan.OpNotDistinct}
	args := []plan.Expr{columns[c], literal()}
	if r.IntN(2) == 0 {
		slices.Reverse(args)
	}
	return must(plan.NewCall(ops[r.IntN(len(ops))], args...))
}

func TestSkippingRowGroupsLosesNoRow(t *testing.T) {
	slow.Skip(t)
	skipped := 0
	for seed := range 200 {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		folder, total := randomFolder(t, r)
		table := tableOf(t, open(t, folder), onePartition)
		var values []layout.Point
		pointsOf(t, table, func(_ int, row layout.Point) { values = append(values, row) })
		for range min(total, 6) {
			filter := randomFilter(r, table.Columns(), values, 2)
			predicate := must(eval.CompilePredicate(filter, table.Columns()))
			count := func(hint plan.Expr) (read, matching int) {
				ok(t, eachBatch(t, table, hint, func(_ int, rows arrow.RecordBatch) {
					read += int(rows.NumRows())
					matching += len(must(predicate.Select(eval.Env{Allocator: memory.DefaultAllocator}, rows, nil)))
				}))
				return read, matching
			}
			_, due := count(nil)
			read, found := count(filter)
			if skipped += total - read; found != due {
				t.Fatalf("seed %d: %v found %d rows of %d", seed, filter, found, due)
			}
		}
	}
	if skipped < 1000 {
		t.Errorf("only %d rows were skipped", skipped)
	}
}

func TestFiltersSkipRowGroups(t *testing.T) {
	data := asParquet(t, batch(t, arrow.PrimitiveTypes.Int16, "1,2,3,4,5,6,7,8"), parquet.WithMaxRowGroupLength(2))
	table := tableOf(t, open(t, put(t, t.TempDir(), "x.parquet", data)), onePartition)
	a := table.Columns()[0]
	want(t, contents(t, table, compare(plan.OpEqual, a, 4)), "3 4")
	want(t, contents(t, table, compare(plan.OpGreater, a, 1<<40)), "")
	want(t, contents(t, table, must(plan.NewCall(plan.OpOr, compare(plan.OpLess, a, 3), compare(plan.OpGreaterEqual, a, 6)))), "1 2 5 6 7 8")
}

func TestSparkBuckets(t *testing.T) {
	d := open(t, "../../testdata/spark-buckets/a8")
	buckets := func(n int) files.Layout { return files.Layout{Partitioning: must(plan.ByHash(n, d.Columns()[0]))} }
	table := tableOf(t, d, buckets(8))
	ok(t, checkLayout(t, table))
	source := table.Source().(*files.Source)
	want(t, fmt.Sprint(len(source.Files(2)), len(source.Files(3))), "3 0")
	wantError(t, checkLayout(t, tableOf(t, d, buckets(16))), ".snappy.parquet")
	_, err := d.Table(t.Context(), "t", buckets(4))
	wantError(t, err, "_00004.c000.snappy.parquet", "only 4")
	d = open(t, folderOf(t, int64Type, "1"))
	_, err = d.Table(t.Context(), "t", buckets(2))
	wantError(t, err, "0.parquet", "no bucket number")
}
