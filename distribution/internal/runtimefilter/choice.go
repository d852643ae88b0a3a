package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// reach bounds the sites that are looked at on each side of a join.
	reach = 200
	// mostKept is the largest share of rows that a filter may be expected to pass.
	// Where the counts of keys are only guessed, it is mostKeptOnAGuess.
	mostKept, mostKeptOnAGuess = 0.85, 0.5
	// leastRows is the fewest that are worth a filter, even for the sake of another.
	leastRows = 4
	// mostSingleKeys is the most keys that a join may have for each to be tried alone.
	mostSingleKeys = 4
)

// A choice is one way to filter one side of a join.
type choice struct {
	join, sender, receiver *site
	// keys have the receiver's on the left, and the sender's on the right.
	keys []plan.JoinKey
	// reusesSender says that the sender is a SendFilter of these keys already, and not the site to put one above.
	reusesSender bool
	spec         plan.ApplySpec
	delivery     Delivery
	// gain is what it saves less what it costs, and savesMoves whether any of the saving is in rows moved.
	gain       float64
	savesMoves bool
}

// A stop is a site on a trail.
type stop struct {
	*site
	trail
	above *stop
	below []*stop
}

// stops lists, from the top down, the sites to which the keys of one side of a join can be followed.
func (p *placer) stops(join *site, side int) []*stop {
	all := []*stop{{site: join.inputs[side], trail: trailFrom(join.node.(*plan.HashJoin), side)}}
	for next := 0; next < len(all) && len(all) < reach; next++ {
		at := all[next]
		for i, input := range at.inputs {
			if t, ok := at.into(at.node, i); ok {
				at.below = append(at.below, &stop{site: input, trail: t, above: at})
			}
		}
		all = append(all, at.below...)
	}
	p.steps -= slowSteps * len(all)
	return all
}

func (s *stop) has(keys []int) bool {
	return !slices.ContainsFunc(keys, func(k int) bool { return s.keys[k] == nil })
}

// keySets lists the sets of keys that a stop could send: all that it has, and each alone.
func (s *stop) keySets() (sets [][]int) {
	var all []int
	for k, key := range s.keys {
		if key != nil {
			all = append(all, k)
		}
	}
	if len(all) > 1 && len(all) <= mostSingleKeys {
		sets = slices.Collect(slices.Chunk(all, 1))
	}
	if len(all) > 0 {
		sets = append(sets, all)
	}
	return sets
}

// An offer is a sender of some keys that has been tried, with how many receivers it could not serve.
type offer struct {
	keys         []int
	values, rows float64
	blocked      int
	// useless has the receivers whose rows nearly all match.
	useless []*stop
}

// best returns the filter in a direction that gains most. If none gains, it may return a cheap one that drops many rows.
func (p *placer) best(d *direction) (best *choice) {
	receivers, limited := p.stops(d.join, d.side), stopsEarly(d.join)
	receivers = slices.DeleteFunc(receivers, func(to *stop) bool { return p.relation(to.site).Rows < leastRows })
	if len(receivers) == 0 {
		return nil
	}
	var offers []*offer
	for _, from := range p.stops(d.join, 1-d.side) {
		if !p.maySend(from) || limited && !isHeld(from.site, d.join) {
			continue
		}
		p.marks++
		p.markNeeded(from.site)
		for _, keys := range from.keySets() {
			o := p.offer(from, keys, receivers)
			if slices.ContainsFunc(offers, o.isOutdoneBy) {
				continue
			}
			// The topmost sender has the fewest keys, so where it is of no use none is.
			offers = append(offers, o)
			top := offers[slices.IndexFunc(offers, func(other *offer) bool { return slices.Equal(other.keys, keys) })]
			for _, to := range receivers {
				if !p.mayReceive(to, keys) || slices.Contains(top.useless, to) ||
					slices.ContainsFunc(to.below, func(lower *stop) bool { return p.mayReceive(lower, keys) }) {
					continue
				}
				c, useful := p.weigh(d.join, from, to, keys)
				if !useful {
					o.useless = append(o.useless, to)
				} else if c != nil && (best == nil || c.gain > best.gain) {
					best = c
				}
			}
		}
	}
	return best
}

func (p *placer) offer(from *stop, keys []int, receivers []*stop) *offer {
	exprs := make([]plan.Expr, len(keys))
	for i, k := range keys {
		exprs[i] = from.keys[k]
	}
	sent := p.relation(from.site)
	o := &offer{keys: keys, values: sent.Groups(exprs), rows: sent.Rows}
	for _, to := range receivers {
		if to.parent.mark == p.marks {
			o.blocked++
		}
	}
	return o
}

func (o *offer) isOutdoneBy(other *offer) bool {
	const clearly = 1.2
	return slices.Equal(o.keys, other.keys) && other.blocked <= o.blocked && other.rows <= o.rows && clearly*other.values < o.values
}

// stopsEarly reports whether a limit may close a site before it has given all its rows. A sender that is read
// ahead would then do work that nobody needs.
func stopsEarly(s *site) bool {
	for range reach {
		if s.parent == nil {
			break
		}
		switch n := s.parent.node.(type) {
		case *plan.Limit, *plan.PartitionLimit:
			return true
		case *plan.HashAggregate, *plan.PartitionSort:
			return false
		case *plan.HashJoin:
			if n.Spec().BuildLeft == (s.position() == 0) {
				return false
			}
		}
		s = s.parent
	}
	return false
}

// maySend passes over a site that only hands its rows to one that could send the same keys from the same partitions.
func (p *placer) maySend(s *stop) bool {
	if s.forked || s.replicated() {
		return false
	}
	if _, sends := s.node.(*plan.SendFilter); sends || s.above == nil {
		return true
	}
	switch s.above.node.(type) {
	case *plan.Project, *plan.PartitionSort:
		return s.above.replicated()
	case *plan.SendFilter:
		return false
	}
	return true
}

// markNeeded marks the sites whose rows a site waits for.
func (p *placer) markNeeded(s *site) {
	if s.mark == p.marks {
		return
	}
	s.mark, p.steps = p.marks, p.steps-1
	for _, needed := range s.needs() {
		p.markNeeded(needed)
	}
}

// mayReceive refuses a site above which a receiver would hold up the sender that is marked.
func (p *placer) mayReceive(s *stop, keys []int) bool {
	return s.has(keys) && s.parent.mark != p.marks
}
