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
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/distribution/internal/prune"
	"github.com/unshuffle-go/unshuffle/distribution/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/distribution/internal/search"
	"github.com/unshuffle-go/unshuffle/distribution/internal/share"
	"github.com/unshuffle-go/unshuffle/distribution/internal/sorted"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options tunes enforcement. No option changes a plan's rows.
type Options struct {
	// TargetPartitions is the number of workers that plans are costed for, and the width of an exchange that has to be
	// invented. Grouping into at least this many partitions moves no row. Zero means the number of CPUs.
	TargetPartitions int
	// BroadcastRows is the most rows, by estimate, that a side of an equi-join may have to be broadcast.
	// Zero never broadcasts one.
	BroadcastRows int64
	// DisableRelationships accepts only equal layouts, and wires every exchange all-to-all, as other planners do.
	DisableRelationships bool
	// DisablePartialAggregation keeps aggregates whole, for an engine that splits them itself.
	DisablePartialAggregation bool
	// DisableRuntimeFilters adds no [plan.SendFilter] or [plan.ApplyFilter].
	DisableRuntimeFilters bool
	// DisableSharing runs a subplan once for each of its uses, and adds no [plan.Shared].
	DisableSharing bool
	// DisableSortedOperators keeps the hash forms of joins and aggregates whose inputs are sorted by their keys.
	DisableSortedOperators bool
	// DisableEagerAggregation aggregates and deduplicates nothing below a join. DisablePartialAggregation implies it.
	DisableEagerAggregation bool
	// KeepEagerAggregation lifts that implication, for an engine that runs a partial aggregate as a complete one, as Spark does.
	KeepEagerAggregation bool
	// KeepJoinOrder joins the inputs in the order written. Layouts, broadcasts and build sides are still chosen.
	KeepJoinOrder bool
	// KeepBuildSides leaves it to each join's [plan.JoinSpec] which side is held in memory, unless one is broadcast.
	// A join that was reordered holds its right side.
	KeepBuildSides bool
	// Weights price a plan. The zero Weights stand for [DefaultWeights].
	Weights Weights
	// Trace, if set, is given the alternatives that were weighed.
	Trace *Trace
}

// Enforce takes a lowered plan, which has HashJoin and HashAggregate in place of Join and Aggregate, and returns
// a verified physical plan. It prunes partitions under filters, orders joins, replaces each Sort and Repartition, adds
// exchanges, sorts and runtime filters, and shares subplans that repeat. What lies below an existing exchange is kept,
// and a plan that has one and verifies is returned as it is.
func Enforce(ctx context.Context, root plan.Node, options Options) (plan.Node, error) {
	if options.TargetPartitions == 0 {
		options.TargetPartitions = runtime.GOMAXPROCS(0)
	}
	if n := options.TargetPartitions; n < 1 || n > layout.MaxPartitions {
		return nil, fmt.Errorf("the target number of partitions must be 1 to %d, not %d", layout.MaxPartitions, n)
	}
	if err := options.Weights.check(); err != nil {
		return nil, err
	}
	a := proof.NewAnalysis()
	if root == nil {
		return nil, errors.New("the plan is missing a node")
	}
	if inspect.Has(root, inspect.IsPlaced) || inspect.Has(root, spansNodes) {
		if verify(ctx, a, root, nil) == nil {
			return root, nil
		}
		// Filters and sharing suit only the plan that they were chosen for.
		var err error
		if root, _, err = inline.Plan(root); err != nil {
			return nil, err
		}
	}
	estimator := estimate.New()
	planner := share.Planner{
		Search: func(lowered plan.Node) (plan.Node, error) { return options.search(ctx, a, estimator, lowered) },
		Finish: func(physical plan.Node) (plan.Node, error) {
			if options.DisableRuntimeFilters {
				return physical, nil
			}
			return runtimefilter.Place(ctx, estimator, physical, options.TargetPartitions)
		},
		Estimator: estimator, Workers: options.TargetPartitions,
	}
	best := planner.Best
	if options.DisableSharing {
		best = planner.Unshared
	}
	physical, err := best(root)
	if err == nil && !options.DisableSortedOperators {
		physical, err = sorted.Use(ctx, physical)
	}
	if err == nil && !options.DisableSharing {
		physical, err = share.Broadcasts(physical, estimator)
	}
	if err != nil {
		return nil, err
	}
	if err := verify(ctx, a, physical, nil); err != nil {
		return nil, fmt.Errorf("the enforced plan does not verify: %w", err)
	}
	return physical, nil
}

func (o Options) search(ctx context.Context, a *proof.Analysis, estimator *estimate.Estimator, root plan.Node) (plan.Node, error) {
	root, err := prune.Scans(root)
	if err != nil {
		return nil, err
	}
	physical, err := search.Best(ctx, a, estimator, root, search.Options{
		Model:                cost.Model{Weights: cost.Weights(cmp.Or(o.Weights, DefaultWeights())), Workers: o.TargetPartitions, ShufflesGroups: o.DisablePartialAggregation},
		BroadcastRows:        o.BroadcastRows,
		DisableRelationships: o.DisableRelationships, DisablePartialAggregation: o.DisablePartialAggregation,
		DisableEagerAggregation: o.DisableEagerAggregation || o.DisablePartialAggregation && !o.KeepEagerAggregation,
		DisableRuntimeFilters:   o.DisableRuntimeFilters,
		DisableSharing:          o.DisableSharing, KeepJoinOrder: o.KeepJoinOrder, KeepBuildSides: o.KeepBuildSides, Trace: o.Trace.recorder(),
	})
	if err == nil && !inspect.Has(physical, inspect.IsPlaced) {
		// Where a sort or a repartition came to nothing, a filter may now lie directly over its scan.
		if pruned, err := prune.Scans(physical); err == nil && pruned != physical {
			return o.search(ctx, a, estimator, pruned)
		}
	}
	return physical, err
}

// spansNodes reports whether a node is tied to others elsewhere in its plan.
func spansNodes(node plan.Node) bool {
	switch node.(type) {
	case *plan.SendFilter, *plan.ApplyFilter, *plan.Shared:
		return true
	}
	return false
}

func verify(ctx context.Context, a *proof.Analysis, root plan.Node, visit func(plan.Node, proof.State)) error {
	if err := a.VerifyPlan(ctx, root, visit); err != nil {
		return err
	}
	return runtimefilter.Verify(root)
}

// Verify checks, from the plan alone, that every node of a physical plan has its inputs partitioned and sorted
// as it needs, and that no exchange leaves out a pair of partitions that could carry a row. It also checks that no
// runtime filter drops a row that matters, and that no node waits for itself.
func Verify(root plan.Node) error {
	return verify(context.Background(), proof.NewAnalysis(), root, nil)
}

// Derive verifies a physical plan, and returns what is proven of each node's output.
func Derive(root plan.Node) (map[plan.Node]plan.Properties, error) {
	a, derived := proof.NewAnalysis(), map[plan.Node]plan.Properties{}
	err := verify(context.Background(), a, root, func(n plan.Node, s proof.State) { derived[n] = a.VisibleProperties(n, s) })
	if err != nil {
		return nil, err
	}
	return derived, nil
}
