package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An alternative is one physical plan for a node, with every requirement in it met.
type alternative struct {
	node   plan.Node
	inputs []*alternative
	proof.State
	estimate *estimate.Relation
	// largest is the share of the rows in the largest partition, or 0 if they are about even.
	largest float64
	cost    cost.Cost
	// bypass is the same rows without an explicit repartition that nothing has looked at yet.
	// An exchange that would follow that repartition may start from here instead.
	bypass *alternative
	// parts are the inputs of a union that lists their partitions one after another.
	parts []*alternative
}

func (alt *alternative) rows() float64 { return alt.estimate.Rows }

func (alt *alternative) size() cost.Size {
	return cost.Size{Rows: alt.rows(), Width: alt.estimate.Width(alt.node.Columns())}
}

// charge adds to the cost of a new alternative, which may be nil.
func (alt *alternative) charge(c cost.Cost) *alternative {
	if alt != nil {
		alt.cost = alt.cost.Plus(c)
	}
	return alt
}

// place puts a node over inputs. It returns nil if they do not meet the node's requirement.
func (e *searcher) place(node plan.Node, inputs ...*alternative) *alternative {
	if slices.Contains(inputs, nil) {
		return nil
	}
	nodes, states, estimates := make([]plan.Node, 0, 2), make([]proof.State, 0, 2), make([]*estimate.Relation, 0, 2)
	for _, input := range inputs {
		nodes, states, estimates = append(nodes, input.node), append(states, input.State), append(estimates, input.estimate)
	}
	if e.Unmet(node, states) != "" {
		return nil
	}
	placed, err := inspect.WithInputs(node, nodes...)
	if err != nil {
		return nil
	}
	alt := &alternative{node: placed, inputs: slices.Clone(inputs), estimate: e.estimator.Derive(placed, estimates)}
	alt.Facts = e.Terms.DeriveFacts(node, states)
	alt.Props = e.DeriveProps(placed, alt.Facts, states)
	most := -1.0
	for _, input := range inputs {
		alt.cost = alt.cost.Plus(input.cost)
		if !input.Replicated && input.rows() > most {
			alt.largest, most = input.largest, input.rows()
		}
	}
	switch n := alt.node.(type) {
	case *plan.Scan:
		alt.largest = largestShare(n)
	case *plan.Union:
		alt.largest = 0
	case *plan.HashAggregate:
		alt.charge(e.Model.Process(cost.BuildWork * inputs[0].rows()))
	}
	return alt
}

// largestShare is of a scan's whole table. What pruning leaves ran in few partitions anyway, and is not held against it.
func largestShare(scan *plan.Scan) float64 {
	counted := scan.Table().Statistics().PartitionRows
	total := slice.Sum(counted)
	if total == 0 {
		return 0
	}
	return cost.Skew(float64(slices.Max(counted))/float64(total), len(counted))
}

// add puts a node that the search made over its input.
func (e *searcher) add(input *alternative, build func(plan.Node) (plan.Node, error)) *alternative {
	if input == nil {
		return nil
	}
	node, err := build(input.node)
	if err != nil {
		return nil
	}
	return e.place(node, input)
}

// inPlace charges an alternative for running on its inputs' partitions as they are.
func (e *searcher) inPlace(alt *alternative, inputs ...*alternative) *alternative {
	for _, input := range inputs {
		alt.charge(e.Model.Idle(input.rows(), input.Partitions, input.largest))
	}
	return alt
}

func nodesOf(alts []*alternative) []plan.Node {
	return slice.Map(alts, func(alt *alternative) plan.Node { return alt.node })
}

func statesOf(alts []*alternative) []proof.State {
	return slice.Map(alts, func(alt *alternative) proof.State { return alt.State })
}
