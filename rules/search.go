package rules

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// These rules are choices that the search in package distribution makes by cost. They are named here so that they can be
// switched off like any other.
var (
	eagerAggregation = chosenByCost("EagerAggregation", "aggregates or deduplicates an input of a join first, where that costs less")
	pushSemiJoin     = chosenByCost("PushSemiJoin", "is part of OrderJoins: without it, the search keeps the order of joins")
	pushSmallJoin    = chosenByCost("PushSmallJoin", "is part of OrderJoins: without it, the search keeps the order of joins")
)

func chosenByCost(name, summary string) Rule { return Rule{name: name, summary: summary} }

// searchOptions switches off what the disabled rules stand for.
func (o Options) searchOptions() distribution.Options {
	off := func(rules ...Rule) bool {
		return slices.ContainsFunc(o.Disabled, func(name string) bool { return slices.ContainsFunc(rules, named(name)) })
	}
	d := o.Distribution
	d.KeepJoinOrder = d.KeepJoinOrder || off(orderJoins, pushSemiJoin, pushSmallJoin)
	d.KeepBuildSides = d.KeepBuildSides || off(chooseBuildSide)
	d.DisableEagerAggregation = d.DisableEagerAggregation || off(eagerAggregation)
	return d
}

// reportEager tells of the partial aggregates that the search put below joins.
func (o Options) reportEager(lowered, placed plan.Node) {
	if o.Trace == nil && o.Reason == nil {
		return
	}
	estimates, fired := estimate.New(), false
	for node := range plan.Walk(placed) {
		if _, joins := node.(*plan.HashJoin); !joins {
			continue
		}
		for _, input := range node.Inputs() {
			partial := partialBelow(input)
			if partial == nil {
				continue
			}
			if fired = true; o.Reason != nil {
				keys := listOf(slice.Map(partial.Keys(), func(k plan.Projection) plan.Expr { return k.Expr }))
				o.Reason(eagerAggregation.name, fmt.Sprintf("grouping by %s leaves the join about %.0f%% of the rows",
					keys, max(100*estimates.Of(partial).Rows/max(estimates.Of(partial.Input()).Rows, 1), 1)))
			}
		}
	}
	if fired && o.Trace != nil {
		o.Trace(Step{Rule: eagerAggregation.name, Before: lowered, After: placed})
	}
}

// partialBelow returns the first aggregate in a chain of nodes with one input, if it is a partial one.
func partialBelow(node plan.Node) *plan.HashAggregate {
	for ; len(node.Inputs()) == 1; node = node.Inputs()[0] {
		if a, ok := node.(*plan.HashAggregate); ok {
			if a.Phase() == plan.Partial {
				return a
			}
			break
		}
	}
	return nil
}
