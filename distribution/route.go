package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
)

// A route is a proven way from an input's partitions to a target's.
type route struct {
	mapping layout.Mapping
	kind    layout.Kind
	view    *view // nil when nothing relates the two
	stray   bool  // rows with null keys may not reach their own partition
	routed  int   // inputs with several targets
}

// viewed is a side with its views.
type viewed struct {
	side
	views []view
}

func (a *analysis) view(s side) viewed { return viewed{s, a.viewsOf(s)} }

func (a *analysis) viewAll(sides []side) []viewed {
	out := make([]viewed, len(sides))
	for i, s := range sides {
		out[i] = a.view(s)
	}
	return aligned(out)
}

func routeOf(m layout.Mapping) route {
	r := route{mapping: m}
	for source := range m.Sources() {
		if m.Fanout(source) > 1 {
			r.routed++
		}
	}
	return r
}

// routes lists every proven route to a target. The last assumes nothing.
func (a *analysis) routes(s viewed, t target) []route {
	var routes []route
	for i := range s.views {
		if r, ok := a.routeBy(s.side, &s.views[i], t); ok {
			routes = append(routes, r)
		}
	}
	return append(routes, routeOf(layout.AllToAll(s.partitions, t.layout.Partitions()).Without(s.empty)))
}

func (a *analysis) bestRoute(s viewed, t target) route {
	routes := a.routes(s, t)
	best := routes[0]
	for _, r := range routes[1:] {
		if r.isBetter(best) {
			best = r
		}
	}
	return best
}

func (r route) isBetter(other route) bool {
	if stays := r.mapping.IsIdentity(); stays != other.mapping.IsIdentity() {
		return stays
	}
	if r.routed != other.routed {
		return r.routed < other.routed
	}
	if r.mapping.Channels() != other.mapping.Channels() {
		return r.mapping.Channels() < other.mapping.Channels()
	}
	return !r.stray && other.stray
}

func (s side) sharedKeys(v *view, t target) int {
	n := 0
	for n < len(v.slots) && n < len(t.slots) && s.coreAt(v.slots[n]) == s.coreAt(t.slots[n]) {
		n++
	}
	return n
}

func (a *analysis) routeBy(s side, v *view, t target) (route, bool) {
	shared := s.sharedKeys(v, t)
	if shared == 0 {
		return route{}, false
	}
	source, goal, stray := v.layout, t.layout, v.stray
	if v.whole != nil {
		prefixed, ok := withPrefix(goal, v.fixed, v.whole.Ordering())
		if !ok {
			return route{}, false
		}
		source, goal, shared = v.whole, prefixed, shared+len(v.fixed)
	} else if flipped, ok := withNullOrder(source, goal, shared); ok && s.nullsHarmless(t.slots) {
		// Only rows with a null in a shared key are placed differently by the flipped layout.
		source = flipped
		stray = stray || !all(t.slots[:shared], func(at slot) bool { return s.neverNull(s.coreAt(at)) })
	}
	// A stray row has a null in one of the view's keys. It must be one of the target's too, and harmless there.
	if stray && !s.nullsHarmless(t.slots) || v.stray && s.sharedKeys(v, t) < len(v.slots) {
		return route{}, false
	}
	relationship := a.relate(source, goal, shared)
	r := routeOf(relationship.Mapping.Without(s.empty))
	r.kind, r.view, r.stray = relationship.Kind, v, stray
	if source != v.layout {
		r.kind = layout.Unproven // the kind is that of the layouts as they were declared
	}
	return r, true
}

// withPrefix puts constants before every point of a range.
func withPrefix(l layout.Layout, fixed layout.Point, ordering layout.Ordering) (*layout.Range, bool) {
	r, ok := l.(*layout.Range)
	if !ok {
		return nil, false
	}
	points := make([]layout.Point, len(r.Points()))
	for i, p := range r.Points() {
		points[i] = slices.Concat(fixed, p)
	}
	prefixed, err := layout.NewRange(slices.Concat(ordering[:len(fixed)], r.Ordering()), points...)
	return prefixed, err == nil
}

// withNullOrder returns source with the nulls of its leading keys where goal has them, if that is all that differs.
func withNullOrder(source, goal layout.Layout, keys int) (*layout.Range, bool) {
	from, ok1 := source.(*layout.Range)
	to, ok2 := goal.(*layout.Range)
	if !ok1 || !ok2 || slices.Equal(from.Ordering()[:keys], to.Ordering()[:keys]) {
		return nil, false
	}
	ordering := slices.Clone(from.Ordering())
	for k := range keys {
		if ordering[k].NullsFirst = to.Ordering()[k].NullsFirst; ordering[k] != to.Ordering()[k] {
			return nil, false
		}
	}
	if slices.ContainsFunc(from.Points(), func(p layout.Point) bool { return slices.ContainsFunc(p[:keys], layout.Value.IsNull) }) {
		return nil, false
	}
	flipped, err := layout.NewRange(ordering, from.Points()...)
	return flipped, err == nil
}
