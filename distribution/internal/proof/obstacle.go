package proof

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (k Keyed[K]) ownerName() string { return cmp.Or(k.Owner, "the input") }

// Obstacle says why a route to a target does no less than it does.
func (s Side) Obstacle(r Route, t Target) string {
	if r.View != nil && r.Routed == 0 {
		if r.Kind == layout.SourceFiner {
			return r.View.ownerName() + "'s is finer"
		}
		return "each partition of " + r.View.ownerName() + " fits within one output"
	}
	if layout.IsDeferred(t.Layout) {
		return "its split points are not known until it runs"
	}
	// The nearest miss says most: the view that the route uses, then any other, then a claim that gave no view.
	views := s.Views
	if r.View != nil {
		views = append([]view{*r.View}, views...)
	}
	for _, v := range views {
		if why := viewObstacle(s, v, t, r); why != "" {
			return why
		}
	}
	for _, c := range s.Claims {
		for _, field := range fieldsOf(c) {
			if why := claimObstacle(s, field); why != "" {
				return why
			}
		}
	}
	if i := slices.IndexFunc(s.Claims, func(c Claim) bool { return len(c.Keys) > 0 }); i >= 0 && s.Partitions > 1 {
		return s.Claims[i].ownerName() + " is laid out on other keys"
	}
	if s.Partitions == 1 {
		return "the input is in one partition"
	}
	return "the input has no layout on these keys"
}

func viewObstacle(s Side, v view, t Target, r Route) string {
	shared := s.sharedKeys(&v, t)
	if shared == 0 && len(v.Keys) > 1 && len(v.Keys) == len(t.Keys) && slice.Every(v.Keys, func(at Slot) bool { return slices.Contains(t.Keys, at) }) {
		return v.ownerName() + " has the keys in another order"
	} else if shared == 0 {
		return ""
	}
	from, fromRange := v.Layout.(*layout.Range)
	to, toRange := t.Layout.(*layout.Range)
	fromHash, _ := v.Layout.(layout.Hashed)
	toHash, _ := t.Layout.(layout.Hashed)
	_, fromProduct := v.Layout.(*layout.Product)
	_, toProduct := t.Layout.(*layout.Product)
	switch {
	case fromProduct || toProduct:
		return v.ownerName() + " does not have these partitions in every field"
	case !fromRange && fromHash == nil, !toRange && toHash == nil:
		return ""
	case v.cutBy != nil:
		return fmt.Sprintf("split point %v cuts a bin of %v", v.cutBy, s.lastKey(v))
	case v.isPartial() && (!toRange || r.View == nil || lacksPoint(from, to, r.Mapping) == nil):
		return fmt.Sprintf("%s's split points cut through the values of %v", v.ownerName(), s.lastKey(v))
	case fromRange && toRange:
		return rangeObstacle(from, to, shared, v.ownerName(), r.Mapping)
	case fromRange:
		return v.ownerName() + " is laid out by range, not by hash"
	case toRange:
		return v.ownerName() + " is laid out by hash, not by range"
	case shared < max(len(v.Keys), len(t.Keys)):
		return v.ownerName() + " is hashed on a different list of keys"
	}
	return hashObstacle(fromHash, toHash, v.ownerName())
}

func (s Side) lastKey(v view) plan.Expr {
	at := v.Keys[len(v.Keys)-1]
	if at.constant != nil {
		return at.constant.literal
	}
	return s.Exprs[at.Position]
}

func rangeObstacle(from, to *layout.Range, shared int, owner string, m layout.Mapping) string {
	for k := range shared {
		if have, want := from.Ordering()[k], to.Ordering()[k]; have.Descending != want.Descending {
			return "sort direction differs"
		} else if have != want {
			return "null order differs"
		}
	}
	if shared < min(from.Keys(), to.Keys()) {
		return owner + "'s range goes on with another key"
	}
	if p := lacksPoint(from, to, m); p != nil {
		return fmt.Sprintf("split point %v is not in %s", p, owner)
	}
	return ""
}

