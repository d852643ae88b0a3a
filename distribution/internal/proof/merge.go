package proof

import (
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/plan"
)

// CanMerge reports whether both inputs of a join are in the order that its spec gives.
func CanMerge(spec plan.JoinSpec, left, right State) bool {
	return left.IsSortedBy(left.mergeOrder(spec, 0)) && right.IsSortedBy(right.mergeOrder(spec, 1))
}

func (f *Facts) mergeOrder(spec plan.JoinSpec, side int) []orderKey {
	order := make([]orderKey, len(spec.Sorted))
	for i, direction := range spec.Sorted {
		order[i] = orderKey{f.termOf(inspect.Side(spec.Keys[i], side)), direction}
	}
	return order
}

// orderAfterJoin is the order of a merge join's keys, on the side that is never padded. An outer join with a residual
// has none: it learns that a row has no match only after it has output the pairs of later rows.
func orderAfterJoin(spec plan.JoinSpec, in []State) []orderKey {
	padsLeft, padsRight := joinkind.Pads(spec.Kind, 0), joinkind.Pads(spec.Kind, 1)
	switch {
	case padsLeft && padsRight, (padsLeft || padsRight) && spec.Residual != nil:
		return nil
	case padsLeft:
		return in[1].mergeOrder(spec, 1)
	}
	return in[0].mergeOrder(spec, 0)
}
