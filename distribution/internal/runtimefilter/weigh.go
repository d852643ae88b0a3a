package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// weigh returns nil for a filter that is not worth having, and says whether it would at least drop rows.
func (p *placer) weigh(join *site, send *sending, to *stop) (_ *choice, useful bool) {
	from, keys := send.from, send.keys
	// Filters that are applied together go in the order in which they were chosen, which is best first.
	for to.above != nil && to.above.choice != nil && to.above.parent.mark != p.marks {
		to = to.above
	}
	c := &choice{join: join, sender: from.site, receiver: to.site, pair: to.pairWith(send, join)}
	if to.replicated() || c.repeats() {
		return nil, false
	}
	kept := p.matched(c.pair)
	if kept > mostKept || kept > mostKeptOnAGuess && !p.known(c) {
		return nil, kept <= mostKept
	}
	if sender, ok := from.node.(*plan.SendFilter); ok && len(from.awaited) > 0 {
		other := from.awaited[0].choice
		c.reusesSender = other.join == join && slices.EqualFunc(sender.Spec().Keys, send.exprs, plan.Equal) &&
			slices.EqualFunc(other.keys, c.keys, func(a, b plan.JoinKey) bool { return a.NullsMatch == b.NullsMatch })
	}
	if c.route == nil {
		c.route = p.routeOf(c)
	}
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
			saving += moved * rowCost(p.width(at.site))
			c.savesMoves = c.savesMoves || moved >= 1
		}
		saving += dropped * rows * workPerRow(consumer.node, at.position())
		if at.above == nil {
			break
		}
		if _, unites := consumer.node.(*plan.Union); unites {
			dropped *= share(rows, p.relation(consumer).Rows)
		} else if at.above.testsAny(keys) {
			dropped = min(dropped, 1-p.matched(at.above.pairWith(send, join)))
		}
	}
	if c.gain = saving - cost - filterOverhead; c.gain <= 0 && (kept > mostKeptToEnable || cost > mostCostToEnable) {
		return nil, true
	}
	worthwhile := *c // so that the many others are not allocated
	return &worthwhile, true
}

func (p *placer) width(s *site) float64 {
	if s.width == 0 {
		s.width = p.relation(s).Width(s.node.Columns())
	}
	return s.width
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

// matched is the share of a receiver's rows that have a match among those that are sent.
func (p *placer) matched(of *pair) float64 {
	p.steps -= slowSteps
	if now := [2]*estimate.Relation{p.relation(of.to.site), p.relation(of.sending.from.site)}; now != of.seen {
		of.matched, of.seen = p.estimateMatched(now[0], now[1], of.keys), now
	}
	return of.matched
}

func (p *placer) estimateMatched(rows, sent *estimate.Relation, keys []plan.JoinKey) float64 {
	if len(keys) > 1 {
		return estimate.Matched(rows, sent, keys)
	}
	m := match{rows.Column(keys[0].Left), sent.Column(keys[0].Right), keys[0].NullsMatch}
	matched, known := p.matches.Lookup(m)
	if !known {
		matched = estimate.Matched(rows, sent, keys)
		p.matches.Set(m, matched)
	}
	return matched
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

// A route is how a filter would get to its receiver.
type route struct {
	delivery Delivery
	slices   plan.Partitioning // if it is Sliced
}

func (p *placer) routeOf(c *choice) *route {
	if passesWhole(c.sender, c.join, p.workers) && passesWhole(c.receiver, c.join, p.workers) {
		return &route{delivery: Colocated}
	}
	// Each receiver of slices asks every sender.
	const mostPairs = 1 << 22
	if plan.Partitions(c.sender.node)*plan.Partitions(c.receiver.node) <= mostPairs {
		if slices, ok := slicing(c.receiver, sidesOf(c.keys, 0), c.sending.exprs, nullsMatchOf(c.keys)); ok {
			return &route{delivery: Sliced, slices: slices}
		}
	}
	return &route{delivery: Whole}
}

func nullsMatchOf(keys []plan.JoinKey) []bool {
	return slice.Map(keys, func(key plan.JoinKey) bool { return key.NullsMatch })
}
