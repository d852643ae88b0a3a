package distribution_test

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// A query is tables and the equalities between them, which may be written as any tree of joins.
type query struct {
	script string
	tables int
	edges  []edge
}

// An edge equates column c of one table with column c of another. Several edges on one column make a class.
type edge struct{ x, y, column int }

func randomQuery(random *rand.Rand, tables int) query {
	const columns = 4
	q := query{tables: tables}
	for t := range tables {
		rows := int(math.Pow(10, 4+2*random.Float64()))
		key := random.IntN(columns)
		layout := []string{"hash(c%d) into 4", "hash(c%d) into 4", "hash(c%d) into 8", "range(c%d) splits (10, 20, 30)"}[random.IntN(4)]
		var statistics []string
		for c := range columns {
			statistics = append(statistics, fmt.Sprintf("c%d (distinct = %d)", c, 10000-c*1000))
		}
		q.script += fmt.Sprintf("table t%d (c0 int64, c1 int64, c2 int64, c3 int64, v int64) partitioned by %s rows %d statistics (%s);\n",
			t, fmt.Sprintf(layout, key), rows, strings.Join(statistics, ", "))
		if t > 0 {
			q.edges = append(q.edges, edge{random.IntN(t), t, random.IntN(columns)})
		}
	}
	// Add what follows by transitivity, so that a tree may join any two tables of a class.
	for i := 0; i < len(q.edges); i++ {
		for _, other := range q.edges[:i] {
			e := q.edges[i]
			ends := slices.Compact(slices.Sorted(slices.Values([]int{e.x, e.y, other.x, other.y})))
			if e.column != other.column || len(ends) != 3 {
				continue
			}
			for _, implied := range []edge{{ends[0], ends[1], e.column}, {ends[0], ends[2], e.column}, {ends[1], ends[2], e.column}} {
				if !slices.Contains(q.edges, implied) {
					q.edges = append(q.edges, implied)
				}
			}
		}
	}
	return q
}

// on returns the condition between two sets of tables, with one equality for each column, or "" if there is none.
func (q query) on(left, right uint) string {
	var equalities []string
	used := map[int]bool{}
	for _, e := range q.edges {
		if pair := uint(1)<<e.x | 1<<e.y; pair&left != 0 && pair&right != 0 && !used[e.column] {
			used[e.column], equalities = true, append(equalities, fmt.Sprintf("t%d.c%d = t%d.c%[2]d", e.x, e.column, e.y))
		}
	}
	return strings.Join(equalities, " and ")
}

// trees writes a set of tables as every tree that has no cross join, but not also in mirror image.
func (q query) trees(set uint) (out []string) {
	if bits.OnesCount(set) == 1 {
		return []string{fmt.Sprintf("scan t%d", bits.TrailingZeros(set))}
	}
	for left := (set - 1) & set; left > set&^left; left = (left - 1) & set {
		if on := q.on(left, set&^left); on != "" {
			for _, l := range q.trees(left) {
				for _, r := range q.trees(set &^ left) {
					out = append(out, l+" | join ("+r+") on "+on)
				}
			}
		}
	}
	return out
}

// randomTree writes a connected set of tables as one such tree, or its mirror image.
func (q query) randomTree(random *rand.Rand) string {
	sets, texts := make([]uint, q.tables), make([]string, q.tables)
	for t := range sets {
		sets[t], texts[t] = 1<<t, fmt.Sprintf("scan t%d", t)
	}
	for len(sets) > 1 {
		i, j := random.IntN(len(sets)), random.IntN(len(sets))
		if on := q.on(sets[i], sets[j]); i != j && on != "" {
			sets[i], texts[i] = sets[i]|sets[j], texts[i]+" | join ("+texts[j]+") on "+on
			sets, texts = slices.Delete(sets, j, j+1), slices.Delete(texts, j, j+1)
		}
	}
	return texts[0]
}

func physicalPlan(t *testing.T, s *interp.Session, pipeline string, options distribution.Options) plan.Node {
	options.TargetPartitions, options.BroadcastRows = 4, 100_000
	return must(rules.Optimize(t.Context(), must(s.Logical(pipeline)), rules.Options{Distribution: options}))
}

func rowsMoved(physical plan.Node) float64 { return distribution.Estimate(physical, 4).Moved().Rows }

