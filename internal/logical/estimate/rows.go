package estimate

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Rows estimates a node's rows, over all its partitions, from the estimates for its inputs.
// It gives at least 1 unless the node is expected to be empty. A broadcast counts each row once.
func Rows(node plan.Node, inputRows []float64) float64 {
	rows := unbounded(node, inputRows)
	if rows == 0 {
		return 0
	}
	return min(max(rows, 1), mostRows)
}

func unbounded(node plan.Node, in []float64) float64 {
	switch n := node.(type) {
	case *plan.Scan:
		// Pruning is not counted here: the filter that caused it is still above the scan.
		return tableRows(n.Table())
	case *plan.Empty, *plan.Write:
		return 0
	case *plan.Filter:
		return in[0] * selectivity(n.Condition())
	case *plan.Limit:
		return min(float64(n.Count()), in[0])
	case *plan.PartitionLimit:
		return min(float64(n.Count())*float64(plan.Partitions(n)), in[0])
	case *plan.Sort:
		if top, ok := n.Top(); ok {
			return min(float64(top), in[0])
		}
	case *plan.PartitionSort:
		if top, ok := n.Top(); ok {
			return min(float64(top)*float64(plan.Partitions(n)), in[0])
		}
	case *plan.Aggregate:
		return groups(n.Keys(), in[0])
	case *plan.HashAggregate:
		switch {
		case n.Phase() == plan.Partial && len(n.Keys()) == 0:
			return float64(plan.Partitions(n))
		case n.Phase() == plan.Final && len(n.Keys()) > 0:
			return in[0] // the partial phase was credited with the reduction
		}
		return groups(n.Keys(), in[0])
	case *plan.Unnest:
		return in[0] * elementsPerList
	case *plan.Join:
		return join(n.Inputs(), scalar.SpecOf(n), in)
	case *plan.HashJoin:
		return join(n.Inputs(), n.Spec(), in)
	}
	if len(in) == 0 {
		return UnknownRows
	}
	total := 0.0
	for _, rows := range in {
		total += rows
	}
	return total
}

func tableRows(t *plan.Table) float64 {
	if rows, ok := t.Rows(); ok {
		return float64(rows)
	}
	return UnknownRows
}

func groups(keys []plan.Projection, rows float64) float64 {
	if len(keys) == 0 {
		return 1
	}
	return rows / rowsPerGroup
}

// selectivity guesses the share of rows for which a condition is true. It is never 0.
func selectivity(condition plan.Expr) float64 {
	const equality, inequality, unknown, least = 0.1, 0.4, 0.5, 0.001
	call, ok := condition.(*plan.Call)
	if !ok {
		if len(plan.Conjuncts(condition)) == 0 {
			return 1
		}
		return unknown
	}
	switch args := call.Args(); call.Op() {
	case plan.OpEqual, plan.OpNotDistinct, plan.OpIsNull, plan.OpLike, plan.OpStartsWith, plan.OpEndsWith, plan.OpContains:
		return equality
	case plan.OpNotEqual:
		return 1 - equality
	case plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual:
		return inequality
	case plan.OpIn:
		return min(equality*float64(len(args)-1), unknown)
	case plan.OpNot:
		return max(1-selectivity(args[0]), equality)
	case plan.OpAnd:
		share := 1.0
		for _, arg := range args {
			share *= selectivity(arg)
		}
		return max(share, least)
	case plan.OpOr:
		missed := 1.0
		for _, arg := range args {
			missed *= 1 - selectivity(arg)
		}
		return 1 - missed
	}
	return unknown
}

// join takes a key to be a foreign key into the smaller of the two tables that it comes from.
func join(inputs []plan.Node, spec plan.JoinSpec, in []float64) float64 {
	left, right := in[0], in[1]
	pairs := left * right
	if len(spec.Keys) > 0 {
		distinct := max(min(left, right), 1)
		for _, key := range spec.Keys {
			if values := min(originRows(inputs[0], key.Left), originRows(inputs[1], key.Right)); !math.IsInf(values, 1) {
				distinct = max(distinct, values)
			}
		}
		pairs /= distinct
	}
	pairs *= selectivity(spec.Residual)
	switch spec.Kind {
	case plan.Left:
		return max(pairs, left)
	case plan.Right:
		return max(pairs, right)
	case plan.Full:
		return max(pairs, left, right)
	case plan.Mark, plan.Single:
		return left
	case plan.Semi:
		return min(pairs, left)
	case plan.Anti:
		return max(left-pairs, left/2)
	}
	return pairs
}

// originRows returns the size of the table that a key is read from, or +Inf if none is found close by.
func originRows(n plan.Node, key plan.Expr) float64 {
	const reach = 24 // keeps the cost of a node independent of the plan's depth
	for range reach {
		read := plan.ColumnsOf(key)
		if len(read) != 1 {
			break
		}
		column := read[0]
		key = column
		switch node := n.(type) {
		case *plan.Scan:
			return tableRows(node.Table())
		case *plan.Project:
			key, n = node.Exprs()[slices.Index(node.Columns(), column)], node.Input()
			continue
		}
		// The last input is tried first: it is the narrow one in a chain of joins.
		var from plan.Node
		for _, input := range slices.Backward(n.Inputs()) {
			if slices.Contains(input.Columns(), column) {
				from = input
				break
			}
		}
		if n = from; n == nil {
			break
		}
	}
	return math.Inf(1)
}
