package distribution

import (
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Volume is an amount of data.
type Volume struct{ Rows, Bytes float64 }

// Estimates holds the optimizer's guesses about each node of a plan. They rest on the tables' [plan.Statistics].
// It is not safe for concurrent use.
type Estimates struct {
	root      plan.Node
	workers   int
	estimator *estimate.Estimator
}

// Estimate returns the estimates for a logical or physical plan that runs on so many workers,
// which is usually [Options.TargetPartitions].
func Estimate(root plan.Node, workers int) *Estimates {
	return &Estimates{root, workers, estimate.New()}
}

// Output returns what a node gives, over all its partitions. Each copy of a broadcast row counts.
func (e *Estimates) Output(node plan.Node) Volume {
	return Volume{e.estimator.TotalRows(node), e.estimator.TotalBytes(node)}
}

// MovedBy returns what leaves a worker for one node. An exchange by key into at least as many partitions as there are
// workers moves the rows that it routes, and any other exchange all that it gives. Each 16 bytes of a runtime filter count as a row.
func (e *Estimates) MovedBy(node plan.Node) Volume {
	rows, bytes := e.estimator.Moved(node, e.workers)
	return Volume{rows, bytes}
}

// Moved returns what the whole plan moves.
func (e *Estimates) Moved() (total Volume) {
	for node := range plan.Walk(e.root) {
		moved := e.MovedBy(node)
		total = Volume{total.Rows + moved.Rows, total.Bytes + moved.Bytes}
	}
	return total
}
