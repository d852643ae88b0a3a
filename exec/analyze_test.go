package exec_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// skewedTable has a unique id, a key that is 7 in a quarter of the rows, and a text that is null in a tenth.
func skewedTable(t *testing.T, rows int) *plan.Table {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "k", Type: arrow.PrimitiveTypes.Int64}, {Name: "s", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	b := array.NewRecordBuilder(memory.NewGoAllocator(), schema)
	for i := range rows {
		b.Field(0).(*array.Int64Builder).Append(int64(i))
		b.Field(1).(*array.Int64Builder).Append(int64(map[bool]int{true: 7, false: i % 40_000}[i%4 == 0]))
		if i%10 == 0 {
			b.Field(2).AppendNull()
		} else {
			b.Field(2).(*array.StringBuilder).Append(fmt.Sprintf("%05d", i%1000))
		}
	}
	table := must(plan.NewTable("t", schema))
	table = must(table.WithPartitioning(must(plan.ByRange([]plan.SortKey{{Expr: table.Column("id")}}, layout.Point{layout.Int(50_000)}, layout.Point{layout.Int(60_000)}))))
	return must(exec.MemoryTable(table, b.NewRecordBatch()))
}

func TestAnalyzeIsAccurateAndRepeatable(t *testing.T) {
	slow.Skip(t)
	const rows = 200_000
	table := skewedTable(t, rows)
	s := must(exec.Analyze(t.Context(), table, exec.Options{Parallelism: 3})).Statistics()
	near := func(what string, got, want, tolerance float64) {
		if math.Abs(got-want) > tolerance*want {
			t.Errorf("%s is %v, want about %v", what, got, want)
		}
	}
	id, k, text := s.Columns["id"], s.Columns["k"], s.Columns["s"]
	near("distinct ids", float64(id.Distinct), rows, 0.03)
	near("distinct keys", float64(k.Distinct), 30_000, 0.03)
	near("distinct texts", float64(text.Distinct), 900, 0.03)
	near("the share of nulls", text.NullShare, 0.1, 0)
	near("the width", text.Width, 5, 0)
	near("the median id", float64(id.Histogram[len(id.Histogram)/2].Int()), rows/2, 0.03)
	near("the hot key's share", k.Frequent[0].Share, 0.25, 0.05)
	got := fmt.Sprint(s.PartitionRows, id.Min, id.Max, text.Min, text.Max, len(id.Frequent), k.Frequent[0].Value, s.Sample.NumRows())
	if want := "[50000 10000 140000] 0 199999 '00001' '00999' 0 7 16384"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	again := must(exec.Analyze(t.Context(), table, exec.Options{Parallelism: 1})).Statistics()
	if !reflect.DeepEqual(again.Columns, s.Columns) || !array.RecordEqual(again.Sample, s.Sample) {
		t.Error("a second run gives other statistics")
	}
}

func TestRunChecksKeys(t *testing.T) {
	table := skewedTable(t, 100)
	for column, want := range map[string]string{"id": "", "s": "", "k": "table t: (k) is declared unique, but 26 rows have (7)"} {
		scan := plan.NewScan(must(table.WithUnique(table.Column(column))), "")
		for check, want := range map[exec.LayoutCheck]string{exec.CheckScan: want, exec.CheckOff: ""} {
			result, err := exec.Run(t.Context(), scan, exec.Options{CheckLayouts: check})
			if err == nil {
				result.Release()
			}
			if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("unique (%s): got %v, want %q", column, err, want)
			}
		}
	}
}
