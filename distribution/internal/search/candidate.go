package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A need is a node's joint requirement: rows with equal keys, from all of its inputs, in one partition.
type need struct {
	node   plan.Node
	inputs [][]*alternative
	// keys has each input's keys. The alternatives of an input share their facts, and so their keys.
	keys      []proof.Keyset
	preferred []preference
}

// A move takes one alternative of an input to a target.
type move struct {
	from  *alternative
	side  proof.Side
	route proof.Route
	stays bool
	cost  cost // of the alternative and the move
}

// A candidate takes every input to one target, each in its cheapest way.
type candidate struct {
	target proof.Target
	moves  []move
	cost   cost
}

func (e *searcher) viewsFor(n need) [][]proof.Side {
	sides := make([][]proof.Side, len(n.inputs))
	for i, alts := range n.inputs {
		for _, alt := range alts {
			sides[i] = append(sides[i], e.SideOf(alt.State, n.keys[i]))
		}
	}
	return sides
}

// targetsFor lists the targets worth costing. Of two that cost the same, the earlier wins.
func (e *searcher) targetsFor(n need, sides [][]proof.Side) []proof.Target {
	families, _ := e.families.keyFamilies(n.node)
	cheapest := make([]proof.Side, len(sides))
	for i := range sides {
		cheapest[i] = sides[i][0]
	}
	cheapest = proof.Aligned(cheapest)
	list := e.OwnTargets(nil, cheapest)
	if !e.DisableRelationships {
		list = e.CommonTargets(list, cheapest, true)
	}
	hashed, canHash := e.invented(n.keys[0].Exprs)
	if _, isUnion := n.node.(*plan.Union); canHash && !isUnion {
		list = e.AddTarget(list, hashed)
	}
	// Gathering gives up all parallelism, so it is tried only where an input has none, or nothing else will do.
	if !canHash || slices.ContainsFunc(cheapest, func(s proof.Side) bool { return s.Partitions == 1 }) ||
		!slices.ContainsFunc(cheapest, func(s proof.Side) bool { return !s.IsPrunedToOne() }) {
		list = append(list, proof.Target{Layout: layout.Single{}})
	}
	list = e.preferredTargets(list, families, n.preferred)
	list = e.preferredTargets(list, families, e.families.tableLayouts(families))
	for _, alts := range sides {
		list = e.OwnTargets(list, alts[1:])
		if len(list) > 3*proof.MostOwnTargets {
			break
		}
	}
	return list
}

// candidates costs every target, and returns the cheapest few and those that the nearest nodes above prefer.
// With onlyInPlace, it returns only those that add no exchange.
func (e *searcher) candidates(n need, onlyInPlace bool) []candidate {
	if onlyInPlace && !slices.ContainsFunc(n.inputs, func(alts []*alternative) bool { return len(alts) > 1 }) {
		return nil
	}
	sides := e.viewsFor(n)
	var out []candidate
	for _, t := range e.targetsFor(n, sides) {
		if a, ok := e.candidateAt(n, sides, t, onlyInPlace); ok {
			out = append(out, a)
		}
	}
	slices.SortStableFunc(out, func(x, y candidate) int { return x.cost.compare(y.cost) })
	const room = mostAlternatives - 1 // one is for a broadcast, or for the inputs as they are
	if len(out) <= room {
		return out
	}
	families, _ := e.families.keyFamilies(n.node)
	wanted := e.preferredTargets(nil, families, slices.Concat(n.preferred[:min(len(n.preferred), 2)], e.families.tableLayouts(families)))
	wanted = wanted[:min(len(wanted), room-2)]
	spare := room - len(wanted)
	return slices.DeleteFunc(out, func(a candidate) bool {
		if slices.ContainsFunc(wanted, func(t proof.Target) bool { return e.SameTarget(t, a.target) }) {
			return false
		}
		spare--
		return spare < 0
	})
}

func (e *searcher) candidateAt(n need, sides [][]proof.Side, t proof.Target, onlyInPlace bool) (candidate, bool) {
	a := candidate{target: t, moves: make([]move, len(sides))}
	for i, alts := range n.inputs {
		_, canMove := n.keys[i].Partitioning(t)
		for j, alt := range alts {
			m := e.moveTo(alt, sides[i][j], t)
			if (m.stays || canMove && !onlyInPlace) && (a.moves[i].from == nil || m.cost.compare(a.moves[i].cost) < 0) {
				a.moves[i] = m
			}
		}
		if a.moves[i].from == nil {
			return a, false
		}
		a.cost = a.cost.plus(a.moves[i].cost)
	}
	return a, true
}

