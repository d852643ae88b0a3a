package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joinorder"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/distribution/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// join plans one join with its inputs on the sides where they are.
func (e *searcher) join(j *plan.HashJoin, in [][]*alternative, preferred []preference) []*alternative {
	n := joinNeed(j, in)
	n.preferred, n.intake = preferred, e.joinIntake(j, cheapestOf(in))
	if !slices.ContainsFunc(in, func(alts []*alternative) bool { return alts[0].Replicated }) {
		j = e.building(j, in[0][0].rows() < in[1][0].rows())
	}
	if !plan.IsVolatile(cmp.Or(j.Spec().Residual, plan.Expr(plan.LiteralOf(layout.Bool(true))))) {
		n.inputs = [][]*alternative{in[0], e.withDeduplicated(j.Kind(), in[1])}
	}
	in = n.inputs
	// Beside a broadcast, a side can keep any layout that was asked for.
	if !e.canBroadcast(j, in[0][0], 0) && !e.canBroadcast(j, in[1][0], 1) {
		n = e.withoutUndone(n)
	}
	out, candidates := e.satisfy(n, nil, func(inputs []*alternative) *alternative { return e.place(j, inputs...) })
	// Inputs that already fit leave no candidate, and are not broadcast either.
	for small := 1; small >= 0 && len(candidates) > 0; small-- {
		copied := slices.MinFunc(in[small], func(x, y *alternative) int { return cmp.Compare(x.rows(), y.rows()) })
		if !e.canBroadcast(j, copied, small) {
			continue
		}
		for _, stays := range e.withCoalesced(in[1-small]) {
			if stays.Partitions == 1 {
				continue
			}
			if alt := e.broadcastJoin(j, stays, copied, small); alt != nil {
				alt.charge(n.intake(small, copied, alt.inputs[small].cost.Total-copied.cost.Total))
				out = append(out, alt.charge(n.intake(1-small, stays, 0)))
			}
		}
	}
	for _, alt := range out {
		if alt != nil {
			alt.charge(e.Model.Process(alt.rows()))
		}
	}
	return out
}

func joinNeed(j *plan.HashJoin, in [][]*alternative) need {
	n := need{node: j, inputs: in, keys: make([][]plan.Expr, 2)}
	n.keys[0], n.keys[1], n.strict = proof.JoinKeys(j, statesOf(cheapestOf(in)))
	n.implied = len(n.strict) - len(j.Spec().Keys)
	return n
}

// building returns the join with one side or the other held in memory.
func (e *searcher) building(j *plan.HashJoin, left bool) *plan.HashJoin {
	if e.KeepBuildSides {
		return j
	}
	return withBuildSide(j, left)
}

func withBuildSide(j *plan.HashJoin, left bool) *plan.HashJoin {
	spec := j.Spec()
	if spec.BuildLeft == left {
		return j
	}
	spec.BuildLeft = left
	turned, err := plan.NewHashJoin(j.Left(), j.Right(), spec)
	if err != nil {
		return j
	}
	return turned
}

// joinIntake prices the join's work on each input, less what a runtime filter from the other would save.
func (e *searcher) joinIntake(j *plan.HashJoin, in []*alternative) func(int, *alternative, float64) cost.Cost {
	left, right, _ := proof.JoinKeys(j, nil)
	keys := [2][]plan.Expr{left, right}
	var filters [2]cost.Filter
	matched := [2]float64{1, 1}
	if len(left) > 0 && !e.DisableRuntimeFilters {
		_, matched[0], matched[1] = estimate.Match(in[0].estimate, in[1].estimate, j.Spec().Keys)
	}
	for side := range 2 {
		if matched[side] > cost.MostMatched || !runtimefilter.MayFilter(j.Kind(), side) {
			continue
		}
		receiver, sender := in[side], in[1-side]
		from := joinorder.Source{Partitions: sender.Partitions, LaidOut: e.isLaidOut(sender, keys[1-side][0])}
		to := joinorder.Source{Partitions: receiver.Partitions, LaidOut: e.isLaidOut(receiver, keys[side][0])}
		t := from.Transfer(to, sender.estimate.Groups(keys[1-side]), sender.rows())
		if len(left) == 1 {
			t.Span = sender.estimate.Column(keys[1-side][0]).Span()
		}
		filters[side] = e.Model.Filter(t, receiver.rows(), matched[side])
	}
	return func(side int, from *alternative, move float64) cost.Cost {
		other := in[1-side].rows()
		c, below := e.Model.Process(cost.JoinWork(from.rows(), other, len(left) > 0)), 0.0
		if filters[side].Drops > 0 && in[side].rows() >= other {
			below = costBelow(from, keys[side][0])
		}
		c.Total -= filters[side].Saving(move+c.Total, below)
		return c
	}
}

