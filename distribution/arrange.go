package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A need is a node's joint requirement: rows with equal keys, from all of its inputs, in one partition.
type need struct {
	who    string // "the join", for reasons
	node   plan.Node
	inputs [][]*alternative
	// keys has each input's keys. The alternatives of an input share their facts, and so their keys.
	keys   []keyset
	wishes []wish
}

// A move takes one alternative of an input to a target.
type move struct {
	from  *alternative
	side  viewed
	route route
	stays bool
	cost  cost // of the alternative and the move
}

// An arrangement takes every input to one target, each in its cheapest way.
type arrangement struct {
	target target
	moves  []move
	cost   cost
}

func (e *enforcer) viewsFor(n need) [][]viewed {
	sides := make([][]viewed, len(n.inputs))
	for i, alts := range n.inputs {
		for _, alt := range alts {
			sides[i] = append(sides[i], e.view(side{alt.state, n.keys[i]}))
		}
	}
	return sides
}

// candidates lists the targets worth costing. Of two that cost the same, the earlier wins.
func (e *enforcer) candidates(n need, sides [][]viewed) targets {
	families, _ := e.hints.keyFamilies(n.node)
	cheapest := make([]viewed, len(sides))
	for i := range sides {
		cheapest[i] = sides[i][0]
	}
	cheapest = aligned(cheapest)
	list := e.ownTargets(nil, cheapest)
	if !e.DisableRelationships {
		list = e.commonTargets(list, cheapest, true)
	}
	hashed, canHash := e.invented(n.keys[0].exprs)
	if _, isUnion := n.node.(*plan.Union); canHash && !isUnion {
		list = e.addTarget(list, hashed)
	}
	// Gathering gives up all parallelism, so it is tried only where an input has none, or nothing else will do.
	if !canHash || slices.ContainsFunc(cheapest, func(s viewed) bool { return s.partitions == 1 }) ||
		!slices.ContainsFunc(cheapest, func(s viewed) bool { return !s.isPrunedToOne() }) {
		list = append(list, target{layout: layout.Single{}})
	}
	list = e.wishedTargets(list, families, n.wishes)
	list = e.wishedTargets(list, families, e.hints.tableWishes(families))
	for _, alts := range sides {
		list = e.ownTargets(list, alts[1:])
		if len(list) > 3*mostOwnTargets {
			break
		}
	}
	return list
}

// arrangements costs every candidate, and returns the cheapest few and those wished for most nearly.
// With onlyInPlace, it returns only those that add no exchange.
func (e *enforcer) arrangements(n need, onlyInPlace bool) []arrangement {
	if onlyInPlace && !slices.ContainsFunc(n.inputs, func(alts []*alternative) bool { return len(alts) > 1 }) {
		return nil
	}
	sides := e.viewsFor(n)
	var out []arrangement
	for _, t := range e.candidates(n, sides) {
		if a, ok := e.arrange(n, sides, t, onlyInPlace); ok {
			out = append(out, a)
		}
	}
	slices.SortStableFunc(out, func(x, y arrangement) int { return x.cost.compare(y.cost) })
	const room = mostAlternatives - 1 // one is for a broadcast, or for the inputs as they are
	if len(out) <= room {
		return out
	}
	families, _ := e.hints.keyFamilies(n.node)
	wished := e.wishedTargets(nil, families, slices.Concat(n.wishes[:min(len(n.wishes), 2)], e.hints.tableWishes(families)))
	wished = wished[:min(len(wished), room-2)]
	spare := room - len(wished)
	return slices.DeleteFunc(out, func(a arrangement) bool {
		if slices.ContainsFunc(wished, func(t target) bool { return e.sameTarget(t, a.target) }) {
			return false
		}
		spare--
		return spare < 0
	})
}