func (e *searcher) moveTo(from *alternative, s proof.Side, t proof.Target) move {
	m := move{from: from, side: s, route: e.BestRoute(s, t)}
	m.stays = m.route.Mapping.IsIdentity()
	if _, sampled := t.Layout.(*layout.Sampled); sampled && t.Layout.Partitions() > 1 {
		m.stays = false
	}
	if e.DisableRelationships {
		m.stays = m.stays && (m.route.Kind == layout.Equal || s.Partitions == 1)
		if !m.stays {
			m.route = proof.RouteOf(layout.AllToAll(s.Partitions, t.Layout.Partitions()))
		}
	}
	m.cost = from.cost.plus(e.routeCost(from, m.route, m.stays))
	return m
}

// fits reports whether inputs meet a need as they are.
func (e *searcher) fits(n need, inputs []*alternative) bool {
	sides := make([]proof.Side, len(inputs))
	for i, alt := range inputs {
		if alt.Replicated {
			return true // only in a plan that came with its broadcast, which place then checks
		}
		sides[i] = e.SideOf(alt.State, n.keys[i])
	}
	if !e.DisableRelationships || len(sides) == 1 {
		return e.Colocated(sides)
	}
	sides = proof.Aligned(sides)
	return slices.ContainsFunc(append(e.OwnTargets(nil, sides), proof.Target{Layout: layout.Single{}}), func(t proof.Target) bool {
		for i, alt := range inputs {
			if !e.moveTo(alt, sides[i], t).stays {
				return false
			}
		}
		return true
	})
}

func cheapestOf(inputs [][]*alternative) []*alternative {
	cheapest := make([]*alternative, len(inputs))
	for i, alts := range inputs {
		cheapest[i] = alts[0]
	}
	return cheapest
}

// inPlace charges an alternative for running on its inputs' partitions as they are.
func (e *searcher) inPlace(alt *alternative, inputs ...*alternative) *alternative {
	for i := 0; alt != nil && i < len(inputs); i++ {
		alt.cost = alt.cost.plus(e.idle(inputs[i].rows, inputs[i].Partitions, 0))
	}
	return alt
}

// withoutUndone leaves out each explicit repartition whose layout says nothing of the keys. Any candidate would
// move those rows again, and the layout that they had before may serve.
func (e *searcher) withoutUndone(n need) need {
	n.inputs = slices.Clone(n.inputs)
	for i, alts := range n.inputs {
		n.inputs[i] = each(alts, func(alt *alternative) *alternative {
			if alt.bypass == nil || alt.bypass.Partitions == 1 { // staying in one partition would lose the parallelism asked for
				return alt
			}
			if s := e.SideOf(alt.State, n.keys[i]); len(s.Views) == 0 && !e.Colocated([]proof.Side{s}) {
				return alt.bypass
			}
			return alt
		})
	}
	return n
}

// addExchanges adds a candidate's exchanges. keep gives the order, if any, that an input's exchange must preserve.
// It returns nil if one of them cannot be verified.
func (e *searcher) addExchanges(n need, a candidate, keep func(input int, from *alternative) []plan.SortKey) []*alternative {
	inputs := make([]*alternative, len(a.moves))
	for i, m := range a.moves {
		// A repartition that this exchange would undo is left out. The choice was costed with it, so that it is
		// never dropped only to save its own cost.
		if b := m.from.bypass; b != nil && !m.stays {
			if direct := e.moveTo(b, e.SideOf(b.State, n.keys[i]), a.target); direct.cost.compare(m.cost) < 0 {
				direct.cost = m.cost
				m = direct
			}
		}
		var order []plan.SortKey
		if keep != nil {
			order = keep(i, m.from)
		}
		if inputs[i] = e.exchange(n.node, m, a.target, order); inputs[i] == nil {
			return nil
		}
	}
	return inputs
}

// satisfy returns the ways to run a node on inputs that meet its need. When the cheapest inputs already do,
// no exchange is added here: a node above can still add one, and then moves this node's output only once.
func (e *searcher) satisfy(n need, keep func(int, *alternative) []plan.SortKey, place func([]*alternative) *alternative) ([]*alternative, []candidate) {
	var out []*alternative
	cheapest := cheapestOf(n.inputs)
	if e.fits(n, cheapest) {
		if alt := e.inPlace(place(cheapest), cheapest...); alt != nil {
			out = append(out, alt)
		}
	}
	fitted := len(out) > 0
	candidates := e.candidates(n, fitted)
	for _, a := range candidates {
		if fitted && slices.EqualFunc(a.moves, cheapest, func(m move, alt *alternative) bool { return m.from == alt }) {
			continue
		}
		if inputs := e.addExchanges(n, a, keep); inputs != nil {
			out = append(out, place(inputs))
		}
	}
	if fitted {
		return out, nil
	}
	if !slices.ContainsFunc(out, func(alt *alternative) bool { return alt != nil }) {
		// Nothing could be verified. One partition always can.
		out = append(out, place(each(cheapest, func(input *alternative) *alternative {
			return e.gather(input, nil, operatorName(n.node)+" needs equal keys together, and no layout of its keys could be proven")
		})))
	}
	return out, candidates
}
