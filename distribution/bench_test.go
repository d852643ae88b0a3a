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
