package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Both rules here add conditions that a plan implies. Pushing a condition down may change it past recognition,
// so the run remembers what it has added, and adds nothing twice.

// inferFilters carries what is known of one side's key over to the other: rows that match have equal keys, so a row
// whose key fails the same test matches nothing. Only a bound is carried, because equal keys may differ in other
// ways, as -0.0 and 0.0 do; and never into a side whose unmatched rows are kept.
var inferFilters = define("InferFilters", "applies a filter on one side's join key to the other side's", func(r *run, j *plan.Join) (plan.Node, error) {
	if r.impure(j) {
		return j, nil
	}
	var inferred [2][]plan.Expr
	conditions := plan.Conjuncts(j.Condition())
	for _, condition := range conditions {
		key, ok := keyOf(j, condition)
		if !ok || !r.harmless(condition) {
			continue
		}
		sides := [2]plan.Expr{key.Left, key.Right}
		for to, target := range sides {
			if keepsUnmatched(j.Kind(), to) {
				continue
			}
			source := unwidened(sides[1-to])
			known := slices.Concat(r.boundsOf(keyAt{j.Inputs()[1-to], source, key.NullsMatch}), boundsAmong(conditions, source))
			if len(known) == 0 {
				continue
			}
			has := r.setOf(restated(r.boundsOf(keyAt{j.Inputs()[to], unwidened(target), true}), target))
			for _, bound := range restated(known, target) {
				if !r.contains(has, bound) && r.insert(r.added, bound) {
					inferred[to] = append(inferred[to], bound)
				}
			}
		}
	}
	return withFilteredInputs(j, inferred)
})

// keyAt is an expression over a node's output.
type keyAt struct {
	node plan.Node
	key  plan.Expr
	// withNulls asks what holds of every row, and not only of those whose key is not null.
	withNulls bool
}

// boundsOf returns bounds that filters below have put on a key's value. They may call the key by an earlier name.
func (r *run) boundsOf(at keyAt) []plan.Expr {
	const most = 16 // keeps a long chain of joins from carrying every table's filters to every other
	bounds, ok := r.bounds[at]
	if !ok {
		bounds = r.findBounds(at)
		bounds = bounds[:min(len(bounds), most)]
		r.bounds[at] = bounds
	}
	return bounds
}

func (r *run) findBounds(at keyAt) []plan.Expr {
	below := func(input plan.Node, key plan.Expr) []plan.Expr {
		if plan.IsVolatile(key) || !readsOnly(key, input.Columns()) {
			return nil
		}
		return r.boundsOf(keyAt{input, unwidened(key), at.withNulls})
	}
	column, bare := at.key.(*plan.Column)
	switch n := at.node.(type) {
	case *plan.Filter:
		return append(boundsAmong(plan.Conjuncts(n.Condition()), at.key), below(n.Input(), at.key)...)
	case *plan.Project:
		if bare {
			return below(n.Input(), n.Exprs()[slices.Index(n.Columns(), column)])
		}
	case *plan.Aggregate:
		if i := slices.Index(n.Columns()[:len(n.Keys())], column); i >= 0 {
			return below(n.Input(), n.Keys()[i].Expr)
		}
	case *plan.Sort, *plan.Limit, *plan.Repartition, *plan.Window, *plan.Unnest:
		return below(n.Inputs()[0], at.key)
	case *plan.Union:
		if bare {
			return r.commonBounds(n, column, below)
		}
	case *plan.Join:
		for side, input := range n.Inputs() {
			// Padding breaks no bound on a column's values, but it adds nulls, and coalesce makes values of those.
			if readsSide(n, side, at.key) && (!pads(n.Kind(), side) || bare && !at.withNulls) {
				return below(input, at.key)
			}
		}
	}
	return nil
}

// commonBounds returns the bounds that every input of a union has on a column.
func (r *run) commonBounds(u *plan.Union, column *plan.Column, below func(plan.Node, plan.Expr) []plan.Expr) (common []plan.Expr) {
	position := slices.Index(u.Columns(), column)
	for i, input := range u.Inputs() {
		bounds := restated(below(input, input.Columns()[position]), column)
		if i > 0 {
			has := r.setOf(bounds)
			bounds = slices.DeleteFunc(common, func(bound plan.Expr) bool { return !r.contains(has, bound) })
		}
		if common = bounds; len(common) == 0 {
			break
		}
	}
	return common
}

func boundsAmong(conditions []plan.Expr, key plan.Expr) (bounds []plan.Expr) {
	for _, condition := range conditions {
		if isBound(condition, key) {
			bounds = append(bounds, condition)
		}
	}
	return bounds
}

// isBound reports whether a condition only compares key, perhaps widened, with constants, and is null where key is.
func isBound(condition, key plan.Expr) bool {
	c, ok := condition.(*plan.Call)
	switch {
	case !ok:
		return false
	case isConnective(c.Op()):
		return every(c.Args(), func(arg plan.Expr) bool { return isBound(arg, key) })
	case compares(c.Op()) && c.Op() != plan.OpNotDistinct, c.Op() == plan.OpLike && !canFail(c), c.Op() == plan.OpStartsWith:
		_, subject, others := oriented(c)
		return every(others, isLiteral) && plan.Equal(unwidened(subject), key)
	}
	return false
}

func isConnective(op plan.Op) bool { return op == plan.OpAnd || op == plan.OpOr || op == plan.OpNot }

// restated puts bounds on another key, leaving out those with a constant that its type does not hold.
func restated(bounds []plan.Expr, key plan.Expr) []plan.Expr {
	var out []plan.Expr
	for _, bound := range bounds {
		c := bound.(*plan.Call)
		op, args, ok := c.Op(), []plan.Expr(nil), false
		if isConnective(op) {
			args = restated(c.Args(), key)
			ok = len(args) == len(c.Args())
		} else {
			op, _, args = oriented(c)
			args, ok = retyped(args, key.Type())
			args = slices.Insert(args, 0, key)
		}
		if !ok {
			continue
		}
		// A like cannot be put on a string key that the join has widened to binary.
		if e, err := plan.NewCall(op, args...); err == nil {
			out = append(out, e)
		}
	}
	return out
}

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
			if keepsUnmatched(j.Kind(), side) {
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
