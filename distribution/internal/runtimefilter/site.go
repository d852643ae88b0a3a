// Package runtimefilter places runtime filters in a physical plan, and checks that those in a plan are sound.
//
// A filter belongs to a join. Its sender lies on one side and its receivers on the other, each on a trail of the
// join's keys. Either side may send, and both may, as long as no sender comes to wait for itself. Chains form
// because a receiver shrinks the keys of every sender above it: this is predicate transfer (Yang and others, 2024).
package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A site is one place of a node in a plan.
type site struct {
	node   plan.Node
	parent *site
	inputs []*site
	// awaits is the sender of a receiver, or the subplan of a use that is a leaf.
	awaits *site
	depth  int // as of when the tree was made
	joins  int // above it
	mark   int
	ways   []way // to each input, once a trail has come here

	// While filters are placed, a node keeps its old inputs, which have the same columns and partitions.
	estimate  *estimate.Relation // nil until it is asked for, and again when a filter below changes it
	estimates int                // made so far
	awaited   []*site            // the sites that await this one
	choice    *choice            // of a receiver that placement added
	stops     []*stop            // for each join above, nearest first
	width     float64            // of a row by the estimate, or 0 until it is asked for
}

// treeOf lists a plan's sites, each before its inputs.
func treeOf(root plan.Node) []*site {
	count := 0
	for range plan.Walk(root) {
		count++
	}
	all, sites, inputs := make([]site, count), make([]*site, 0, count), make([]*site, count)
	senders, subplans := map[*plan.RuntimeFilter]*site{}, map[*plan.Subplan]*site{}
	var add func(node plan.Node, parent *site, depth int) *site
	add = func(node plan.Node, parent *site, depth int) *site {
		s, n := &all[len(sites)], len(node.Inputs())
		s.node, s.parent, s.depth, s.inputs, inputs = node, parent, depth, inputs[:0:n], inputs[n:]
		if parent != nil {
			s.joins = parent.joins
			if _, ok := parent.node.(*plan.HashJoin); ok {
				s.joins++
			}
		}
		sites = append(sites, s)
		for _, input := range node.Inputs() {
			s.inputs = append(s.inputs, add(input, s, depth+1))
		}
		switch n := node.(type) {
		case *plan.SendFilter:
			senders[n.Spec().Filter] = s
		case *plan.Shared:
			if len(s.inputs) > 0 && subplans[n.Subplan()] == nil {
				subplans[n.Subplan()] = s.inputs[0]
			}
		}
		return s
	}
	add(root, nil, 0)
	for _, s := range sites {
		switch n := s.node.(type) {
		case *plan.ApplyFilter:
			s.awaits = senders[n.Spec().Filter]
		case *plan.Shared:
			s.awaits = subplans[n.Subplan()]
		}
		if s.awaits != nil {
			s.awaits.awaited = append(s.awaits.awaited, s)
		}
	}
	return sites
}

// needs lists the sites whose rows this one waits for.
func (s *site) needs() []*site {
	if s.awaits == nil {
		return s.inputs
	}
	return append(slices.Clip(s.inputs), s.awaits)
}

// position says which of its parent's inputs a site is.
func (s *site) position() int { return slices.Index(s.parent.inputs, s) }

// replicated reports whether every partition has all the rows, so that each would send the same keys.
func (s *site) replicated() bool { return inspect.ReadsBroadcast(s.node) }

// wrap puts a node of one input above a site, which is not the root.
func (s *site) wrap(node plan.Node) *site {
	above := &site{node: node, parent: s.parent, inputs: []*site{s}, joins: s.joins}
	s.parent.inputs[s.position()], s.parent = above, above
	above.parent.forget()
	return above
}

// unwrap takes out a site that wrap made.
func (s *site) unwrap() {
	s.parent.inputs[s.position()], s.inputs[0].parent = s.inputs[0], s.parent
	s.parent.forget()
}

// forget drops the estimates that rest on a site's.
func (s *site) forget() {
	if s == nil || s.estimate == nil {
		return
	}
	s.estimate, s.width = nil, 0
	s.parent.forget()
	for _, other := range s.awaited {
		other.forget()
	}
}
