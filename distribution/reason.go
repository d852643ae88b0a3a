package distribution

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// unnamed owns a layout that is no table's.
const unnamed = "the input"

// reason says what a node needs and, where rows are routed, what stood in the way of doing less.
func (e *enforcer) reason(who string, m move, t target) string {
	var needs string
	switch {
	case who == "repartition":
		needs = "repartition asks for this layout"
	case t.layout.Partitions() == 1 && len(m.side.exprs) == 0:
		needs = who + " has no keys to partition by"
	case t.layout.Partitions() == 1 && e.TargetPartitions == 1:
		needs = who + " needs equal keys together, and the target is one partition"
	case t.layout.Partitions() == 1 && m.side.isPrunedToOne():
		needs = who + " needs equal keys together, and only one partition can have rows"
	case t.layout.Partitions() == 1:
		needs = who + " needs equal keys together, and its other input is in one partition"
	case t.owner != "" && t.owner != unnamed && (m.route.view == nil || t.owner != m.route.view.owner):
		needs = fmt.Sprintf("%s needs %s's layout", who, t.owner)
	case who == "the union":
		needs = "the union keeps a layout for what is above it"
	default:
		needs = who + " needs equal keys together"
	}
	switch {
	case t.layout.Partitions() == 1 || len(t.slots) == 0:
		return needs
	case e.DisableRelationships && e.bestRoute(m.side, t).view != nil:
		return needs + ", and layout relationships are off"
	}
	return needs + ", and " + e.obstacle(m, t)
}

func (e *enforcer) obstacle(m move, t target) string {
	r := m.route
	if r.view != nil && r.routed == 0 {
		if r.kind == layout.SourceFiner {
			return r.view.owner + "'s is finer"
		}
		return "each partition of " + r.view.owner + " fits within one output"
	}
	if _, sampled := t.layout.(*layout.Sampled); sampled {
		return "its split points are not known until it runs"
	}
	// The nearest miss says most: the view that the route uses, then any other, then a claim that gave no view.
	views := m.side.views
	if r.view != nil {
		views = append([]view{*r.view}, views...)
	}
	for _, v := range views {
		if why := viewObstacle(m.side.side, v, t, r); why != "" {
			return why
		}
	}
	for _, c := range m.side.claims {
		if why := claimObstacle(m.side.side, c); why != "" {
			return why
		}
	}
	if i := slices.IndexFunc(m.side.claims, func(c claim) bool { return len(c.keys) > 0 }); i >= 0 && m.side.partitions > 1 {
		return m.side.claims[i].owner + " is laid out on other keys"
	}
	if m.side.partitions == 1 {
		return "the input is in one partition"
	}
	return "the input has no layout on these keys"
}

func viewObstacle(s side, v view, t target, r route) string {
	shared := s.sharedKeys(&v, t)
	if shared == 0 && len(v.slots) > 1 && len(v.slots) == len(t.slots) && all(v.slots, func(at slot) bool { return slices.Contains(t.slots, at) }) {
		return v.owner + " has the keys in another order"
	} else if shared == 0 {
		return ""
	}
	from, fromRange := v.layout.(*layout.Range)
	to, toRange := t.layout.(*layout.Range)
	switch {
	case v.cutBy != nil:
		return fmt.Sprintf("split point %v cuts a bin of %v", v.cutBy, s.lastKey(v))
	case v.isPartial() && (!toRange || r.view == nil || lacksPoint(from, to, r.mapping) == nil):
		return fmt.Sprintf("%s's split points cut through the values of %v", v.owner, s.lastKey(v))
	case fromRange && toRange:
		return rangeObstacle(from, to, shared, v.owner, r.mapping)
	case fromRange:
		return v.owner + " is laid out by range, not by hash"
	case toRange:
		return v.owner + " is laid out by hash, not by range"
	case shared < max(len(v.slots), len(t.slots)):
		return v.owner + " is hashed on a different list of keys"
	}
	return hashObstacle(v.layout.(*layout.Hash), t.layout.(*layout.Hash), v.owner)
}

func (s side) lastKey(v view) plan.Expr {
	at := v.slots[len(v.slots)-1]
	if at.constant != nil {
		return at.constant.literal
	}
	return s.exprs[at.position]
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

func hashObstacle(from, to *layout.Hash, owner string) string {
	for i, have := range from.KeyTypes() {
		if want := to.KeyTypes()[i]; !layout.HashAlike(have, want) {
			names := []string{plan.TypeName(have), plan.TypeName(want)}
			slices.Sort(names)
			return names[0] + " and " + names[1] + " hash differently"
		}
	}
	if from.Partitions() == to.Partitions() {
		return ""
	}
	return fmt.Sprintf("%s has %d buckets, which is not a multiple of %d", owner, from.Partitions(), to.Partitions())
}

func claimObstacle(s side, c claim) string {
	wanted := func(key *term) bool { return slices.Contains(s.cores, key.core()) }
	_, isRange := c.layout.(*layout.Range)
	if _, sampled := c.layout.(*layout.Sampled); sampled && wanted(c.keys[0]) {
		return "the input's split points are not known until it runs"
	}
	i := slices.IndexFunc(c.keys, wanted)
	switch {
	case len(c.keys) == 0:
		return ""
	case i >= 0 && c.stray:
		return fmt.Sprintf("nulls of %v may be in any partition", s.exprs[slices.Index(s.cores, c.keys[i].core())])
	case i >= 0 && !isRange && !all(c.keys, wanted):
		return c.owner + " is hashed on further keys"
	case i > 0 && isRange:
		return c.owner + "'s range begins with another key"
	case i >= 0:
		return ""
	}
	first := c.keys[0].core()
	for i, key := range s.cores {
		switch {
		case first.isOpen() && first.mayContain(key):
			return fmt.Sprintf("%s is laid out on a function of %v", c.owner, s.exprs[i])
		case (key.isOpen() || key.twinOf != nil) && key.mayContain(first) && (!isRange || !isBinOf(key, first)):
			why := fmt.Sprintf("%v is not proven to keep the layout of %s", s.exprs[i], c.owner)
			if ts, ok := first.typ.(*arrow.TimestampType); ok && isRange && !isFixedOffset(ts.TimeZone) {
				why += ", as zone " + ts.TimeZone + " is not a fixed offset"
			}
			return why
		}
	}
	return ""
}

func (a *analysis) whyNotInTurn(input *alternative, keys []plan.SortKey) string {
	first := input.orderOf(keys)[0]
	for _, c := range input.claims {
		if r, ok := c.layout.(*layout.Range); ok && c.keys[0].core() == first.term.core() && r.Ordering()[0] != first.order {
			if r.Ordering()[0].Descending != first.order.Descending {
				return "sort direction differs"
			}
			return "null order differs"
		}
	}
	leading := sideOf(input.state, sortExprs(keys[:1]))
	for _, v := range a.viewsOf(leading) {
		if v.cutBy != nil && v.layout.(*layout.Range).Ordering()[0] == first.order {
			return fmt.Sprintf("split point %v cuts a bin of %v", v.cutBy, keys[0].Expr)
		}
	}
	for _, c := range input.claims {
		if _, isRange := c.layout.(*layout.Range); isRange {
			if why := claimObstacle(leading, c); why != "" {
				return why
			}
		}
	}
	return "the input is not laid out by ranges of its leading keys"
}
