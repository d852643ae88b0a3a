package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (e *searcher) aggregate(a *plan.HashAggregate, in []*alternative, preferred []preference) []*alternative {
	whole := need{node: a, inputs: [][]*alternative{in}, keys: [][]plan.Expr{proof.GroupKeys(a)}, preferred: preferred}
	fits := func(input *alternative) bool { return e.Unmet(a, []proof.State{input.State}) == "" }
	var out, loose []*alternative
	for _, input := range in {
		if b := input.bypass; b != nil && len(a.Keys()) > 0 && !fits(input) {
			// The exchange that this aggregate needs would undo the repartition.
			input = b
		}
		if fits(input) {
			out = append(out, e.inPlace(e.place(a, input), input))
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
		return append(out, e.moveAll(whole, func(moved *alternative) *alternative { return e.place(a, moved) })...)
	}
	partial := final.Input()
	if joingraph.KnownGroups(loose[0].estimate, proof.GroupKeys(a)) < loose[0].rows() {
		loose = e.withCoalesced(loose)
	}
	split := whole
	split.inputs = [][]*alternative{slice.Map(loose, func(input *alternative) *alternative {
		return e.inPlace(e.place(partial, input), input)
	})}
	split.keys = [][]plan.Expr{proof.GroupKeys(final)}
	if slices.Contains(split.inputs[0], nil) {
		return out
	}
	finish := func(moved *alternative) *alternative { return e.place(final, moved) }
	return slices.Concat(out, e.moveAll(split, finish), []*alternative{finish(e.withNullsMoved(split.inputs[0][0]))}, slice.Map(e.unionOfPartials(a, partial, loose[0], preferred), finish))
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
func (e *searcher) unionOfPartials(a *plan.HashAggregate, partial plan.Node, input *alternative, preferred []preference) []*alternative {
	if input.parts == nil || len(a.Keys()) == 0 {
		return nil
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
		if in[i] = []*alternative{e.place(partial, e.place(rename, part))}; in[i][0] == nil {
			return nil
		}
	}
	e.inPlace(in[0][0], input) // the partial phases run side by side, as one above the union would
	u, err := plan.NewUnionOf(partial.Columns(), nodesOf(cheapestOf(in))...)
	if err != nil {
		return nil
	}
	return e.union(u, in, preferred)
}
