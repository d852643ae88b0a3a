package eager

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// ByValue computes an aggregate whose distinct measures all take one value in two steps, neither of them distinct.
// The first groups by the keys and that value, so the second meets each of a group's values once.
// It returns nil if one of the other measures cannot be merged.
func ByValue(a *plan.Aggregate, value plan.Expr) (plan.Node, error) {
	b := builder{complete: true}
	var lower, upper []plan.Projection
	for _, key := range a.Keys() {
		lower, upper = append(lower, key), append(upper, plan.Keep(key.Column)...)
	}
	at := slices.IndexFunc(lower, func(key plan.Projection) bool { return plan.Equal(key.Expr, value) })
	if c, bare := value.(*plan.Column); at < 0 && bare {
		at, lower = len(lower), append(lower, plan.Keep(c)...)
	} else if at < 0 {
		at, lower = len(lower), append(lower, plan.As(value, "value"))
	}
	split, ok := b.split(upper, a.Measures())
	if !ok {
		return nil, nil
	}
	for i, m := range split.merges {
		if m.Distinct {
			split.merges[i].Distinct, split.merges[i].Args = false, slices.Concat([]plan.Expr{lower[at].Column}, m.Args[1:])
		}
	}
	first, err := plan.NewAggregate(a.Input(), lower, split.states...)
	if err != nil {
		return nil, err
	}
	second, err := plan.NewAggregate(first, upper, split.merges...)
	if err != nil {
		return nil, err
	}
	return split.finish(second)
}
