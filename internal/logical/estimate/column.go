package estimate

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Column is the estimate of the values of a column or an expression. It must not be changed.
type Column struct {
	// Distinct counts the values other than null. Without statistics it is the most that there could be.
	Distinct  float64
	NullShare float64
	// Min and Max are null where they are not known.
	Min, Max layout.Value
	// Width is the mean bytes of a value.
	Width float64

	id fingerprint
	// shape spreads the rows over the values, of which conditions on the column have left these.
	shape  *shape
	values domain.Set
	// Distinct is the universe, less what the cuts took.
	universe float64
	cuts     []cut
	// located is set when Min and Max come from the rows that were left after the cuts.
	located bool
	origins []origin
	// A min or a max is the extreme of the column with this id, among groups of this size.
	extremeOf fingerprint
	groupSize float64
}

// extremeAmong returns the size of the groups of which c is the min or max of other, or 0.
func (c *Column) extremeAmong(other *Column) float64 {
	if c.extremeOf != other.id {
		return 0
	}
	return c.groupSize
}

// A cut is a cause that left a random share of a column's values.
type cut struct {
	id    fingerprint
	share float64
}

// An origin is a column of a table, or a key of a grouping, that a column equals.
type origin struct {
	source   *source
	position int
	// rows counts the source's rows that still have a part in the relation.
	rows float64
}

// A source is one scan of a table, or one grouping.
type source struct {
	id    fingerprint
	rows  float64
	table *table // nil for a grouping
}

func unknownColumn(e plan.Expr, rows float64) *Column {
	width, _ := widthOf(e.Type())
	return newColumn(formOf(e), evenShape(e.Type(), layout.Null(), layout.Null(), rows, unknown), 0, width)
}

func newColumn(id fingerprint, s *shape, nullShare, width float64) *Column {
	return Column{NullShare: nullShare, Min: s.min, Max: s.max, Width: width, id: id, shape: s, values: domain.NotNull, universe: s.distinct}.settled()
}

const (
	offsetBytes  = 4
	unknownBytes = 20
)

// widthOf returns the bytes of a value in an Arrow array, which is a guess unless they are fixed.
func widthOf(t arrow.DataType) (bytes float64, fixed bool) {
	if t, ok := t.(arrow.FixedWidthDataType); ok {
		return float64(t.BitWidth()) / 8, true
	}
	return offsetBytes + unknownBytes, false
}

// Known reports whether Distinct rests on statistics, a key or bounds, and not only on the number of rows.
func (c *Column) Known() bool { return c.shape.knowledge > unknown }

// Span counts the values from Min to Max of an integer, decimal or date. It is +Inf where they are not known.
func (c *Column) Span() float64 { return span(c.Min, c.Max) }

func (c Column) settled() *Column {
	c.settle()
	return &c
}

func (c *Column) settle() {
	c.Distinct = c.universe
	for _, x := range c.cuts {
		c.Distinct *= x.share
	}
	c.Distinct = max(c.Distinct, 1)
}

func (c *Column) bounds() domain.Set { return domain.Between(c.Min, c.Max) }

func hull(s domain.Set) (low, high layout.Value) {
	if n := len(s.Intervals); n > 0 {
		return s.Intervals[0].Low.Value, s.Intervals[n-1].High.Value
	}
	return low, high
}

func (c *Column) wasCutBy(id fingerprint) bool {
	return slices.ContainsFunc(c.cuts, func(x cut) bool { return x.id == id })
}

// withCut leaves a share of the values. The oldest cuts are merged, which keeps long chains of joins linear.
func (c Column) withCut(id fingerprint, share float64) *Column {
	const mostCuts, negligible = 12, 0.99
	if share < negligible && !c.wasCutBy(id) {
		c.cuts = append(append(make([]cut, 0, len(c.cuts)+1), c.cuts...), cut{id, share})
	}
	if len(c.cuts) > mostCuts {
		c.cuts[1] = cut{c.cuts[0].id.with(c.cuts[1].id), c.cuts[0].share * c.cuts[1].share}
		c.cuts = c.cuts[1:]
	}
	return c.settled()
}

