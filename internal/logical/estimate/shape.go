package estimate

import (
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Shares that are taken where nothing is known.
const (
	equalityShare   = 0.1
	inequalityShare = 0.4
	unknownShare    = 0.5
	leastTextShare  = 0.005
)

// knowledge says what a distinct count rests on.
type knowledge uint8

const (
	unknown  knowledge = iota // the number of rows
	spanned                   // bounds, between which there can be no more values
	measured                  // statistics or a key
)

// A shape says how a column's rows, nulls aside, are spread over its values.
type shape struct {
	typ       arrow.DataType
	min, max  layout.Value
	distinct  float64
	knowledge knowledge
	frequent  []plan.FrequentValue
	histogram []layout.Value
	// With a deviation, the values are spread normally, as the sums of groups are.
	mean, deviation float64
}

// evenShape returns values that are spread evenly between two bounds, which may be null.
func evenShape(t arrow.DataType, low, high layout.Value, distinct float64, k knowledge) *shape {
	s := &shape{typ: t, min: low, max: high, distinct: max(distinct, 1), knowledge: k}
	if t.ID() == arrow.BOOL && low.IsNull() {
		s.min, s.max = layout.Bool(false), layout.Bool(true)
	}
	if !s.min.IsNull() && !s.max.IsNull() {
		s.histogram = []layout.Value{s.min, s.max}
	}
	if n := span(s.min, s.max); !math.IsInf(n, 1) && k != measured {
		s.distinct, s.knowledge = min(s.distinct, n), spanned
	}
	return s
}

// span counts the values from low to high, or is +Inf.
func span(low, high layout.Value) float64 {
	switch kind := low.Kind(); {
	case kind == layout.KindNull || kind != high.Kind():
	case low.Compare(high) == 0:
		return 1
	case kind == layout.KindExact || kind == layout.KindDate || kind == layout.KindBool:
		return max(math.Round((number(high)-number(low))/unit(low))+1, 1)
	}
	return math.Inf(1)
}

// unit is the distance from a value to the next, or 0.
func unit(v layout.Value) float64 {
	switch v.Kind() {
	case layout.KindExact:
		_, scale := v.Decimal()
		return math.Pow10(-int(scale))
	case layout.KindDate, layout.KindBool:
		return 1
	}
	return 0
}

// number places a value on a line. Dates and timestamps count days.
func number(v layout.Value) float64 {
	const microsPerDay = 86_400e6
	switch v.Kind() {
	case layout.KindExact:
		unscaled, scale := v.Decimal()
		if unscaled.HighBits() == v.Int()>>63 {
			return float64(v.Int()) / math.Pow10(int(scale))
		}
		return unscaled.ToFloat64(scale)
	case layout.KindFloat:
		return v.Float()
	case layout.KindTimestamp, layout.KindInstant:
		return float64(v.Int()) / microsPerDay
	}
	return float64(v.Int())
}

// share returns the share of the rows, and of the distinct values, that are in a set.
func (s *shape) share(set domain.Set) (rows, values float64) {
	if low, high := hull(set); len(set.Intervals) > 0 && low.IsNull() && high.IsNull() {
		if len(set.Intervals) == 1 {
			return 1, 1
		}
		rows, values = s.share(set.Others()) // so that k <> 1 is what k = 1 is not
		return 1 - rows, 1 - values
	}
	for _, i := range set.Intervals {
		if i.Low.Value.Compare(i.High.Value) == 0 {
			rows, values = rows+s.pointShare(i.Low.Value), values+1/s.distinct
		} else {
			r, v := s.rangeShare(i)
			rows, values = rows+r, values+v
		}
	}
	if s.knowledge == unknown && len(set.Intervals) > 1 {
		rows = min(rows, unknownShare)
	}
	return min(rows, 1), min(values, 1)
}

func (s *shape) pointShare(v layout.Value) float64 {
	if !s.min.IsNull() && v.Compare(s.min) < 0 || !s.max.IsNull() && v.Compare(s.max) > 0 {
		return 0
	}
	switch {
	case s.deviation > 0 && unit(v) > 0:
		return max(s.normalBelow(number(v)+unit(v)/2)-s.normalBelow(number(v)-unit(v)/2), leastTail)
	case s.knowledge == unknown && s.histogram != nil:
		return max(1/s.distinct, equalityShare/2)
	case s.knowledge == unknown:
		return equalityShare
	}
	rest := 1.0
	for _, f := range s.frequent {
		if f.Value.Compare(v) == 0 {
			return f.Share
		}
		rest -= f.Share
	}
	return max(rest, 0) / max(s.distinct-float64(len(s.frequent)), 1)
}

// leastTail is the least share of a normal spread, whose tails are thinner than real ones.
const leastTail = 1e-4

func (s *shape) normalBelow(x float64) float64 {
	return math.Erfc((s.mean-x)/s.deviation/math.Sqrt2) / 2
}

func (s *shape) rangeShare(i domain.Interval) (rows, values float64) {
	below := func(place func(v layout.Value, with bool) float64) float64 {
		from, to := 0.0, 1.0
		if !i.Low.Value.IsNull() {
			from = place(i.Low.Value, i.Low.Open)
		}
		if !i.High.Value.IsNull() {
			to = place(i.High.Value, !i.High.Open)
		}
		return ratio(to-from, 1)
	}
	switch {
	case s.deviation > 0:
		rows = max(below(func(v layout.Value, with bool) float64 {
			if with {
				return s.normalBelow(number(v) + unit(v)/2)
			}
			return s.normalBelow(number(v) - unit(v)/2)
		}), leastTail)
		return rows, rows
	case len(s.histogram) < 2:
		if rows = inequalityShare; !i.Low.Value.IsNull() && !i.High.Value.IsNull() {
			rows *= inequalityShare
		}
		return rows, rows
	}
	rows = below(func(v layout.Value, with bool) float64 { return shareBelow(s.histogram, v, with) })
	if isText(s.min) && len(s.histogram) == 2 && rows > 0 { // text uses few of the bytes that lie between its bounds
		rows = max(rows, leastTextShare)
	}
	if values = rows; unit(s.min) > 0 {
		values = below(func(v layout.Value, with bool) float64 { return shareBelow([]layout.Value{s.min, s.max}, v, with) })
	}
	// A bucket blurs the values in it, so those that were counted give a floor, or the answer if they are all.
	counted, all := 0.0, 0.0
	for _, f := range s.frequent {
		if all += f.Share; i.Holds(f.Value) {
			counted += f.Share
		}
	}
	if all > 0.999 {
		return counted, values
	}
	return max(rows, counted), values
}

// shareBelow returns the share of a histogram's rows that are below v, with or without those that equal it.
func shareBelow(histogram []layout.Value, v layout.Value, with bool) float64 {
	next := sort.Search(len(histogram), func(i int) bool {
		c := histogram[i].Compare(v)
		return c > 0 || c == 0 && !with
	})
	switch next {
	case 0:
		return 0
	case len(histogram):
		return 1
	}
	return (float64(next-1) + between(histogram[next-1], histogram[next], v, with)) / float64(len(histogram)-1)
}

// between says how far v is along the way from low to high.
func between(low, high, v layout.Value, with bool) float64 {
	if !isText(v) {
		part := number(v) - number(low)
		if with {
			part += unit(low)
		}
		return ratio(part, number(high)-number(low)+unit(low))
	}
	a, b, x := low.Text(), high.Text(), v.Text()
	for len(a) > 0 && len(b) > 0 && len(x) > 0 && a[0] == b[0] {
		a, b, x = a[1:], b[1:], x[1:]
	}
	return ratio(textNumber(x)-textNumber(a), textNumber(b)-textNumber(a))
}

func isText(v layout.Value) bool {
	return v.Kind() == layout.KindString || v.Kind() == layout.KindBinary
}

func textNumber(text string) (n float64) {
	for _, b := range slices.Backward([]byte(text[:min(len(text), 6)])) {
		n = (n + float64(b)) / 256
	}
	return n
}

// moments returns the mean and the variance of a number's histogram.
func (s *shape) moments() (mean, variance float64, ok bool) {
	if len(s.histogram) < 2 || s.min.Kind() != layout.KindExact && s.min.Kind() != layout.KindFloat {
		return s.mean, s.deviation * s.deviation, s.deviation > 0
	}
	squares, buckets := 0.0, float64(len(s.histogram)-1)
	for i := range len(s.histogram) - 1 {
		a, b := number(s.histogram[i]), number(s.histogram[i+1])
		mean, squares = mean+(a+b)/2/buckets, squares+(a*a+a*b+b*b)/3/buckets
	}
	variance = squares - mean*mean
	return mean, variance, variance >= 0 && !math.IsInf(variance, 1)
}
