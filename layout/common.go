package layout

import "slices"

// Coarsen returns a layout to which all of the given ones can be grouped, each partition going whole, and
// which keeps as many partitions as it can. For ranges it keeps the split points that cut no partition of any
// layout; for hash layouts it takes the greatest common divisor; products go field by field.
// Unrelated layouts give [Single].
func Coarsen(layouts ...Layout) Layout {
	if products, ok := similar[*Product](layouts); ok {
		if p, ok := byField(products, Coarsen); ok {
			return p
		}
	}
	if hashes, ok := similar[Hashed](layouts); ok {
		n := 0
		for _, h := range hashes {
			n = gcd(n, h.Partitions())
		}
		return hashes[0].into(n)
	}
	ranges, ok := alikeRanges(layouts)
	if !ok {
		return Single{}
	}
	all := mergePoints(ranges)
	// cutting[i] changes the count of partitions that point i cuts; opens[i] says that one starts just before it.
	cutting, opens := make([]int, len(all.points)+1), make([]bool, len(all.points)+1)
	for _, r := range ranges {
		for _, sp := range mapRanges(r, all, r.Keys()).spans {
			if sp.count > 0 {
				cutting[sp.first]++
				cutting[sp.first+sp.count-1]--
				opens[sp.first] = true
			}
		}
	}
	kept, depth, filled := []Point(nil), 0, false
	for i, p := range all.points {
		depth += cutting[i]
		// Of several points in one gap, the first will do.
		if filled = filled || opens[i]; depth == 0 && filled {
			kept, filled = append(kept, p), false
		}
	}
	return &Range{ordering: all.ordering, points: kept, families: all.families}
}

// Refine returns the coarsest layout into which all of the given ones can be split: for ranges every split
// point, for hash layouts the least common multiple. It reports false for unrelated layouts, and past [MaxPartitions].
func Refine(layouts ...Layout) (Layout, bool) {
	if products, ok := similar[*Product](layouts); ok {
		return byField(products, func(fields ...Layout) Layout {
			refined, _ := Refine(fields...)
			return refined
		})
	}
	if hashes, ok := similar[Hashed](layouts); ok {
		n := int64(1)
		for _, h := range hashes {
			if n *= int64(h.Partitions() / gcd(int(n), h.Partitions())); n > MaxPartitions {
				return nil, false
			}
		}
		return hashes[0].into(int(n)), true
	}
	if ranges, ok := alikeRanges(layouts); ok {
		if all := mergePoints(ranges); all.Partitions() <= MaxPartitions {
			return all, true
		}
	}
	return nil, false
}

func similar[L Layout](layouts []Layout) ([]L, bool) {
	return alike(layouts, func(a, b L) bool { return a.resembles(b) })
}

func alikeRanges(layouts []Layout) ([]*Range, bool) {
	return alike(layouts, func(a, b *Range) bool { return a.Keys() == b.Keys() && comparableKeys(a, b, a.Keys()) == a.Keys() })
}

func alike[L Layout](layouts []Layout, related func(a, b L) bool) ([]L, bool) {
	var same []L
	for _, l := range layouts {
		next, ok := l.(L)
		if !ok || slices.ContainsFunc(same, func(seen L) bool { return !related(seen, next) }) {
			return nil, false
		}
		same = append(same, next)
	}
	return same, len(same) > 0
}

func mergePoints(ranges []*Range) *Range {
	if len(ranges) == 1 {
		return ranges[0]
	}
	a, b := mergePoints(ranges[:len(ranges)/2]), mergePoints(ranges[len(ranges)/2:])
	out := &Range{ordering: a.ordering, families: slices.Clone(a.families)}
	for k, family := range b.families {
		out.families[k] = max(out.families[k], family)
	}
	x, y := a.points, b.points
	for len(x) > 0 && len(y) > 0 {
		c := a.ordering.Compare(x[0], y[0])
		if c <= 0 {
			out.points, x = append(out.points, x[0]), x[1:]
		} else {
			out.points = append(out.points, y[0])
		}
		if c >= 0 {
			y = y[1:]
		}
	}
	out.points = append(append(out.points, x...), y...)
	return out
}
