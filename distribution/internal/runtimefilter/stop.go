package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A stop is a site on a trail. Filters leave keys and partitions as they are, so only a stop's neighbors and its
// estimates change while they are placed, and the rest is worked out once.
type stop struct {
	*site
	trail
	above *stop
	below []*stop
	sends []sending
	pairs *pair // in which it receives
}

// offTrail stands for the stop at a site that a join's keys do not reach.
var offTrail = new(stop)

// stops lists, from the top down, the sites to which the keys of one side of a join can be followed. It appends to all, which is empty.
func (p *placer) stops(all []*stop, join *site, side int) []*stop {
	all = append(all, stopBelow(join, nil, join.inputs[side]))
	for next := 0; next < len(all); next++ {
		at, first := all[next], len(all)
		for i := 0; i < len(at.inputs) && first < reach; i++ {
			if below := stopBelow(join, at, at.inputs[i]); below != offTrail {
				all = append(all, below)
			}
		}
		at.below = all[first:]
	}
	p.steps -= slowSteps * len(all)
	return all
}

// stopBelow returns the stop of a join at one input of another stop, or of the join itself if that is nil.
func stopBelow(join *site, above *stop, s *site) *stop {
	between := s.joins - join.joins - 1
	if s.stops == nil {
		s.stops = make([]*stop, 0, min(s.joins, 8))
	}
	for len(s.stops) <= between {
		s.stops = append(s.stops, nil)
	}
	if s.stops[between] == nil {
		if above == nil {
			s.stops[between] = &stop{site: s, trail: trailFrom(join.node.(*plan.HashJoin), s.position())}
		} else if t, ok := above.into(above.site, s.position()); ok {
			s.stops[between] = &stop{site: s, trail: t}
		} else {
			s.stops[between] = offTrail
		}
	}
	found := s.stops[between]
	if found != offTrail {
		found.above = above
	}
	return found
}

func (s *stop) has(keys []int) bool {
	return !slices.ContainsFunc(keys, func(k int) bool { return s.keys[k] == nil })
}

// A sending is some keys that a stop could send.
type sending struct {
	from  *stop
	keys  []int
	exprs []plan.Expr
	// values counts the distinct keys in the estimate seen.
	values float64
	seen   *estimate.Relation
	// clustered says that each key is in only one partition.
	clustered, knowsClustered bool
}

var onlyKey = []int{0}

// sendings lists the sets of keys that a stop could send: each alone, and all that it has.
func (s *stop) sendings() []sending {
	if s.sends != nil {
		return s.sends
	}
	all := sending{from: s, keys: onlyKey, exprs: s.keys}
	if len(s.keys) > 1 || s.keys[0] == nil {
		all.keys, all.exprs = nil, nil
		for k, key := range s.keys {
			if key != nil {
				all.keys, all.exprs = append(all.keys, k), append(all.exprs, key)
			}
		}
	}
	if n := len(all.keys); n > 1 && n <= mostSingleKeys {
		for i := range n {
			s.sends = append(s.sends, sending{from: s, keys: all.keys[i : i+1], exprs: all.exprs[i : i+1]})
		}
	}
	if len(all.keys) > 0 {
		s.sends = append(s.sends, all)
	}
	return s.sends
}

// distinct counts the keys among some rows of the sender.
func (s *sending) distinct(sent *estimate.Relation) float64 {
	if s.seen != sent {
		s.values, s.seen = sent.Groups(s.exprs), sent
	}
	return s.values
}

func (s *sending) isClustered() bool {
	if !s.knowsClustered {
		_, s.clustered = slicing(s.from.site, s.exprs, s.exprs, nil)
		s.knowsClustered = true
	}
	return s.clustered
}

// A pair is a sending, and a stop that could receive it.
type pair struct {
	sending *sending
	to      *stop
	// keys have the receiver's on the left, and the sender's on the right.
	keys []plan.JoinKey
	// matched is the share of the receiver's rows that have a match, by the two estimates seen.
	matched float64
	seen    [2]*estimate.Relation
	// route is nil until a filter between them is priced.
	route *route
	next  *pair // of the same receiver
}

func (s *stop) pairWith(send *sending, join *site) *pair {
	for known := s.pairs; known != nil; known = known.next {
		if known.sending == send {
			return known
		}
	}
	keys := make([]plan.JoinKey, len(send.keys))
	for i, k := range send.keys {
		keys[i] = plan.JoinKey{Left: s.keys[k], Right: send.exprs[i], NullsMatch: join.node.(*plan.HashJoin).Spec().Keys[k].NullsMatch}
	}
	s.pairs = &pair{sending: send, to: s, keys: keys, next: s.pairs}
	return s.pairs
}
