package estimate

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
)

// An equality is what becomes of two columns of different inputs when they must be equal.
type equality struct {
	// selectivity is the share of all pairs of rows in which they are.
	selectivity float64
	// matched is, for each column, the share of its rows whose value the other has.
	matched [2]float64
	of      equated
	// columns holds each column among those rows, once one is asked for. Most equalities are only weighed.
	columns *[2]Column
}

func (e *equality) column(side int) *Column {
	if e.columns == nil {
		e.columns = new([2]Column)
		equate(e.of, e.columns)
	}
	return &e.columns[side]
}

// equalities remembers them, as a join search asks for each many times.
type equalities struct {
	smallmap.Map[equated, *equality]
}

type equated struct {
	columns    [2]*Column
	nullsMatch bool
}

func (known *equalities) of(a, b *Column, nullsMatch bool) *equality {
	key := equated{[2]*Column{a, b}, nullsMatch}
	e, ok := known.Lookup(key)
	if !ok {
		e = new(equate(key, nil))
		known.Set(key, e)
	}
	return e
}

// equate restricts the columns to the bounds that they share. There, the smaller universe is taken to lie within
// the larger, as a foreign key's does. It puts the columns that are left in out, unless that is nil.
func equate(of equated, out *[2]Column) equality {
	columns := of.columns
	var low, high layout.Value
	for _, c := range columns {
		if c.Min.Compare(low) > 0 {
			low = c.Min
		}
		if high.IsNull() || !c.Max.IsNull() && c.Max.Compare(high) < 0 {
			high = c.Max
		}
	}
	if !high.IsNull() && low.Compare(high) > 0 { // stale bounds are likelier than a join that matches nothing
		low, high = layout.Null(), layout.Null()
	}
	e := equality{selectivity: 1, of: of}
	var left [2]Column
	smallest := math.Inf(1)
	for i, c := range columns {
		left[i], e.matched[i] = c.overlap(low, high, of.nullsMatch)
		smallest = min(smallest, left[i].universe)
	}
	const mostKept = 12
	cuts, density := make([]cut, 0, 2*mostKept), 1.0
	for i := range left {
		c := &left[i]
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
	}
	for i := range left {
		own := left[i].universe
		for _, x := range left[i].cuts {
			own *= x.share
		}
		e.matched[i] *= ratio(smallest*density, own)
	}
	e.selectivity = min(max(e.selectivity, hotPairs(columns[0], columns[1]), 1/mostRows), 1)
	if out == nil {
		return e
	}
	kept, origins := slices.Clone(cuts), slices.Concat(columns[0].origins, columns[1].origins)
	if len(cuts) > mostKept {
		kept = []cut{{cuts[0].id.with(cuts[len(cuts)-1].id), density}}
	}
	for i, c := range left {
		c.universe, c.cuts, c.origins = smallest, kept, slices.Clip(origins[:min(len(origins), mostKept)])
		c.Distinct = max(smallest*density, 1)
		out[i] = c
	}
	return e
}

// overlap is within, for the bounds of a join's other side. A calendar spans centuries and its facts a few years, so
// if a filter left few enough values to fit the bounds, and nothing says where they are, they are taken to be there.
func (c *Column) overlap(low, high layout.Value, withNull bool) (Column, float64) {
	const least, muchWider = 1e-9, 4
	if !withNull && low == c.Min && high == c.Max { // as for most foreign keys
		out := *c
		out.NullShare = 0
		return out, max(1-c.NullShare, least)
	}
	bounds := domain.Between(low, high)
	bounds.Null = withNull
	out, share := c.within(bounds)
	if !c.located && len(c.cuts) > 0 && c.universe > muchWider*out.universe && c.Distinct <= out.universe {
		out.cuts = nil
		return *out.withCut(c.cuts[len(c.cuts)-1].id.with(1), c.Distinct/out.universe), 1 - c.NullShare
	}
	out.settle()
	return out, max(share, least)
}

// hotPairs is the share of all pairs of rows that agree on a value which is frequent on both sides.
func hotPairs(a, b *Column) (share float64) {
	if a.universe < a.shape.distinct || b.universe < b.shape.distinct {
		return 0 // a filter may have taken those values
	}
	const hottest = 8
	for _, x := range a.shape.frequent[:min(len(a.shape.frequent), hottest)] {
		for _, y := range b.shape.frequent[:min(len(b.shape.frequent), hottest)] {
			if x.Value.Compare(y.Value) == 0 {
				share += x.Share * y.Share
			}
		}
	}
	return share * (1 - a.NullShare) * (1 - b.NullShare)
}
