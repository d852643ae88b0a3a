package distribution

import (
	"maps"
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

func (e *enforcer) aggregate(s *site, a *plan.HashAggregate, in []*alternative, wishes []wish) []*alternative {
	whole := need{who: "the aggregate", node: a, inputs: [][]*alternative{in}, keys: []keyset{keysOf(in[0].facts, groupKeys(a), false)}, wishes: wishes}
	fits := func(input *alternative) bool { return e.unmet(a, []state{input.state}) == "" }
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
	partialFacts := s.facts.keysOver(a, partial.Columns())
	split := whole
	split.inputs = [][]*alternative{each(loose, func(input *alternative) *alternative {
		return e.inPlace(e.placeAs(partial, partialFacts, input), input)
	})}
	split.keys = []keyset{keysOf(partialFacts, groupKeys(final), false)}
	if slices.Contains(split.inputs[0], nil) {
		return out
	}
	finish := func(moved *alternative) *alternative { return e.placeAs(final, s.facts, moved) }
	return slices.Concat(out, e.moveAll(split, finish), each(e.unionOfPartials(s, partial, loose[0], wishes), finish))
}

// moveAll returns a node of one input over each arrangement of it.
func (e *enforcer) moveAll(n need, place func(*alternative) *alternative) []*alternative {
	var out []*alternative
	for _, a := range e.arrangements(n, false) {
		if moved := e.carryOut(n, a, nil); moved != nil {
			out = append(out, place(moved[0]))
		}
	}
	return out
}

// keysOver returns facts for the columns of a partial phase, in which the keys have the terms that they have in f.
func (f *facts) keysOver(a *plan.HashAggregate, columns []*plan.Column) *facts {
	out := f.fresh(columns)
	for _, k := range a.Keys() {
		out.values[k.Column] = f.values[k.Column]
	}
	maps.Copy(out.notNull, f.notNull)
	return out
}

// unionOfPartials aggregates each input of a union partially, and brings the results to one layout. Each input then
// uses the channels that its own layout calls for, where an exchange above the union would need them all.
func (e *enforcer) unionOfPartials(s *site, partial plan.Node, input *alternative, wishes []wish) []*alternative {
	a := s.node.(*plan.HashAggregate)
	if input.parts == nil || len(a.Keys()) == 0 || !s.facts.areUnrelated(a.Columns()[:len(a.Keys())]) {
		return nil
	}
	over := func(node plan.Node, below *alternative) *alternative {
		return e.placeAs(node, e.terms.deriveFacts(node, []*facts{below.facts}), below)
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
	if e.fail(err) {
		return nil
	}
	return e.union(&site{node: u, facts: s.facts.keysOver(a, u.Columns())}, u, in, wishes)
}

// areUnrelated reports whether each column is a leaf of its own, or a bin of one, so that no more is known of them
// than of a union's columns.
func (f *facts) areUnrelated(columns []*plan.Column) bool {
	seen := map[*term]bool{}
	return all(columns, func(c *plan.Column) bool {
		t := f.values[c]
		if x, binned := binArgument(t); binned {
			t = x
		}
		own := t.isLeaf() && !seen[t] && !f.neverNull(f.values[c])
		seen[t] = true
		return own
	})
}
