package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// stated plans a node from another module. The inputs that have keys, or else the largest of those that may be anywhere,
// lead: they set the number of partitions, and the others are brought to it.
func (e *searcher) stated(node plan.Node, in [][]*alternative, preferred []preference) []*alternative {
	needs := proof.RequirementsOf(node)
	n := need{node: node, preferred: preferred}
	var leaders []int
	largest := -1
	for i, r := range needs {
		if len(r.Keys) > 0 {
			leaders, n.inputs, n.keys = append(leaders, i), append(n.inputs, in[i]), append(n.keys, r.Keys)
		} else if r.AnyPartitioning && (largest < 0 || in[i][0].rows() > in[largest][0].rows()) {
			largest = i
		}
	}
	place := func(leading []*alternative) *alternative {
		if slices.Contains(leading, nil) {
			return nil
		}
		inputs, partitions := cheapestOf(in), 1
		for k, i := range leaders {
			inputs[i], partitions = leading[k], leading[k].Partitions
		}
		for i, r := range needs {
			inputs[i] = e.following(node, inputs[i], r, partitions)
		}
		return e.place(node, inputs...)
	}
	switch {
	case leaders != nil:
		out, _ := e.satisfy(n, nil, place)
		return out
	case largest >= 0:
		leaders = []int{largest}
		return slice.Map(in[largest], func(input *alternative) *alternative { return place([]*alternative{input}) })
	}
	return []*alternative{place(nil)}
}

// following brings an input to so many partitions, in the order that it needs.
func (e *searcher) following(node plan.Node, input *alternative, r plan.Requirement, partitions int) *alternative {
	name := operatorName(node)
	switch {
	case input.Replicated:
		return input // only in a plan that came with its broadcast, which place then checks
	case partitions == 1:
		// Gathering in turn hands the node the order of a sort below it.
		return e.gather(e.sorted(input, -1, r.Order), r.Order, name+" needs one partition")
	case r.Broadcast && len(r.Order) > 0:
		if input = e.gather(e.sorted(input, -1, r.Order), r.Order, name+" needs this input in one order"); input == nil {
			return nil
		}
		fallthrough
	case r.Broadcast:
		return e.broadcast(input, partitions, r.Order, name+" needs all of this input in each partition")
	case input.Partitions != partitions:
		dealt, _ := layout.NewRoundRobin(partitions) // another input has so many
		m := e.allToAll(input, partitions)
		spec := plan.ExchangeSpec{Kind: plan.ExchangeRoundRobin, Target: plan.Partitioning{Layout: dealt}, Mapping: m, Reason: name + " needs equally many partitions of each input"}
		input = e.addExchange(input, spec).charge(e.Model.Exchange(input.size(), cost.RouteOf(m, input.Occupied())))
	}
	return e.sorted(input, -1, r.Order)
}
