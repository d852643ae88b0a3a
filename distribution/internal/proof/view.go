package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Keyset is the keys by which a node wants one input laid out. Inputs' keys correspond by position.
type Keyset struct {
	Exprs []plan.Expr
	Cores []*term
	// strict marks the keys whose nulls match nothing, so that rows with such a null may be anywhere. It may be nil.
	strict []bool
}

// KeysOf takes a nil strict to mark no key.
func KeysOf(f *Facts, exprs []plan.Expr, strict []bool) Keyset {
	k := Keyset{Exprs: exprs, Cores: f.termsOf(exprs), strict: strict}
	for i, t := range k.Cores {
		k.Cores[i] = t.core()
	}
	return k
}

func (k Keyset) isStrict(position int) bool { return k.strict != nil && k.strict[position] }

// A Side is one input of a node, with the keys that the node wants of it.
type Side struct {
	State
	Keyset
	Views []view
}

func (a *Analysis) SideOf(in State, keys Keyset) Side {
	s := Side{State: in, Keyset: keys}
	s.Views = a.viewsOf(s)
	return s
}

// sideOn is the side for keys whose nulls are equal to each other, as in a grouping.
func (a *Analysis) sideOn(in State, keys []plan.Expr) Side {
	return a.SideOf(in, KeysOf(in.Facts, keys, nil))
}

func (a *Analysis) joinSides(join *plan.HashJoin, in []State) []Side {
	left, right, strict := JoinKeys(join, in)
	return []Side{a.SideOf(in[0], KeysOf(in[0].Facts, left, strict)), a.SideOf(in[1], KeysOf(in[1].Facts, right, strict))}
}

func (a *Analysis) UnionSides(u *plan.Union, in []State) []Side {
	sides := make([]Side, len(in))
	for i, input := range u.Inputs() {
		sides[i] = a.sideOn(in[i], inspect.AsExprs(input.Columns()))
	}
	return sides
}

// A Slot fills one key of a layout, with a constant or else with the wanted key at a position.
type Slot struct {
	Position int
	constant *term
}

// IsConstant reports whether the slot has no position.
func (s Slot) IsConstant() bool { return s.constant != nil }

// A Target is a layout over wanted keys. It means the same for every input of a node.
type Target = Keyed[Slot]

// Positions returns slots for the first n keys. Like any target's, they must not be changed.
func Positions(n int) []Slot {
	if n <= len(firstSlots) {
		return firstSlots[:n:n]
	}
	return slotsUpTo(n)
}

var firstSlots = slotsUpTo(16)

func slotsUpTo(n int) []Slot {
	slots := make([]Slot, n)
	for i := range slots {
		slots[i].Position = i
	}
	return slots
}

// AppendSlot appends the slot of a position. Most targets have just one, which needs no list of its own.
func AppendSlot(slots []Slot, position int) []Slot {
	if len(slots) == 0 && position < len(firstSlots) {
		return firstSlots[position : position+1 : position+1]
	}
	return append(slots, Slot{Position: position})
}

func (k Keyset) coreAt(s Slot) *term {
	if s.constant != nil {
		return s.constant
	}
	return k.Cores[s.Position]
}

// A view is a claim restated over wanted keys. It may have slots for only the leading keys of a range.
type view struct {
	Target
	cutBy layout.Point // a split point that cuts the bin in the last slot
	// If the claim began with constants, fixed holds them, whole is its layout, and layout is what is left without them.
	fixed layout.Point
	whole *layout.Range
	// If product is set, it is the claim's layout, and the view is of one of its fields.
	product *layout.Product
	field   int
}

func (v view) isPartial() bool { return len(v.Keys) < v.Layout.Keys() }

// nullsHarmless reports whether no row is out of place merely for having a null in one of the slots.
func (s Side) nullsHarmless(slots []Slot) bool {
	return slice.Every(slots, func(at Slot) bool { return at.constant == nil && s.isStrict(at.Position) || s.neverNull(s.coreAt(at)) })
}

func (a *Analysis) viewsOf(s Side) []view {
	var views []view
	for _, c := range s.Claims {
		if !layout.IsFixed(c.Layout) || len(c.Keys) == 0 {
			continue
		}
		c.stray = c.stray && !slice.Every(c.Keys, s.neverNull)
		views = a.appendViews(views, s, c)
		// Rows that day × bucket places are placed by day, and by bucket too. Not so a stray row: a null day
		// lets it be in any partition, whatever its bucket.
		if product, ok := c.Layout.(*layout.Product); ok && !c.stray {
			for i, field := range fieldsOf(c) {
				first := len(views)
				views = a.appendViews(views, s, field)
				for v := first; v < len(views); v++ {
					views[v].product, views[v].field = product, i
				}
			}
		}
	}
	return views
}

