// Package cost prices the steps of a plan from their sizes alone, so that a plan can be priced before it is built.
package cost

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Weights mirror distribution.Weights, which says what each means.
type Weights struct{ Row, Byte, Work, Wait float64 }

// Work, in rows looked up in a hash table.
const (
	// BuildWork is for a row that a join holds or an aggregate adds to a group.
	BuildWork = 2
	// MergeWork is for a row that a sort merges. It is low, so that inputs are grouped to avoid a merge but hardly routed.
	MergeWork = 4
	// routeWork makes grouping, which looks at no row, beat routing even where both move every row.
	routeWork = 1
	// channelWork is for the queue and the small batches of a channel that carries routed rows.
	channelWork = 1.6
	// pairWork is for a pair of rows that a join with no key compares.
	pairWork = 0.25
	// filterWork is for a row that a runtime filter tests, or collects a key from.
	filterWork = 0.125
)

// Cost orders plans by Total. The other fields break ties.
type Cost struct {
	Total     float64
	Exchanges int
	Channels  int
}

// Plus returns the cost of both.
func (c Cost) Plus(d Cost) Cost {
	return Cost{c.Total + d.Total, c.Exchanges + d.Exchanges, c.Channels + d.Channels}
}

// Compare takes totals that differ only by rounding for equal.
func (c Cost) Compare(d Cost) int {
	if math.Abs(c.Total-d.Total) > 1e-12*max(c.Total, d.Total) {
		return cmp.Compare(c.Total, d.Total)
	}
	return cmp.Or(cmp.Compare(c.Exchanges, d.Exchanges), cmp.Compare(c.Channels, d.Channels))
}

// A Model prices steps that run on so many workers.
type Model struct {
	Weights
	Workers int
	// ShufflesGroups says that the engine runs a partial aggregate as a complete one, with an exchange of its own.
	ShufflesGroups bool
}

// A Size is so many rows, of Width bytes each.
type Size struct{ Rows, Width float64 }

// A Route is what matters to cost of a way from an input's partitions to a target's.
type Route struct {
	Stays             bool
	Targets, Channels int
	// Routed is the share of the rows that are placed one by one.
	Routed float64
	// Largest is the share of the rows in the largest target, or 0 if they are about even.
	Largest float64
}

// RouteOf describes a mapping of which so many sources have several targets.
func RouteOf(m layout.Mapping, routed int) Route {
	r := Route{Stays: m.IsIdentity(), Targets: m.Targets(), Channels: m.Channels()}
	if routed > 0 {
		r.Routed = float64(routed) / float64(m.Sources()-emptySources(m))
		return r
	}
	if !r.Stays && r.Channels > 0 {
		sources := make([]int, r.Targets)
		for s := range m.Sources() {
			if m.Fanout(s) > 0 {
				sources[m.Target(s, 0)]++
			}
		}
		r.Largest = float64(slices.Max(sources)) / float64(r.Channels)
	}
	return r
}

func emptySources(m layout.Mapping) (n int) {
	for s := range m.Sources() {
		if m.Fanout(s) == 0 {
			n++
		}
	}
	return n
}

func (m Model) moved(s Size) float64 { return max(s.Rows, 1) * (m.Row + m.Byte*s.Width) }

// Process is the cost of so much work.
func (m Model) Process(work float64) Cost { return Cost{Total: work * m.Work} }

// Idle is the cost of the workers that wait while a node runs on the largest of so many partitions.
func (m Model) Idle(rows float64, partitions int, largest float64) Cost {
	if partitions >= m.Workers && largest <= tolerated/float64(m.Workers) {
		return Cost{}
	}
	return Cost{Total: rows * m.Wait * (max(largest, 1/float64(partitions)) - 1/float64(m.Workers))}
}

// A partition may have so many times its fair share of the rows before anyone is thought to wait for it.
const tolerated = 1.5

// Skew returns the share of the rows in the largest partition, or 0 if that is about even.
func Skew(share float64, partitions int) float64 {
	if share <= tolerated/float64(partitions) {
		return 0
	}
	return share
}

// Exchange is the cost of taking a route. Into fewer partitions than there are workers, every row leaves its worker.
// Otherwise a partition that goes whole stays where it is.
func (m Model) Exchange(s Size, r Route) Cost {
	if r.Stays {
		return Cost{}
	}
	c := Cost{Exchanges: 1, Channels: r.Channels}
	if r.Targets < m.Workers {
		c.Total = m.moved(s)
	}
	if r.Routed > 0 {
		// Where rows must be routed anyway, a sparse route is not given up for a few more partitions.
		c.Total = m.moved(s) * (r.Routed + (1-r.Routed)*max(1-float64(r.Targets)/float64(m.Workers), 0))
		c.Total += m.Work * (routeWork*r.Routed*s.Rows + channelWork*float64(r.Channels))
	}
	return c
}

// Broadcast is the cost of a copy for each receiver. Past a few for each worker, they are taken to share one.
func (m Model) Broadcast(s Size, senders, receivers int) Cost {
	const mostCopiesEach = 4
	channels := senders * receivers
	copies := float64(min(receivers, mostCopiesEach*m.Workers))
	return Cost{Total: copies*m.moved(s) + m.Work*channelWork*float64(channels), Exchanges: 1, Channels: channels}
}

// Replicas is the cost of a broadcast of rows that every worker has. Each reads its own copy.
func (m Model) Replicas(rows float64, receivers int) Cost {
	return m.Process(rows * float64(min(receivers, m.Workers)-1))
}

// JoinWork is the work on one input's rows in a join. The smaller input is held.
func JoinWork(rows, otherRows float64, keyed bool) float64 {
	switch {
	case !keyed:
		return rows + pairWork*rows*otherRows/2
	case rows < otherRows:
		return rows * BuildWork
	}
	return rows
}

// A Filter is a runtime filter that one input of a join could be given. The zero Filter is none.
type Filter struct {
	// Drops is the share of the rows that it removes.
	Drops float64
	Price float64
}

// MostMatched is the share of the rows with a match above which no runtime filter is expected.
const MostMatched = 0.9

// Filter prices a runtime filter over so many rows, of which a share has a match.
func (m Model) Filter(t runtimefilter.Transfer, rows, matched float64) Filter {
	const mostDropped = 0.99 // a filter is only a hint, so no large input is gathered on its word
	if matched > MostMatched {
		return Filter{}
	}
	if math.IsInf(t.Span, 1) { // the key has no known bounds
		t.Span = 0
	}
	bytes, falsePositives := t.Price()
	return Filter{
		Drops: min((1-matched)*(1-falsePositives), mostDropped),
		Price: bytes*(m.Row/estimate.FilterBytesPerRow+m.Byte) + m.Work*filterWork*(rows+t.Rows),
	}
}

// Saving is what a filter saves, net, of the cost of joining an input and of the cost below, on the way from the scan.
// Not all of the latter is credited, as the filter may not sink so far. So a selective join still goes early.
func (f Filter) Saving(here, below float64) float64 {
	const credited = 0.8
	return max(f.Drops*(here+credited*below)-f.Price, 0)
}

// Shrinks reports whether an early aggregate that leaves so many of its rows is worth costing.
func Shrinks(rows, left float64) bool {
	const mostLeft, leastDropped = 0.8, 100
	return left <= mostLeft*rows && rows-left >= leastDropped
}

// Early is what an early aggregate that gives so much costs besides its work.
func (m Model) Early(s Size) Cost {
	if !m.ShufflesGroups {
		return Cost{}
	}
	return Cost{Total: m.moved(s)}
}
