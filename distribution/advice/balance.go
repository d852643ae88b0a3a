package advice

import (
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// mostShare is the largest share of a table's rows that a new layout may put in one partition: twice a worker's share,
// and less where that would be nearly all.
func mostShare(workers int) float64 {
	fair := 1 / float64(workers)
	return min(2*fair, (1+fair)/2)
}

// A spread is what the statistics say of how a key's values share the rows.
type spread struct {
	hottest, nulls float64
	// collision is the chance that two rows have the same value, hottest aside.
	collision float64
	// histogram is as in [plan.ColumnStatistics], or nil.
	histogram []layout.Value
}

func (t *table) spreadOf(exprs []plan.Expr) spread {
	keys := inspect.InScan(t.scan, exprs...)
	distinct := max(t.rows.Groups(keys), 1)
	s := spread{hottest: max(t.rows.HottestShare(keys), 1/distinct), collision: 1 / distinct}
	columns := plan.ColumnsOf(exprs...)
	if len(columns) != 1 {
		return s
	}
	// Rows that agree in a column agree in any function of it.
	stated := t.Statistics().Columns[columns[0].Name()]
	shares := []float64{stated.NullShare}
	for _, f := range stated.Frequent {
		shares = append(shares, f.Share*(1-stated.NullShare))
	}
	slices.Sort(shares)
	s.hottest, s.nulls = max(s.hottest, shares[len(shares)-1]), stated.NullShare
	common := slice.SumOf(shares[:len(shares)-1], func(share float64) float64 { return share * share })
	s.collision = max(s.collision, common)
	switch {
	case len(exprs) > 1 || exprs[0] != plan.Expr(columns[0]):
	case len(stated.Histogram) >= 2:
		s.histogram = stated.Histogram
	case t.Source() == nil && !stated.Min.IsNull() && !stated.Max.IsNull():
		// Stated bounds stand for an even spread. Those of real files do not: one stray value would empty most ranges.
		s.histogram = []layout.Value{stated.Min, stated.Max}
	}
	return s
}

// largest estimates the share of the rows in the largest of n hash partitions. That is the one with the hottest value,
// or the one that chance gives most values: the largest of n sums lies about sqrt(2 ln n) deviations above their mean.
func (s spread) largest(n int) float64 {
	fair := 1 / float64(n)
	return max(s.hottest+(1-s.hottest)*fair, fair+math.Sqrt(2*math.Log(float64(n))*s.collision*fair*(1-fair)))
}

// hashShares puts the hottest value in a partition of no special meaning. It returns nil for an even spread.
func (s spread) hashShares(n int) []float64 {
	if s.hottest*float64(n) < 0.1 {
		return nil
	}
	shares := slices.Repeat([]float64{(1 - s.hottest) / float64(n)}, n)
	shares[n-1] += s.hottest
	return shares
}

// rangeShares returns the share of the rows between ascending split points. Nulls come last.
func (s spread) rangeShares(points []layout.Point) []float64 {
	shares, before := make([]float64, 0, len(points)+1), 0.0
	for _, p := range points {
		below := (1 - s.nulls) * s.below(p[0])
		shares, before = append(shares, below-before), below
	}
	return append(shares, 1-before)
}

// below returns the share of the rows with a value that are less than v.
func (s spread) below(v layout.Value) float64 {
	h := s.histogram
	i := sort.Search(len(h), func(i int) bool { return h[i].Compare(v) >= 0 })
	if i == 0 || i == len(h) {
		return float64(min(i, 1))
	}
	within := 1.0
	low, lowOK := number(h[i-1])
	high, highOK := number(h[i])
	if at, ok := number(v); ok && lowOK && highOK && high > low {
		within = (at - low) / (high - low)
	} else if h[i].Compare(v) > 0 {
		within = 0.5
	}
	return (float64(i-1) + within) / float64(len(h)-1)
}

// splits returns the n-1 points that share the rows evenly, or nil if there are not so many.
// Those for n are among those for 2n.
func (s spread) splits(n int, t arrow.DataType) []layout.Point {
	var points []layout.Point
	for i := 1; i < n && s.histogram != nil; i++ {
		position := float64(i) / float64(n) * float64(len(s.histogram)-1)
		bucket := int(position)
		v, ok := between(s.histogram[bucket], s.histogram[bucket+1], position-float64(bucket)).As(t)
		if !ok || i > 1 && points[i-2][0].Compare(v) >= 0 {
			return nil
		}
		points = append(points, layout.Point{v})
	}
	return points
}

// number places a value on a line, if it has a place there.
func number(v layout.Value) (float64, bool) {
	switch v.Kind() {
	case layout.KindExact:
		unscaled, scale := v.Decimal()
		return unscaled.ToFloat64(scale), true
	case layout.KindDate, layout.KindTimestamp, layout.KindInstant:
		return float64(v.Int()), true
	}
	return 0, false
}

// between returns the value that lies a share of the way from low to high, or low for values that have no distance.
func between(low, high layout.Value, share float64) layout.Value {
	from, fromOK := number(low)
	to, toOK := number(high)
	at := from + share*(to-from)
	if !fromOK || !toOK || share == 0 || math.Abs(at) >= 1<<62 {
		return low
	}
	switch whole := int64(math.Round(at)); low.Kind() {
	case layout.KindDate:
		return layout.Date(int32(whole))
	case layout.KindTimestamp:
		return layout.Timestamp(whole)
	case layout.KindInstant:
		return layout.Instant(whole)
	}
	_, scale := low.Decimal()
	unscaled, err := decimal128.FromFloat64(at, decimal128.MaxPrecision, scale)
	if err != nil {
		return low
	}
	return layout.Decimal(unscaled, scale)
}
