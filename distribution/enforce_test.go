package distribution_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestAVolatileGroupingKeyIsComputedOnce(t *testing.T) {
	var calls atomic.Int64
	ticket := &plan.Function{
		Name: "ticket", Result: arrow.PrimitiveTypes.Int64, Volatile: true,
		Eval: func(mem memory.Allocator, _ []arrow.Array, rows int) (arrow.Array, error) {
			b := array.NewInt64Builder(mem)
			defer b.Release()
			for range rows {
				b.Append(calls.Add(1))
			}
			return b.NewArray(), nil
		},
	}
	s := interp.New(interp.Options{Functions: []*plan.Function{ticket}})
	if err := s.Exec(t.Context(), `set target_partitions = 3; set check_layouts = all;
		table a (k int64) partitioned by range(k) splits (2, 3) values (1), (2), (3), (4)`); err != nil {
		t.Fatal(err)
	}
	rows, err := s.Rows(t.Context(), "scan a | aggregate count(*) as n by ticket() as drawn | project n")
	if got, want := slices.Concat(rows...), []string{"1", "1", "1", "1"}; err != nil || !slices.Equal(got, want) || calls.Load() != 4 {
		t.Errorf("got %v and error %v after %d calls, want %v after 4", got, err, calls.Load(), want)
	}
}

// Written out, the first column's term would have 2^80 leaves.
func TestEqualitiesThatDoubleAtEachStep(t *testing.T) {
	columns, equalities := []string{"c0 int64"}, []string(nil)
	for i := 1; i <= 80; i++ {
		columns, equalities = append(columns, fmt.Sprintf("c%d int64", i)), append(equalities, fmt.Sprintf("c%d = c%d + c%[2]d", i-1, i))
	}
	s := sessionWith(t, "table t ("+strings.Join(columns, ", ")+") partitioned by hash(c0) into 4 rows 1000")
	physical := must(s.Physical(t.Context(), "scan t | filter "+strings.Join(equalities, " and ")+" | aggregate count(*) by c0"))
	if got := totalsOf(physical).Exchanges; got != 0 {
		t.Errorf("got %d exchanges, want none", got)
	}
}
