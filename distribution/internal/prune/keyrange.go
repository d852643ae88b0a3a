package prune

import (
	"slices"
	"sort"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A keyRange is the keys of a range layout between two bounds.
type keyRange struct{ from, to bound }

// A bound is one end, in the layout's order, of a key range: all that begin with a point, or all but those if it is open.
type bound struct {
	point layout.Point
	open  bool
}

// keyRangesOf returns key ranges that hold the key of every row for which the condition is true.
func keyRangesOf(r *layout.Range, keys []plan.Expr, condition plan.Expr) []keyRange {
	prefixes, fixed, next := leadingValues(keys, func(key plan.Expr) domain.Set { return keyDomain(condition, key) })
	if len(prefixes)*len(next.Intervals) > max(mostKeyCombinations, len(next.Intervals)) {
		next = domain.Any
	}
	var ranges []keyRange
	for _, prefix := range prefixes {
		if fixed == len(keys) {
			ranges = append(ranges, keyRange{bound{point: prefix}, bound{point: prefix}})
		} else {
			ranges = appendKeyRanges(ranges, r, prefix, next)
		}
	}
	return ranges
}

func appendKeyRanges(ranges []keyRange, r *layout.Range, prefix layout.Point, d domain.Set) []keyRange {
	order := r.Ordering()[len(prefix)]
	at := func(e domain.Edge, nullsBeyond bool) bound {
		if e.Value.IsNull() && !nullsBeyond {
			return bound{point: prefix}
		}
		return bound{append(slices.Clip(prefix), e.Value), e.Open || e.Value.IsNull()}
	}
	for _, i := range d.Intervals {
		if order.Descending {
			i.Low, i.High = i.High, i.Low
		}
		ranges = append(ranges, keyRange{at(i.Low, order.NullsFirst), at(i.High, !order.NullsFirst)})
	}
	if d.Null {
		null := bound{point: append(slices.Clip(prefix), layout.Null())}
		ranges = append(ranges, keyRange{null, null})
	}
	return ranges
}

// partitions calls visit with each partition that may have a row in the key range, and says whether that may begin or end in it.
func (s keyRange) partitions(r *layout.Range, visit func(p int, begins, ends bool)) {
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

func reachedBy(r *layout.Range, ranges []keyRange) []bool {
	reached := make([]bool, r.Partitions())
	for _, s := range ranges {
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

// within returns r with bounds that enclose the key ranges, or r itself if they say nothing new.
func within(r *layout.Range, keys []plan.Expr, ranges []keyRange) *layout.Range {
	order, hulls := r.Ordering(), map[int]layout.Bounds{}
	for _, s := range ranges {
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

// NarrowedRange returns the scan's range with the bounds that a condition implies. After k = 25, the partition
// from 20 to 30 goes whole to one that starts at 22.
func NarrowedRange(scan *plan.Scan, r *layout.Range, condition plan.Expr) *layout.Range {
	keys := scan.Table().Partitioning().Keys
	read, keyColumns := plan.ColumnsOf(condition), plan.ColumnsOf(keys...)
	if !slices.ContainsFunc(keyColumns, func(c *plan.Column) bool {
		return slices.Contains(read, inspect.ScanColumn(scan, c))
	}) {
		return r
	}
	// A scan's filter is stated over the table's columns, as the layout's keys are.
	hinted, err := scan.WithFilter(condition, nil)
	if err != nil {
		return r
	}
	return within(r, keys, keyRangesOf(r, keys, hinted.Filter()))
}
