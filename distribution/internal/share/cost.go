package share

import (
	"github.com/unshuffle-go/unshuffle/plan"
)

// Costs are in narrow rows moved.
const (
	wideRowBytes = 128
	// Work for each value that is read from a table, and for each row that goes into an operator or is held for a use.
	readWork, rowWork, tableWork = 0.004, 0.005, 0.02
)

// costOf is what a whole physical plan moves, and the work that it does. A shared subplan is in it once.
func (p Planner) costOf(root plan.Node) (cost float64) {
	e := p.Estimator
	e.Of(root) // so that every filter's sender is known
	for node := range plan.Walk(root) {
		rows, bytes := e.Moved(node, p.Workers)
		cost += rows + bytes/wideRowBytes
		switch n := node.(type) {
		case *plan.Scan:
			cost += readWork * e.TotalRows(n) * float64(max(len(n.Columns()), 1))
		case *plan.Shared, *plan.Filter:
			cost += rowWork * e.Of(n).Rows
		case *plan.HashJoin:
			cost += rowWork * (e.Of(n.Left()).Rows + e.Of(n.Right()).Rows + e.Of(n).Rows)
		case *plan.HashAggregate, *plan.Window, *plan.PartitionSort:
			cost += tableWork * e.Of(n.Inputs()[0]).Rows
		}
	}
	return cost
}
