package joinorder

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A claim is a layout on classes, interned.
type claim struct {
	Layout
	partitions int
	routes     smallmap.Map[*claim, cost.Route] // by the target, as they are asked for
}

type claimKey struct {
	classes uint64
	layout  layout.Layout
}

// hashWith may collide, at worst for the price of a poor plan.
func hashWith(h uint64, c *joingraph.Class) uint64 { return h*1_000_003 + uint64(c.ID+1) }

func (s *search) claimOf(l Layout) *claim {
	key := claimKey{layout: l.Layout}
	for _, c := range l.Keys {
		key.classes = hashWith(key.classes, c)
	}
	c := s.claims.Get(key)
	if c == nil {
		c = &claim{Layout: l, partitions: l.Layout.Partitions()}
		c.Keys = slices.Clone(l.Keys)
		s.claims.Set(key, c)
	}
	return c
}

// A target is a layout at which a join may run, as it is stated for each side.
type target struct {
	Target
	sides [2]*claim
	both  []*claim
}

func (s *search) targetsOf(keys []joingraph.Key) []target {
	const mostTargets = 63
	var id uint64
	for _, k := range keys {
		id = hashWith(hashWith(id, k.Left.Class), k.Right.Class)
	}
	// The count tells apart keys whose hashes collide, so that a target's positions are always there.
	id = id<<8 | uint64(len(keys)%256)
	if known := s.targets.Get(id); known != nil {
		return known
	}
	proposed := s.Targets(keys)
	proposed = append(proposed[:min(len(proposed), mostTargets)], Target{Target: proof.Target{Layout: layout.Single{}}})
	out, classes := make([]target, len(proposed)), make([]*joingraph.Class, 0, 4)
	for i, t := range proposed {
		next := &out[i]
		for side := range next.sides {
			classes = classes[:0]
			for _, slot := range t.Keys {
				classes = append(classes, sideOf(keys[slot.Position], side).Class)
			}
			next.sides[side] = s.claimOf(Layout{Layout: t.Layout, Keys: classes})
		}
		if next.Target = t; len(t.Keys) > 0 {
			if next.both = next.sides[:]; next.sides[0] == next.sides[1] {
				next.both = next.sides[:1]
			}
		}
	}
	s.targets.Set(id, out)
	return out
}

// route returns the best way from a plan's partitions to a layout.
func (s *search) route(p *Plan, to *claim) cost.Route {
	n := to.partitions
	best := cost.Route{Targets: n, Channels: p.Partitions * n, Routed: 1}
	if n == 1 {
		best.Stays, best.Routed = p.Partitions == 1, 0
		return best
	}
	for _, from := range p.claims {
		if from.Keys[0] != to.Keys[0] {
			continue
		}
		r, known := from.routes.Lookup(to)
		if !known {
			shared := 1
			for shared < min(len(from.Keys), len(to.Keys)) && from.Keys[shared] == to.Keys[shared] {
				shared++
			}
			r = s.Relate(from.Layout.Layout, to.Layout.Layout, shared)
			// A layout of only some of the partitions, or of one field of a product, still has to be grouped.
			r.Stays = r.Stays && from.partitions == p.Partitions
			from.routes.Set(to, r)
		}
		if r.Stays || !best.Stays && (r.Routed < best.Routed || r.Routed == best.Routed && r.Channels < best.Channels) {
			best = r
		}
	}
	return best
}
