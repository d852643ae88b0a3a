// Package joinorder chooses the order of a graph's joins together with their layouts.
//
// Choosing the order first would lose the joins that are free. If a and c are laid out alike on k, then (a join c) join b
// may move nothing but b, though a join b is the smaller first step. So, as System R does for sort orders, each group of
// inputs keeps its cheapest plan for every layout that a later join, or a node above, could use. A step chooses between
// a layout that both sides go to and a broadcast of either, and expects the runtime filters that would pay. A group under
// an aggregate may also be aggregated early.
//
// The plans here are only records of choices and costs. The caller builds the few that win, and proves them.
package joinorder

import (
	"context"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/distribution/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A Problem is a graph, with what its inputs offer and its consumers want.
type Problem struct {
	*joingraph.Graph
	Model cost.Model
	// Offers has the ways to run each input.
	Offers [][]Offer
	// Targets returns the layouts, other than the inputs' own, that are worth moving rows to for a join on some keys.
	Targets func(keys []joingraph.Key) []Target
	// Relate returns the route between two layouts that agree on so many leading keys.
	Relate func(source, target layout.Layout, keys int) cost.Route
	// Wanted holds the classes on which a node above could use a layout.
	Wanted map[*joingraph.Class]bool
	// Scans describes, for runtime filters, where each value comes from.
	Scans map[*joingraph.Value]Source
	// Aggregate is nil, or the aggregate directly above the joins.
	Aggregate *Aggregate

	BroadcastRows         float64
	DisableRuntimeFilters bool
}

// A Layout is one on the values of some classes. It may name only the leading keys of a range.
type Layout = proof.Keyed[*joingraph.Class]

// An Offer is one way to run an input.
type Offer struct {
	Cost       cost.Cost
	Rows       float64
	Partitions int
	Layouts    []Layout
	// Largest is the share of the rows in the largest partition, or 0 if they are about even.
	Largest float64
	// Replicated says that every worker has the rows.
	Replicated bool
}

// A Target is a layout over a join's keys, by position.
type Target struct {
	proof.Target
	Largest float64
}

// A Source is what a runtime filter on a value would meet.
type Source struct {
	// Cost is that of the input's steps through which the filter would sink.
	Cost       float64
	Partitions int
	LaidOut    bool // on the value
}

// Transfer describes a filter of so many keys, from so many rows, that goes to another source.
func (s Source) Transfer(to Source, keys, rows float64) runtimefilter.Transfer {
	t := runtimefilter.Transfer{Keys: keys, Rows: rows, Senders: s.Partitions, Receivers: max(to.Partitions, 1), Clustered: s.LaidOut}
	if to.LaidOut {
		t.Delivery = runtimefilter.Sliced
	}
	return t
}

// A Plan is one way to join a group.
type Plan struct {
	Offer
	Group *joingraph.Group
	Step  Step
	// Inputs has two plans for a join, and one for an early aggregate.
	Inputs [2]*Plan
	// Choice is the index of an input's offer, or of the side that is broadcast.
	Choice int
	// Target is the layout at which a partitioned join runs.
	Target *Target
	// Early is the plan within this one that aggregates early, if any.
	Early *Plan

	claims []*claim
	scale  float64 // the share of the group's rows that is left after an early aggregate
	// For each input: the cost of taking it into this step, and the share of that and of its own which filters leave.
	intake, left [2]float64
	moves        [2]bool
}

// IsLaidOut reports whether the plan has a layout that something later could use.
func (p *Plan) IsLaidOut() bool { return len(p.claims) > 0 }

// A Step is the last thing that a plan does.
type Step uint8

// The kinds of step.
const (
	Read Step = iota
	JoinPartitioned
	JoinBroadcast
	AggregateEarly
)

// A Result is the plans for all of a graph's inputs, and how they were found.
type Result struct {
	// Plans are the cheapest for each layout that is wanted, cheapest first.
	Plans []*Plan
	// Pairs counts the pairs of groups whose joins were costed.
	Pairs      int
	Exhaustive bool
	// Losers holds, if asked for, the cheapest plan for each way to make the last join.
	Losers []*Plan
}

// budget is about the most pairs of groups that are costed. It covers any graph of 8 inputs, and a star of 10.
const budget = 4000

type search struct {
	Problem
	ctx context.Context
	Result
	trace   bool
	link    joingraph.Link
	claims  smallmap.Map[claimKey, *claim]
	targets smallmap.Map[uint64, []target]
	spare   []Plan      // made together, which is quicker
	sides   [2][]option // scratch
}

// An entry is a group with its plans.
type entry struct {
	*joingraph.Group
	plans []*Plan
	done  bool
}

// Search tries every bushy order that has no needless cross join, if they are within its budget. Otherwise it is greedy.
func Search(ctx context.Context, p Problem, trace bool) (Result, error) {
	s := newSearch(ctx, p, trace)
	var parts []*entry
	for i := range s.Inputs {
		parts = append(parts, s.leaf(i))
	}
	var all *entry
	if pairs, ok := s.Graph.Pairs(budget); ok {
		s.Exhaustive, all = true, s.greedy(s.exhaustive(parts, pairs))
	} else {
		all = s.improve(s.greedy(parts), parts)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	s.Plans = s.finish(all)
	return s.Result, nil
}

func newSearch(ctx context.Context, p Problem, trace bool) *search {
	return &search{Problem: p, ctx: ctx, trace: trace}
}

func (s *search) leaf(i int) *entry {
	e := &entry{Group: s.Leaf(i)}
	for choice, offer := range s.Offers[i] {
		s.keep(e, &Plan{Offer: offer, Group: e.Group, Choice: choice, scale: 1, claims: slice.Map(offer.Layouts, s.claimOf)})
	}
	return e
}

// exhaustive returns the largest groups that the pairs make. There are several if only a cross join can link them.
func (s *search) exhaustive(leaves []*entry, pairs []joingraph.Pair) (parts []*entry) {
	entries := make(map[uint64]*entry, len(pairs))
	for i, leaf := range leaves {
		entries[1<<i] = leaf
	}
	found := slices.Clone(leaves)
	for _, pair := range pairs {
		x, y, known := entries[pair[0]], entries[pair[1]], entries[pair[0]|pair[1]]
		if x == nil || y == nil {
			continue
		}
		if joined := s.join(x, y, known); joined != known {
			entries[pair[0]|pair[1]], found = joined, append(found, joined)
		}
	}
	var covered uint64
	for _, e := range slices.Backward(found) {
		if e.Inputs[0]&covered == 0 {
			covered, parts = covered|e.Inputs[0], append(parts, e)
		}
	}
	return parts
}

// finish returns an entry's plans, once all have been offered.
func (s *search) finish(e *entry) []*Plan {
	const mostPlans = 8
	if !e.done {
		e.done = true
		slices.SortStableFunc(e.plans, func(x, y *Plan) int { return s.outlook(x).Compare(s.outlook(y)) })
		var plain, early int
		e.plans = slices.DeleteFunc(e.plans, func(p *Plan) bool {
			if p.Early != nil {
				early++
				return early > mostPlans/2
			}
			plain++
			return plain > mostPlans
		})
		s.aggregateEarly(e)
	}
	return e.plans
}

// outlook adds, to the cost of a plan that aggregated early, some of what its rows will still cost. Other plans all have as many.
func (s *search) outlook(p *Plan) cost.Cost {
	if p.Early == nil {
		return p.Cost
	}
	return p.Cost.Plus(cost.Cost{Total: p.Rows * s.Model.Row / 2})
}

// offer keeps a copy of a plan, unless the entry has one that is as cheap and that looks the same to what comes later.
func (s *search) offer(e *entry, p *Plan) {
	if !slices.ContainsFunc(p.claims, func(c *claim) bool { return s.isUseful(c, e.Inputs) }) {
		p.claims = nil
	}
	for _, known := range e.plans {
		if known.Partitions == p.Partitions && known.Largest == p.Largest && (known.Early == nil) == (p.Early == nil) && slices.Equal(known.claims, p.claims) {
			if s.outlook(p).Compare(s.outlook(known)) < 0 {
				*known = *p
			}
			return
		}
	}
	s.keep(e, p)
}

// keep adds a copy of a plan to an entry.
func (s *search) keep(e *entry, p *Plan) {
	if len(s.spare) == 0 {
		s.spare = make([]Plan, 8)
	}
	if e.plans == nil {
		e.plans = make([]*Plan, 0, 4)
	}
	s.spare[0] = *p
	e.plans, s.spare = append(e.plans, &s.spare[0]), s.spare[1:]
}

func (s *search) isUseful(c *claim, inputs joingraph.Set) bool {
	return !c.Keys[0].Inputs.Within(inputs) || s.Wanted[c.Keys[0]]
}

// Describe spells a plan's tree of joins for people.
func (p *Plan) Describe(g *joingraph.Graph) string {
	switch p.Step {
	case Read:
		return g.Inputs[p.Group.Inputs.First()].Name()
	case AggregateEarly:
		return "aggregated " + p.Inputs[0].Describe(g)
	case JoinPartitioned, JoinBroadcast:
	}
	sides, kind := [2]string{p.Inputs[0].Describe(g), p.Inputs[1].Describe(g)}, ""
	if root := p.Inputs[1].Group.Root; root != nil {
		kind = root.Spec.Kind.String() + " "
	}
	for i := range sides {
		if p.Step == JoinBroadcast && p.Choice == i {
			sides[i] = "broadcast " + sides[i]
		} else if p.moves[i] {
			sides[i] = "moved " + sides[i]
		}
	}
	return "(" + sides[0] + " " + kind + "join " + sides[1] + ")"
}
