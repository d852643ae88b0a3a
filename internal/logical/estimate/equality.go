package estimate

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
)

// An equality is what becomes of columns of different inputs when they must all be equal. Their order does not matter.
type equality struct {
	// selectivity is the share of all combinations of rows in which they are.
	selectivity float64
	// matched is, for each column, the share of its rows whose value all the others have.
	matched []float64
	// columns holds each column among those rows.
	columns []*Column
}

// equate restricts the columns to the bounds that they share. There, each smaller universe is taken to lie within
// the larger ones, as a foreign key's does.
func equate(columns []*Column, nullsMatch bool) equality {
	shared := domain.NotNull
	for _, c := range columns {
		shared = shared.Intersect(c.bounds())
	}
	if shared.IsEmpty() { // stale bounds are likelier than a join that matches nothing
		shared = domain.NotNull
	}
	shared.Null = nullsMatch
	e := equality{selectivity: 1, matched: make([]float64, len(columns)), columns: make([]*Column, len(columns))}
	smallest := math.Inf(1)
	for i, c := range columns {
		e.columns[i], e.matched[i] = c.overlap(shared)
		smallest = min(smallest, e.columns[i].universe)
	}
	var cuts []cut
	var origins []origin
	density := 1.0
	for i, c := range e.columns {
		if c.shape.knowledge != measured { // its count was only a ceiling
			c.universe = smallest
		}
		if e.selectivity *= e.matched[i]; i > 0 {
			e.selectivity /= smallest
		}
		e.selectivity *= smallest / c.universe
		for _, x := range c.cuts {
			if slices.ContainsFunc(cuts, func(y cut) bool { return y.id == x.id }) {
				e.selectivity /= x.share
			} else {
				cuts, density = append(cuts, x), density*x.share
			}
		}
		origins = append(origins, c.origins...)
	}
	const mostKept = 12
	if len(cuts) > mostKept {
		cuts = []cut{{cuts[0].id.with(cuts[len(cuts)-1].id), density}}
	}
	for i, c := range e.columns {
		own := c.universe
		for _, x := range c.cuts {
			own *= x.share
		}
		e.matched[i] *= ratio(smallest*density, own)
		c.universe, c.cuts, c.origins = smallest, cuts, slices.Clip(origins[:min(len(origins), mostKept)])
		e.columns[i] = c.settled()
	}
	if len(columns) == 2 {
		e.selectivity = max(e.selectivity, hotPairs(columns[0], columns[1]))
	}
	e.selectivity = min(max(e.selectivity, 1/mostRows), 1)
	return e
}

// overlap is within, for the bounds of a join's other side. A calendar spans centuries and its facts a few years, so
// if a filter left few enough values to fit the bounds, and nothing says where they are, they are taken to be there.
func (c *Column) overlap(bounds domain.Set) (*Column, float64) {
	const least, muchWider = 1e-9, 4
	out, share := c.within(bounds)
	if !c.located && len(c.cuts) > 0 && c.universe > muchWider*out.universe && c.Distinct <= out.universe {
		out.cuts = nil
		return out.withCut(c.cuts[len(c.cuts)-1].id.with(1), c.Distinct/out.universe), 1 - c.NullShare
	}
	return out, max(share, least)
}

// hotPairs is the share of all pairs of rows that agree on a value which is frequent on both sides.
func hotPairs(a, b *Column) (share float64) {
	if a.universe < a.shape.distinct || b.universe < b.shape.distinct {
		return 0 // a filter may have taken those values
	}
	for _, x := range a.shape.frequent {
		for _, y := range b.shape.frequent {
			if x.Value.Compare(y.Value) == 0 {
				share += x.Share * y.Share
			}
		}
	}
	return share * (1 - a.NullShare) * (1 - b.NullShare)
}
