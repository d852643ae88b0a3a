package interp_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

// The random plans are too small to make a group limit cut twice, rest or run short of memory,
// and they check every node's order, under which grouping sets do not repeat whole batches.
func TestShortcutsOnManyRows(t *testing.T) {
	slow.Skip(t)
	var digits []string
	for i := range 400 {
		digits = append(digits, fmt.Sprintf("(%d)", i))
	}
	tables := "set target_partitions = 2; table d (i int64) partitioned by round_robin into 2 values " + strings.Join(digits, ", ") + ";" +
		"let t = scan d as a | cross join (scan d as b) | project a.i * 400 + b.i as id, (a.i * 37 + b.i * 11) % 1000 as v, b.i % 7 as g;"
	queries := []string{"select g, v % 3, count(*), sum(id), median(v) from t group by cube (g, v % 3) order by 1, 2, 3"}
	for _, rank := range []string{"row_number", "rank", "dense_rank"} {
		for _, by := range []string{"g", "id % 150000"} {
			queries = append(queries, fmt.Sprintf("scan t | window %s() as n partition by %s order by v desc | filter n <= 30 | aggregate count(*), sum(v * n)", rank, by))
		}
	}
	run := func(settings string) (results [][][]string) {
		mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
		defer mem.AssertSize(t, 0)
		session := interp.New(interp.Options{Allocator: mem})
		if err := session.Exec(t.Context(), tables+settings); err != nil {
			t.Fatal(err)
		}
		for _, query := range queries {
			rows, err := session.Rows(t.Context(), query)
			if err != nil {
				t.Fatalf("%s: %v", query, err)
			}
			results = append(results, rows)
		}
		return results
	}
	want := run("set disabled_rules = 'LimitGroups'; set check_layouts = all")
	if got := run(""); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	queries = queries[1:]
	if got := run("set memory_limit = '2MB'"); !reflect.DeepEqual(got, want[1:]) {
		t.Errorf("with little memory, got %v, want %v", got, want[1:])
	}
}
