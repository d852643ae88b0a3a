package distribution

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// binArgument returns x if t is f(x) for one of the functions listed here. Each never decreases as x grows,
// and is null only where x is. In a zone whose clocks go back they are not, so only fixed offsets count.
func binArgument(t *term) (*term, bool) {
	if !t.isOpen() {
		return nil, false
	}
	op := t.call.Op()
	if op != plan.OpDateTrunc && op != plan.OpDateBin && op != plan.OpYear && (op != plan.OpCast || t.typ.ID() != arrow.DATE32) {
		return nil, false
	}
	x := t.args[len(t.args)-1]
	ts, isTimestamp := x.typ.(*arrow.TimestampType)
	return x, x.typ.ID() == arrow.DATE32 || isTimestamp && isFixedOffset(ts.TimeZone)
}

func isFixedOffset(zone string) bool {
	return zone == "" || zone[0] == '+' || zone[0] == '-' || strings.EqualFold(zone, "UTC") || zone == "Etc/UTC"
}

// isBinOf reports whether t is x, or bins of bins of x.
func isBinOf(t, x *term) bool {
	if t = t.core(); t == x.core() {
		return true
	}
	inner, ok := binArgument(t)
	return ok && isBinOf(inner, x)
}

// binOf computes t, for which isBinOf(t, x) holds, where x has the value v.
func binOf(t, x *term, v layout.Value) (layout.Value, bool) {
	if t = t.core(); t == x.core() {
		return v, true
	}
	inner, _ := binArgument(t)
	v, ok := binOf(inner, x, v)
	argument, err := plan.NewLiteral(v, inner.typ)
	if !ok || err != nil {
		return v, false
	}
	call, err := t.call.WithArgs(append(slices.Clone(t.call.Args()[:len(t.args)-1]), argument)...)
	if err != nil {
		return v, false
	}
	v, err = eval.Constant(call)
	return v, err == nil
}

type binKey struct {
	layout   *layout.Range
	key, bin *term
}

// binnedRange has either the layout, or the point that stands in its way.
type binnedRange struct {
	layout *layout.Range
	cutBy  layout.Point
}

// bin restates a range whose last key is key as a range on a bin of that key.
func (a *analysis) bin(r *layout.Range, key, bin *term) binnedRange {
	result, ok := a.binned[binKey{r, key, bin}]
	if !ok {
		result = binRange(r, key, bin)
		a.binned[binKey{r, key, bin}] = result
	}
	return result
}

// binRange checks that the last value before each point and the point itself fall in different bins.
// Then a key is before the point exactly when its bin is before the point's bin.
func binRange(r *layout.Range, key, bin *term) binnedRange {
	last := r.Keys() - 1
	order, back := r.Ordering()[last], int64(-1)
	if order.Descending {
		back = 1
	}
	points := make([]layout.Point, len(r.Points()))
	var filled layout.Point // the last real key before the point, if known
	for i, p := range r.Points() {
		v, exact := p[last].As(key.core().typ)
		before, stepped := step(v, back)
		if bounds := r.Bounds(); bounds != nil && last == 0 {
			if !bounds[i].Empty {
				filled = bounds[i].Last
			}
			if len(filled) == 1 && !filled[0].IsNull() && order.Compare(filled[0], before) < 0 {
				before = filled[0]
			}
		}
		opens, ok1 := binOf(bin, key, v)
		closes, ok2 := binOf(bin, key, before)
		if !exact || !stepped || !ok1 || !ok2 || order.Compare(closes, opens) >= 0 {
			return binnedRange{cutBy: p}
		}
		points[i] = append(slices.Clone(p[:last]), opens)
	}
	binned, err := layout.NewRange(r.Ordering(), points...)
	if err != nil {
		return binnedRange{}
	}
	return binnedRange{layout: binned}
}

// step returns the next value up (by 1) or down (by -1) of a type whose values can be counted.
func step(v layout.Value, by int64) (layout.Value, bool) {
	var next layout.Value
	switch v.Kind() {
	case layout.KindExact:
		unscaled, scale := v.Decimal()
		next = layout.Decimal(unscaled.Add(decimal128.FromI64(by)), scale)
	case layout.KindDate:
		next = layout.Date(int32(v.Int() + by))
	case layout.KindTimestamp:
		next = layout.Timestamp(v.Int() + by)
	case layout.KindInstant:
		next = layout.Instant(v.Int() + by)
	default:
		return v, false
	}
	return next, next.Compare(v) == int(by)
}
