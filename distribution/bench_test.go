package distribution_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// chain joins n tables, each on the one before. Their layouts differ, and share every third point.
func chain(tb testing.TB, n int) plan.Node {
	var script, pipeline strings.Builder
	for i := range n {
		var points []string
		for p := 1; p <= 15; p++ {
			points = append(points, fmt.Sprint(p*1000+min(p%3, 1)*(i%900)))
		}
		fmt.Fprintf(&script, "table t%d (k int64, v int64) partitioned by range(k) splits (%s) rows 1000000;\n", i, strings.Join(points, ", "))
		if i > 0 {
			fmt.Fprintf(&pipeline, " | join (scan t%d) on t%d.k = t%d.k", i, i-1, i)
		}
	}
	return must(sessionWith(tb, script.String()).Logical("scan t0" + pipeline.String() + " | aggregate count(*) as n by t0.k"))
}

var fourWide = rules.Options{Distribution: distribution.Options{TargetPartitions: 4}}

func TestSixtyTablesAreEachGroupedOnce(t *testing.T) {
	got := totalsOf(must(rules.Optimize(t.Context(), chain(t, 60), fourWide)))
	if want := (totals{Exchanges: 60, Channels: 60 * 16, PartitionsRead: 60 * 16}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// BenchmarkRatiosEnforce reports the time to optimize a 60-way join, and enforcement's time for each join of longer chains, relative to that one.
func BenchmarkRatiosEnforce(b *testing.B) {
	fastest := func(f func()) float64 {
		best := time.Hour
		for range 5 {
			start := time.Now()
			f()
			best = min(best, time.Since(start))
		}
		return float64(best)
	}
	perJoin := func(n int) float64 {
		node := must(rules.Lower(b.Context(), chain(b, n), fourWide))
		return fastest(func() { must(distribution.Enforce(b.Context(), node, fourWide.Distribution)) }) / float64(n)
	}
	for b.Loop() {
		sixty := chain(b, 60)
		b.ReportMetric(fastest(func() { must(rules.Optimize(b.Context(), sixty, fourWide)) })/1e6, "ms/60-way")
		base := perJoin(60)
		for _, n := range []int{240, 600} {
			b.ReportMetric(perJoin(n)/base, fmt.Sprintf("x/join@%d", n))
		}
	}
}

// clique joins n tables of different sizes and layouts, each on all of those before it.
func clique(tb testing.TB, n int) plan.Node {
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "table t%d (k int64, v int64) partitioned by hash(k) into %d rows %d;\n", i, 2+i%7, 1000*(1+i))
	}
	s := sessionWith(tb, script.String())
	var root plan.Node
	var keys []plan.Expr
	for i := range n {
		scan := must(s.Logical(fmt.Sprintf("scan t%d", i)))
		var equalities []plan.Expr
		for _, earlier := range keys {
			equalities = append(equalities, must(plan.NewCall(plan.OpEqual, earlier, scan.Columns()[0])))
		}
		if keys = append(keys, scan.Columns()[0]); root == nil {
			root = scan
		} else {
			root = must(plan.NewJoin(plan.Inner, root, scan, must(plan.And(equalities...))))
		}
	}
	return root
}

func TestACliqueIsJoinedOnOneKeyAtEachStep(t *testing.T) {
	joins := 0
	for node := range plan.Walk(must(rules.Optimize(t.Context(), clique(t, 70), fourWide))) {
		if j, ok := node.(*plan.HashJoin); ok {
			if joins++; len(j.Spec().Keys) != 1 || j.Spec().Residual != nil {
				t.Fatalf("got %v", j)
			}
		}
	}
	if joins != 69 {
		t.Errorf("got %d joins of 70 tables", joins)
	}
}

// BenchmarkRatiosClique reports the time to optimize a 300-table clique, and its ratio to that of 100 tables, which have a ninth of the conditions.
func BenchmarkRatiosClique(b *testing.B) {
	timed := func(root plan.Node) float64 {
		start := time.Now()
		must(rules.Optimize(b.Context(), root, fourWide))
		return time.Since(start).Seconds()
	}
	small, large := clique(b, 100), clique(b, 300)
	for b.Loop() {
		base, took := timed(small), timed(large)
		b.ReportMetric(took, "s/300-clique")
		b.ReportMetric(took/base, "x/100-clique")
	}
}
