package advice_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/distribution/advice"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

var fourWorkers = advice.Options{Optimizer: rules.Options{Distribution: distribution.Options{TargetPartitions: 4, BroadcastRows: 100_000}}}

// parse gives the queries the weights in order, and 1 once those run out.
func parse(t *testing.T, script string, weights ...float64) (tables []*plan.Table, workload []advice.Query) {
	t.Helper()
	for statements := dsl.NewScript("", script); ; {
		statement, err := statements.Next(dsl.Catalog{Tables: tables})
		if errors.Is(err, io.EOF) {
			return tables, workload
		} else if err != nil {
			t.Fatal(err)
		}
		switch s := statement.(type) {
		case *dsl.InlineTable:
			tables = append(tables, s.Table)
		case *dsl.Query:
			q := advice.Query{Name: fmt.Sprint(len(workload)), Plan: s.Plan}
			if len(workload) < len(weights) {
				q.Weight = weights[len(workload)]
			}
			workload = append(workload, q)
		}
	}
}

func TestLayouts(t *testing.T) {
	const (
		spread = " partitioned by round_robin into 4 rows 1000000"
		a      = "table a (k int64, j int64)" + spread
		b      = "table b (k int64, j int64)" + spread
		onK    = "select count(*) from a full join b on a.k = b.k;"
		onJ    = "select count(*) from a full join b on a.j = b.j;"
	)
	for _, c := range []struct {
		name, script string
		weights      []float64
		want         string
	}{
		{"both sides of a join", a + ";" + b + ";" + onK, nil, "hash(k) into 4; hash(k) into 4"},
		{"the heavier query", a + ";" + b + ";" + onK + onJ, []float64{1, 5}, "hash(j) into 4; hash(j) into 4"},
		{"the other heavier query", a + ";" + b + ";" + onK + onJ, []float64{5, 1}, "hash(k) into 4; hash(k) into 4"},
		{"not a hot value", a + " statistics (k (frequent = 0, share = 0.8));" + b + " statistics (k (nulls = 0.7));" + onK + onJ, []float64{100}, "hash(j) into 4; hash(j) into 4"},
		{"not a few values", a + " statistics (k (distinct = 2)); select k, rank() over (partition by k order by j) from a;", nil, "keep"},
		{"two keys that are skewed alone", a + " statistics (k (distinct = 1000, nulls = 0.4), j (distinct = 1000, nulls = 0.4)); select distinct j, k from a;", nil, "hash(j, k) into 4"},
		{"a partner's own layout", "table a (k int64) partitioned by hash(k) into 8 rows 9000000;" + b + ";" + onK, nil, "keep; hash(k) into 8"},
		{"layouts that already relate", "table a (k int64) partitioned by hash(k) into 8 rows 9000000; table b (k int64) partitioned by hash(k) into 4 rows 9000000;" + onK, nil, "keep; keep"},
		{"never too few partitions", "table a (k int64) partitioned by hash(k) into 2 rows 9000000;" + b + ";" + onK, nil, "hash(k) into 4; hash(k) into 4"},
		{"types that hash differently", a + "; table b (k int32)" + spread + ";" + onK, nil, "hash(k) into 4; hash(cast(k as int64)) into 4"},
		{"a filter", a + " statistics (j (min = 0, max = 4000)); select * from a where j < 100;", nil, "range(j) splits (1000, 2000, 3000)"},
		{"an expression", "table a (s string)" + spread + "; select distinct lower(s) from a;", nil, "hash(lower(s)) into 4"},
		{"a multiple for a huge table", "table a (k int64) rows 100000000000;" + b + ";" + onK, nil, "hash(k) into 16; hash(k) into 4"},
		{"a small table", a + "; table b (k int64) rows 10; select count(*) from a join b using (k);", nil, "keep; keep"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tables, workload := parse(t, c.script, c.weights...)
			found, err := advice.Advise(t.Context(), tables, workload, fourWorkers)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, table := range found.Tables {
				if got = append(got, "keep"); table.Advised != table.Current {
					got[len(got)-1] = table.Advised.Partitioning().String()
				}
			}
			if got := strings.Join(got, "; "); got != c.want {
				t.Errorf("got %s, want %s; %v rows move", got, c.want, found.After.Rows)
			}
		})
	}
}

func TestInterruptGivesTheBestSoFar(t *testing.T) {
	tables, workload := parse(t, "table a (k int64, j int64) rows 1000000; select distinct k from a; select distinct j from a;")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options, first := fourWorkers, 0.0
	options.Progress = func(_ int, moved distribution.Volume) {
		if first == 0 {
			first = moved.Rows
		} else if moved.Rows < first {
			cancel()
		}
	}
	found, err := advice.Advise(ctx, tables, workload, options)
	if err != nil || !found.Interrupted || found.Before.Rows != first || found.After.Rows >= first {
		t.Errorf("got %+v, %v", found, err)
	}
	if _, err := advice.Advise(ctx, tables, workload, fourWorkers); !errors.Is(err, context.Canceled) {
		t.Errorf("with no time to cost the workload: %v", err)
	}
}
