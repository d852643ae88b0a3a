// Package inline takes runtime filters and sharing out of a physical plan, for an engine that has neither.
package inline

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Plan returns a plan with the same rows, partitions and columns. Each filter is dropped, which changes no result,
// and each use of a subplan is a projection of that plan. replaced has what became of each node that changed.
func Plan(root plan.Node) (_ plan.Node, replaced map[plan.Node]plan.Node, _ error) {
	in := inliner{definitions: plan.Definitions(root), replaced: map[plan.Node]plan.Node{}}
	plain, err := in.node(root)
	return plain, in.replaced, err
}

type inliner struct {
	definitions map[*plan.Subplan]plan.Node
	replaced    map[plan.Node]plan.Node
}

func (in inliner) node(node plan.Node) (plain plan.Node, err error) {
	if known := in.replaced[node]; known != nil {
		return known, nil
	}
	switch n := node.(type) {
	case *plan.SendFilter, *plan.ApplyFilter:
		plain, err = in.node(n.Inputs()[0])
	case *plan.Shared:
		plain, err = in.use(n)
	default:
		var inputs []plan.Node
		if inputs, err = slice.TryMap(n.Inputs(), in.node); err == nil {
			plain, err = WithInputs(n, inputs)
		}
	}
	if err == nil && plain != node {
		in.replaced[node] = plain
	}
	return plain, err
}

func (in inliner) use(use *plan.Shared) (plan.Node, error) {
	subplan, err := in.node(in.definitions[use.Subplan()])
	if err != nil {
		return nil, err
	}
	if !inspect.IsBroadcast(subplan) || len(subplan.(*plan.Exchange).Spec().Order) > 0 {
		return projected(use, subplan)
	}
	// Engines look for a broadcast directly below its join.
	rows, err := projected(use, subplan.Inputs()[0])
	if err != nil {
		return nil, err
	}
	return subplan.WithInputs(rows)
}

// projected returns a subplan's rows under the columns of a use.
func projected(use *plan.Shared, subplan plan.Node) (_ plan.Node, err error) {
	// A use may have the subplan's own columns, in other places. They go by way of new ones.
	renamed, restored := make([]plan.Projection, len(use.Columns())), make([]plan.Projection, len(use.Columns()))
	direct := true
	for i, c := range use.Columns() {
		from := subplan.Columns()[use.Ordinals()[i]]
		renamed[i], restored[i] = plan.As(from, c.Name()), plan.Projection{Column: c, Expr: from}
		direct = direct && (c == from || !slices.Contains(subplan.Columns(), c))
	}
	if !direct {
		if subplan, err = plan.NewProject(subplan, renamed...); err != nil {
			return nil, err
		}
		for i := range restored {
			restored[i].Expr = renamed[i].Column
		}
	}
	return plan.NewProject(subplan, restored...)
}

// WithInputs gives a node inputs that have the rows of its own, in the same places. A write keeps the layout that it records.
func WithInputs(node plan.Node, inputs []plan.Node) (plan.Node, error) {
	if slices.Equal(inputs, node.Inputs()) {
		return node, nil
	}
	rebuilt, err := inspect.WithInputs(node, inputs...)
	if write, ok := node.(*plan.Write); ok && err == nil {
		return rebuilt.(*plan.Write).WithLayout(write.Partitioning(), write.Order())
	}
	return rebuilt, err
}
