package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/plan"
)

// propagateEmpty trusts only a node that has no rows by construction, never an estimate of none. An aggregate
// with no keys still gives its row, and a repartition still gives its partitions.
var propagateEmpty = New("PropagateEmpty", "removes what has no rows, or works on none", func(node plan.Node) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.Filter:
		if isEmpty(n.Input()) || neverHolds(n.Condition()) {
			return emptied(n), nil
		}
	case *plan.Limit:
		if isEmpty(n.Input()) || n.Count() == 0 {
			return emptied(n), nil
		}
	case *plan.Aggregate:
		if isEmpty(n.Input()) && len(n.Keys()) > 0 {
			return emptied(n), nil
		}
	case *plan.Project, *plan.Sort, *plan.Window, *plan.Unnest:
		if isEmpty(n.Inputs()[0]) {
			return emptied(n), nil
		}
	case *plan.Join:
		return joinOfEmpty(n)
	case *plan.Union:
		return unionOfEmpty(n)
	}
	return node, nil
})

func isEmpty(n plan.Node) bool { return inspect.Is[*plan.Empty](n) }

func neverHolds(condition plan.Expr) bool {
	if c, ok := asCall(condition, plan.OpAnd); ok {
		return slices.ContainsFunc(c.Args(), neverHolds)
	}
	return isNull(condition) || isBool(condition, false)
}

// emptied replaces a node that is known to have no rows, unless a repartition would go with it.
func emptied(n plan.Node) plan.Node {
	if inspect.Has(n, inspect.Is[*plan.Repartition]) {
		return n
	}
	return plan.NewEmpty(n.Columns()...)
}

// joinOfEmpty leaves, of a join in which nothing matches, the unmatched rows that it keeps.
func joinOfEmpty(j *plan.Join) (_ plan.Node, err error) {
	if !slices.ContainsFunc(j.Inputs(), isEmpty) {
		return j, nil
	}
	for side, input := range j.Inputs() {
		if isEmpty(input) || !joinkind.KeepsUnmatched(j.Kind(), side) {
			continue
		}
		padded := plan.Keep(j.Columns()...)
		for i, p := range padded {
			if p.Column == j.Mark() {
				padded[i].Expr = boolLiteral(false)
			} else if !readsSide(j, side, p.Column) {
				if padded[i].Expr, err = nullOf(p.Column.Type()); err != nil {
					return nil, err
				}
			}
		}
		return plan.NewProject(input, padded...)
	}
	return emptied(j), nil
}

func unionOfEmpty(u *plan.Union) (plan.Node, error) {
	if !slices.ContainsFunc(u.Inputs(), isEmpty) {
		return u, nil
	}
	inputs := slices.DeleteFunc(slices.Clone(u.Inputs()), isEmpty)
	if len(inputs) == 0 {
		return emptied(u), nil
	}
	if rename := renaming(u, inputs[0]); len(inputs) == 1 && !redefines(inputs[0], rename) {
		return plan.NewProject(inputs[0], rename...)
	}
	return u.WithInputs(inputs...)
}

// flattenUnions is sound because a union keeps duplicates. Enforcement can then lay out all the inputs together.
var flattenUnions = New("FlattenUnions", "joins a union of unions into one", func(u *plan.Union) (plan.Node, error) {
	return inspect.WithInputs(u, appendUnited(nil, u)...)
})

func appendUnited(all []plan.Node, n plan.Node) []plan.Node {
	if _, ok := n.(*plan.Union); !ok {
		return append(all, n)
	}
	for _, input := range n.Inputs() {
		all = appendUnited(all, input)
	}
	return all
}
