package exec_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/plan"
)

func int64sOf(mem memory.Allocator, values []int64) arrow.Array {
	b := array.NewInt64Builder(mem)
	defer b.Release()
	b.AppendValues(values, nil)
	return b.NewArray()
}

// ownScalar maps int64s that are never null.
func ownScalar(name string, f func(int64) int64) *plan.Function {
	return &plan.Function{
		Name: name, Params: []arrow.DataType{arrow.PrimitiveTypes.Int64}, Result: arrow.PrimitiveTypes.Int64,
		Eval: func(mem memory.Allocator, args []arrow.Array, rows int) (arrow.Array, error) {
			values := make([]int64, rows)
			for i, x := range args[0].(*array.Int64).Int64Values() {
				values[i] = f(x)
			}
			return int64sOf(mem, values), nil
		},
	}
}

// ownTotal is sum(x * weight) + offset. A phase that is skipped, repeated or taken for another shows in its result.
func ownTotal(name string, weight, offset int64) *plan.Function {
	adding := func(weight int64) func(memory.Allocator, []arrow.Array, []int32, int) (arrow.Array, error) {
		return func(mem memory.Allocator, args []arrow.Array, groups []int32, count int) (arrow.Array, error) {
			sums, seen := make([]int64, count), map[int32]bool{}
			for i, x := range args[0].(*array.Int64).Int64Values() {
				sums[groups[i]], seen[groups[i]] = sums[groups[i]]+x*weight, true
			}
			if len(seen) != count || args[0].NullN() > 0 {
				return nil, errors.New("a group is empty, or a row is null")
			}
			return int64sOf(mem, sums), nil
		}
	}
	f := ownScalar(name, func(x int64) int64 { return x + offset })
	f.State, f.Partial, f.Merge = arrow.PrimitiveTypes.Int64, adding(weight), adding(1)
	return f
}

func functionSession(t *testing.T, functions ...*plan.Function) *interp.Session {
	var rows []string
	for i := range 300 {
		rows = append(rows, fmt.Sprintf("(%d, %d, %s)", i, i%7, strings.Replace(fmt.Sprint(i%7*i%11), "0", "null", 1-i%7*i%11/10)))
	}
	s := interp.New(interp.Options{Functions: functions, Allocator: columntest.Allocator(t)})
	if err := s.Exec(t.Context(), "set target_partitions = 3; table t (k int64, g int64, x int64) partitioned by range(k) splits (100, 200) values "+strings.Join(rows, ", ")); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOwnAggregateMatchesItsDefinition(t *testing.T) {
	// One hides the built-in median.
	s := functionSession(t, ownTotal("triple", 3, 1), ownTotal("Median", 5, 0))
	for _, query := range []string{
		"select @(x)# from t",
		"select @(x)# from t where k < 0",
		"select g, @(x)#, @(distinct x)#, @(x) filter (where k > 150)# from t group by g order by g",
		"select k % 50 as m, @(x)#, count(*) from t group by rollup (m) order by m",
		"select @(x) over (partition by g order by k)# from t order by k",
		"select @(x) over (order by g)#, @(x) over ()# from t order by k",
		"select @(x) over (order by k rows between 1 preceding and current row)# from t order by k",
		"select @(x) over (order by k rows between 40 preceding and 3 following)# from t order by k",
		"select (select @(u.x)# from t u where u.g = t.k) from t order by k",
		"select a.g, @(a.x)# from t a join t b on a.g = b.x group by a.g order by 1",
		"select @(x)# from (select x from t union all select k from t)",
		"scan t | aggregate @(x)# as n by g | sort g",
	} {
		want, err := s.Rows(t.Context(), strings.NewReplacer("@", "sum", "#", " * 3 + 1").Replace(query))
		if err != nil {
			t.Fatal(err)
		}
		own, path := strings.NewReplacer("@", "triple", "#", "").Replace(query), filepath.Join(t.TempDir(), "plan.pb")
		if err := s.Exec(t.Context(), fmt.Sprintf("export substrait '%s' %s", path, own)); err != nil {
			t.Fatal(err)
		}
		for _, query := range []string{own, fmt.Sprintf("substrait '%s'", path)} {
			got, err := s.Rows(t.Context(), query)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s, for %s: %v\n%s", query, own, err, diff)
			}
		}
	}
	got, err := s.Rows(t.Context(), "select triple(k), median(k) from t where k < 3")
	if diff := cmp.Diff([][]string{{"10", "15"}}, got); err != nil || diff != "" {
		t.Errorf("two aggregates of one argument: %v\n%s", err, diff)
	}
}

func TestBrokenFunctionsAreErrors(t *testing.T) {
	short, incomplete := ownTotal("short", 1, 0), ownTotal("incomplete", 1, 0)
	short.Merge = func(mem memory.Allocator, _ []arrow.Array, _ []int32, _ int) (arrow.Array, error) {
		return int64sOf(mem, nil), nil
	}
	incomplete.Merge = nil
	falling := ownScalar("falling", func(k int64) int64 { return k / 100 * (100 - k%100) })
	// Within each partition it rises, but the middle one's results lie among the last one's.
	jumping := ownScalar("jumping", func(k int64) int64 { return k + 100*min(k/150, 1)*(1-k/199) })
	falling.Monotone, jumping.Monotone = true, true
	s := functionSession(t, short, incomplete, falling, jumping)
	for query, want := range map[string]string{
		"select short(x) from t":                             "function short returned 0 rows of int64, not 1",
		"select incomplete(x) from t":                        "incomplete is no aggregate",
		"select falling(k) as f, count(*) from t group by f": "function falling is said to be monotone, but gives",
		"set check_layouts = all; select jumping(k) as j, count(*) from t where k % 199 <> 0 group by j": "partition",
	} {
		if err := s.Exec(t.Context(), query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", query, err, want)
		}
	}
}

func TestOnlyAFunctionThatNeverFailsSinks(t *testing.T) {
	for _, neverFails := range []bool{false, true} {
		seen := map[int64]bool{}
		probe := ownScalar("probe", func(k int64) int64 {
			seen[k] = true
			return k
		})
		probe.NeverFails = neverFails
		s := functionSession(t, probe)
		err := s.Exec(t.Context(), `set runtime_filters = off; table a (k int64) values (1), (2); table b (k int64, v int64) values (1, 10), (3, 30);
			scan a | join (scan b) on a.k = b.k | filter probe(v) > 0`)
		if err != nil || seen[30] != neverFails {
			t.Errorf("with NeverFails %v, it was called on %v: %v", neverFails, seen, err)
		}
	}
}
