package layout

// Kind says how a source layout relates to a target.
type Kind uint8

const (
	// Unproven is anything but the kinds below. Its mapping may still be sparse.
	Unproven Kind = iota
	// Equal layouts put every key in the same partition.
	Equal
	// SourceFiner means that each source partition lies within one target, so inputs are grouped and no row is looked at.
	SourceFiner
	// TargetFiner means that each target partition lies within one source, so only the inputs that a new boundary crosses are routed.
	TargetFiner
)

func (k Kind) String() string {
	switch k {
	case Equal:
		return "Equal"
	case SourceFiner:
		return "SourceFiner"
	case TargetFiner:
		return "TargetFiner"
	}
	return "Unproven"
}

func (k Kind) sourceRefines() bool { return k == Equal || k == SourceFiner }
func (k Kind) targetRefines() bool { return k == Equal || k == TargetFiner }

// Relationship is what can be proven of two layouts. The kind compares their split points or moduli.
// The mapping also uses the source's [Bounds], so it may be tighter than the kind alone implies.
type Relationship struct {
	Kind    Kind
	Mapping Mapping
}

// Relate compares two layouts whose keys match by position. It takes time linear in the partitions.
func Relate(source, target Layout) Relationship {
	return RelateLeading(source, target, max(source.Keys(), target.Keys()))
}

// RelateLeading is [Relate] for layouts that share only so many leading keys, as range(x, y) and range(x, z) share one.
func RelateLeading(source, target Layout, keys int) Relationship {
	if r, ok := source.relate(target, keys); ok {
		return r
	}
	n, m := source.Partitions(), target.Partitions()
	_, spread := target.(RoundRobin)
	return Relationship{Kind: kindOf(m == 1, n == 1 && (m == 1 || !spread)), Mapping: AllToAll(n, m)}
}

func (r *Range) relate(target Layout, keys int) (out Relationship, _ bool) {
	t, ok := target.(*Range)
	if !ok {
		return out, false
	}
	if keys = comparableKeys(r, t, keys); keys == 0 {
		return out, false
	}
	if keys == r.Keys() && keys == t.Keys() {
		if out.Kind = Equal; WithoutBounds(r) != WithoutBounds(t) {
			out.Kind = compareSplits(r, t)
		}
		// No key lies before a first point of leading nulls, and mapRanges would send that partition to the next.
		if out.Kind == Equal {
			return Relationship{Equal, r.identity()}, true
		}
	}
	out.Mapping = mapRanges(r, t, keys)
	return out, true
}

// identity maps each partition that is not empty to itself.
func (r *Range) identity() Mapping {
	spans := make([]span, r.Partitions())
	for s := range spans {
		if !r.isEmpty(s) {
			spans[s] = span{int32(s), 1}
		}
	}
	return newMapping(spans, len(spans), 1)
}

func kindOf(sourceRefines, targetRefines bool) Kind {
	switch {
	case sourceRefines && targetRefines:
		return Equal
	case sourceRefines:
		return SourceFiner
	case targetRefines:
		return TargetFiner
	}
	return Unproven
}

// comparableKeys counts the leading keys, up to limit, that both layouts order in the same way.
func comparableKeys(a, b *Range, limit int) int {
	limit = min(limit, a.Keys(), b.Keys())
	for k := range limit {
		x, y := a.families[k], b.families[k]
		if a.ordering[k] != b.ordering[k] || x != y && x != KindNull && y != KindNull {
			return k
		}
	}
	return limit
}

func compareSplits(source, target *Range) Kind {
	shared := 0
	for i, j := 0, 0; i < len(source.points) && j < len(target.points); {
		c := source.ordering.Compare(source.points[i], target.points[j])
		if c == 0 {
			shared++
		}
		if c <= 0 {
			i++
		}
		if c >= 0 {
			j++
		}
	}
	return kindOf(shared == len(target.points), shared == len(source.points))
}

// mapRanges merges the source's extents with the target's points. Extents only move forward, so neither cursor goes back.
func mapRanges(source, target *Range, keys int) Mapping {
	spans := make([]span, source.Partitions())
	order, points := target.ordering, target.points
	first, last := 0, 0
	for s := range spans {
		if source.isEmpty(s) {
			continue
		}
		from, to := source.leadingExtent(s, keys)
		for first < len(points) && order.compareCuts(cut{at: points[first]}, from) <= 0 {
			first++
		}
		last = max(last, first)
		for last < len(points) && order.compareCuts(cut{at: points[last]}, to) < 0 {
			last++
		}
		spans[s] = span{first: int32(first), count: int32(last - first + 1)}
	}
	return newMapping(spans, target.Partitions(), 1)
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