func (e *searcher) isLaidOut(alt *alternative, key plan.Expr) bool {
	return len(e.SideOf(alt.State, proof.KeysOf(alt.Facts, []plan.Expr{key}, []bool{true})).Views) > 0
}

// costBelow is the cost of the steps in an alternative that a runtime filter on a key would come before.
func costBelow(alt *alternative, key plan.Expr) float64 {
	return min(max(costOnTheWay(alt, key, 0), 0), alt.cost.Total)
}

func costOnTheWay(alt *alternative, key plan.Expr, depth int) float64 {
	const deepest = 24
	column, ok := scalar.Uncast(key).(*plan.Column)
	position := slices.Index(alt.node.Columns(), column)
	if !ok || position < 0 || depth == deepest {
		return 0
	}
	own, below := alt.cost.Total, 0.0
	for i, input := range alt.inputs {
		own -= input.cost.Total
		switch n := alt.node.(type) {
		case *plan.Project:
			key = n.Exprs()[position]
		case *plan.HashAggregate:
			if position >= len(n.Keys()) {
				return 0
			}
			key = n.Keys()[position].Expr
		case *plan.Union:
			key = input.node.Columns()[position]
		case *plan.Window:
			if !slices.Contains(n.PartitionBy(), key) {
				return 0
			}
		case *plan.HashJoin:
			key = column
			for _, k := range n.Spec().Keys {
				if sides := []plan.Expr{k.Left, k.Right}; slices.Contains(sides, plan.Expr(column)) {
					key = sides[i]
				}
			}
		case *plan.Limit, *plan.PartitionLimit:
			return 0
		}
		below += costOnTheWay(input, key, depth+1)
	}
	return own + below
}

// withDeduplicated adds, for the right side of a join that asks only whether a match exists, its cheapest alternative
// with the repeated rows of each partition dropped.
func (e *searcher) withDeduplicated(kind plan.JoinKind, alts []*alternative) []*alternative {
	input := alts[0]
	if !joinkind.TestsExistence(kind) || e.DisableEagerAggregation || input.Replicated || input.bypass != nil || !eager.CanGroup(input.node.Columns()) {
		return alts
	}
	groups := joingraph.KnownGroups(input.estimate, inspect.AsExprs(input.node.Columns()))
	if !cost.Shrinks(input.rows(), estimate.PartialGroups(input.rows(), groups, input.Partitions)) || len(input.node.Columns()) == 0 {
		return alts
	}
	alts = slices.Clip(alts)
	for _, from := range e.withCoalesced(alts[:1]) {
		if alt := e.add(from, func(n plan.Node) (plan.Node, error) { return eager.Deduplicate(n, n.Columns()) }); alt != nil {
			alts = append(alts, alt.charge(e.Model.Early(alt.size())))
		}
	}
	return alts
}

func (e *searcher) canBroadcast(j *plan.HashJoin, copied *alternative, side int) bool {
	return proof.MayBroadcast(j.Kind(), side) && (len(j.Spec().Keys) == 0 || e.BroadcastRows > 0 && copied.rows() <= float64(e.BroadcastRows) || facts.Replicated(copied.node))
}

// broadcastJoin joins one side, where it is, with a copy of the whole of the small side.
func (e *searcher) broadcastJoin(j *plan.HashJoin, stays, copied *alternative, small int) *alternative {
	reason := "this side of the join is small, about " + text.Count(int64(math.RoundToEven(copied.rows())), "row")
	if len(j.Spec().Keys) == 0 {
		reason = "the join has no equality to partition by"
	}
	// An explicit repartition is charged even when the broadcast makes it pointless, as in addExchanges.
	if copied.bypass != nil {
		direct := *copied.bypass
		direct.cost, copied = copied.cost, &direct
	}
	inputs := []*alternative{stays, stays}
	inputs[small] = e.broadcast(copied, stays.Partitions, nil, reason)
	return e.inPlace(e.place(withBuildSide(j, small == 0), inputs...), stays)
}
