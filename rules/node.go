package rules

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// withExprs rebuilds a node with other expressions, of the same types and in the order of inspect.Exprs.
func withExprs(node plan.Node, exprs []plan.Expr) (plan.Node, error) {
	return remake(node, node.Inputs(), exprs, func(c *plan.Column) *plan.Column { return c })
}

// remake is withExprs over other inputs. output gives the column that takes the place of each one of the node's.
func remake(node plan.Node, inputs []plan.Node, exprs []plan.Expr, output func(*plan.Column) *plan.Column) (plan.Node, error) {
	take := func(n int) []plan.Expr {
		taken := exprs[:n:n]
		exprs = exprs[n:]
		return taken
	}
	projections := func(old []plan.Projection) []plan.Projection {
		return slice.Map(old, func(p plan.Projection) plan.Projection {
			return plan.Projection{Column: output(p.Column), Expr: take(1)[0]}
		})
	}
	sortKeys := func(old []plan.SortKey) []plan.SortKey {
		return slice.Map(old, func(k plan.SortKey) plan.SortKey { return plan.SortKey{Expr: take(1)[0], Order: k.Order} })
	}
	measures := func(old []plan.Measure) []plan.Measure {
		return slice.Map(old, func(m plan.Measure) plan.Measure {
			m.Column, m.Args = output(m.Column), take(len(m.Args))
			return m
		})
	}
	switch n := node.(type) {
	case *plan.Filter:
		return plan.NewFilter(inputs[0], exprs[0])
	case *plan.Project:
		return plan.NewProject(inputs[0], projections(n.Projections())...)
	case *plan.Repartition:
		return plan.NewRepartition(inputs[0], plan.Partitioning{Layout: n.Target().Layout, Keys: exprs})
	case *plan.Join:
		return n.With(inputs[left], inputs[right], exprs[0])
	case *plan.Unnest:
		return plan.NewUnnest(inputs[0], exprs[0], output(n.Element()), output(n.Position()))
	case *plan.Sort:
		s, err := plan.NewSort(inputs[0], sortKeys(n.Keys())...)
		if top, ok := n.Top(); ok && err == nil {
			s = s.WithTop(top)
		}
		return s, err
	case *plan.Aggregate:
		return plan.NewAggregate(inputs[0], projections(n.Keys()), measures(n.Measures())...)
	case *plan.Window:
		orderBy := sortKeys(n.OrderBy())
		return plan.NewWindow(inputs[0], take(len(n.PartitionBy())), orderBy, measures(n.Measures())...)
	}
	return nil, errors.New("the node has no expressions")
}

// impure reports whether a node calls a planner's volatile function, so that its rows must stay as they are.
func (r *run) impure(n plan.Node) bool {
	return slices.ContainsFunc(inspect.Exprs(n), func(e plan.Expr) bool { return plan.IsVolatile(e) && r.traits.Of(e).Impure })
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
