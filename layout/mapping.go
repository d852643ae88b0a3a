package layout

import (
	"slices"
	"sort"
	"sync"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// Mapping holds the pairs of a source and a target partition between which rows may move.
// It takes memory in proportion to the sources, however many pairs there are. Mappings are immutable.
type Mapping struct {
	targets int
	// stride is 1 for ranges, whose spans never step back from one source to the next.
	// For hash layouts it is the common divisor of the moduli.
	stride   int
	spans    []span
	occupied []int32 // the sources that have a target
	channels int
	// inverse is set where spans follow neither pattern, as a product's do. It lists each target's sources when first asked.
	inverse func() [][]int32
}

// A span lists the targets first, first+stride, and so on.
type span struct{ first, count int32 }

func newMapping(spans []span, targets, stride int) Mapping {
	m, full := Mapping{targets: targets, stride: stride, spans: spans}, len(spans) <= len(counting)
	for _, sp := range spans {
		m.channels, full = m.channels+int(sp.count), full && sp.count > 0
	}
	if full {
		m.occupied = counting[:len(spans):len(spans)]
		return m
	}
	m.occupied = make([]int32, 0, len(spans))
	for s, sp := range spans {
		if sp.count > 0 {
			m.occupied = append(m.occupied, int32(s))
		}
	}
	return m
}

// counting serves as occupied for every small mapping with no empty source.
var counting = slice.Indices[int32](256)

// scatteredMapping is newMapping for spans in any order.
func scatteredMapping(spans []span, targets, stride int) Mapping {
	m := newMapping(spans, targets, stride)
	m.inverse = sync.OnceValue(func() [][]int32 {
		sources := make([][]int32, targets)
		for s, sp := range spans {
			for i := range int(sp.count) {
				t := int(sp.first) + i*stride
				sources[t] = append(sources[t], int32(s))
			}
		}
		return sources
	})
	return m
}

// AllToAll returns the mapping that pairs every source with every target.
func AllToAll(sources, targets int) Mapping { return congruent(max(sources, 0), max(targets, 0), 1) }

// congruent pairs the partitions that are equal modulo stride.
func congruent(sources, targets, stride int) Mapping {
	spans := make([]span, sources)
	next := span{count: int32(targets / stride)}
	for s := range spans {
		if spans[s], next.first = next, next.first+1; int(next.first) == stride {
			next.first = 0
		}
	}
	return newMapping(spans, targets, stride)
}

// Sources returns the number of source partitions.
func (m Mapping) Sources() int { return len(m.spans) }

// Targets returns the number of target partitions.
func (m Mapping) Targets() int { return m.targets }

// Channels returns the number of pairs.
func (m Mapping) Channels() int { return m.channels }

// Fanout returns the number of targets of a source. It is 0 for a source that is known to be empty.
func (m Mapping) Fanout(source int) int { return int(m.spans[source].count) }

// Target returns the i-th of a source's Fanout targets, without listing them all.
func (m Mapping) Target(source, i int) int { return int(m.spans[source].first) + i*m.stride }

// TargetsOf lists, in order, the targets that a source may send rows to.
func (m Mapping) TargetsOf(source int) []int {
	sp := m.spans[source]
	targets := make([]int, sp.count)
	for i := range targets {
		targets[i] = int(sp.first) + i*m.stride
	}
	return targets
}

// SourcesOf lists, in order, the sources that a target may receive rows from.
func (m Mapping) SourcesOf(target int) []int {
	sources := []int{}
	if m.inverse != nil {
		for _, s := range m.inverse()[target] {
			sources = append(sources, int(s))
		}
		return sources
	}
	if m.stride > 1 {
		for s := target % m.stride; s < len(m.spans); s += m.stride {
			if m.spans[s].count > 0 {
				sources = append(sources, s)
			}
		}
		return sources
	}
	start := sort.Search(len(m.occupied), func(i int) bool {
		sp := m.spans[m.occupied[i]]
		return int(sp.first+sp.count) > target
	})
	for _, s := range m.occupied[start:] {
		if int(m.spans[s].first) > target {
			break
		}
		sources = append(sources, int(s))
	}
	return sources
}

// IsIdentity reports whether every row is proven to be in its target partition already.
func (m Mapping) IsIdentity() bool {
	if len(m.spans) != m.targets || m.channels != len(m.occupied) {
		return false
	}
	return !slices.ContainsFunc(m.occupied, func(s int32) bool { return m.spans[s].first != s })
}

// Without returns the mapping with no pairs for the sources marked in empty, which may be nil.
func (m Mapping) Without(empty []bool) Mapping {
	if !slices.Contains(empty, true) {
		return m
	}
	spans := slices.Clone(m.spans)
	for s := range min(len(spans), len(empty)) {
		if empty[s] {
			spans[s] = span{}
		}
	}
	if m.inverse != nil {
		return scatteredMapping(spans, m.targets, m.stride)
	}
	return newMapping(spans, m.targets, m.stride)
}

// Reached reports for each target whether any source maps to it.
func (m Mapping) Reached() []bool {
	reached := make([]bool, m.targets)
	for _, s := range m.occupied {
		// Unless spans may step back, the first target met that is already marked ends the walk.
		sp := m.spans[s]
		for t := int(sp.first) + int(sp.count-1)*m.stride; t >= int(sp.first) && (m.inverse != nil || !reached[t]); t -= m.stride {
			reached[t] = true
		}
	}
	return reached
}

// Covers reports whether m has every pair that other has.
func (m Mapping) Covers(other Mapping) bool {
	if len(m.spans) != len(other.spans) || m.targets != other.targets {
		return false
	}
	for _, s := range other.occupied {
		outer, inner := m.spans[s], other.spans[s]
		skip := int(inner.first - outer.first)
		aligned := skip >= 0 && skip%m.stride == 0 && (inner.count == 1 || other.stride%m.stride == 0)
		if !aligned || skip+int(inner.count-1)*other.stride > int(outer.count-1)*m.stride {
			return false
		}
	}
	return true
}
