package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (e *searcher) aggregate(s *proof.Site, a *plan.HashAggregate, in []*alternative, preferred []preference) []*alternative {
	whole := need{node: a, inputs: [][]*alternative{in}, keys: []proof.Keyset{proof.KeysOf(in[0].Facts, proof.GroupKeys(a), false)}, preferred: preferred}
	fits := func(input *alternative) bool { return e.Unmet(a, []proof.State{input.State}) == "" }
	var out, loose []*alternative
	for _, input := range in {
		if b := input.bypass; b != nil && len(a.Keys()) > 0 && !fits(input) {
			// The exchange that this aggregate needs would undo the repartition.
			input = b
		}
		if fits(input) {
			out = append(out, e.inPlace(e.place(s, input), input))
		} else if len(out) == 0 || len(loose) > 0 {
			loose = append(loose, input)
		}
	}
	if len(loose) == 0 {
		return out
	}
	whole.inputs[0] = loose
	final, err := a.Split()
	if err != nil || e.DisablePartialAggregation {
		return append(out, e.moveAll(whole, func(moved *alternative) *alternative { return e.place(s, moved) })...)
	}
	partial := final.Input()
	partialFacts := s.Facts.KeysOver(a, partial.Columns())
	split := whole
	split.inputs = [][]*alternative{each(loose, func(input *alternative) *alternative {
		return e.inPlace(e.placeAs(partial, partialFacts, input), input)
	})}
	split.keys = []proof.Keyset{proof.KeysOf(partialFacts, proof.GroupKeys(final), false)}
	if slices.Contains(split.inputs[0], nil) {
		return out
	}
	finish := func(moved *alternative) *alternative { return e.placeAs(final, s.Facts, moved) }
	return slices.Concat(out, e.moveAll(split, finish), each(e.unionOfPartials(s, partial, loose[0], preferred), finish))
}

// moveAll returns a node of one input over each candidate of it.
func (e *searcher) moveAll(n need, place func(*alternative) *alternative) []*alternative {
	var out []*alternative
	for _, a := range e.candidates(n, false) {
		if moved := e.addExchanges(n, a, nil); moved != nil {
			out = append(out, place(moved[0]))
		}
	}
	return out
}

// unionOfPartials aggregates each input of a union partially, and brings the results to one layout. Each input then
// uses the channels that its own layout calls for, where an exchange above the union would need them all.
func (e *searcher) unionOfPartials(s *proof.Site, partial plan.Node, input *alternative, preferred []preference) []*alternative {
	a := s.Node.(*plan.HashAggregate)
	if input.parts == nil || len(a.Keys()) == 0 || !s.Facts.AreUnrelated(a.Columns()[:len(a.Keys())]) {
		return nil
	}
	over := func(node plan.Node, below *alternative) *alternative {
		return e.placeAs(node, e.Terms.DeriveFacts(node, []*proof.Facts{below.Facts}), below)
	}
	in := make([][]*alternative, len(input.parts))
	for i, part := range input.parts {
		names := plan.Keep(input.node.Columns()...)
		for k, c := range part.node.Columns() {
			names[k].Expr = c
		}
		rename, err := plan.NewProject(part.node, names...)
		if err != nil {
			return nil // the input uses one of the union's columns for something else
		}
		renamed := over(rename, part)
		if renamed == nil {
			return nil
		}
		if in[i] = []*alternative{over(partial, renamed)}; in[i][0] == nil {
			return nil
		}
	}
	e.inPlace(in[0][0], input) // the partial phases run side by side, as one above the union would
	u, err := plan.NewUnionOf(partial.Columns(), nodesOf(cheapestOf(in))...)
	if err != nil {
		return nil
	}
	return e.union(&proof.Site{Node: u, Facts: s.Facts.KeysOver(a, u.Columns())}, u, in, preferred)
}
