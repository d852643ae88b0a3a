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

var binOps = []plan.Op{plan.OpDateTrunc, plan.OpDateBin, plan.OpYear, plan.OpCast}

// binArgument returns x if t is f(x) for one of binOps, with a cast only to date. Each never decreases as x grows,
// and is null only where x is. In a zone whose clocks go back they are not, so only fixed offsets count.
func binArgument(t *term) (*term, bool) {
	if !t.isOpen() {
		return nil, false
	}
	if op := t.call.Op(); !slices.Contains(binOps, op) || op == plan.OpCast && t.typ.ID() != arrow.DATE32 {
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
	position int
	key, bin *term
}

// A binnedRange is a range restated with a bin in place of one key. If the points keep the bins whole, the bin is
// its last key. Otherwise cutBy is the first point that does not, and one more key, of which nothing is known,
// says where in its bin each point falls.
type binnedRange struct {
	layout *layout.Range // nil if a bin could not be computed
	cutBy  layout.Point
}

func (a *analysis) bin(r *layout.Range, position int, key, bin *term) binnedRange {
	result, ok := a.binned[binKey{r, position, key, bin}]
	if !ok {
		result = binRange(r, position, key, bin)
		a.binned[binKey{r, position, key, bin}] = result
	}
	return result
}

// binRange rests on bins never decreasing: to order by a key is to order by its bin and then by the key. When the last
// value before a point is in an earlier bin, a key is before the point exactly when its bin is before the point's.
func binRange(r *layout.Range, position int, key, bin *term) binnedRange {
	order, back := r.Ordering()[position], int64(-1)
	if order.Descending {
		back = 1
	}
	var out binnedRange
	var filled layout.Point // the last real key before the point, if known
	points := make([]layout.Point, len(r.Points()))
	for i, p := range r.Points() {
		v, exact := p[position].As(key.core().typ)
		opens, computed := binOf(bin, key, v)
		if !exact || !computed {
			return binnedRange{}
		}
		before, stepped := step(v, back)
		if bounds := r.Bounds(); bounds != nil && r.Keys() == 1 {
			if !bounds[i].Empty {
				filled = bounds[i].Last
			}
			if len(filled) == 1 && !filled[0].IsNull() && order.Compare(filled[0], before) < 0 {
				before = filled[0]
			}
		}
		closes, computed := binOf(bin, key, before)
		points[i] = append(slices.Clone(p[:position]), opens, layout.Null())
		repeats := i > 0 && r.Ordering()[:position+1].Compare(points[i-1], points[i]) == 0
		if position < r.Keys()-1 || !stepped || !computed || repeats || order.Compare(closes, opens) >= 0 {
			if points[i][position+1] = layout.Int(int64(i)); out.cutBy == nil {
				out.cutBy = p
			}
		}
	}
	ordering := append(slices.Clone(r.Ordering()[:position+1]), layout.Order{NullsFirst: true})
	if out.cutBy == nil {
		ordering = ordering[:position+1]
		for i := range points {
			points[i] = points[i][:position+1]
		}
	}
	out.layout, _ = layout.NewRange(ordering, points...) // nil on failure, which proves nothing
	return out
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
