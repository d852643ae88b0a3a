package layout

import (
	"fmt"
	"slices"
	"sort"
)

// Range cuts an ordering at split points. n points give n+1 partitions, and a point opens the partition after it.
type Range struct {
	ordering  Ordering
	points    []Point
	bounds    []Bounds    // nil, or one for each partition
	families  []ValueKind // of each key's values; KindNull where none has been seen
	unbounded *Range      // set if bounds is
}

// Bounds encloses the keys that a partition really holds, where that is less than its whole range.
// The zero Bounds says nothing.
type Bounds struct {
	// First and Last are inclusive, and in the layout's order: under a descending key First is the larger,
	// and where there may be nulls the end at which they sort is null or unknown. Either may give only
	// the leading keys, or be nil when it is unknown.
	First, Last Point
	// Empty says that the partition holds no row.
	Empty bool
}

// NewRange returns a range layout. The points must be strictly increasing under the ordering.
func NewRange(ordering Ordering, points ...Point) (*Range, error) {
	if len(ordering) == 0 {
		return nil, errNoKeys
	}
	if err := checkCount(len(points) + 1); err != nil {
		return nil, err
	}
	r := &Range{ordering: slices.Clone(ordering), points: make([]Point, len(points)), families: make([]ValueKind, len(ordering))}
	for i, p := range points {
		if len(p) != len(ordering) {
			return nil, fmt.Errorf("split point %d (%s) has %d values, but the key has %d", i+1, join(p), len(p), len(ordering))
		}
		if !r.admit(p) {
			return nil, fmt.Errorf("split point %d (%s) has another type than the points before it", i+1, join(p))
		}
		if i > 0 && ordering.Compare(points[i-1], p) >= 0 {
			return nil, fmt.Errorf("split point %d (%s) must come after %v in %v order", i+1, join(p), points[i-1], ordering)
		}
		r.points[i] = slices.Clone(p)
	}
	return r, nil
}

// admit records the kinds of p's values, and reports whether they compare with those seen before.
func (r *Range) admit(p Point) bool {
	for k, v := range p {
		if r.families[k] == KindNull {
			r.families[k] = v.kind.family()
		}
		if !v.IsNull() && r.families[k] != v.kind.family() {
			return false
		}
	}
	return true
}

// WithBounds returns the layout with the real bounds of each partition, which let [Relate] use the gaps
// between partitions. The bounds are a claim about the data, as the points are. Nil removes them.
func (r *Range) WithBounds(bounds []Bounds) (*Range, error) {
	out := &Range{ordering: r.ordering, points: r.points, families: slices.Clone(r.families)}
	if bounds == nil {
		return out, nil
	}
	if len(bounds) != r.Partitions() {
		return nil, fmt.Errorf("%d bounds were given for %d partitions", len(bounds), r.Partitions())
	}
	out.bounds = make([]Bounds, len(bounds))
	for i, b := range bounds {
		if b.Empty {
			out.bounds[i].Empty = true
			continue
		}
		if len(b.First) > r.Keys() || len(b.Last) > r.Keys() || !out.admit(b.First) || !out.admit(b.Last) {
			return nil, fmt.Errorf("the bounds of partition %d (%v to %v) do not fit the key", i, b.First, b.Last)
		}
		out.bounds[i] = Bounds{First: slices.Clone(b.First), Last: slices.Clone(b.Last)}
		if from, to := out.extent(i); r.ordering.compareCuts(from, to) >= 0 {
			return nil, fmt.Errorf("the bounds of partition %d (%v to %v) hold none of its keys", i, b.First, b.Last)
		}
	}
	out.unbounded = &Range{ordering: r.ordering, points: r.points, families: out.families}
	return out, nil
}

// WithoutBounds returns l without what it says of one table's rows, so that other rows can be brought to it.
// It returns l itself if l has no [Bounds].
func WithoutBounds(l Layout) Layout {
	if r, ok := l.(*Range); ok && r.bounds != nil {
		return r.unbounded
	}
	if p, ok := l.(*Product); ok && p.unbounded != nil {
		return p.unbounded
	}
	return l
}

// Ordering returns the order of the keys. The caller must not change it.
func (r *Range) Ordering() Ordering { return r.ordering }

// Points returns the split points. The caller must not change them.
func (r *Range) Points() []Point { return r.points }

// Bounds returns each partition's real bounds, or nil. The caller must not change them.
func (r *Range) Bounds() []Bounds { return r.bounds }

// Partitions returns one more than the number of points.
func (r *Range) Partitions() int { return len(r.points) + 1 }

// Keys returns the number of keys.
func (r *Range) Keys() int { return len(r.ordering) }

// Locate returns the partition in which a key belongs.
func (r *Range) Locate(key Point) int {
	return sort.Search(len(r.points), func(i int) bool { return r.ordering.Compare(key, r.points[i]) < 0 })
}

func (r *Range) String() string {
	return fmt.Sprintf("range(%v) splits (%s)", r.ordering, join(r.points))
}

// Spell implements [Layout].
func (r *Range) Spell(keys []string, brief bool) string {
	if n := len(r.points); brief && n > 12 {
		return fmt.Sprintf("range(%s) splits (%s, … %d more …, %v)", r.ordering.spell(keys), join(r.points[:3]), n-4, r.points[n-1])
	}
	return fmt.Sprintf("range(%s) splits (%s)", r.ordering.spell(keys), join(r.points))
}

func (*Range) placement() placement { return fixed }

func (r *Range) resembles(other Layout) bool {
	o, ok := other.(*Range)
	return ok && slices.Equal(r.ordering, o.ordering)
}

func (r *Range) isEmpty(i int) bool { return r.bounds != nil && r.bounds[i].Empty }

// extent returns the cuts between which the rows of partition i lie.
func (r *Range) extent(i int) (from, to cut) {
	from, to = cut{}, cut{after: true}
	if i > 0 {
		from = cut{at: r.points[i-1]}
	}
	if i < len(r.points) {
		to = cut{at: r.points[i]}
	}
	if r.bounds == nil {
		return from, to
	}
	if first := (cut{at: r.bounds[i].First}); r.ordering.compareCuts(first, from) > 0 {
		from = first
	}
	if last := (cut{at: r.bounds[i].Last, after: true}); r.ordering.compareCuts(last, to) < 0 {
		to = last
	}
	return from, to
}
