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

// dependence says how many times more pairs of rows agree on several keys than would if the keys were independent.
// An order's line names a part and one of its four suppliers, and not any part and any supplier.
func dependence(left, right []*Column) float64 {
	factor := 1.0
	for len(left) > 1 {
		a, b, covered := commonSources(left, right)
		if len(covered) < 2 {
			break
		}
		var keys [2][]*Column
		var rest [2][]*Column
		for i := range left {
			into := &rest
			if slices.Contains(covered, i) {
				into = &keys
			}
			into[0], into[1] = append(into[0], left[i]), append(into[1], right[i])
		}
		factor, left, right = factor*compoundFactor(a, b, keys[0], keys[1]), rest[0], rest[1]
	}
	return factor
}

// commonSources finds the two tables, or the one grouping, that supply the most keys to both sides.
func commonSources(left, right []*Column) (a, b *source, covered []int) {
	for i := range len(left) - 1 {
		for _, x := range left[i].origins {
			for _, y := range right[i].origins {
				if (x.source.table == nil || y.source.table == nil) && x.source.id != y.source.id {
					continue
				}
				var both []int
				for k := i; k < len(left); k++ {
					_, inLeft := left[k].originIn(x.source)
					if _, inRight := right[k].originIn(y.source); inLeft && inRight {
						both = append(both, k)
					}
				}
				if len(both) > len(covered) || len(both) == len(covered) && x.source.rows+y.source.rows < a.rows+b.rows {
					a, b, covered = x.source, y.source, both
				}
			}
		}
	}
	return a, b, covered
}

// compoundFactor takes the keys to be a foreign key into the smaller source, unless samples show otherwise.
func compoundFactor(a, b *source, left, right []*Column) float64 {
	independent := 1.0
	var positions [2][]int
	for i := range left {
		x, _ := left[i].originIn(a)
		y, _ := right[i].originIn(b)
		positions[0], positions[1] = append(positions[0], x.position), append(positions[1], y.position)
		if a.table == nil {
			independent /= min(left[i].Distinct, right[i].Distinct)
		} else {
			independent *= equate([]*Column{a.table.column(x.position), b.table.column(y.position)}, false).selectivity
		}
	}
	together := 1 / max(min(a.rows, b.rows), 1)
	if a.table != nil && a.table.Statistics().Sample != nil && b.table.Statistics().Sample != nil {
		together = sampledSelectivity(a.table, b.table, positions, together)
	}
	return min(max(together/independent, 1), mostRows)
}

// sampledSelectivity joins two samples. Where no rows match, it gives what was expected if that was next to none anyway, and else 0.
func sampledSelectivity(a, b *table, positions [2][]int, expected float64) float64 {
	x, y := a.hashed(positions[0]), b.hashed(positions[1])
	n, m := float64(a.Statistics().Sample.NumRows()), float64(b.Statistics().Sample.NumRows())
	matches, own := 0.0, 0.0
	for h, rows := range x {
		matches, own = matches+float64(rows)*float64(y[h]), own+float64(rows)
	}
	switch {
	case n < 2 || m < 2:
		return expected
	case a == b && slices.Equal(positions[0], positions[1]): // a row matches itself in the sample as in the table
		return (matches-own)/(n*(n-1)) + own/n/max(a.rows, 1)
	case matches >= 3:
		return matches / (n * m)
	case n*m/max(a.rows, b.rows, 1) < 8:
		return min(expected, 3/(n*m))
	}
	return 0
}
