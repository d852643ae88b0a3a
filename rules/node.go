package rules

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// exprsOf lists the expressions of a logical node.
func exprsOf(node plan.Node) []plan.Expr {
	var exprs []plan.Expr
	var measures []plan.Measure
	switch n := node.(type) {
	case *plan.Filter:
		return []plan.Expr{n.Condition()}
	case *plan.Project:
		return n.Exprs()
	case *plan.Unnest:
		return []plan.Expr{n.List()}
	case *plan.Repartition:
		return n.Target().Keys
	case *plan.Join:
		if n.Condition() != nil {
			return []plan.Expr{n.Condition()}
		}
	case *plan.Sort:
		exprs, _ = plan.SplitSortKeys(n.Keys())
	case *plan.Aggregate:
		exprs = make([]plan.Expr, 0, len(n.Keys())+len(n.Measures()))
		for _, key := range n.Keys() {
			exprs = append(exprs, key.Expr)
		}
		measures = n.Measures()
	case *plan.Window:
		exprs, _ = plan.SplitSortKeys(n.OrderBy())
		exprs, measures = append(exprs, n.PartitionBy()...), n.Measures()
	}
	for _, m := range measures {
		exprs = append(exprs, m.Args...)
	}
	return exprs
}

// withExprs rebuilds a node with other expressions, of the same types and in the order of exprsOf.
func withExprs(node plan.Node, exprs []plan.Expr) (plan.Node, error) {
	take := func(n int) []plan.Expr {
		taken := exprs[:n:n]
		exprs = exprs[n:]
		return taken
	}
	projections := func(old []plan.Projection) []plan.Projection {
		return mapped(old, func(p plan.Projection) plan.Projection { return plan.Projection{Column: p.Column, Expr: take(1)[0]} })
	}
	sortKeys := func(old []plan.SortKey) []plan.SortKey {
		return mapped(old, func(k plan.SortKey) plan.SortKey { return plan.SortKey{Expr: take(1)[0], Order: k.Order} })
	}
	measures := func(old []plan.Measure) []plan.Measure {
		return mapped(old, func(m plan.Measure) plan.Measure {
			m.Args = take(len(m.Args))
			return m
		})
	}
	switch n := node.(type) {
	case *plan.Filter:
		return plan.NewFilter(n.Input(), exprs[0])
	case *plan.Project:
		return plan.NewProject(n.Input(), projections(n.Projections())...)
	case *plan.Repartition:
		return plan.NewRepartition(n.Input(), plan.Partitioning{Layout: n.Target().Layout, Keys: exprs})
	case *plan.Join:
		return n.With(n.Left(), n.Right(), exprs[0])
	case *plan.Unnest:
		return plan.NewUnnest(n.Input(), exprs[0], n.Element(), n.Position())
	case *plan.Sort:
		s, err := plan.NewSort(n.Input(), sortKeys(n.Keys())...)
		if top, ok := n.Top(); ok && err == nil {
			s = s.WithTop(top)
		}
		return s, err
	case *plan.Aggregate:
		return plan.NewAggregate(n.Input(), projections(n.Keys()), measures(n.Measures())...)
	case *plan.Window:
		orderBy := sortKeys(n.OrderBy())
		return plan.NewWindow(n.Input(), take(len(n.PartitionBy())), orderBy, measures(n.Measures())...)
	}
	return nil, errors.New("the node has no expressions")
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// impure reports whether a node calls a planner's volatile function, so that its rows must stay as they are.
func (r *run) impure(n plan.Node) bool {
	return slices.ContainsFunc(exprsOf(n), func(e plan.Expr) bool { return plan.IsVolatile(e) && r.traits.Of(e).Impure })
}

// filtered puts conditions, if there are any, over a node.
func filtered(input plan.Node, conditions []plan.Expr) (plan.Node, error) {
	if len(conditions) == 0 {
		return input, nil
	}
	condition, err := connect(plan.OpAnd, conditions)
	if err != nil {
		return nil, err
	}
	return plan.NewFilter(input, condition)
}

// joined is NewJoin for a list of conditions.
func joined(kind plan.JoinKind, left, right plan.Node, conditions []plan.Expr) (*plan.Join, error) {
	condition, err := connect(plan.OpAnd, conditions)
	if err != nil {
		return nil, err
	}
	return plan.NewJoin(kind, left, right, condition)
}

// selected gives exactly these columns of a node, in this order.
func selected(input plan.Node, columns []*plan.Column) (plan.Node, error) {
	if slices.Equal(input.Columns(), columns) {
		return input, nil
	}
	return plan.NewProject(input, plan.Keep(columns...)...)
}

// redefines reports whether the projections give new values to a column of the input, which a Project may not.
// Only a plan that uses one Column for two purposes, far apart, comes to that.
func redefines(input plan.Node, projections []plan.Projection) bool {
	defined := definitions(projections)
	return slices.ContainsFunc(input.Columns(), func(c *plan.Column) bool { return defined[c] != nil })
}
