package search

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A need is a node's joint requirement: rows with equal keys, from all of its inputs, in one partition.
type need struct {
	node   plan.Node
	inputs [][]*alternative
	keys   [][]plan.Expr // for each input
	// implied counts the last of the keys, which follow from the others.
	implied int
	// strict marks the keys whose nulls match nothing. It may be nil.
	strict []bool
	// intake, if set, gives the further cost of an input whose move costs so much. A runtime filter makes it negative.
	intake    func(input int, from *alternative, move float64) cost.Cost
	preferred []preference
}

// A move takes one alternative of an input to a target.
type move struct {
	from    *alternative
	side    proof.Side
	route   proof.Route
	stays   bool
	largest float64
	cost    cost.Cost // of the alternative and the move
}

// A candidate takes every input to one target, each in its cheapest way.
type candidate struct {
	target proof.Target
	moves  []move
	cost   cost.Cost
}

func (e *searcher) side(n need, input int, alt *alternative) proof.Side {
	return e.SideOf(alt.State, proof.KeysOf(alt.Facts, n.keys[input], n.strict))
}

func (e *searcher) viewsFor(n need) [][]proof.Side {
	sides := make([][]proof.Side, len(n.inputs))
	for i, alts := range n.inputs {
		sides[i] = slice.Map(alts, func(alt *alternative) proof.Side { return e.side(n, i, alt) })
	}
	return sides
}

// targetsFor lists the targets worth costing. Of two that cost the same, the earlier wins.
func (e *searcher) targetsFor(n need, sides [][]proof.Side) []proof.Target {
	families, _ := e.families.keyFamilies(n.node)
	cheapest := proof.Aligned(slice.Map(sides, func(of []proof.Side) proof.Side { return of[0] }))
	list := e.OwnTargets(make([]proof.Target, 0, 4), cheapest)
	if !e.DisableRelationships {
		list = e.CommonTargets(list, cheapest, true)
	}
	hashed, canHash := e.invented(n.keys[0][:len(n.keys[0])-n.implied])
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
	targets := e.targetsFor(n, sides)
	out := make([]candidate, 0, len(targets))
	for _, t := range targets {
		if a, ok := e.candidateAt(n, sides, t, onlyInPlace); ok {
			out = append(out, a)
		}
	}
	slices.SortStableFunc(out, func(x, y candidate) int { return x.cost.Compare(y.cost) })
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
		canMove := e.CanPlace(sides[i][0].Keyset, t)
		for j, alt := range alts {
			m := e.moveTo(alt, sides[i][j], t)
			if n.intake != nil {
				m.cost = m.cost.Plus(n.intake(i, alt, m.cost.Total-alt.cost.Total))
			}
			if (m.stays || canMove && !onlyInPlace) && (a.moves[i].from == nil || m.cost.Compare(a.moves[i].cost) < 0) {
				a.moves[i] = m
			}
		}
		if a.moves[i].from == nil {
			return a, false
		}
		a.cost = a.cost.Plus(a.moves[i].cost)
	}
	return a, true
}

func (e *searcher) moveTo(from *alternative, s proof.Side, t proof.Target) move {
	m := move{from: from, side: s, route: e.BestRoute(s, t)}
	m.stays = m.route.Mapping.IsIdentity()
	if layout.IsDeferred(t.Layout) && t.Layout.Partitions() > 1 {
		m.stays = false
	}
	if e.DisableRelationships {
		m.stays = m.stays && (m.route.Kind == layout.Equal || s.Partitions == 1)
		if !m.stays {
			m.route = proof.RouteOf(e.AllToAll(s.Partitions, t.Layout.Partitions()))
		}
	}
	return e.priced(m, t)
}

// priced adds the cost of a move, and of running the node above on the partitions that it gives.
func (e *searcher) priced(m move, t proof.Target) move {
	from, r := m.from, cost.RouteOf(m.route.Mapping, m.route.Routed)
	if r.Stays, m.largest = m.stays, from.largest; !m.stays {
		if r.Routed > 0 {
			r.Largest = max(e.families.largest.Get(t.Layout), hottest(m.side, from, t))
		}
		m.largest = cost.Skew(r.Largest, r.Targets)
	}
	if !m.stays && r.Routed == 0 && from.IsPrunedToOne() { // it ran in one partition already
		m.cost, m.largest = from.cost.Plus(cost.Cost{Exchanges: 1, Channels: r.Channels}), 0
		return m
	}
	m.cost = from.cost.Plus(e.Model.Exchange(from.size(), r)).Plus(e.Model.Idle(from.rows(), r.Targets, m.largest))
	return m
}

// hottest is the share of the rows that have the most frequent value of a target's keys.
func hottest(s proof.Side, from *alternative, t proof.Target) float64 {
	var keys []plan.Expr
	for _, slot := range t.Keys {
		if !slot.IsConstant() {
			keys = append(keys, s.Exprs[slot.Position])
		}
	}
	if keys == nil {
		return 0
	}
	return from.estimate.HottestShare(keys)
}

// fits reports whether inputs meet a need as they are.
func (e *searcher) fits(n need, inputs []*alternative) bool {
	sides := make([]proof.Side, 0, 2)
	for i, alt := range inputs {
		if alt.Replicated {
			return true // only in a plan that came with its broadcast, which place then checks
		}
		sides = append(sides, e.side(n, i, alt))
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
	return slice.Map(inputs, func(alts []*alternative) *alternative { return alts[0] })
}

// withoutUndone leaves out each explicit repartition whose layout says nothing of the keys. Any candidate would
// move those rows again, and the layout that they had before may serve.
func (e *searcher) withoutUndone(n need) need {
	n.inputs = slices.Clone(n.inputs)
	for i, alts := range n.inputs {
		n.inputs[i] = slice.Map(alts, func(alt *alternative) *alternative {
			if alt.bypass == nil || alt.bypass.Partitions == 1 { // staying in one partition would lose the parallelism asked for
				return alt
			}
			if s := e.side(n, i, alt); len(s.Views) == 0 && !e.Colocated([]proof.Side{s}) {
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
			if direct := e.moveTo(b, e.side(n, i, b), a.target); direct.cost.Compare(m.cost) < 0 {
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
			for i := 0; n.intake != nil && i < len(cheapest); i++ {
				alt.charge(n.intake(i, cheapest[i], 0))
			}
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
		out = append(out, place(slice.Map(cheapest, func(input *alternative) *alternative {
			return e.gather(input, nil, operatorName(n.node)+" needs equal keys together, and no layout of its keys could be proven")
		})))
	}
	return out, candidates
}
