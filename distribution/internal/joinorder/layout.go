package joinorder

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A claim is a layout on classes, interned.
type claim struct {
	Layout
	id     int
	routes []*cost.Route // by the target's id, as they are asked for
}

type claimKey struct {
	layout  layout.Layout
	classes uint64
}

// hashWith may collide, at worst for the price of a poor plan.
func hashWith(h uint64, c *joingraph.Class) uint64 { return h*1_000_003 + uint64(c.ID+1) }

func (s *search) claimOf(l Layout) *claim {
	key := claimKey{layout: l.Layout}
	for _, c := range l.Keys {
		key.classes = hashWith(key.classes, c)
	}
	if s.claims[key] == nil {
		s.claims[key] = &claim{Layout: l, id: len(s.claims)}
	}
	return s.claims[key]
}

// A target is a layout at which a join may run, as it is stated for each side.
type target struct {
	Target
	sides [2]*claim
	both  []*claim
}

func (s *search) targetsOf(keys []joingraph.Key) []*target {
	const mostTargets = 63
	var id uint64
	for _, k := range keys {
		id = hashWith(hashWith(id, k.Left.Class), k.Right.Class)
	}
	// The count tells apart keys whose hashes collide, so that a target's positions are always there.
	id = id<<8 | uint64(len(keys)%256)
	if known := s.targets[id]; known != nil {
		return known
	}
	proposed := s.Targets(keys)
	var out []*target
	for _, t := range append(proposed[:min(len(proposed), mostTargets)], Target{Target: proof.Target{Layout: layout.Single{}}}) {
		next := &target{Target: t}
		sides := [2]Layout{{Layout: t.Layout}, {Layout: t.Layout}}
		for _, slot := range t.Keys {
			k := keys[slot.Position]
			sides[0].Keys, sides[1].Keys = append(sides[0].Keys, k.Left.Class), append(sides[1].Keys, k.Right.Class)
		}
		if next.sides = [2]*claim{s.claimOf(sides[0]), s.claimOf(sides[1])}; len(t.Keys) > 0 {
			next.both = slices.Compact([]*claim{next.sides[0], next.sides[1]})
		}
		out = append(out, next)
	}
	s.targets[id] = out
	return out
}

// route returns the best way from a plan's partitions to a layout.
func (s *search) route(p *Plan, to *claim) cost.Route {
	n := to.Layout.Layout.Partitions()
	best := cost.Route{Targets: n, Channels: p.Partitions * n, Routed: 1}
	if n == 1 {
		best.Stays, best.Routed = p.Partitions == 1, 0
		return best
	}
	for _, from := range p.claims {
		if from.Keys[0] != to.Keys[0] {
			continue
		}
		if to.id >= len(from.routes) {
			from.routes = append(from.routes, make([]*cost.Route, to.id+1-len(from.routes))...)
		}
		if from.routes[to.id] == nil {
			shared := 1
			for shared < min(len(from.Keys), len(to.Keys)) && from.Keys[shared] == to.Keys[shared] {
				shared++
			}
			r := s.Relate(from.Layout.Layout, to.Layout.Layout, shared)
			// A layout of only some of the partitions, or of one field of a product, still has to be grouped.
			r.Stays = r.Stays && from.Layout.Layout.Partitions() == p.Partitions
			from.routes[to.id] = &r
		}
		if r := from.routes[to.id]; r.Stays || !best.Stays && (r.Routed < best.Routed || r.Routed == best.Routed && r.Channels < best.Channels) {
			best = *r
		}
	}
	return best
}
