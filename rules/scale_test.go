package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// repeated writes a piece n times, with its number in place of #.
func repeated(n int, piece string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(piece, "#", fmt.Sprint(i+1)))
	}
	return b.String()
}

func stages(piece string) func(int) string {
	return func(n int) string { return "scan t" + repeated(n, piece) }
}

// shapes are plans that grow, in the ways that make a rewriter quadratic or worse.
var shapes = []struct {
	name string
	size int
	text func(n int) string
}{
	{"filters", 4000, stages(" | filter v <> #")},
	{"increments", 4000, stages(" | project k, v + 1 as v")},
	{"doublings", 2000, stages(" | project k, v + v as v | filter v > #")},
	{"incrementsAndFilters", 2000, stages(" | project k, v + 1 as v | filter v > 0")},
	{"floatsAndFilters", 2000, stages(" | project k, v * 1e0 as v | filter v > #")},
	{"renamesAndFilters", 2000, stages(" | project v as k, k as v | filter v <> #")},
	{"sortsAndFilters", 2000, stages(" | sort v | filter v <> #")},
	{"repartitionsAndFilters", 2000, stages(" | repartition hash(k) into 4 | filter v <> #")},
	{"aggregatesAndFilters", 2000, stages(" | aggregate max(v) as v by k | filter k <> # and v > #")},
	{"limitsAndProjects", 2000, stages(" | project k, v * v as v | limit 100 offset 1")},
	{"unions", 1000, stages(" | union (scan t) | filter v <> #")},
	{"semiJoins", 1000, stages(" | semi join (scan t as s# | filter k > #) on t.k = s#.k")},
	{"or", 5000, func(n int) string { return "scan t | filter k = 0" + repeated(n, " or k = #") }},
	{"orOfAnds", 5000, func(n int) string {
		return "scan t | cross join (scan t as u) | filter false" + repeated(n, " or t.k = u.k and t.v = # and u.v > #")
	}},
}

func starJoin(n int) string {
	return "scan t" + repeated(n-1, " | cross join (scan t as s#)") + " | filter t.k > 0" + repeated(n-1, " and t.k = s#.k and s#.k <> #")
}

func lower(tb testing.TB, logical plan.Node) {
	if _, err := rules.Lower(tb.Context(), logical, rules.Options{}); err != nil {
		tb.Fatal(err)
	}
}

// Allocations stand for work because they are the same on every run.
func TestWorkGrowsLinearly(t *testing.T) {
	slow.Skip(t)
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			work := func(n int) float64 {
				logical := parse(t, shape.text(n))
				return testing.AllocsPerRun(1, func() { lower(t, logical) })
			}
			if small, large := work(shape.size/8), work(shape.size/2); large > 6*small {
				t.Errorf("4 times the plan takes %.1f times the allocations: %.0f", large/small, large)
			}
		})
	}
}

// A program that builds its condition in a loop nests it as deep as it is long.
func TestWorkGrowsLinearlyWithDepth(t *testing.T) {
	slow.Skip(t)
	work := func(n int) float64 {
		scan := scanOf("t")
		condition := plan.Expr(plan.LiteralOf(layout.Bool(false)))
		for i := range n {
			condition = must(plan.NewCall(plan.OpOr, condition, must(plan.NewCall(plan.OpLess, scan.Column("id"), plan.LiteralOf(layout.Int(int64(i)))))))
		}
		logical := must(plan.NewFilter(scan, condition))
		return testing.AllocsPerRun(1, func() { lower(t, logical) })
	}
	if small, large := work(1250), work(5000); large > 6*small {
		t.Errorf("4 times the depth takes %.1f times the allocations: %.0f", large/small, large)
	}
}

func BenchmarkLargePlans(b *testing.B) {
	run := func(name string, n int, text func(int) string) {
		b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
			logical := parse(b, text(n))
			for b.Loop() {
				must(rules.Optimize(b.Context(), logical, rules.Options{}))
			}
		})
	}
	run("starJoin", 60, starJoin)
	for _, shape := range shapes {
		run(shape.name, shape.size, shape.text)
	}
}