func (e *enforcer) arrange(n need, sides [][]viewed, t target, onlyInPlace bool) (arrangement, bool) {
	a := arrangement{target: t, moves: make([]move, len(sides))}
	for i, alts := range n.inputs {
		_, canMove := n.keys[i].partitioning(t)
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

func (e *enforcer) moveTo(from *alternative, s viewed, t target) move {
	m := move{from: from, side: s, route: e.bestRoute(s, t)}
	m.stays = m.route.mapping.IsIdentity()
	if _, sampled := t.layout.(*layout.Sampled); sampled && t.layout.Partitions() > 1 {
		m.stays = false
	}
	if e.DisableRelationships {
		m.stays = m.stays && (m.route.kind == layout.Equal || s.partitions == 1)
		if !m.stays {
			m.route = routeOf(layout.AllToAll(s.partitions, t.layout.Partitions()))
		}
	}
	m.cost = from.cost.plus(e.routeCost(from, m.route, m.stays))
	return m
}

// fits reports whether inputs meet a need as they are.
func (e *enforcer) fits(n need, inputs []*alternative) bool {
	sides := make([]side, len(inputs))
	for i, alt := range inputs {
		if alt.replicated {
			return true // only in a plan that came with its broadcast, which place then checks
		}
		sides[i] = side{alt.state, n.keys[i]}
	}
	if !e.DisableRelationships || len(sides) == 1 {
		return e.colocated(sides)
	}
	viewed := e.viewAll(sides)
	return slices.ContainsFunc(append(e.ownTargets(nil, viewed), target{layout: layout.Single{}}), func(t target) bool {
		for i, alt := range inputs {
			if !e.moveTo(alt, viewed[i], t).stays {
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
func (e *enforcer) inPlace(alt *alternative, inputs ...*alternative) *alternative {
	for i := 0; alt != nil && i < len(inputs); i++ {
		alt.cost = alt.cost.plus(e.idle(inputs[i].rows, inputs[i].partitions, 0))
	}
	return alt
}

// withoutUndone leaves out each explicit repartition whose layout says nothing of the keys. Any arrangement would
// move those rows again, and the layout that they had before may serve.
func (e *enforcer) withoutUndone(n need) need {
	n.inputs = slices.Clone(n.inputs)
	for i, alts := range n.inputs {
		n.inputs[i] = each(alts, func(alt *alternative) *alternative {
			if alt.bypass == nil || alt.bypass.partitions == 1 { // staying in one partition would lose the parallelism asked for
				return alt
			}
			if s := (side{alt.state, n.keys[i]}); len(e.viewsOf(s)) == 0 && !e.colocated([]side{s}) {
				return alt.bypass
			}
			return alt
		})
	}
	return n
}

// carryOut adds an arrangement's exchanges. keep gives the order, if any, that an input's exchange must preserve.
// It returns nil if one of them cannot be verified.
func (e *enforcer) carryOut(n need, a arrangement, keep func(input int, from *alternative) []plan.SortKey) []*alternative {
	inputs := make([]*alternative, len(a.moves))
	for i, m := range a.moves {
		// A repartition that this exchange would undo is left out. The choice was costed with it, so that it is
		// never dropped only to save its own cost.
		if b := m.from.bypass; b != nil && !m.stays {
			if direct := e.moveTo(b, e.view(side{b.state, n.keys[i]}), a.target); direct.cost.compare(m.cost) < 0 {
				direct.cost = m.cost
				m = direct
			}
		}
		var order []plan.SortKey
		if keep != nil {
			order = keep(i, m.from)
		}
		if inputs[i] = e.exchange(n.who, m, a.target, order); inputs[i] == nil {
			return nil
		}
	}
	return inputs
}

// satisfy returns the ways to run a node on inputs that meet its need. When the cheapest inputs already do,
// no exchange is added here: a node above can still add one, and then moves this node's output only once.
func (e *enforcer) satisfy(n need, keep func(int, *alternative) []plan.SortKey, place func([]*alternative) *alternative) ([]*alternative, []arrangement) {
	var out []*alternative
	cheapest := cheapestOf(n.inputs)
	if e.fits(n, cheapest) {
		if alt := e.inPlace(place(cheapest), cheapest...); alt != nil {
			out = append(out, alt)
		}
	}
	fitted := len(out) > 0
	arrangements := e.arrangements(n, fitted)
	for _, a := range arrangements {
		if fitted && slices.EqualFunc(a.moves, cheapest, func(m move, alt *alternative) bool { return m.from == alt }) {
			continue
		}
		if inputs := e.carryOut(n, a, keep); inputs != nil {
			out = append(out, place(inputs))
		}
	}
	if fitted {
		return out, nil
	}
	if !slices.ContainsFunc(out, func(alt *alternative) bool { return alt != nil }) {
		// Nothing could be verified. One partition always can.
		out = append(out, place(each(cheapest, func(input *alternative) *alternative {
			return e.gather(input, nil, n.who+" needs equal keys together, and no layout of its keys could be proven")
		})))
	}
	return out, arrangements
}
