package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// keyset is the keys by which a node wants one input laid out. Inputs' keys correspond by position.
type keyset struct {
	exprs []plan.Expr
	cores []*term
	// strict marks the keys whose nulls match nothing, so that rows with such a null may be anywhere.
	strict []bool
}

func keysOf(f *facts, exprs []plan.Expr, strict bool) keyset {
	k := keyset{exprs: exprs, cores: f.termsOf(exprs), strict: slices.Repeat([]bool{strict}, len(exprs))}
	for i, t := range k.cores {
		k.cores[i] = t.core()
	}
	return k
}

// A side is one input of a node, with the keys that the node wants of it.
type side struct {
	state
	keyset
}

func joinSides(join *plan.HashJoin, in []state) []side {
	keys := join.Spec().Keys
	left, right := make([]plan.Expr, len(keys)), make([]plan.Expr, len(keys))
	strict := make([]bool, len(keys))
	for i, k := range keys {
		left[i], right[i], strict[i] = k.Left, k.Right, !k.NullsMatch
	}
	sides := []side{{in[0], keysOf(in[0].facts, left, false)}, {in[1], keysOf(in[1].facts, right, false)}}
	sides[0].strict, sides[1].strict = strict, strict
	return sides
}

func unionSides(u *plan.Union, in []state) []side {
	sides := make([]side, len(in))
	for i, input := range u.Inputs() {
		sides[i] = side{in[i], keysOf(in[i].facts, asExprs(input.Columns()), false)}
	}
	return sides
}

func asExprs(columns []*plan.Column) []plan.Expr {
	exprs := make([]plan.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c
	}
	return exprs
}

// A slot fills one key of a layout, with a constant or else with the wanted key at a position.
type slot struct {
	position int
	constant *term
}

// A target is a layout over wanted keys. It means the same for every input of a node.
type target struct {
	layout layout.Layout
	slots  []slot
	owner  string // the table whose layout this is, if any
}

func positions(n int) []slot {
	slots := make([]slot, n)
	for i := range slots {
		slots[i].position = i
	}
	return slots
}

func (k keyset) coreAt(s slot) *term {
	if s.constant != nil {
		return s.constant
	}
	return k.cores[s.position]
}

// A view is a claim restated over wanted keys. It may have slots for only the leading keys of a range.
type view struct {
	target
	stray bool
	cutBy layout.Point // a split point that cuts the bin in the last slot
	// If the claim began with constants, fixed holds them, whole is its layout, and layout is what is left without them.
	fixed layout.Point
	whole *layout.Range
}

func (v view) isPartial() bool { return len(v.slots) < v.layout.Keys() }

// nullsHarmless reports whether no row is out of place merely for having a null in one of the slots.
func (s side) nullsHarmless(slots []slot) bool {
	return all(slots, func(at slot) bool { return at.constant == nil && s.strict[at.position] || s.neverNull(s.coreAt(at)) })
}

func (a *analysis) viewsOf(s side) []view {
	var views []view
	for _, c := range s.claims {
		if _, sampled := c.layout.(*layout.Sampled); sampled || len(c.keys) == 0 {
			continue
		}
		stray := c.stray && !all(c.keys, s.neverNull)
		for _, v := range a.restate(c, s.keyset) {
			if v.stray = stray; stray && (v.isPartial() || !s.nullsHarmless(v.slots)) {
				continue
			}
			if slices.ContainsFunc(v.slots, func(at slot) bool { return at.constant == nil }) {
				views = append(views, v)
			}
			if rest, ok := withoutLeadingConstants(v, s.keyset); ok {
				views = append(views, rest)
			}
		}
	}
	return views
}

func (a *analysis) restate(c claim, wanted keyset) []view {
	v := view{target: target{layout: c.layout, owner: c.owner}}
	for _, key := range c.keys {
		if i := wanted.find(key.core()); i >= 0 {
			v.slots = append(v.slots, slot{position: i})
		} else if key.core().literal != nil {
			v.slots = append(v.slots, slot{constant: key.core()})
		} else {
			break
		}
	}
	r, isRange := c.layout.(*layout.Range)
	var views []view
	if len(v.slots) > 0 && (isRange || !v.isPartial()) {
		views = append(views, v)
	}
	// The first key that is not wanted as it is, or else the last, may be wanted in bins.
	at := min(len(v.slots), len(c.keys)-1)
	for i, key := range wanted.cores {
		if !isRange || key == c.keys[at].core() || !isBinOf(key, c.keys[at]) {
			continue
		}
		if binned := a.bin(r, at, c.keys[at], key); binned.layout != nil {
			slots := append(slices.Clone(v.slots[:at]), slot{position: i})
			views = append(views, view{target: target{layout: binned.layout, slots: slots, owner: c.owner}, cutBy: binned.cutBy})
		}
	}
	return views
}

// find prefers a strict position, at which more can be proven.
func (k keyset) find(core *term) int {
	for i, c := range k.cores {
		if c == core && k.strict[i] {
			return i
		}
	}
	return slices.Index(k.cores, core)
}

// withoutLeadingConstants sees range(tenant, id) as range(id) once the tenant is fixed.
func withoutLeadingConstants(v view, wanted keyset) (view, bool) {
	r, isRange := v.layout.(*layout.Range)
	n := slices.IndexFunc(v.slots, func(at slot) bool { return wanted.coreAt(at).literal == nil })
	if !isRange || n <= 0 {
		return v, false
	}
	for _, at := range v.slots[:n] {
		v.fixed = append(v.fixed, wanted.coreAt(at).literal.Value())
	}
	var points []layout.Point
	for _, p := range r.Points() {
		if r.Ordering().Compare(p, v.fixed) == 0 {
			points = append(points, p[n:])
		}
	}
	rest, err := layout.NewRange(r.Ordering()[n:], points...)
	v.layout, v.slots, v.whole = rest, v.slots[n:], r
	return v, err == nil && !slices.ContainsFunc(v.fixed, layout.Value.IsNull)
}

// asTarget returns the layout that the view's own input is closest to: for a partial view, the range on its leading keys.
func (a *analysis) asTarget(v view) (target, bool) {
	t := v.target
	if !v.isPartial() {
		t.layout = a.withoutBounds(t.layout)
		return t, true
	}
	r := v.layout.(*layout.Range)
	ordering := r.Ordering()[:len(v.slots)]
	var points []layout.Point
	for _, p := range r.Points() {
		if len(points) == 0 || ordering.Compare(points[len(points)-1], p) != 0 {
			points = append(points, p[:len(ordering)])
		}
	}
	leading, err := layout.NewRange(ordering, points...)
	t.layout = leading
	return t, err == nil
}
