// Package monotone knows the functions that keep an order, and so a range layout: casts that change no value, and
// bins of time.
package monotone

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Bins are calls for which [trait.Monotone] holds, innermost first, each applied to the result of the one before.
type Bins []*plan.Call

// BinsBetween returns the bins by which e is computed from x, or none if it is not.
func BinsBetween(e, x plan.Expr) (b Bins) {
	for e = scalar.Uncast(e); !plan.Equal(e, scalar.Uncast(x)); e = scalar.Uncast(e) {
		call, ok := e.(*plan.Call)
		if !ok || len(call.Args()) == 0 {
			return nil
		}
		if e = call.Args()[len(call.Args())-1]; !trait.Monotone(call) {
			return nil
		}
		b = slices.Insert(b, 0, call)
	}
	return b
}

// Of returns the bin of a value.
func (b Bins) Of(v layout.Value) (layout.Value, bool) {
	for _, call := range b {
		args := slices.Clone(call.Args())
		argument, err := plan.NewLiteral(v, args[len(args)-1].Type())
		if err != nil {
			return v, false
		}
		args[len(args)-1] = argument
		constant, err := call.WithArgs(args...)
		if err == nil {
			v, err = eval.Constant(constant)
		}
		if err != nil {
			return v, false
		}
	}
	return v, true
}

// A BinnedRange is a range restated with a bin in place of one key. If the points keep the bins whole, the bin is
// its last key. Otherwise cutBy is the first point that does not, and one more key, of which nothing is known,
// says where in its bin each point falls.
type BinnedRange struct {
	Layout *layout.Range // nil if a bin could not be computed
	CutBy  layout.Point
}

// OfRange restates a range over bins of its key at a position.
// It rests on bins never decreasing: to order by a key is to order by its bin and then by the key. When the last
// value before a point is in an earlier bin, a key is before the point exactly when its bin is before the point's.
// So range(ts) split at midnights is a range on date_trunc('day', ts), while a split at noon cuts a bin.
func (b Bins) OfRange(r *layout.Range, position int, keyType arrow.DataType) BinnedRange {
	order, back := r.Ordering()[position], int64(-1)
	if order.Descending {
		back = 1
	}
	var out BinnedRange
	var filled layout.Point // the last real key before the point, if known
	points := make([]layout.Point, len(r.Points()))
	for i, p := range r.Points() {
		v, exact := p[position].As(keyType)
		opens, computed := b.Of(v)
		if !exact || !computed {
			return BinnedRange{}
		}
		before, stepped := domain.Step(v, back)
		if bounds := r.Bounds(); bounds != nil && r.Keys() == 1 {
			if !bounds[i].Empty {
				filled = bounds[i].Last
			}
			if len(filled) == 1 && !filled[0].IsNull() && order.Compare(filled[0], before) < 0 {
				before = filled[0]
			}
		}
		closes, computed := b.Of(before)
		points[i] = append(slices.Clone(p[:position]), opens, layout.Null())
		repeats := i > 0 && r.Ordering()[:position+1].Compare(points[i-1], points[i]) == 0
		opensBin := v.IsNull() || stepped && computed && order.Compare(closes, opens) < 0 // null is a bin of its own
		if position < r.Keys()-1 || repeats || !opensBin {
			if points[i][position+1] = layout.Int(int64(i)); out.CutBy == nil {
				out.CutBy = p
			}
		}
	}
	ordering := append(slices.Clone(r.Ordering()[:position+1]), layout.Order{NullsFirst: true})
	if out.CutBy == nil {
		ordering = ordering[:position+1]
		for i := range points {
			points[i] = points[i][:position+1]
		}
	}
	out.Layout, _ = layout.NewRange(ordering, points...) // nil on failure, which proves nothing
	if out.Layout != nil && position == 0 && r.Bounds() != nil {
		out.Layout = b.withBounds(out.Layout, r.Bounds())
	}
	return out
}

// withBounds bounds each partition by the bins of its first and last key. Without that, the first of a table's days
// would seem to reach back into earlier months.
func (b Bins) withBounds(binned *layout.Range, of []layout.Bounds) *layout.Range {
	bin := func(p layout.Point) layout.Point {
		if len(p) > 0 {
			if v, ok := b.Of(p[0]); ok {
				return layout.Point{v}
			}
		}
		return nil
	}
	bounds := make([]layout.Bounds, len(of))
	for i, known := range of {
		bounds[i] = layout.Bounds{First: bin(known.First), Last: bin(known.Last), Empty: known.Empty}
	}
	if bounded, err := binned.WithBounds(bounds); err == nil {
		return bounded
	}
	return binned
}
