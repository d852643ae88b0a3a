package distribution_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const tables = `set target_partitions = 4; set broadcast_rows = 100;
table a (k int64, v int64) partitioned by range(k) splits (10, 20, 30) rows 100000;
table b (k int64, v int64) partitioned by range(k) splits (15, 20, 35) rows 100000;
table h (k int64, v int64) partitioned by hash(k) into 4 sorted by (k) rows 100000;
table tiny (k int64, v int64) partitioned by round_robin into 4 rows 5;
table many (v int64) partitioned by round_robin into 8 rows 1000000 statistics (v (distinct = 1000));`

func sessionWith(t testing.TB, script string) *interp.Session {
	t.Helper()
	s := interp.New(interp.Options{})
	if err := s.Exec(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	return s
}

// replaced rebuilds a plan with f applied to every node of type N.
func replaced[N plan.Node](root plan.Node, f func(N) plan.Node) plan.Node {
	var inputs []plan.Node
	for _, input := range root.Inputs() {
		inputs = append(inputs, replaced(input, f))
	}
	root = must(root.WithInputs(inputs...))
	if n, ok := root.(N); ok {
		return f(n)
	}
	return root
}

func withoutExchanges(root plan.Node) plan.Node { return replaced(root, (*plan.Exchange).Input) }

func editExchanges(edit func(*plan.ExchangeSpec)) func(plan.Node) plan.Node {
	return func(root plan.Node) plan.Node {
		return replaced(root, func(e *plan.Exchange) plan.Node {
			spec := e.Spec()
			edit(&spec)
			return must(plan.NewExchange(e.Input(), spec))
		})
	}
}

func TestVerifyRefusesBrokenPlans(t *testing.T) {
	s := sessionWith(t, tables)
	for _, c := range []struct {
		pipeline string
		sabotage func(plan.Node) plan.Node
		want     string
	}{
		{"scan a | join (scan b) on a.k = b.k", withoutExchanges, "same partition of both sides, but is given range(a.k) splits (10, 20, 30) and range(b.k) splits (15, 20, 35)"},
		{"scan a | join (scan h) on a.k = h.k", withoutExchanges, "same partition of both sides"},
		{"scan a | aggregate count(*) as n by v", withoutExchanges, "each group in one partition"},
		{"scan a | aggregate count(*) as n", withoutExchanges, "needs one partition"},
		{"scan a | left join (scan a as c | filter v > 0) on a.k = c.k | aggregate count(*) as n by c.k", withoutExchanges, "each group in one partition"},
		{"scan many | aggregate count(*) as n by v", editExchanges(func(e *plan.ExchangeSpec) {
			if e.Kind == plan.ExchangeGroup {
				e.Mapping = e.Mapping.Without([]bool{true})
			}
		}), "an output for every input"},
		{"scan h | join (scan h as g) on h.k = g.k", func(root plan.Node) plan.Node {
			return replaced(root, func(j *plan.HashJoin) plan.Node {
				spec := j.Spec()
				spec.Sorted = layout.Ordering{{Descending: true}}
				return must(plan.NewHashJoin(j.Left(), j.Right(), spec))
			})
		}, "both inputs sorted by its keys"},
		{"scan h | aggregate count(*) as n by k, v", func(root plan.Node) plan.Node {
			return replaced(root, func(a *plan.HashAggregate) plan.Node { return must(a.Streamed()) })
		}, "its input sorted by its keys"},
		{"scan a | limit 3", withoutExchanges, "needs one partition"},
		{"scan a | window rank() as r partition by v order by k", withoutExchanges, "each window in one partition"},
		{"scan a | window rank() as r partition by k order by v", func(n plan.Node) plan.Node { return replaced(n, (*plan.PartitionSort).Input) }, "sorted by its keys"},
		{"scan a | sort v", func(n plan.Node) plan.Node { return replaced(n, (*plan.PartitionSort).Input) }, "sorted inputs"},
		{"scan h | sort k", editExchanges(func(e *plan.ExchangeSpec) { e.Kind, e.InTurn = plan.ExchangeGather, true }), "in order from one to the next"},
		{"scan a | repartition range(k) splits (15, 20, 35)", editExchanges(func(e *plan.ExchangeSpec) {
			e.Mapping = layout.Relate(e.Target.Layout, e.Target.Layout).Mapping
		}), "only where the mapping goes"},
		{"scan a | repartition hash(k) into 2", editExchanges(func(e *plan.ExchangeSpec) { e.Mapping = e.Mapping.Without([]bool{true}) }), "only where the mapping goes"},
		{"scan a | join (scan tiny) on a.v = tiny.v", func(n plan.Node) plan.Node {
			return replaced(n, func(j *plan.HashJoin) plan.Node {
				spec := j.Spec()
				spec.Kind = plan.Right
				return must(plan.NewHashJoin(j.Left(), j.Right(), spec))
			})
		}, "whose rows it does not preserve"},
		{"scan a | join (scan tiny) on a.v = tiny.v", func(n plan.Node) plan.Node { return n.Inputs()[1] }, "repeat every row"},
	} {
		err := distribution.Verify(c.sabotage(must(s.Physical(t.Context(), c.pipeline))))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.pipeline, err, c.want)
		}
	}
}

// A planner may use one Scan twice. Its columns are then the same pointers, but not the same values.
func TestTwoUsesOfOneScanAreNotEqual(t *testing.T) {
	scan := must(sessionWith(t, tables).Logical("scan a")).(*plan.Scan)
	k, v := scan.Column("k"), scan.Column("v")
	renamed := must(plan.NewProject(scan, plan.As(k, "k2"), plan.As(v, "v2")))
	join := must(plan.NewHashJoin(scan, renamed, plan.JoinSpec{Keys: []plan.JoinKey{{Left: k, Right: renamed.Columns()[0]}}}))
	second := must(plan.NewHashJoin(must(plan.NewProject(join, plan.As(v, "x"), plan.As(k, "y"))), scan, plan.JoinSpec{}))
	grouped := plan.NewHashAggregate(must(plan.NewAggregate(second, plan.Keep(second.Columns()[1]))))
	enforced := must(distribution.Enforce(t.Context(), grouped, distribution.Options{TargetPartitions: 4, DisablePartialAggregation: true}))
	// The right side is broadcast, so the join is laid out on y, and not on its own k.
	derived := must(distribution.Derive(enforced))[enforced.Inputs()[0]]
	var got []string
	for _, p := range derived.Partitionings {
		got = append(got, p.String())
	}
	if diff := cmp.Diff([]string{"range(y) splits (10, 20, 30)"}, got); diff != "" {
		t.Errorf("%s\n%s", plan.Format(enforced), diff)
	}
	onOwnKey := plan.NewHashAggregate(must(plan.NewAggregate(enforced.Inputs()[0], plan.Keep(k))))
	if distribution.Verify(onOwnKey) == nil {
		t.Error("a grouping by the broadcast side's key verified with no exchange")
	}
}

func TestEnforceRefusesWhatItCannotPlan(t *testing.T) {
	s := sessionWith(t, tables)
	scan := must(s.Logical("scan a"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := distribution.Enforce(cancelled, scan, distribution.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v from a cancelled context", err)
	}
	for want, c := range map[string]struct {
		root    plan.Node
		options distribution.Options
	}{
		"lower the plan first": {root: must(s.Logical("scan a | distinct"))},
		"missing a node":       {},
		"must be 1 to":         {scan, distribution.Options{TargetPartitions: -1}},
	} {
		if _, err := distribution.Enforce(t.Context(), c.root, c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
