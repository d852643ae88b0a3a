// Package search chooses the cheapest of the physical plans that package proof accepts. It works from estimates, so
// a mistake here costs time and never a row.
//
// Layouts that would help are passed down the plan, and a few costed alternatives come back up. A tree of joins goes to
// package joinorder as a whole, and its winners are built here.
package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Each node passes up at most so many alternatives, which keeps the search linear in the plan.
const mostAlternatives = 6

// Options are those fields of distribution.Options that the search reads.
type Options struct {
	Model                                                                                                           cost.Model
	BroadcastRows                                                                                                   int64
	DisableRelationships, DisablePartialAggregation, DisableEagerAggregation, DisableRuntimeFilters, DisableSharing bool
	KeepJoinOrder, KeepBuildSides                                                                                   bool
	// Trace, if set, is told of each choice.
	Trace func(Choice)
}

type searcher struct {
	*proof.Analysis
	Options
	ctx       context.Context
	estimator *estimate.Estimator
	families  *columnFamilies
	hashes    []*layout.Hash // those invented
	subplans  int            // those made here, for their names
}

// Best returns the cheapest physical plan for a lowered one.
func Best(ctx context.Context, a *proof.Analysis, estimator *estimate.Estimator, root plan.Node, options Options) (plan.Node, error) {
	if err := proof.CheckLowered(root); err != nil {
		return nil, err
	}
	e := &searcher{
		Analysis: a, Options: options, ctx: ctx, estimator: estimator,
	}
	e.families = e.familiesIn(root)
	alternatives, err := e.plan(root, nil)
	if err != nil {
		return nil, err
	}
	best := alternatives[0]
	if best.cost.Exchanges == 0 && best.node != root && plan.Format(best.node) == plan.Format(root) && a.VerifyPlan(ctx, root, nil) == nil {
		return root, nil // its joins were only built again
	}
	return best.node, nil
}

// plan returns the alternatives for a node, cheapest first. preferred are the layouts that nodes above could use, nearest first.
// The functions that it calls give nil for an alternative that cannot be built or proven.
func (e *searcher) plan(node plan.Node, preferred []preference) ([]*alternative, error) {
	if _, shared := node.(*plan.Shared); shared || inspect.IsPlaced(node) {
		state, err := e.Verify(e.ctx, node)
		return []*alternative{{node: node, State: state, estimate: e.estimator.Of(node)}}, err
	}
	if out, err := e.planJoins(node, preferred); out != nil || err != nil {
		return out, err
	}
	return e.planWith(node, preferred, e.plan)
}

// planWith is plan for a node that stays where it is, over inputs that planInput plans.
func (e *searcher) planWith(node plan.Node, preferred []preference, planInput func(plan.Node, []preference) ([]*alternative, error)) (_ []*alternative, err error) {
	below := e.preferredBelow(node, preferred)
	in := make([][]*alternative, len(node.Inputs()))
	for i, input := range node.Inputs() {
		if in[i], err = planInput(input, below); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(e.ctx.Err(), checkRequirements(node)); err != nil {
		return nil, err
	}
	out := ranked(e.alternativesFor(node, in, preferred))
	if len(out) == 0 {
		_, err := node.WithInputs(nodesOf(cheapestOf(in))...)
		return nil, cmp.Or(err, fmt.Errorf("found no way to give %v its inputs", node))
	}
	e.traceLayouts(node, out)
	return out, nil
}

// planOver is plan for the nodes above some that have been planned. It reorders nothing.
func (e *searcher) planOver(node plan.Node, preferred []preference, planned map[plan.Node][]*alternative) ([]*alternative, error) {
	if known := planned[node]; known != nil {
		return known, nil
	}
	return e.planWith(node, preferred, func(input plan.Node, below []preference) ([]*alternative, error) {
		return e.planOver(input, below, planned)
	})
}

// ranked returns the cheapest alternatives in order. They give the same rows, so they are given one estimate:
// otherwise a node above would favor whichever is the most underestimated.
func ranked(alts []*alternative) []*alternative {
	alts = slices.DeleteFunc(alts, func(alt *alternative) bool { return alt == nil })
	for i, alt := range alts {
		if alt.estimate != alts[0].estimate {
			alike := *alt
			alike.estimate, alts[i] = alts[0].estimate, &alike
		}
	}
	slices.SortStableFunc(alts, func(x, y *alternative) int { return x.cost.Compare(y.cost) })
	return alts[:min(len(alts), mostAlternatives)]
}

func checkRequirements(node plan.Node) error {
	if !inspect.Is[plan.Requirer](node) {
		return nil
	}
	for i, r := range proof.RequirementsOf(node) {
		for _, c := range plan.ColumnsOf(slices.Concat(r.Keys, inspect.SortExprs(r.Order))...) {
			if !slices.Contains(node.Inputs()[i].Columns(), c) {
				return fmt.Errorf("%v requires column %v, which its input does not have", node, c)
			}
		}
	}
	return nil
}

func (e *searcher) alternativesFor(node plan.Node, in [][]*alternative, preferred []preference) []*alternative {
	switch n := node.(type) {
	case *plan.Filter:
		return e.passThrough(n, in[0], plan.IsVolatile(n.Condition()))
	case *plan.Project:
		return e.passThrough(n, in[0], slices.ContainsFunc(n.Exprs(), plan.IsVolatile))
	case *plan.Repartition:
		return e.repartition(n, in[0])
	case *plan.Sort:
		return slice.Map(in[0], func(alt *alternative) *alternative { return e.sort(n, alt) })
	case *plan.Limit:
		return slice.Map(in[0][:1], func(alt *alternative) *alternative { return e.limit(n, alt) })
	case *plan.Write:
		return slice.Map(in[0][:1], func(alt *alternative) *alternative { return e.write(n, alt) })
	case *plan.HashJoin:
		return e.join(n, in, preferred)
	case *plan.HashAggregate:
		return e.aggregate(n, in[0], preferred)
	case *plan.Window:
		return e.window(n, in[0], preferred)
	case *plan.Union:
		return e.union(n, in, preferred)
	}
	if len(in) == 0 {
		return []*alternative{e.place(node)}
	}
	return e.stated(node, in, preferred)
}

// passThrough plans a filter or a projection. One that can see where rows are pins the repartition below it.
func (e *searcher) passThrough(node plan.Node, in []*alternative, seesPartitions bool) []*alternative {
	return slice.Map(in, func(input *alternative) *alternative {
		alt := e.place(node, input)
		if alt != nil && input.bypass != nil && !seesPartitions {
			alt.bypass = e.place(node, input.bypass)
		}
		return alt
	})
}