func (c *Column) atMost(rows float64, cause fingerprint) *Column {
	if rows = max(rows, 1); c.Distinct <= rows {
		return c
	}
	out := c.withCut(cause.with(c.id).with(0), rows/c.Distinct)
	out.Distinct = min(out.Distinct, rows)
	return out
}

// surviving is the share of some values that keep a row, when a random share of the rows is kept.
func surviving(values, rows, share float64) float64 {
	return -math.Expm1(math.Log1p(-min(share, 1)) * max(rows/values, 1))
}

// thinned returns the column after a random share of its rows is kept. It returns nil for nil.
func (c *Column) thinned(rows, share float64, cause fingerprint) *Column {
	return c.thinnedInClusters(rows, 1, share, cause)
}

// thinnedInClusters is thinned, where so many rows go or stay together.
func (c *Column) thinnedInClusters(rows, cluster, share float64, cause fingerprint) *Column {
	if c == nil || share >= 1 {
		return c
	}
	out := c.withCut(cause.with(c.id), surviving(c.Distinct, rows/cluster*(1-c.NullShare), share))
	out.origins = c.thinnedOrigins(rows, share)
	return out
}

// clustering says how many rows with one value of c go or stay together when they are chosen by another column.
// The lines of one receipt share its customer and its day, so a month keeps fewer customers than as many random lines do.
func (c *Column) clustering(by *Column) float64 {
	for _, o := range c.origins {
		// With few values, all of them stay anyway.
		if other, ok := by.originIn(o.source); ok && o.source.table != nil && c.Distinct > 100 && o.position != other.position {
			return o.source.table.repetition([]int{o.position, other.position})
		}
	}
	return 1
}

func (c *Column) thinnedOrigins(rows, share float64) []origin {
	origins := slices.Clone(c.origins)
	for i, o := range origins {
		origins[i].rows = max(o.rows*surviving(o.rows, rows, share), 1)
	}
	return origins
}

// within returns the column of the rows whose value is in a set, and their share of the rows.
// Its Distinct is yet to be settled.
func (c *Column) within(set domain.Set) (Column, float64) {
	out, nulls := *c, 0.0
	if set.Null {
		nulls = c.NullShare
	}
	out.values = c.values.Intersect(set.Closed(c.shape.typ))
	rowsBefore, valuesBefore := c.shape.share(c.values)
	rows, values := c.shape.share(out.values)
	share := nulls + (1-c.NullShare)*ratio(rows, rowsBefore)
	out.NullShare, out.universe = ratio(nulls, share), max(c.universe*ratio(values, valuesBefore), 1)
	if listed, ok := out.values.Count(); ok && listed > 0 {
		out.universe = min(c.universe, float64(listed))
	}
	if left := out.values.Intersect(c.bounds()); len(left.Intervals) > 0 {
		out.Min, out.Max = hull(left)
	}
	return out, share
}

// shareWithin returns the share of the rows whose value is in a set.
func (c *Column) shareWithin(set domain.Set) float64 {
	_, share := c.within(set)
	return share
}

// ratio returns a part's share of a whole.
func ratio(part, whole float64) float64 {
	if !(part > 0 && whole > 0) {
		return 0
	}
	return min(part/whole, 1)
}

// hottest is the share of the rows that have the most common value, or null.
func (c *Column) hottest() float64 {
	share := 1 / c.Distinct
	if len(c.shape.frequent) > 0 {
		all, _ := c.shape.share(c.values)
		for _, f := range c.shape.frequent {
			if s := ratio(f.Share, all); s > share && slices.ContainsFunc(c.values.Intervals, func(i domain.Interval) bool { return i.Holds(f.Value) }) {
				share = s
			}
		}
	}
	return max(share*(1-c.NullShare), c.NullShare)
}
