package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
)

// follow walks a wanted order along one that holds, given cores on which the rows compared already agree.
// It reports whether all that is wanted follows, and whether all that holds was used up on the way.
func (f *facts) follow(holds, wanted []orderKey, agreed []*term) (follows, usedUp bool) {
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

func (s state) isSortedBy(wanted []orderKey) bool {
	follows, _ := s.follow(s.order, wanted, nil)
	return follows
}

// isSortedWithin reports whether rows with equal keys form unbroken runs, each in the wanted order.
func (s state) isSortedWithin(keys []*term, wanted []orderKey) bool {
	var leading []*term
	for _, k := range s.order {
		if !k.term.fixedBy(keys) {
			break
		}
		leading = append(leading, k.term.core())
	}
	rest := s.order[len(leading):]
	// The rows that agree on the leading keys of the order form a run, which bins of the next key cut into runs.
	inRuns := all(keys, func(key *term) bool { return key.fixedBy(leading) || len(rest) > 0 && isBinOf(key, rest[0].term) })
	follows, _ := s.follow(rest, wanted, keys)
	return inRuns && follows
}

// ascendsInTurn reports whether no row comes before, in the wanted order, a row of an earlier partition.
// That holds when the range keys lead the wanted order, or the wanted order leads the range keys.
func (s state) ascendsInTurn(wanted []orderKey) bool {
	return s.occupied() <= 1 || slices.ContainsFunc(s.claims, func(c claim) bool {
		ranged, ok := c.layout.(interface{ Ordering() layout.Ordering })
		if !ok || c.stray && !all(c.keys, s.neverNull) {
			return false
		}
		holds := make([]orderKey, len(c.keys))
		for i, order := range ranged.Ordering() {
			holds[i] = orderKey{c.keys[i], order}
		}
		follows, usedUp := s.follow(holds, wanted, nil)
		return follows || usedUp
	})
}
