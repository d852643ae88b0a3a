package stages

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A demand is what the nodes above can see of a node besides its rows. A physical plan may rest on an order that none
// of its nodes makes, such as a sorted table's, so a demanded order is written out as a sort.
type demand struct {
	order  bool // the result, or a limit, depends on the order
	merged bool // an exchange above keeps the order within each partition, so that alone may matter
}

// lowered undoes enforcement: it returns a plan that gives a node's rows wherever they are placed.
func (r *replanner) lowered(node plan.Node, d demand) (plan.Node, error) {
	if rows, err := r.written(node); rows != nil || err != nil {
		return r.sorted(rows, node, d, err)
	}
	over := func(d demand) (plan.Node, error) {
		inputs, err := slice.TryMap(node.Inputs(), func(input plan.Node) (plan.Node, error) { return r.lowered(input, d) })
		if err != nil {
			return nil, err
		}
		if union, ok := node.(*plan.Union); ok {
			return plan.NewUnionOf(union.Columns(), inputs...) // no longer interleaved
		}
		rebuilt, err := inline.WithInputs(node, inputs)
		if err != nil {
			return nil, err
		}
		return hashForm(rebuilt)
	}
	var rows plan.Node
	var err error
	switch n := node.(type) {
	case *plan.Filter, *plan.Project:
		return over(d)
	case *plan.Limit:
		return over(demand{order: true})
	case *plan.SendFilter, *plan.ApplyFilter, *plan.GroupLimit: // all are hints
		return r.lowered(n.Inputs()[0], d)
	case *plan.Shared:
		return r.loweredUse(n, d)
	// A sort or limit of each partition stands only where any division into partitions would do, and one partition is such a division.
	case *plan.PartitionLimit:
		if rows, err = r.lowered(n.Input(), demand{order: true, merged: d.merged}); err != nil {
			return nil, err
		}
		return plan.NewLimit(rows, n.Count(), 0)
	case *plan.PartitionSort:
		return r.loweredSort(n, d)
	case *plan.Exchange:
		spec := n.Spec()
		passesOrder := spec.InTurn && len(spec.Order) == 0
		rows, err = r.lowered(n.Input(), demand{order: d.order && passesOrder, merged: len(spec.Order) > 0 || d.merged && passesOrder})
		if passesOrder {
			return rows, err
		}
	case *plan.HashAggregate:
		if rows, err = over(demand{}); err == nil && n.Phase() == plan.Partial {
			rows, err = r.placedPartial(rows)
		}
	case *plan.HashJoin, *plan.Window, *plan.Unnest, *plan.Union:
		rows, err = over(demand{merged: d.merged})
	default: // an added operator in one partition is handed the order of a sort below it
		rows, err = over(demand{order: plan.Partitions(node) == 1})
	}
	return r.sorted(rows, node, d, err)
}

// hashForm returns a join or an aggregate that does not need its inputs sorted.
func hashForm(node plan.Node) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.HashJoin:
		if spec := n.Spec(); len(spec.Sorted) > 0 {
			spec.Sorted = nil
			return plan.NewHashJoin(n.Left(), n.Right(), spec)
		}
	case *plan.HashAggregate:
		if !n.Streams() {
			break
		}
		if n.Phase() != plan.Complete {
			return plan.NewAggregatePhase(n.Phase(), n.Input(), n.Keys(), n.Measures()...)
		}
		whole, err := plan.NewAggregate(n.Input(), n.Keys(), n.Measures()...)
		if err != nil {
			return nil, err
		}
		return plan.NewHashAggregate(whole), nil
	}
	return node, nil
}

func (r *replanner) loweredSort(n *plan.PartitionSort, d demand) (plan.Node, error) {
	rows, err := r.lowered(n.Input(), demand{})
	top, limited := n.Top()
	if err != nil || !limited && !d.order {
		return rows, err
	}
	sort, err := plan.NewSort(rows, n.Keys()...)
	if err == nil && limited {
		sort = sort.WithTop(top)
	}
	return sort, err
}

// loweredUse writes a subplan out. Enforcement may share it again.
func (r *replanner) loweredUse(use *plan.Shared, d demand) (plan.Node, error) {
	root, err := r.lowered(r.definitions[use.Subplan()], d)
	if err != nil {
		return nil, err
	}
	own, err := plan.NewShared(&plan.Subplan{Root: root}, use.Columns(), use.Ordinals())
	if err != nil {
		return nil, err
	}
	rows, _, err := inline.Plan(own)
	return rows, err
}

// placedPartial places the exchanges below a partial aggregate, whose input enforcement would take as it is.
func (r *replanner) placedPartial(partial plan.Node) (plan.Node, error) {
	options := r.options
	options.DisableRuntimeFilters, options.DisableSharing, options.DisableSortedOperators, options.Trace = true, true, true, nil // those are chosen for a whole plan
	input, err := distribution.Enforce(r.ctx, partial.Inputs()[0], options)
	if err != nil {
		return nil, err
	}
	return partial.WithInputs(input)
}

// sorted gives rows the order that the node which they replace had, if it is demanded.
func (r *replanner) sorted(rows, node plan.Node, d demand, err error) (plan.Node, error) {
	known := r.proven[node]
	if err != nil || !d.order || len(known.Order) == 0 || !d.merged && !inspect.MaySpanPartitions(node, known) {
		return rows, err
	}
	if _, read := rows.(*Input); read && !d.merged {
		return rows, nil // its partitions and their rows are still in order, perhaps by more columns than it has
	}
	return plan.NewSort(rows, known.Order...)
}

func readsPartitionID(node plan.Node) bool {
	var exprs []plan.Expr
	switch n := node.(type) {
	case *plan.Filter:
		exprs = []plan.Expr{n.Condition()}
	case *plan.Project:
		exprs = n.Exprs()
	}
	return slices.ContainsFunc(exprs, func(e plan.Expr) bool { return scalar.Calls(e, plan.OpPartitionID) })
}
