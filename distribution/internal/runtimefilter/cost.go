package runtimefilter

import (
	"math"
	"slices"
	"strconv"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Costs are in narrow rows moved. Work is priced low, so that no filter sends much only to save some.
const (
	bytesPerRow = estimate.FilterBytesPerRow
	// filterOverhead is for the wait on a filter, however small it is.
	filterOverhead = 300
	// Work for a row, or for decodeWork a value.
	testWork, collectWork, holdWork = 0.002, 0.006, 0.006
	decodeWork                      = 0.002
	probeWork, buildWork            = 0.005, 0.02
	// hashedWork multiplies the work on a key that is not one integer.
	hashedWork = 4
	// A filter that does not pay by itself is tried, for the sake of those that it could shrink, within these bounds.
	mostKeptToEnable, mostCostToEnable = 0.5, 100
)

func rowCost(width float64) float64 { return 1 + width/(8*bytesPerRow) }

func share(part, whole float64) float64 { return min(part/max(whole, 1), 1) }

// movedPerRow is how often a node moves each row of its input off its worker.
func movedPerRow(node plan.Node, workers int) float64 {
	x, ok := node.(*plan.Exchange)
	if !ok || facts.Replicated(x) {
		return 0
	}
	switch spec := x.Spec(); {
	case spec.Kind == plan.ExchangeBroadcast:
		// Partitions on one worker can share a copy.
		const mostCopiesEach = 2
		return float64(min(plan.Partitions(x), mostCopiesEach*workers))
	case !estimate.MovesOnlyRouted(x, workers):
		return 1
	default:
		return share(float64(x.RoutedInputs()), float64(spec.Mapping.Sources()))
	}
}

func workPerRow(node plan.Node, input int) float64 {
	switch n := node.(type) {
	case *plan.HashJoin:
		if n.Spec().BuildLeft == (input == 0) {
			return buildWork
		}
		return probeWork
	case *plan.HashAggregate, *plan.Window, *plan.PartitionSort:
		return buildWork
	case *plan.Filter, *plan.SendFilter:
		return testWork
	}
	return 0
}

// cost is what a choice adds, with the share of the unmatched rows that pass it.
func (p *placer) cost(c *choice) (cost, falsePositives float64) {
	t := p.transfer(c)
	bytes, falsePositives := t.Price()
	work := testWork * p.relation(c.receiver).Rows
	if !c.reusesSender || c.route.delivery == Sliced {
		work += collectWork * t.Rows
	} else if slices.ContainsFunc(c.sender.awaited, func(s *site) bool { return s.choice.route.delivery == Whole }) && c.route.delivery == Whole {
		bytes -= t.PartBytes()
	}
	if t.Span == 0 {
		work *= hashedWork
	}
	if !c.reusesSender && !isHeld(c.sender, c.join) {
		work += holdWork * t.Rows
	}
	return bytes/bytesPerRow + work, falsePositives
}

// isHeld reports whether a site's rows would all be read, and held in a hash table, even without a filter.
func isHeld(s, join *site) bool {
	for ; s != join; s = s.parent {
		if j, ok := s.parent.node.(*plan.HashJoin); ok {
			return j.Spec().BuildLeft == (s.position() == 0)
		}
	}
	return false
}

func (p *placer) transfer(c *choice) Transfer {
	sent, keys := p.relation(c.sender), c.sending.exprs
	t := Transfer{Keys: c.sending.distinct(sent), Rows: sent.Rows, Senders: plan.Partitions(c.sender.node), Receivers: plan.Partitions(c.receiver.node), Delivery: c.route.delivery}
	if scan, ok := bottom(c.receiver).node.(*plan.Scan); ok {
		t.Receivers = scan.PartitionsRead()
	}
	if len(keys) == 1 && keyset.IsInteger(keys[0].Type()) {
		// Integer keys with no known bounds are mostly serial numbers, of which a filter leaves some.
		const assumedGap = 64
		if t.Span = sent.Column(keys[0]).Span(); math.IsInf(t.Span, 1) {
			t.Span = assumedGap * t.Keys
		}
		t.Span = max(t.Span, 1)
	}
	if t.Senders > 1 {
		t.Clustered = c.sending.isClustered()
	}
	return t
}

// bytesOf is what a sender moves for all of its receivers.
func (p *placer) bytesOf(sender *site) (total float64) {
	collected := false
	for _, receiver := range sender.awaited {
		c := *receiver.choice
		c.sender = sender
		t := p.transfer(&c)
		bytes, _ := t.Price()
		if t.Delivery == Whole && collected {
			bytes -= t.PartBytes()
		}
		total, collected = total+bytes, collected || t.Delivery == Whole
	}
	return total
}

func (c *choice) reason(kept float64) string {
	matching := "about " + strconv.FormatFloat(100*kept, 'f', 0, 64) + "%"
	if kept < 0.01 {
		matching = "under 1%"
	}
	switch matching += " of these rows can match"; {
	case c.gain <= 0:
		return matching + ", which shrinks another filter"
	case c.savesMoves:
		return matching + ", and the rest need not move"
	}
	return matching + ", and the rest need no more work"
}
