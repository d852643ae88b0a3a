package joingraph

import (
	"math/bits"
	"slices"
)

// A Pair is two connected sets of inputs that are neighbors, as bit masks.
type Pair [2]uint64

// Pairs lists every pair once, each after all those that make up either of its sets. This is DPccp (Moerkotte and
// Neumann, 2006). It gives up if there are more than most.
func (g *Graph) Pairs(most int) ([]Pair, bool) {
	if len(g.Inputs) > 64 {
		return nil, false
	}
	var pairs []Pair
	for i := len(g.Inputs) - 1; i >= 0; i-- {
		// Each set is grown from its lowest input, and its partner from a higher one.
		start := uint64(1) << i
		upTo := start | (start - 1)
		complete := g.grow(start, upTo, func(set uint64) bool {
			next := g.neighborsOf(set) &^ upTo
			for rest := next; rest != 0; rest &= rest - 1 {
				first := rest & -rest
				if !g.grow(first, set|upTo|next&(first|(first-1)), func(partner uint64) bool {
					pairs = append(pairs, Pair{set, partner})
					return len(pairs) <= most
				}) {
					return false
				}
			}
			return true
		})
		if !complete {
			return nil, false
		}
	}
	slices.SortStableFunc(pairs, func(x, y Pair) int { return bits.OnesCount64(x[0]|x[1]) - bits.OnesCount64(y[0]|y[1]) })
	return pairs, true
}

// grow visits a set, and each connected set that adds to it only inputs that are not excluded, until visit returns false.
func (g *Graph) grow(set, excluded uint64, visit func(uint64) bool) bool {
	if !visit(set) {
		return false
	}
	next := g.neighborsOf(set) &^ excluded
	for added := next & -next; added != 0; added = (added - next) & next {
		if !g.grow(set|added, excluded|next, visit) {
			return false
		}
	}
	return true
}

func (g *Graph) neighborsOf(set uint64) (neighbors uint64) {
	for rest := set; rest != 0; rest &= rest - 1 {
		neighbors |= g.neighbors[bits.TrailingZeros64(rest)][0]
	}
	return neighbors &^ set
}
