package search

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// withCoalesced adds the cheapest alternative with its partitions grouped into one for each worker. That moves no row,
// and a broadcast then has fewer receivers and a partial aggregate fewer repeats of each group.
func (e *searcher) withCoalesced(alts []*alternative) []*alternative {
	// Where a worker has many partitions, they are too useful for evening out its load. And no exchange is quite free.
	const mostEach, leastSaved = 4, 500
	input, n := alts[0], e.Model.Workers
	if n == 1 || input.Partitions%n != 0 || input.Occupied() <= n || input.Partitions > mostEach*n ||
		input.Replicated || input.bypass != nil || input.parts != nil || e.DisableRelationships || e.DisablePartialAggregation {
		return alts
	}
	unkeyed, err := layout.NewRoundRobin(n)
	spec := plan.ExchangeSpec{Kind: plan.ExchangeGroup, Reason: "one partition for each worker makes less to move above"}
	for _, p := range append(e.VisibleProperties(input.node, input.State).Partitionings, plan.Partitioning{Layout: numbered(input.Partitions)}) {
		coarse := coarsened(p.Layout, n)
		if coarse == nil || err != nil {
			continue
		}
		spec.Mapping, spec.Target = layout.Relate(p.Layout, coarse).Mapping.Without(input.Empty), p
		if spec.Target.Layout = coarse; len(p.Keys) == 0 {
			spec.Target.Layout = unkeyed
		}
		if alt := e.addExchange(input, spec); alt != nil {
			alt.largest = cost.Skew(alt.largest, n)
			return append(slices.Clip(alts), alt.charge(cost.Cost{Total: leastSaved * e.Model.Row, Exchanges: 1, Channels: spec.Mapping.Channels()}))
		}
	}
	return alts
}

// numbered returns a layout that stands for any of so many partitions.
func numbered(n int) layout.Layout {
	if h, err := layout.NewHash(n, arrow.PrimitiveTypes.Int32); err == nil {
		return h
	}
	return layout.Single{}
}

// coarsened returns a layout of n partitions, which divides the number that l has, to which l groups. It may give nil.
func coarsened(l layout.Layout, n int) (coarse layout.Layout) {
	var err error
	switch l := l.(type) {
	case *layout.Range:
		points := make([]layout.Point, n-1)
		for i := range points {
			points[i] = l.Points()[(i+1)*l.Partitions()/n-1]
		}
		coarse, err = layout.NewRange(l.Ordering(), points...)
	case *layout.Hash:
		coarse, err = layout.NewHash(n, l.KeyTypes()...)
	case *layout.Bucket:
		coarse, err = layout.NewBucket(l.Function(), n, l.KeyTypes()...)
	}
	if err != nil {
		return nil
	}
	return coarse
}