// Fourteen tables on one key are past the budget, so the greedy search is held to this too.
func TestEveryWrittenOrderGetsTheSamePlan(t *testing.T) {
	for seed := range slow.Cases(uint64(24)) {
		random := rand.New(rand.NewPCG(seed, 1))
		q := randomQuery(random, []int{3, 4, 5, 6, 8, 14}[seed%6])
		s, top := sessionWith(t, q.script), []string{" | project t0.v, t1.v as w", " | aggregate sum(t0.v) as total by t1.v"}[random.IntN(2)]
		var want plan.Node
		for range 4 {
			pipeline := q.randomTree(random) + top
			got := physicalPlan(t, s, pipeline, distribution.Options{})
			if want = cmp.Or(want, got); math.Abs(rowsMoved(got)-rowsMoved(want)) > 1e-6*rowsMoved(want) || totalsOf(got) != totalsOf(want) {
				t.Fatalf("seed %d: %s\ngives\n%s\nand another order\n%s", seed, pipeline, plan.Format(got), plan.Format(want))
			}
		}
	}
}

// Brute force plans every tree as it is written, by the code for lone joins, and so shares no enumeration with the search.
func TestSearchFindsWhatBruteForceFinds(t *testing.T) {
	for seed := range slow.Cases(uint64(40)) {
		q := randomQuery(rand.New(rand.NewPCG(seed, 2)), 3+int(seed%4))
		s := sessionWith(t, q.script)
		options := distribution.Options{Weights: distribution.Weights{Row: 1}, DisableRuntimeFilters: true}
		const top = " | project t0.v"
		trees := q.trees(1<<q.tables - 1)
		found := physicalPlan(t, s, trees[0]+top, options)
		options.KeepJoinOrder = true
		for _, tree := range trees {
			if written := physicalPlan(t, s, tree+top, options); rowsMoved(written) < rowsMoved(found)*(1-1e-6) {
				t.Fatalf("seed %d: the search moves %.0f rows:\n%s\nand this moves %.0f:\n%s", seed, rowsMoved(found), plan.Format(found), rowsMoved(written), plan.Format(written))
			}
		}
	}
}

func TestOuterJoinsGetTheSamePlanHoweverTheyNest(t *testing.T) {
	s := sessionWith(t, `table a (k int64, j int64) partitioned by hash(k) into 4 rows 2000000;
		table b (k int64, x int64) partitioned by hash(x) into 4 rows 500000;
		table c (x int64, v int64) partitioned by hash(x) into 4 rows 400000;
		table d (j int64, w int64) partitioned by hash(j) into 4 rows 300000;`)
	var want string
	for _, pipeline := range []string{
		"scan a | left join (scan b) on a.k = b.k | left join (scan c) on b.x = c.x | anti join (scan d) on a.j = d.j",
		"scan a | anti join (scan d) on a.j = d.j | left join (scan b | left join (scan c) on b.x = c.x) on a.k = b.k",
		"scan c | right join (scan b) on b.x = c.x | right join (scan a) on a.k = b.k | anti join (scan d) on a.j = d.j",
	} {
		got := plan.Format(physicalPlan(t, s, pipeline+" | project c.v", distribution.Options{}))
		if want = cmp.Or(want, got); got != want {
			t.Errorf("%s gives\n%s\nand another order\n%s", pipeline, got, want)
		}
	}
}

func TestALopsidedLayoutIsNoTarget(t *testing.T) {
	s := sessionWith(t, `table a (k int64) partitioned by range(k) splits (10, 20, 30) rows 1100000;
		table b (k int64) partitioned by hash(k) into 4 rows 1000000;`)
	b := must(s.Logical("scan b"))
	for want, rows := range map[plan.ExchangeKind][]int64{
		plan.ExchangeRange: {275_000, 275_000, 275_000, 275_000},
		plan.ExchangeHash:  {1_070_000, 10_000, 10_000, 10_000},
	} {
		a := plan.NewScan(must(must(s.Logical("scan a")).(*plan.Scan).Table().WithStatistics(plan.Statistics{PartitionRows: rows})), "")
		join := must(plan.NewHashJoin(a, b, plan.JoinSpec{Keys: []plan.JoinKey{{Left: a.Columns()[0], Right: b.Columns()[0]}}}))
		physical := must(distribution.Enforce(t.Context(), join, distribution.Options{TargetPartitions: 4, DisableRuntimeFilters: true}))
		var got []plan.ExchangeKind
		for node := range plan.Walk(physical) {
			if exchange, ok := node.(*plan.Exchange); ok {
				got = append(got, exchange.Spec().Kind)
			}
		}
		if !slices.Equal(got, []plan.ExchangeKind{want}) {
			t.Errorf("with partitions of %v rows, want one %s exchange:\n%s", rows, want, plan.Format(physical))
		}
	}
}
