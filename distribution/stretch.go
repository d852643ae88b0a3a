package distribution

import (
	"slices"
	"sort"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A stretch is the keys of a range between two bounds.
type stretch struct{ from, to bound }

// A bound is one end, in the layout's order, of a stretch of keys: all that begin with a point, or all but those if it is open.
type bound struct {
	point layout.Point
	open  bool
}

// stretchesOf returns stretches that hold the key of every row for which the condition is true.
func stretchesOf(r *layout.Range, keys []plan.Expr, condition plan.Expr) []stretch {
	prefixes, fixed, next := leadingValues(keys, func(key plan.Expr) domain { return keyDomain(condition, key) })
	if len(prefixes)*len(next.intervals) > max(mostKeyCombinations, len(next.intervals)) {
		next = anyValue
	}
	var stretches []stretch
	for _, prefix := range prefixes {
		if fixed == len(keys) {
			stretches = append(stretches, stretch{bound{point: prefix}, bound{point: prefix}})
		} else {
			stretches = appendStretches(stretches, r, prefix, next)
		}
	}
	return stretches
}

func appendStretches(stretches []stretch, r *layout.Range, prefix layout.Point, d domain) []stretch {
	order := r.Ordering()[len(prefix)]
	at := func(e edge, nullsBeyond bool) bound {
		if e.value.IsNull() && !nullsBeyond {
			return bound{point: prefix}
		}
		return bound{append(slices.Clip(prefix), e.value), e.open || e.value.IsNull()}
	}
	for _, i := range d.intervals {
		if order.Descending {
			i.low, i.high = i.high, i.low
		}
		stretches = append(stretches, stretch{at(i.low, order.NullsFirst), at(i.high, !order.NullsFirst)})
	}
	if d.null {
		null := bound{point: append(slices.Clip(prefix), layout.Null())}
		stretches = append(stretches, stretch{null, null})
	}
	return stretches
}

// partitions calls visit with each partition that may have a row in the stretch, and says whether the stretch may begin or end in it.
func (s stretch) partitions(r *layout.Range, visit func(p int, begins, ends bool)) {
	order, points, bounds := r.Ordering(), r.Points(), r.Bounds()
	first := sort.Search(len(points), func(i int) bool {
		c := order.Compare(points[i], s.from.point)
		return c > 0 || c == 0 && !s.from.open && !opensPrefix(order, points[i], len(s.from.point))
	})
	last := sort.Search(len(points), func(i int) bool {
		c := order.Compare(points[i], s.to.point)
		return c > 0 || c == 0 && s.to.open
	})
	for p := first; p <= last; p++ {
		if bounds == nil || !bounds[p].Empty && !isPast(order, bounds[p].First, s.to, 1) && !isPast(order, bounds[p].Last, s.from, -1) {
			visit(p, p == first, p == last)
		}
	}
}

func reachedBy(r *layout.Range, stretches []stretch) []bool {
	reached := make([]bool, r.Partitions())
	for _, s := range stretches {
		s.partitions(r, func(p int, _, _ bool) { reached[p] = true })
	}
	return reached
}

// opensPrefix reports whether no key that shares a point's first n values comes before it.
func opensPrefix(order layout.Ordering, point layout.Point, n int) bool {
	for k := n; k < len(point); k++ {
		if !point[k].IsNull() || !order[k].NullsFirst {
			return false
		}
	}
	return true
}

// isPast reports whether every key that begins with p lies after a bound (side 1) or before it (side -1).
func isPast(order layout.Ordering, p layout.Point, b bound, side int) bool {
	c := order.Compare(p, b.point) * side
	return c > 0 || c == 0 && b.open && len(p) >= len(b.point)
}

// narrowed gives a scan's range the bounds that a filter directly above it implies. After k = 25, the partition
// from 20 to 30 goes whole to one that starts at 22.
func (a *analysis) narrowed(f *plan.Filter, in *props) *props {
	scan, ok := f.Input().(*plan.Scan)
	if !ok {
		return in
	}
	declared := scan.Table().Partitioning()
	r, isRange := declared.Layout.(*layout.Range)
	if !isRange || declared.StrayNulls {
		return in
	}
	if a.narrow[f] == nil {
		a.narrow[f] = r
		// A scan's filter is stated over the table's columns, as the layout's keys are.
		if hinted, err := scan.WithFilter(f.Condition(), nil); err == nil {
			a.narrow[f] = within(r, declared.Keys, stretchesOf(r, declared.Keys, hinted.Filter()))
		}
	}
	out := *in
	out.claims = slices.Clone(in.claims)
	out.claims[0].layout = a.narrow[f]
	return &out
}

// within returns r with bounds that enclose the stretches, or r itself if they say nothing new.
func within(r *layout.Range, keys []plan.Expr, stretches []stretch) *layout.Range {
	order, hulls := r.Ordering(), map[int]layout.Bounds{}
	for _, s := range stretches {
		first, last := typedPrefix(s.from.point, keys), typedPrefix(s.to.point, keys)
		s.partitions(r, func(p int, begins, ends bool) {
			var b layout.Bounds
			if begins {
				b.First = first
			}
			if ends {
				b.Last = last
			}
			if known, ok := hulls[p]; ok {
				b.First, b.Last = outer(order, b.First, known.First, -1), outer(order, b.Last, known.Last, 1)
			}
			hulls[p] = b
		})
	}
	bounds, changed := make([]layout.Bounds, r.Partitions()), false
	copy(bounds, r.Bounds())
	for p, hull := range hulls {
		b := &bounds[p]
		if len(hull.First) > 0 && (len(b.First) == 0 || order.Compare(hull.First, b.First) > 0) {
			b.First, changed = hull.First, true
		}
		if len(hull.Last) > 0 && (len(b.Last) == 0 || order.Compare(hull.Last, b.Last) < 0) {
			b.Last, changed = hull.Last, true
		}
	}
	if !changed {
		return r
	}
	narrow, err := r.WithBounds(bounds)
	if err != nil {
		return r
	}
	return narrow
}

// outer returns a bound that encloses both x and y: a first one for side -1, and a last one for side 1.
func outer(order layout.Ordering, x, y layout.Point, side int) layout.Point {
	if c := order.Compare(x, y) * side; c > 0 || c == 0 && len(x) < len(y) {
		return x
	}
	return y
}

// typedPrefix returns the leading values of a point that the keys' types hold. A shorter bound encloses more.
func typedPrefix(p layout.Point, keys []plan.Expr) layout.Point {
	var typed layout.Point
	for i, v := range p {
		exact, ok := v.As(keys[i].Type())
		if !ok {
			break
		}
		typed = append(typed, exact)
	}
	return typed
}
