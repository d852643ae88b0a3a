package substrait_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const tpch = "../../testdata/tpch"

var tpchTables = []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type storedTable struct {
	table   *plan.Table
	batches []arrow.RecordBatch
}

// stored reads the TPC-H tables once.
var stored = sync.OnceValue(func() (all []storedTable) {
	ctx := context.Background()
	for _, name := range tpchTables {
		dataset := must(files.Open(ctx, filepath.Join(tpch, "sf0.01", name+".parquet"), files.Options{}))
		s := storedTable{table: must(dataset.Table(ctx, name, files.Layout{MaxPartitions: 1}))}
		rows := must(exec.Run(ctx, plan.NewScan(s.table, ""), exec.Options{Allocator: memory.NewGoAllocator()}))
		for rows.Next() {
			rows.RecordBatch().Retain()
			s.batches = append(s.batches, rows.RecordBatch())
		}
		all = append(all, must(s, rows.Err()))
		rows.Release()
	}
	return all
})

// tpchIn returns the tables in n partitions each. If ranged, orders is cut into n ranges of the order key and lineitem into 2n.
func tpchIn(n int, ranged bool) (tables []*plan.Table) {
	for _, s := range stored() {
		p := plan.Partitioning{Layout: must(layout.NewRoundRobin(n))}
		if pieces := map[string]int{"orders": n, "lineitem": 2 * n}[s.table.Name()]; ranged && pieces > 0 {
			var points []layout.Point
			for i := 1; i < pieces; i++ {
				points = append(points, layout.Point{layout.Int(int64(60_000 * i / pieces))})
			}
			p = must(plan.ByRange([]plan.SortKey{{Expr: s.table.Columns()[0]}}, points...))
		}
		tables = append(tables, must(exec.MemoryTable(must(s.table.WithPartitioning(p)), s.batches...)))
	}
	return tables
}

func newSession(t *testing.T, options interp.Options, statements string) *interp.Session {
	t.Helper()
	s := interp.New(options)
	if err := s.Exec(t.Context(), "set check_layouts = all;"+statements); err != nil {
		t.Fatal(err)
	}
	return s
}

func rowsOf(t *testing.T, s *interp.Session, pipeline string) [][]string {
	t.Helper()
	rows, err := s.Rows(t.Context(), pipeline)
	if err != nil {
		t.Fatalf("%s: %v", pipeline, err)
	}
	return rows
}

func importing(path string) string { return fmt.Sprintf("substrait '%s'", path) }

// exported writes a pipeline to a file of the given name, and returns the pipeline that reads it.
func exported(t *testing.T, s *interp.Session, name, pipeline string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := s.Exec(t.Context(), fmt.Sprintf("export substrait '%s' %s", path, pipeline)); err != nil {
		t.Fatal(err)
	}
	return importing(path)
}

// readAnswer returns a CSV file's header and rows, with null for an empty field.
func readAnswer(path string) (header []string, rows [][]string) {
	// An empty line is a row with one null, which the CSV reader would skip.
	content := strings.ReplaceAll(string(must(os.ReadFile(path))), "\n\n", "\nnull\n")
	rows = must(csv.NewReader(strings.NewReader(content)).ReadAll())
	for _, row := range rows {
		for i := range row {
			if row[i] == "" {
				row[i] = "null"
			}
		}
	}
	return rows[0], rows[1:]
}

func sameCell(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-6
}

func checkRows(t *testing.T, got, want [][]string, ordered bool) {
	t.Helper()
	if !ordered {
		got, want = slices.Clone(got), slices.Clone(want)
		slices.SortFunc(got, slices.Compare)
		slices.SortFunc(want, slices.Compare)
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d: %q", len(got), len(want), got[:min(len(got), 10)])
	}
	for i := range want {
		if !slices.EqualFunc(got[i], want[i], sameCell) {
			t.Fatalf("row %d is %q, want %q", i, got[i], want[i])
		}
	}
}

func columnNames(s *interp.Session, pipeline string) (names []string) {
	for _, f := range plan.Schema(must(s.Logical(pipeline))).Fields() {
		names = append(names, f.Name)
	}
	return names
}
