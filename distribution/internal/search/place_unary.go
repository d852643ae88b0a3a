package search

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (e *searcher) repartition(r *plan.Repartition, in []*alternative) []*alternative {
	goal := r.Target()
	t := proof.Target{Layout: goal.Layout, Keys: proof.Positions(len(goal.Keys))}
	var best move
	for _, input := range in {
		for _, from := range []*alternative{input, input.bypass} {
			if from == nil {
				continue
			}
			m := e.moveTo(from, e.SideOf(from.State, proof.KeysOf(from.Facts, goal.Keys, nil)), t)
			if _, dealt := t.Layout.(layout.RoundRobin); dealt && from.Partitions > 1 {
				// Rows are dealt out to even the partitions, so only rows that were dealt out may stay.
				m.stays = slices.ContainsFunc(from.Claims, func(c proof.Claim) bool { return c.Layout == t.Layout })
				m = e.priced(m, t)
			}
			if best.from == nil || m.cost.Compare(best.cost) < 0 {
				best = m
			}
		}
	}
	alt := e.exchange(r, best, t, nil)
	if alt != nil && !best.stays {
		alt.bypass = best.from
	}
	return []*alternative{alt}
}

// sort needs no exchange when the partitions, each sorted and read in turn, are in order.
func (e *searcher) sort(s *plan.Sort, input *alternative) *alternative {
	top, limited := s.Top()
	if !limited {
		top = -1
	}
	if b := input.bypass; b != nil && (limited || !e.AscendsInTurn(input.State, s.Keys()) && b.Partitions >= min(input.Partitions, e.Model.Workers)) {
		// The rows end in one partition anyway, and the repartition would add no parallelism worth having.
		input = b
	}
	alt := e.sorted(input, top, s.Keys())
	switch {
	case alt == nil:
		return nil
	case alt.Partitions == 1 || !limited && e.AscendsInTurn(alt.State, s.Keys()):
		// Leaving out a repartition below would now undo the order.
		pinned := *alt
		pinned.bypass = nil
		return &pinned
	case !limited:
		merged := e.gather(alt, s.Keys(), "the sort needs one order, and "+e.WhyNotInTurn(alt.State, s.Keys()))
		if merged != nil && e.Model.Workers > 1 {
			merged.charge(e.Model.Process(cost.MergeWork * merged.rows()))
		}
		return merged
	}
	alt = e.gather(alt, s.Keys(), "the first rows of the sort are among the first of each partition")
	return e.add(alt, func(n plan.Node) (plan.Node, error) { return plan.NewLimit(n, top, 0) })
}

func (e *searcher) limit(l *plan.Limit, input *alternative) *alternative {
	if inner, ok := input.node.(*plan.Limit); ok && inner.Offset() == 0 && inner.Count() >= l.End() {
		// The inner limit only drops rows that this one would not reach.
		below := *input
		below.node, input = inner.Input(), &below
	}
	if input.Partitions > 1 {
		order := proof.SpellerOf(input.node, input.Facts).SpellOrder(input.Order)
		if !e.AscendsInTurn(input.State, order) {
			order = nil
		}
		if l.End() < math.MaxInt64 {
			input = e.limitEach(input, l.End())
		}
		input = e.gather(input, order, "the limit counts rows across all partitions")
	}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return l.WithInputs(n) })
}

// write records the layout that a reader can make most of: one on plain columns, and with no stray rows.
func (e *searcher) write(w *plan.Write, input *alternative) *alternative {
	return e.add(input, func(n plan.Node) (plan.Node, error) {
		bare, err := plan.NewWrite(n, w.Path(), w.Overwrite())
		if err != nil {
			return nil, err
		}
		proven := e.VisibleProperties(n, input.State)
		best, bestScore := bare.Partitioning(), 0
		for _, p := range proven.Partitionings {
			score := 1
			if slice.Every(p.Keys, func(key plan.Expr) bool { _, plain := key.(*plan.Column); return plain }) {
				score++
			}
			if len(p.Keys) > 0 && !p.StrayNulls && score > bestScore {
				best, bestScore = p, score
			}
		}
		recorded, err := bare.WithLayout(best, proven.Order)
		if err != nil || e.Unmet(recorded, []proof.State{input.State}) != "" {
			return bare, err
		}
		if n == w.Input() && recorded.String() == w.String() {
			return w, nil
		}
		return recorded, nil
	})
}

func (e *searcher) window(w *plan.Window, in []*alternative, preferred []preference) []*alternative {
	order := slice.Map(w.PartitionBy(), func(key plan.Expr) plan.SortKey { return plan.SortKey{Expr: key} })
	order = append(order, w.OrderBy()...)
	ready := func(alt *alternative) bool {
		return alt.IsSortedWithin(proof.KeysOf(alt.Facts, w.PartitionBy(), nil).Cores, alt.OrderOf(w.OrderBy()))
	}
	place := func(inputs []*alternative) *alternative {
		if inputs[0] != nil && !ready(inputs[0]) {
			return e.place(w, e.sorted(inputs[0], -1, order))
		}
		return e.place(w, inputs[0])
	}
	if len(w.PartitionBy()) == 0 {
		// Sorting the partitions in parallel and merging them beats sorting all rows in one.
		return []*alternative{place([]*alternative{e.gather(e.sorted(in[0], -1, order), order, "the window has no partition keys")})}
	}
	keep := func(_ int, from *alternative) []plan.SortKey {
		if !ready(from) {
			return nil
		}
		return proof.SpellerOf(from.node, from.Facts).SpellOrder(from.Order)
	}
	n := need{node: w, inputs: [][]*alternative{in}, keys: [][]plan.Expr{w.PartitionBy()}, preferred: preferred}
	out, _ := e.satisfy(e.withoutUndone(n), keep, place)
	return out
}
