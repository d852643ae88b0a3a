package search

import (
	"cmp"
	"math"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/layout"
)

// cost orders alternatives. work is counted in rows routed one by one; moving whole batches adds none,
// so grouping always beats routing unless it leaves too few partitions. The other fields break ties.
type cost struct {
	work      float64
	exchanges int
	channels  int
}

const (
	// routedChannelWork is for a channel's queue and its small batches.
	routedChannelWork = 0.05
	// idleWork prices the time for which processors wait on the largest partition. It is above 1 so that an
	// input is routed to its partner rather than both gathered, and below 2 so that two are not hashed for width alone.
	idleWork = 1.25
	// copyWork is for each further reader of a broadcast row.
	copyWork = 1.0 / 16
	// mergeWork is for a row that a sort merges. It is low, so that inputs are grouped to avoid a merge but hardly routed.
	mergeWork = 1.0 / 8
)

func (c cost) plus(d cost) cost {
	return cost{c.work + d.work, c.exchanges + d.exchanges, c.channels + d.channels}
}

func compareWork(x, y float64) int {
	if math.Abs(x-y) <= 1e-12*max(x, y) {
		return 0
	}
	return cmp.Compare(x, y)
}

func (c cost) compare(d cost) int {
	return cmp.Or(compareWork(c.work, d.work), cmp.Compare(c.exchanges, d.exchanges), cmp.Compare(c.channels, d.channels))
}

// idle is the cost of running a node on rows whose largest partition has the given share of them.
func (e *searcher) idle(rows float64, partitions int, largest float64) cost {
	if partitions >= e.TargetPartitions {
		return cost{}
	}
	return cost{work: rows * idleWork * (max(largest, 1/float64(partitions)) - 1/float64(e.TargetPartitions))}
}

// routeCost is the cost of taking a route, and of running the node above on the partitions that it gives.
func (e *searcher) routeCost(input *alternative, r proof.Route, stays bool) cost {
	m := r.Mapping
	if stays {
		return e.idle(input.rows, m.Targets(), 0)
	}
	c := cost{exchanges: 1, channels: m.Channels()}
	if r.Routed > 0 {
		c.work = max(input.rows, 1)*float64(r.Routed)/float64(max(input.Occupied(), r.Routed)) + routedChannelWork*float64(m.Channels())
	}
	if r.Routed == 0 && input.IsPrunedToOne() {
		return c // it ran in one partition already
	}
	if r.Routed > 0 || m.Targets() >= e.TargetPartitions {
		return c.plus(e.idle(input.rows, m.Targets(), 0))
	}
	return c.plus(e.idle(input.rows, m.Targets(), largestGroup(m)))
}

// largestGroup is the share of the inputs that the busiest output of an unrouted mapping gets.
func largestGroup(m layout.Mapping) float64 {
	most := 0
	for t := range m.Targets() {
		most = max(most, len(m.SourcesOf(t)))
	}
	return float64(most) / float64(max(m.Channels(), 1))
}

func broadcastCost(rows float64, m layout.Mapping) cost {
	work := max(rows, 1)*(1+copyWork*float64(m.Targets())) + routedChannelWork*float64(m.Channels())
	return cost{work: work, exchanges: 1, channels: m.Channels()}
}
