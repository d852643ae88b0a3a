package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/distribution/internal/joinorder"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Choice is a decision among several plans.
type Choice struct {
	Subject      string
	Alternatives []Weighed // cheapest first
}

// Weighed is one plan of a choice, with its cost.
type Weighed struct {
	Plan string
	Cost float64
}

// traceLayouts tells of a node that could have its inputs in several ways.
func (e *searcher) traceLayouts(node plan.Node, alts []*alternative) {
	switch node.(type) {
	case *plan.Filter, *plan.Project:
		return
	}
	if e.Trace == nil || len(alts) < 2 {
		return
	}
	e.Trace(Choice{Subject: "the inputs of " + node.String(), Alternatives: slice.Map(alts, func(alt *alternative) Weighed {
		return Weighed{strings.Join(slice.Map(alt.inputs, howGiven), "; "), alt.cost.Total}
	})})
}

func howGiven(input *alternative) string {
	exchange, ok := input.node.(*plan.Exchange)
	if !ok {
		if _, sorts := input.node.(*plan.PartitionSort); sorts {
			return howGiven(input.inputs[0])
		}
		return "stays in " + text.Count(input.Partitions, "partition")
	}
	spec := exchange.Spec()
	if len(spec.Target.Keys) == 0 {
		return fmt.Sprintf("%s to %d", spec.Kind, input.Partitions)
	}
	return fmt.Sprintf("%s to %v", spec.Kind, spec.Target)
}

// traceOrders tells of the cheapest plan for each way to make the last join.
func (r *region) traceOrders(result joinorder.Result) {
	const mostShown = 8
	if r.Trace == nil {
		return
	}
	how := "every order"
	if !result.Exhaustive {
		how = "a greedy search"
	}
	choice := Choice{Subject: fmt.Sprintf("the joins of %d inputs, from %s (%s costed)", len(r.graph.Inputs), how, text.Count(result.Pairs, "pair"))}
	plans := slices.Concat(result.Plans, result.Losers)
	slices.SortStableFunc(plans, func(x, y *joinorder.Plan) int { return x.Cost.Compare(y.Cost) })
	for _, p := range plans {
		if w := (Weighed{p.Describe(r.graph), p.Cost.Total}); len(choice.Alternatives) < mostShown && !slices.Contains(choice.Alternatives, w) {
			choice.Alternatives = append(choice.Alternatives, w)
		}
	}
	r.Trace(choice)
}
