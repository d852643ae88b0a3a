package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinKeys pairs some keys of two stops.
func joinKeys(join *site, left, right *stop, keys []int) []plan.JoinKey {
	pairs := make([]plan.JoinKey, len(keys))
	for i, k := range keys {
		pairs[i] = plan.JoinKey{Left: left.keys[k], Right: right.keys[k], NullsMatch: join.node.(*plan.HashJoin).Spec().Keys[k].NullsMatch}
	}
	return pairs
}

// weigh returns nil for a filter that is not worth having, and says whether it would at least drop rows.
func (p *placer) weigh(join *site, from, to *stop, keys []int) (_ *choice, useful bool) {
	// Filters that are applied together go in the order in which they were chosen, which is best first.
	for to.above != nil && to.above.choice != nil && to.above.parent.mark != p.marks {
		to = to.above
	}
	c := &choice{join: join, sender: from.site, receiver: to.site, keys: joinKeys(join, to, from, keys)}
	sent := p.relation(from.site)
	if to.replicated() || c.repeats() {
		return nil, false
	}
	kept := p.matched(to.site, sent, c.keys)
	if kept > mostKept || kept > mostKeptOnAGuess && !p.known(c) {
		return nil, kept <= mostKept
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
		return nil, true
	}
	return c, true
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
	p.steps -= slowSteps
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

func (p *placer) known(c *choice) bool {
	return !slices.ContainsFunc(c.keys, func(key plan.JoinKey) bool {
		return !p.relation(c.receiver).Column(key.Left).Known() || !p.relation(c.sender).Column(key.Right).Known()
	})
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
	// Each receiver of slices asks every sender.
	const mostPairs = 1 << 22
	if plan.Partitions(c.sender.node)*plan.Partitions(c.receiver.node) > mostPairs {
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
