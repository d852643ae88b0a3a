package oracle

import (
	"flag"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

const usualPlans = 800

var (
	plans     = flag.Uint64("plans", usualPlans, "how many random plans to compare")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first plan; the next has the next")
)

func TestRandomPlans(t *testing.T) {
	const mostFailures = 5
	seen, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+slow.Cases(*plans); seed++ {
		trial := NewTrial(seed)
		physical, err := trial.Run(t.Context())
		if err != nil {
			t.Errorf("-seed %d -plans 1: %v", seed, err)
			if failures++; failures == mostFailures {
				t.FailNow()
			}
			continue
		}
		for feature := range featuresOf(t, trial, physical) {
			seen[feature]++
		}
	}
	t.Logf("of %d plans, so many have each feature: %v", slow.Cases(*plans), seen)
	if slow.Cases(*plans) < usualPlans {
		return
	}
	wanted := []string{"pruned partitions", "join with no exchange", "rows",
		"shared subplan", "shared broadcast", "filter from a shared broadcast", "whole filter", "sliced filter", "co-located filter", "steady filter", "merge join", "streaming aggregate"}
	for _, rule := range rules.Builtin() {
		if name := rule.Name(); name != "PushSemiJoin" && name != "PushSmallJoin" { // other names for a part of OrderJoins
			wanted = append(wanted, name)
		}
	}
	for _, kind := range []plan.ExchangeKind{
		plan.ExchangeGroup, plan.ExchangeSplit, plan.ExchangeRange, plan.ExchangeHash,
		plan.ExchangeRoundRobin, plan.ExchangeBroadcast, plan.ExchangeGather, plan.ExchangeMerge,
	} {
		wanted = append(wanted, string(kind))
	}
	for _, feature := range wanted {
		if seen[feature] == 0 {
			t.Errorf("no plan has %s: the generator no longer covers it", feature)
		}
	}
}

func rulesFired(t *testing.T, trial *Trial) map[string]bool {
	fired := map[string]bool{}
	options := trial.Options
	options.Trace = func(step rules.Step) { fired[step.Rule] = true }
	if _, err := rules.Optimize(t.Context(), trial.root.node, options); err != nil {
		t.Fatal(err)
	}
	return fired
}

// featuresOf names the rules that fire in a trial, and the shortcuts that its physical plan takes.
func featuresOf(t *testing.T, trial *Trial, physical plan.Node) map[string]bool {
	features := rulesFired(t, trial)
	note := func(feature string, present bool) {
		if present {
			features[feature] = true
		}
	}
	note("rows", len(trial.root.rows) > 0)
	for node := range plan.Walk(physical) {
		switch n := node.(type) {
		case *plan.Exchange:
			note(string(n.Spec().Kind), true)
		case *plan.Shared:
			note("shared subplan", true)
			if root := n.Subplan().Root; inspect.IsBroadcast(root) {
				note("shared broadcast", true)
				note("filter from a shared broadcast", inspect.Has(root, inspect.Is[*plan.SendFilter]))
			}
		case *plan.ApplyFilter:
			spec := n.Spec()
			note("whole filter", spec.Senders == nil && spec.Slices.Layout == nil)
			note("sliced filter", spec.Slices.Layout != nil)
			note("co-located filter", spec.Senders != nil)
			note("steady filter", spec.Steady)
		case *plan.Scan:
			note("pruned partitions", n.PartitionsRead() < plan.Partitions(n))
		case *plan.HashAggregate:
			note("streaming aggregate", n.Streams())
		case *plan.HashJoin:
			note("merge join", len(n.Spec().Sorted) > 0)
			_, left := n.Left().(*plan.Exchange)
			_, right := n.Right().(*plan.Exchange)
			note("join with no exchange", !left && !right && plan.Partitions(n) > 1)
		}
	}
	return features
}
