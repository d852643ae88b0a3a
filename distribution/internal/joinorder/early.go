package joinorder

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Aggregate is what matters of an aggregate above the joins, to run a part of it below some of them.
type Aggregate struct {
	// Reads holds the columns that it needs as they are, such as its keys.
	Reads map[*joingraph.Column]bool
	// Measures has the columns of each measure. One that reads only a group's inputs is computed there.
	Measures [][]*joingraph.Column
}

// Keys lists the columns by which a group would be aggregated early.
func (a *Aggregate) Keys(g *joingraph.Group) (keys []*joingraph.Column) {
	outside := func(c *joingraph.Column) bool { return !g.Inputs.Has(c.Input) }
	for _, c := range g.Columns {
		if a.Reads[c] || g.IsJoinedOn(c) || slices.ContainsFunc(a.Measures, func(read []*joingraph.Column) bool {
			return slices.Contains(read, c) && slices.ContainsFunc(read, outside)
		}) {
			keys = append(keys, c)
		}
	}
	return keys
}

// aggregateEarly adds, for an entry's cheapest plans, one that aggregates each partition where it is.
func (s *search) aggregateEarly(e *entry) {
	const mostTried = 3
	if s.Aggregate == nil || e.Inputs.Len() == len(s.Inputs) || e.Root != nil && e.Root.Spec.Kind != plan.Left {
		return
	}
	keys := s.Aggregate.Keys(e.Group)
	if slices.ContainsFunc(keys, func(c *joingraph.Column) bool { return !eager.CanGroup([]*plan.Column{c.Column}) }) {
		return
	}
	groups, tried := s.Combinations(e.Group, keys), 0
	if groups >= e.Rows {
		return
	}
	for _, input := range e.plans {
		if input.Early != nil {
			continue
		}
		if tried++; tried > mostTried {
			break
		}
		// Where the layout is on a key, a group is in only one partition.
		spread := input.Partitions
		if slices.ContainsFunc(input.claims, func(c *claim) bool { return len(c.Keys) == 1 && slices.ContainsFunc(keys, c.Keys[0].Has) }) {
			spread = 1
		}
		rows := max(estimate.PartialGroups(input.Rows, groups, spread), 1)
		if !cost.Shrinks(input.Rows, rows) {
			continue
		}
		work := s.Model.Process(cost.BuildWork * input.Rows).Plus(s.Model.Early(cost.Size{Rows: rows, Width: e.Width}))
		p := &Plan{Offer: input.Offer, Group: e.Group, Step: AggregateEarly, Inputs: [2]*Plan{input}, claims: input.claims, scale: rows / input.Rows}
		p.Rows, p.Cost, p.Early, p.intake[0], p.left[0] = rows, input.Cost.Plus(work), p, work.Total, 1
		e.plans = append(e.plans, p)
	}
}
