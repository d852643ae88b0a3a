package proof

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// JoinKeys returns the keys of each side of a join, and marks those whose nulls match nothing.
//
// After the join's own come the keys that they imply, and on which an input is laid out: rows with equal k also have
// equal k % 10, so tables that are laid out alike on that meet where they are. The function must be one that cannot
// fail, since the other side may be routed by it.
func JoinKeys(join *plan.HashJoin, in []State) (left, right []plan.Expr, strict []bool) {
	n := len(join.Spec().Keys)
	both := make([]plan.Expr, 2*n)
	left, right, strict = both[:0:n], both[n:n], make([]bool, 0, n)
	for _, k := range join.Spec().Keys {
		left, right, strict = append(left, k.Left), append(right, k.Right), append(strict, !k.NullsMatch)
	}
	for side, input := range in {
		for _, c := range input.Claims {
			for _, key := range c.Keys {
				if !key.core().isOpen() {
					continue
				}
				pair, ok := overKeys(key.core(), input.Facts, side, join.Spec().Keys)
				if _, constant := pair[0].(*plan.Literal); ok && !constant && !slices.ContainsFunc(left, func(known plan.Expr) bool { return plan.Equal(scalar.Uncast(known), pair[0]) }) {
					left, right, strict = append(left, pair[0]), append(right, pair[1]), append(strict, false)
				}
			}
		}
	}
	return left, right, strict
}

// overKeys writes a term of one side as a function of that side's keys, and as the same function of the other's.
func overKeys(t *term, f *Facts, side int, keys []plan.JoinKey) (pair [2]plan.Expr, ok bool) {
	if t.literal != nil {
		return [2]plan.Expr{t.literal, t.literal}, true
	}
	for _, k := range keys {
		for _, pair := range [][2]plan.Expr{{k.Left, k.Right}, {scalar.Uncast(k.Left), scalar.Uncast(k.Right)}} {
			if f.termOf(pair[side]) == t && arrow.TypeEqual(pair[0].Type(), pair[1].Type()) {
				return pair, !scalar.HasEqualVariants(t.typ) // a function may tell 0.0 from -0.0
			}
		}
	}
	// A flattened coalesce has other arguments than its call.
	if !t.isOpen() || t.call.Function() != nil || len(t.args) != len(t.call.Args()) {
		return pair, false
	}
	var args [2][]plan.Expr
	for _, arg := range t.args {
		if pair, ok = overKeys(arg, f, side, keys); !ok {
			return pair, false
		}
		args[0], args[1] = append(args[0], pair[0]), append(args[1], pair[1])
	}
	for i := range pair {
		applied, err := t.call.WithArgs(args[i]...)
		if call, isCall := applied.(*plan.Call); err != nil || isCall && trait.CanFail(call) {
			return pair, false
		}
		pair[i] = applied
	}
	return pair, true
}
