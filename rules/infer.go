package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Both rules here add conditions that a plan implies. Pushing a condition down may change it past recognition,
// so the run remembers what it has added, and adds nothing twice.

// inferFilters carries the values that one side's key can have over to the other: rows that match have equal keys, so
// a row whose key has none of them matches nothing. Only comparisons are carried, because equal keys may differ in
// other ways, as -0.0 and 0.0 do; and never into a side whose unmatched rows are kept.
var inferFilters = define("InferFilters", "applies a filter on one side's join key to the other side's", func(r *run, j *plan.Join) (plan.Node, error) {
	if r.impure(j) {
		return j, nil
	}
	var inferred [2][]plan.Expr
	conditions := plan.Conjuncts(j.Condition())
	hasOr := slices.ContainsFunc(conditions, func(e plan.Expr) bool { return scalar.Calls(e, plan.OpOr) })
	for _, condition := range conditions {
		key, ok := keyOf(j, condition)
		if !ok || !r.harmless(condition) {
			continue
		}
		sides := [2]plan.Expr{key.Left, key.Right}
		// With a.k = b.k, the condition a.k = 1 or b.k = 2 leaves both keys two values.
		equal := sides[:]
		if hasOr {
			equal = slices.Concat(r.facts.Equal(j.Left(), key.Left), r.facts.Equal(j.Right(), key.Right))
		}
		allowed := domain.Any
		if len(conditions) > 1 {
			allowed = r.facts.Allowed(j.Condition(), equal...)
		}
		for to, target := range sides {
			if joinkind.KeepsUnmatched(j.Kind(), to) {
				continue
			}
			values := r.facts.Domain(j.Inputs()[1-to], sides[1-to]).Intersect(allowed)
			if key.NullsMatch && values.Null {
				continue
			}
			for _, test := range values.Conditions(target) {
				failing := r.facts.Domain(j.Inputs()[to], target).Intersect(r.facts.Allowed(test, target).Others())
				if !failing.IsEmpty() && r.insert(r.added, test) {
					inferred[to] = append(inferred[to], test)
				}
			}
		}
	}
	return withFilteredInputs(j, inferred)
})

// deriveFiltersFromOrs filters a side by the or of what each branch asks of it. Whichever branch makes a pair match,
// the side's row passes. The condition itself stays.
var deriveFiltersFromOrs = define("DeriveFiltersFromOrs", "filters a join's input by what every branch of an or asks of it", func(r *run, j *plan.Join) (plan.Node, error) {
	if r.impure(j) {
		return j, nil
	}
	var derived [2][]plan.Expr
	for _, condition := range plan.Conjuncts(j.Condition()) {
		if _, ok := asCall(condition, plan.OpOr); !ok {
			continue
		}
		for side := range 2 {
			if joinkind.KeepsUnmatched(j.Kind(), side) {
				continue
			}
			implied, err := r.impliedFor(j, side, condition)
			if err != nil {
				return nil, err
			}
			if implied != nil && r.insert(r.added, implied) {
				derived[side] = append(derived[side], implied)
			}
		}
	}
	return withFilteredInputs(j, derived)
})

// impliedFor returns a condition on one side that is true whenever the given one is, or nil.
func (r *run) impliedFor(j *plan.Join, side int, condition plan.Expr) (plan.Expr, error) {
	c, ok := condition.(*plan.Call)
	if !ok || c.Op() != plan.OpAnd && c.Op() != plan.OpOr {
		if readsSide(j, side, condition) && r.harmless(condition) {
			return condition, nil
		}
		return nil, nil
	}
	var parts []plan.Expr
	for _, arg := range c.Args() {
		part, err := r.impliedFor(j, side, arg)
		if err != nil || part == nil && c.Op() == plan.OpOr {
			return nil, err
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, nil
	}
	return connect(c.Op(), parts)
}