// lacksPoint returns the first split point of to that cuts a routed input, and that from does not have even as leading keys.
func lacksPoint(from, to *layout.Range, m layout.Mapping) layout.Point {
	next := 0
	for source := range m.Sources() {
		if m.Fanout(source) < 2 {
			continue
		}
		for next = max(next, m.Target(source, 0)); next < m.Target(source, m.Fanout(source)-1); next++ {
			p := to.Points()[next]
			if i := from.Locate(p); len(p) > from.Keys() || i == 0 || from.Ordering().Compare(from.Points()[i-1], p) != 0 {
				return p
			}
		}
	}
	return nil
}

func hashObstacle(from, to layout.Hashed, owner string) string {
	for i, have := range from.KeyTypes() {
		if want := to.KeyTypes()[i]; !from.Alike(have, want) {
			names := []string{plan.TypeName(have), plan.TypeName(want)}
			slices.Sort(names)
			return names[0] + " and " + names[1] + " hash differently"
		}
	}
	if !layout.Similar(from, to) {
		return owner + " has another hash function"
	}
	if from.Partitions() == to.Partitions() {
		return ""
	}
	return fmt.Sprintf("%s has %d buckets, which is not a multiple of %d", owner, from.Partitions(), to.Partitions())
}

func claimObstacle(s Side, c Claim) string {
	wanted := func(key *term) bool { return slices.Contains(s.Cores, key.core()) }
	isRange := layoutinfo.Ordering(c.Layout) != nil
	if layout.IsDeferred(c.Layout) && wanted(c.Keys[0]) {
		return "the input's split points are not known until it runs"
	}
	i := slices.IndexFunc(c.Keys, wanted)
	switch {
	case len(c.Keys) == 0:
		return ""
	case i >= 0 && c.stray:
		return fmt.Sprintf("nulls of %v may be in any partition", s.Exprs[slices.Index(s.Cores, c.Keys[i].core())])
	case i >= 0 && !isRange && !slice.Every(c.Keys, wanted):
		return c.ownerName() + " is hashed on further keys"
	case i > 0 && isRange:
		return c.ownerName() + "'s range begins with another key"
	case i >= 0:
		return ""
	}
	first := c.Keys[0].core()
	for i, key := range s.Cores {
		switch {
		case first.isOpen() && first.mayContain(key):
			return fmt.Sprintf("%s is laid out on a function of %v", c.ownerName(), s.Exprs[i])
		case (key.isOpen() || key.twinOf != nil) && key.mayContain(first) && (!isRange || !isBinOf(key, first)):
			why := fmt.Sprintf("%v is not proven to keep the layout of %s", s.Exprs[i], c.ownerName())
			if ts, ok := first.typ.(*arrow.TimestampType); ok && isRange && !trait.IsFixedOffset(ts.TimeZone) {
				why += ", as zone " + ts.TimeZone + " is not a fixed offset"
			}
			return why
		}
	}
	return ""
}

// WhyNotInTurn says why the partitions, read one after another, are not in the order of the keys.
func (a *Analysis) WhyNotInTurn(input State, keys []plan.SortKey) string {
	first := input.OrderOf(keys)[0]
	for _, c := range input.Claims {
		if r, ok := c.Layout.(*layout.Range); ok && c.Keys[0].core() == first.term.core() && r.Ordering()[0] != first.order {
			if r.Ordering()[0].Descending != first.order.Descending {
				return "sort direction differs"
			}
			return "null order differs"
		}
	}
	leading := a.sideOn(input, inspect.SortExprs(keys[:1]))
	for _, v := range leading.Views {
		if v.cutBy != nil && layoutinfo.Ordering(v.Layout)[0] == first.order {
			return fmt.Sprintf("split point %v cuts a bin of %v", v.cutBy, keys[0].Expr)
		}
	}
	for _, c := range input.Claims {
		if _, isRange := c.Layout.(*layout.Range); isRange {
			if why := claimObstacle(leading, c); why != "" {
				return why
			}
		}
	}
	return "the input is not laid out by ranges of its leading keys"
}
