package facts

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Repeatable reports whether a logical or physical subplan is sure to give the same rows each time that it runs, and is small
// enough to copy. A limit may choose other rows, row_number may break ties another way, and a sum of floats may round another way.
func Repeatable(root plan.Node) bool {
	const mostNodes = 100 // keeps copies of copies from doubling a plan at each level
	nodes := 0
	for node := range plan.Walk(root) {
		if nodes++; nodes > mostNodes || !repeats(node) {
			return false
		}
	}
	return true
}

func repeats(node plan.Node) bool {
	exprs, measures := inspect.Exprs(node), []plan.Measure(nil)
	switch n := node.(type) {
	case *plan.Scan, *plan.Empty, *plan.Filter, *plan.Project, *plan.Join, *plan.Union, *plan.Unnest, *plan.Repartition, *plan.Exchange:
	case *plan.HashJoin:
		exprs = inspect.JoinExprs(n.Spec())
	case grouping:
		exprs, measures = inspect.WithArgs(inspect.Projected(n.Keys()), n.Measures()), n.Measures()
	case *plan.Window:
		measures = n.Measures()
	case *plan.PartitionSort:
		_, top := n.Top()
		return !top
	default:
		return false
	}
	return !slices.ContainsFunc(exprs, plan.IsVolatile) && slice.Every(measures, ignoresOrder)
}

func ignoresOrder(m plan.Measure) bool {
	varies := function.MeasureNamed(m.Func).Varies
	return m.Frame == plan.Frame{} &&
		(varies == function.Exact || varies == function.InRounding && !arrow.IsFloating(m.Args[0].Type().ID()) && !arrow.IsFloating(m.Column.Type().ID()))
}
