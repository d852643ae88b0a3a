// Package distribution decides where rows must be, and adds the fewest exchanges that put them there.
//
// Every physical node has a requirement: a join needs equal keys in the same partition of both sides, an
// aggregate needs each group in one partition, a limit needs one partition. Every node also has properties:
// the layouts and the order that are proven of its output. [Enforce] passes the layouts that would help
// down the plan, and brings a few costed alternatives back up. Where an input's layout relates to the one that
// is needed, the exchange is left out, or wired only between the partitions that can share a key. What is not
// proven is repartitioned. [Verify] then checks the result from scratch.
package distribution

import (
	"context"
	"fmt"
	"runtime"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options tunes enforcement. No option changes a plan's rows.
type Options struct {
	// TargetPartitions is the width of an exchange that has to be invented, and the parallelism worth paying
	// for: grouping beats routing whenever it leaves this many partitions. Zero means the number of CPUs.
	TargetPartitions int
	// BroadcastRows is the most rows, by estimate, that a side of an equi-join may have to be broadcast.
	// Zero never broadcasts one.
	BroadcastRows int64
	// DisableRelationships accepts only equal layouts, and wires every exchange all-to-all, as other planners do.
	DisableRelationships bool
	// DisablePartialAggregation keeps aggregates whole, for an engine that splits them itself.
	DisablePartialAggregation bool
}

// Enforce takes a lowered plan, which has HashJoin and HashAggregate in place of Join and Aggregate, and returns
// a verified physical plan. It prunes partitions under filters, replaces each Sort and Repartition, and adds
// exchanges and sorts. What lies below an existing exchange is kept, so enforcing an enforced plan changes nothing.
func Enforce(ctx context.Context, root plan.Node, options Options) (plan.Node, error) {
	if options.TargetPartitions == 0 {
		options.TargetPartitions = runtime.GOMAXPROCS(0)
	}
	if n := options.TargetPartitions; n < 1 || n > layout.MaxPartitions {
		return nil, fmt.Errorf("the target number of partitions must be 1 to %d, not %d", layout.MaxPartitions, n)
	}
	a := newAnalysis()
	if root != nil && isEnforced(root) && a.verifyPlan(ctx, root, nil) == nil {
		return root, nil
	}
	root, err := prune(root, nil)
	if err != nil {
		return nil, err
	}
	top, err := a.siteOf(ctx, root)
	if err != nil {
		return nil, err
	}
	e := &enforcer{analysis: a, Options: options, ctx: ctx, hints: hintsOf(root)}
	alternatives := e.plan(top, nil)
	if e.err != nil {
		return nil, e.err
	}
	if best := alternatives[0].node; !isEnforced(best) {
		// Where a sort or a repartition came to nothing, a filter may now lie directly over its scan.
		if pruned, err := prune(best, nil); err == nil && pruned != best {
			return Enforce(ctx, pruned, options)
		}
	}
	if err := a.verifyPlan(ctx, alternatives[0].node, nil); err != nil {
		return nil, fmt.Errorf("the enforced plan does not verify: %w", err)
	}
	return alternatives[0].node, nil
}

func isEnforced(root plan.Node) bool {
	for n := range plan.Walk(root) {
		if isPlaced(n) {
			return true
		}
	}
	return false
}

// isPlaced reports whether a node's meaning depends on how its input is partitioned, so that the input must stay as it is.
func isPlaced(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Exchange, *plan.PartitionSort, *plan.PartitionLimit:
		return true
	case *plan.HashAggregate:
		return n.Phase() == plan.Partial
	case *plan.Union:
		return n.Interleaved()
	}
	return false
}
