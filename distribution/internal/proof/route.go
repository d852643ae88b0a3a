package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A Route is a proven way from an input's partitions to a target's.
type Route struct {
	Mapping layout.Mapping
	Kind    layout.Kind
	View    *view // nil when nothing relates the two
	Stray   bool  // rows with null keys may not reach their own partition
	Routed  int   // inputs with several targets
}

func RouteOf(m layout.Mapping) Route { return Route{Mapping: m, Routed: layoutinfo.Routed(m)} }

// routes appends every proven route to a target. The last assumes nothing.
func (a *Analysis) routes(routes []Route, s Side, t Target) []Route {
	for i := range s.Views {
		if r, ok := a.routeBy(s, &s.Views[i], t); ok {
			routes = append(routes, r)
		}
	}
	return append(routes, RouteOf(a.AllToAll(s.Partitions, t.Layout.Partitions()).Without(s.Empty)))
}

// BestRoute returns the route that moves the least.
func (a *Analysis) BestRoute(s Side, t Target) Route {
	if len(s.Views) > 0 { // most often the input has the layout already
		if r, ok := a.routeBy(s, &s.Views[0], t); ok && !r.Stray && r.Mapping.IsIdentity() && r.Mapping.Channels() == s.Occupied() {
			return r
		}
	}
	routes := a.routes(make([]Route, 0, 2), s, t)
	best := routes[0]
	for _, r := range routes[1:] {
		if r.isBetter(best) {
			best = r
		}
	}
	return best
}

func (r Route) isBetter(other Route) bool {
	if stays := r.Mapping.IsIdentity(); stays != other.Mapping.IsIdentity() {
		return stays
	}
	if r.Routed != other.Routed {
		return r.Routed < other.Routed
	}
	if r.Mapping.Channels() != other.Mapping.Channels() {
		return r.Mapping.Channels() < other.Mapping.Channels()
	}
	return !r.Stray && other.Stray
}

func (s Side) sharedKeys(v *view, t Target) int {
	n := 0
	for n < len(v.Keys) && n < len(t.Keys) && s.coreAt(v.Keys[n]) == s.coreAt(t.Keys[n]) {
		n++
	}
	return n
}

func (a *Analysis) routeBy(s Side, v *view, t Target) (Route, bool) {
	shared := s.sharedKeys(v, t)
	if shared == 0 {
		return Route{}, false
	}
	source, goal, stray := v.Layout, t.Layout, v.stray
	if v.whole != nil {
		prefixed, ok := withPrefix(goal, v.fixed, v.whole.Ordering())
		if !ok {
			return Route{}, false
		}
		source, goal, shared = v.whole, prefixed, shared+len(v.fixed)
	} else if flipped, ok := withNullOrder(source, goal, shared); ok && s.nullsHarmless(t.Keys) {
		// Only rows with a null in a shared key are placed differently by the flipped layout.
		source = flipped
		stray = stray || !slice.Every(t.Keys[:shared], func(at Slot) bool { return s.neverNull(s.coreAt(at)) })
	}
	// A stray row has a null in one of the view's keys. It must be one of the target's too, and harmless there.
	if stray && !s.nullsHarmless(t.Keys) || v.stray && s.sharedKeys(v, t) < len(v.Keys) {
		return Route{}, false
	}
	relationship := a.Relate(source, goal, shared)
	if v.product != nil {
		relationship = v.product.Through(v.field, relationship)
	}
	r := RouteOf(relationship.Mapping.Without(s.Empty))
	r.Kind, r.View, r.Stray = relationship.Kind, v, stray
	if source != v.Layout {
		r.Kind = layout.Unproven // the kind is that of the layouts as they were declared
	}
	return r, true
}

// withPrefix puts constants before every point of a range.
func withPrefix(l layout.Layout, fixed layout.Point, ordering layout.Ordering) (*layout.Range, bool) {
	r, ok := l.(*layout.Range)
	if !ok {
		return nil, false
	}
	points := slice.Map(r.Points(), func(p layout.Point) layout.Point { return slices.Concat(fixed, p) })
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
