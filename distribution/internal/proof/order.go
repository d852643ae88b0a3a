package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// follow walks a wanted order along one that holds, given cores on which the rows compared already agree.
// It reports whether all that is wanted follows, and whether all that holds was used up on the way.
func (f *Facts) follow(holds, wanted []orderKey, agreed []*term) (follows, usedUp bool) {
	agreed = slices.Clone(agreed)
	settled := func(k orderKey) bool { return k.term.fixedBy(agreed) }
	for _, w := range wanted {
		if settled(w) {
			continue
		}
		for len(holds) > 0 && settled(holds[0]) {
			holds = holds[1:]
		}
		if len(holds) == 0 {
			return false, true
		}
		h := holds[0]
		if !isBinOf(w.term, h.term) || h.order.Descending != w.order.Descending || h.order != w.order && !f.neverNull(h.term) {
			return false, false
		}
		// Rows in one bin are still in the order of the key, which is not used up.
		agreed = append(agreed, w.term.core())
	}
	return true, false
}

func (s State) IsSortedBy(wanted []orderKey) bool {
	follows, _ := s.follow(s.Order, wanted, nil)
	return follows
}

// IsSortedWithin reports whether rows with equal keys form unbroken runs, each in the wanted order.
func (s State) IsSortedWithin(keys []*term, wanted []orderKey) bool {
	var leading []*term
	for _, k := range s.Order {
		if !k.term.fixedBy(keys) {
			break
		}
		leading = append(leading, k.term.core())
	}
	rest := s.Order[len(leading):]
	// The rows that agree on the leading keys of the order form a run, which bins of the next key cut into runs.
	inRuns := slice.Every(keys, func(key *term) bool { return key.fixedBy(leading) || len(rest) > 0 && isBinOf(key, rest[0].term) })
	follows, _ := s.follow(rest, wanted, keys)
	return inRuns && follows
}

// AscendsInTurn reports whether no row comes before, in the wanted order, a row of an earlier partition.
func (a *Analysis) AscendsInTurn(s State, keys []plan.SortKey) bool {
	if s.Occupied() <= 1 {
		return true
	}
	wanted := s.OrderOf(keys)
	if slices.ContainsFunc(s.Claims, func(c Claim) bool {
		return (!c.stray || slice.Every(c.Keys, s.neverNull)) && s.cutsInOrder(c.Layout, c.Keys, wanted)
	}) {
		return true
	}
	// Split points that keep bins whole make a range on the bins, which any further keys may follow.
	sorted := a.sideOn(s, inspect.SortExprs(keys))
	return slices.ContainsFunc(sorted.Views, func(v view) bool {
		cores := slice.Map(v.Keys, sorted.coreAt)
		return !v.isPartial() && v.whole == nil && v.product == nil && s.cutsInOrder(v.Layout, cores, wanted)
	})
}

// cutsInOrder reports whether a layout is a range whose keys lead the wanted order, or are led by it.
func (f *Facts) cutsInOrder(l layout.Layout, keys []*term, wanted []orderKey) bool {
	ordering := layoutinfo.Ordering(l)
	if ordering == nil {
		return false
	}
	holds := make([]orderKey, len(keys))
	for i, order := range ordering {
		holds[i] = orderKey{keys[i], order}
	}
	// To order by a key is to order by its bin and then by the key.
	var withBins []orderKey
	for _, w := range wanted {
		for _, key := range keys {
			if key.core() != w.term.core() && isBinOf(key, w.term) {
				withBins = append(withBins, orderKey{key, w.order})
			}
		}
		withBins = append(withBins, w)
	}
	follows, usedUp := f.follow(holds, withBins, nil)
	return follows || usedUp
}