// fieldsOf returns a claim for each field of a product. Any other claim is its one field.
func fieldsOf(c Claim) (fields []Claim) {
	for l, keys := range layoutinfo.Fields(c.Layout, c.Keys) {
		fields = append(fields, Claim{Layout: l, Keys: keys, stray: c.stray, Owner: c.Owner})
	}
	return fields
}

func (a *Analysis) appendViews(views []view, s Side, c Claim) []view {
	for _, v := range a.restate(make([]view, 0, 2), c, s.Keyset) {
		if v.stray = c.stray; c.stray && (v.isPartial() || !s.nullsHarmless(v.Keys)) {
			continue
		}
		if slices.ContainsFunc(v.Keys, func(at Slot) bool { return at.constant == nil }) {
			views = append(views, v)
		}
		if rest, ok := withoutLeadingConstants(v, s.Keyset); ok {
			views = append(views, rest)
		}
	}
	return views
}

func (a *Analysis) restate(views []view, c Claim, wanted Keyset) []view {
	v := view{Target: Target{Layout: c.Layout, Owner: c.Owner}}
	for _, key := range c.Keys {
		if i := wanted.find(key.core()); i >= 0 {
			v.Keys = AppendSlot(v.Keys, i)
		} else if key.core().literal != nil {
			v.Keys = append(v.Keys, Slot{constant: key.core()})
		} else {
			break
		}
	}
	r, isRange := c.Layout.(*layout.Range)
	if len(v.Keys) > 0 && (isRange || !v.isPartial()) {
		views = append(views, v)
	}
	// The first key that is not wanted as it is, or else the last, may be wanted in bins.
	at := min(len(v.Keys), len(c.Keys)-1)
	for i, key := range wanted.Cores {
		if !isRange || key == c.Keys[at].core() || !isBinOf(key, c.Keys[at]) {
			continue
		}
		if binned := a.binRange(r, at, c.Keys[at], key); binned.Layout != nil {
			slots := append(slices.Clone(v.Keys[:at]), Slot{Position: i})
			views = append(views, view{Target: Target{Layout: binned.Layout, Keys: slots, Owner: c.Owner}, cutBy: binned.CutBy})
		}
	}
	return views
}

// find prefers a strict position, at which more can be proven.
func (k Keyset) find(core *term) int {
	for i, c := range k.Cores {
		if c == core && k.isStrict(i) {
			return i
		}
	}
	return slices.Index(k.Cores, core)
}

// withoutLeadingConstants sees range(tenant, id) as range(id) once the tenant is fixed.
func withoutLeadingConstants(v view, wanted Keyset) (view, bool) {
	r, isRange := v.Layout.(*layout.Range)
	n := slices.IndexFunc(v.Keys, func(at Slot) bool { return wanted.coreAt(at).literal == nil })
	if !isRange || n <= 0 {
		return v, false
	}
	for _, at := range v.Keys[:n] {
		v.fixed = append(v.fixed, wanted.coreAt(at).literal.Value())
	}
	var points []layout.Point
	for _, p := range r.Points() {
		if r.Ordering().Compare(p, v.fixed) == 0 {
			points = append(points, p[n:])
		}
	}
	rest, err := layout.NewRange(r.Ordering()[n:], points...)
	v.Layout, v.Keys, v.whole = rest, v.Keys[n:], r
	return v, err == nil && !slices.ContainsFunc(v.fixed, layout.Value.IsNull)
}

// asTarget returns the layout that the view's own input is closest to: for a partial view, the range on its leading keys.
func (a *Analysis) asTarget(v view) (Target, bool) {
	t := v.Target
	t.stray = false
	if !v.isPartial() {
		t.Layout = layout.WithoutBounds(t.Layout)
		return t, true
	}
	r := v.Layout.(*layout.Range)
	ordering := r.Ordering()[:len(v.Keys)]
	var points []layout.Point
	for _, p := range r.Points() {
		if len(points) == 0 || ordering.Compare(points[len(points)-1], p) != 0 {
			points = append(points, p[:len(ordering)])
		}
	}
	leading, err := layout.NewRange(ordering, points...)
	t.Layout = leading
	return t, err == nil
}
