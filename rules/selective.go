package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Both rules here run a join that drops rows before an inner join, on the one input that its condition reads.
// Inner joins associate, and a semi join is a filter on its left input. The condition then meets rows that it did
// not, so it must be harmless. Neither rule moves a join where that would break a layout.

// pushSemiJoin passes only a join whose key it shares.
var pushSemiJoin = define("PushSemiJoin", "runs a selective semi join before an inner join on the same key", func(r *run, semi *plan.Join) (plan.Node, error) {
	const mostGrowth = 1.1 // in the rows that the semi join meets
	if semi.Kind() != plan.Semi || !r.harmless(semi.Condition()) || !hasKey(semi) {
		return semi, nil
	}
	next, err := r.sink(semi, semi.Left(), semi.Condition(), func(j *plan.Join, side int, condition plan.Expr) bool {
		input := j.Inputs()[side]
		return r.rows(semi.Right()) < r.rows(input) && r.rows(input) <= mostGrowth*r.rows(j) && sharesKey(j, input, semi.Right(), condition)
	})
	if next == nil {
		return semi, err
	}
	return next, err
})

// pushSmallJoin moves a join with a filtered table that is small enough to broadcast, which keeps any layout.
// It passes only a join with a larger table, so two such joins never trade places for ever.
var pushSmallJoin = define("PushSmallJoin", "joins a small filtered table first, when it can be broadcast", func(r *run, j *plan.Join) (plan.Node, error) {
	const (
		leastRows  = 1000
		mostKept   = 0.5
		mostGrowth = 16 // in the rows that meet the small table, where a look-up is cheap
	)
	if _, ok := r.commutes(j); !ok || r.rows(j.Right()) > r.broadcastRows || r.rows(j.Left()) < leastRows || r.rows(j) > mostKept*r.rows(j.Left()) {
		return j, nil
	}
	var keys, rest []plan.Expr
	for _, condition := range plan.Conjuncts(j.Condition()) {
		if _, ok := keyOf(j, condition); ok {
			keys = append(keys, condition)
		} else {
			rest = append(rest, condition)
		}
	}
	onKeys, err := joined(plan.Inner, j.Left(), j.Right(), keys)
	if err != nil || keys == nil || r.rows(onKeys) > mostKept*r.rows(j.Left()) {
		return j, err
	}
	next, err := r.sink(j, j.Left(), onKeys.Condition(), func(passed *plan.Join, side int, _ plan.Expr) bool {
		return r.rows(passed.Inputs()[1-side]) > r.rows(j.Right()) && r.rows(passed.Inputs()[side]) <= mostGrowth*r.rows(passed)
	})
	if next == nil {
		return j, err
	}
	if next, err = filtered(next, rest); err != nil {
		return nil, err
	}
	return selected(next, j.Columns())
})

// sink returns node with the right input of moving joined in below its topmost inner join, on a condition.
// It gives nil if there is no such join, or if pays refuses.
func (r *run) sink(moving *plan.Join, node plan.Node, condition plan.Expr, pays func(passed *plan.Join, side int, condition plan.Expr) bool) (plan.Node, error) {
	other := moving.Right()
	if r.impure(node) || slices.ContainsFunc(node.Inputs(), func(input plan.Node) bool { return shareColumn(other, input) }) {
		return nil, nil
	}
	switch n := node.(type) {
	case *plan.Project:
		inlined, ok, err := r.inline(condition, definitions(n.Projections()))
		if !ok || !r.harmless(inlined) {
			return nil, err
		}
		input, err := r.sink(moving, n.Input(), inlined, pays)
		if input == nil {
			return nil, err
		}
		gained := moving.Columns()[len(moving.Left().Columns()):]
		return plan.NewProject(input, slices.Concat(n.Projections(), plan.Keep(gained...))...)
	case *plan.Join:
		for side, input := range n.Inputs() {
			if n.Kind() != plan.Inner || !scalar.ReadsOnly(condition, slices.Concat(other.Columns(), input.Columns())) || !pays(n, side, condition) {
				continue
			}
			inputs := slices.Clone(n.Inputs())
			var err error
			if inputs[side], err = plan.NewJoin(moving.Kind(), input, other, condition); err != nil {
				return nil, err
			}
			return n.WithInputs(inputs...)
		}
	}
	return nil, nil
}

// shareColumn is true only where a plan built in Go uses one node in two places.
func shareColumn(a, b plan.Node) bool {
	return slices.ContainsFunc(a.Columns(), func(c *plan.Column) bool { return slices.Contains(b.Columns(), c) })
}

// sharesKey reports whether a condition between input and other has a key on which j joins input too.
func sharesKey(j *plan.Join, input, other plan.Node, condition plan.Expr) bool {
	return slices.ContainsFunc(plan.Conjuncts(condition), func(e plan.Expr) bool {
		key, ok := scalar.KeyOf(e, input.Columns(), other.Columns())
		return ok && slices.ContainsFunc(plan.Conjuncts(j.Condition()), func(e plan.Expr) bool {
			own, ok := keyOf(j, e)
			return ok && (plan.Equal(own.Left, key.Left) || plan.Equal(own.Right, key.Left))
		})
	})
}
