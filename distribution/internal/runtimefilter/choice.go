package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// reach bounds the sites that are looked at on each side of a join.
	reach = 200
	// mostKept is the largest share of rows that a filter may be expected to pass.
	mostKept = 0.85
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
	p.steps -= len(all)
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

// best returns the filter in a direction that gains most. If none gains, it may return a cheap one that drops many rows.
func (p *placer) best(d *direction) (best *choice) {
	receivers, limited := p.stops(d.join, d.side), stopsEarly(d.join)
	for _, from := range p.stops(d.join, 1-d.side) {
		if !p.maySend(from) || limited && !isHeld(from.site, d.join) {
			continue
		}
		p.marks++
		p.markNeeded(from.site)
		for _, keys := range from.keySets() {
			for _, to := range receivers {
				if !p.mayReceive(to, keys) || slices.ContainsFunc(to.below, func(lower *stop) bool { return p.mayReceive(lower, keys) }) {
					continue
				}
				if c := p.weigh(d.join, from, to, keys); c != nil && (best == nil || c.gain > best.gain) {
					best = c
				}
			}
		}
	}
	return best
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

// joinKeys pairs some keys of two stops.
func joinKeys(join *site, left, right *stop, keys []int) []plan.JoinKey {
	pairs := make([]plan.JoinKey, len(keys))
	for i, k := range keys {
		pairs[i] = plan.JoinKey{Left: left.keys[k], Right: right.keys[k], NullsMatch: join.node.(*plan.HashJoin).Spec().Keys[k].NullsMatch}
	}
	return pairs
}

// weigh returns nil for a filter that is of no use.
func (p *placer) weigh(join *site, from, to *stop, keys []int) *choice {
	// Filters that are applied together go in the order in which they were chosen, which is best first.
	for to.above != nil && to.above.choice != nil && to.above.parent.mark != p.marks {
		to = to.above
	}
	c := &choice{join: join, sender: from.site, receiver: to.site, keys: joinKeys(join, to, from, keys)}
	sent := p.relation(from.site)
	kept := p.matched(to.site, sent, c.keys)
	if kept > mostKept || to.replicated() || c.repeats() {
		return nil
	}
	if send, ok := from.node.(*plan.SendFilter); ok && len(from.awaited) > 0 {
		other := from.awaited[0].choice
		c.reusesSender = other.join == join && slices.EqualFunc(send.Spec().Keys, sidesOf(c.keys, 1), plan.Equal) &&
			slices.EqualFunc(other.keys, c.keys, func(a, b plan.JoinKey) bool { return a.NullsMatch == b.NullsMatch })
	}
	p.chooseDelivery(c)
	c.spec.Steady = to.fragile
	cost, falsePositives := p.cost(c)
	saving := 0.0
	dropped := (1 - kept) * (1 - falsePositives)
	if _, scans := bottom(to.site).node.(*plan.Scan); scans {
		saving = dropped * p.relation(to.site).Rows * decodeWork * float64(len(to.node.Columns())-1)
	}
	for at := to; ; at = at.above {
		rows, consumer := p.relation(at.site).Rows, at.parent
		moved := movedPerRow(consumer.node, p.workers) * rows * dropped
		if moved > 0 {
			saving += moved * rowCost(p.relation(at.site).Width(at.node.Columns()))
			c.savesMoves = c.savesMoves || moved >= 1
		}
		saving += dropped * rows * workPerRow(consumer.node, at.position())
		if at.above == nil {
			break
		}
		if _, unites := consumer.node.(*plan.Union); unites {
			dropped *= share(rows, p.relation(consumer).Rows)
		} else if at.above.testsAny(keys) {
			dropped = min(dropped, 1-p.matched(consumer, sent, joinKeys(join, at.above, from, keys)))
		}
	}
	if c.gain = saving - cost - filterOverhead; c.gain <= 0 && (kept > mostKeptToEnable || cost > mostCostToEnable) {
		return nil
	}
	return c
}

// testsAny reports whether a join or a receiver tests one of some keys, and so may drop the rows that a filter would.
func (s *stop) testsAny(keys []int) bool {
	return slices.ContainsFunc(keys, func(k int) bool {
		if apply, ok := s.node.(*plan.ApplyFilter); ok {
			return slices.ContainsFunc(apply.Spec().Keys, func(e plan.Expr) bool { return plan.Equal(e, s.keys[k]) })
		}
		return len(s.below) == 2 && s.below[0].keys[k] != nil && s.below[1].keys[k] != nil
	})
}

// A match is the estimates of the two sides of one key, which outlive the relations that have them.
type match struct {
	receiver, sender *estimate.Column
	nullsMatch       bool
}

// matched is the share of a site's rows that have a match among some that are sent.
func (p *placer) matched(s *site, sent *estimate.Relation, keys []plan.JoinKey) float64 {
	p.steps--
	rows := p.relation(s)
	if len(keys) > 1 {
		return estimate.Matched(rows, sent, keys)
	}
	m := match{rows.Column(keys[0].Left), sent.Column(keys[0].Right), keys[0].NullsMatch}
	if _, known := p.matches[m]; !known {
		p.matches[m] = estimate.Matched(rows, sent, keys)
	}
	return p.matches[m]
}

// bottom returns the site below a run of receivers.
func bottom(s *site) *site {
	for s.choice != nil {
		s = s.inputs[0]
	}
	return s
}

// repeats reports whether the join has a filter on these keys at this place already.
func (c *choice) repeats() bool {
	for s := c.receiver; s.choice != nil; s = s.inputs[0] {
		if s.choice.join == c.join && !slices.ContainsFunc(c.keys, func(key plan.JoinKey) bool {
			return !slices.ContainsFunc(s.choice.keys, func(other plan.JoinKey) bool { return plan.Equal(key.Left, other.Left) })
		}) {
			return true
		}
	}
	return false
}

func (p *placer) chooseDelivery(c *choice) {
	if c.spec.Senders = colocated(c.sender, c.receiver, c.join, p.workers); c.spec.Senders != nil {
		c.delivery = Colocated
		return
	}
	var nullsMatch []bool
	for _, key := range c.keys {
		nullsMatch = append(nullsMatch, key.NullsMatch)
	}
	if slices, ok := slicing(c.receiver, sidesOf(c.keys, 0), sidesOf(c.keys, 1), nullsMatch); ok {
		c.spec.Slices, c.delivery = slices, Sliced
	}
}
