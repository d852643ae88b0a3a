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
	*pair
	// reusesSender says that the sender is a SendFilter of these keys already, and not the site to put one above.
	reusesSender bool
	// gain is what it saves less what it costs, and savesMoves whether any of the saving is in rows moved.
	gain       float64
	savesMoves bool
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
	p.receiving = p.stops(p.receiving[:0], d.join, d.side)
	receivers, limited := make([]*stop, 0, 32), stopsEarly(d.join)
	for _, to := range p.receiving {
		if p.relation(to.site).Rows >= leastRows {
			receivers = append(receivers, to)
		}
	}
	if len(receivers) == 0 {
		return nil
	}
	offers, serves := make([]offer, 0, 8), false
	p.sending = p.stops(p.sending[:0], d.join, 1-d.side)
	for _, from := range p.sending {
		if !p.maySend(from) || limited && !isHeld(from.site, d.join) {
			continue
		}
		p.marks++
		p.markNeeded(from.site)
		for i := range from.sendings() {
			send := &from.sends[i]
			keys, o := send.keys, p.offer(send, receivers)
			if o.isOutdoneBy(offers) {
				continue
			}
			// The topmost sender has the fewest keys, so where it is of no use none is.
			offers = append(offers, o)
			own, top := &offers[len(offers)-1], &offers[slices.IndexFunc(offers, func(other offer) bool { return slices.Equal(other.keys, keys) })]
			for _, to := range receivers {
				if !p.mayReceive(to, keys) || slices.Contains(top.useless, to) ||
					slices.ContainsFunc(to.below, func(lower *stop) bool { return p.mayReceive(lower, keys) }) {
					continue
				}
				c, useful := p.weigh(d.join, send, to)
				if serves = serves || useful; !useful {
					own.useless = append(own.useless, to)
				} else if c != nil && (best == nil || c.gain > best.gain) {
					best = c
				}
			}
		}
		// A sender of the only key that could have served every receiver leaves nothing for those below it to try.
		if !serves && len(from.keys) == 1 && len(offers) == 1 && offers[0].blocked == 0 {
			break
		}
	}
	return best
}

func (p *placer) offer(send *sending, receivers []*stop) offer {
	sent := p.relation(send.from.site)
	o := offer{keys: send.keys, values: send.distinct(sent), rows: sent.Rows}
	for _, to := range receivers {
		if to.parent.mark == p.marks {
			o.blocked++
		}
	}
	return o
}

func (o *offer) isOutdoneBy(others []offer) bool {
	const clearly = 1.2
	for i := range others {
		if other := &others[i]; clearly*other.values < o.values && other.blocked <= o.blocked && other.rows <= o.rows && slices.Equal(o.keys, other.keys) {
			return true
		}
	}
	return false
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
	for _, input := range s.inputs {
		p.markNeeded(input)
	}
	if s.awaits != nil {
		p.markNeeded(s.awaits)
	}
}

// mayReceive refuses a site above which a receiver would hold up the sender that is marked.
func (p *placer) mayReceive(s *stop, keys []int) bool {
	return s.has(keys) && s.parent.mark != p.marks
}
