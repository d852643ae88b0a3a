package search

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joinorder"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// winners builds the cheapest plan that aggregates nothing early, and those whose layouts could repay what more they cost.
func (r *region) winners(plans []*joinorder.Plan) (out []*alternative) {
	const mostWinners = 3
	if len(r.graph.Inputs) == 2 {
		return nil
	}
	var best *joinorder.Plan
	for _, p := range plans {
		if p.Early != nil || len(out) == mostWinners {
			continue
		}
		if best != nil {
			move := r.Model.Exchange(cost.Size{Rows: best.Rows, Width: best.Group.Width}, cost.Route{Routed: 1, Targets: r.Model.Workers})
			if !p.IsLaidOut() || p.Cost.Compare(best.Cost.Plus(move)) > 0 {
				continue
			}
		}
		if alt := r.project(r.build(p), r.graph.Output); alt != nil {
			best, out = cmp.Or(best, p), append(out, alt)
		}
	}
	return ranked(out)
}

// earlyWinners builds the best plans that aggregate early, up to the rest of the aggregate, unless they cannot beat a rival.
func (r *region) earlyWinners(plans []*joinorder.Plan, rival *alternative, preferred []preference) (out []*alternative, _ error) {
	const mostWinners = 2
	tried := 0
	for _, p := range plans {
		if p.Early == nil || tried == mostWinners || tried > 0 && !p.IsLaidOut() || p.Cost.Plus(r.Model.Process(cost.BuildWork*p.Rows)).Compare(rival.cost) > 0 {
			continue
		}
		tried++
		joined := r.build(p)
		if joined == nil {
			continue
		}
		top, err := r.splits[p.Early].Above(joined.node)
		if err != nil {
			continue
		}
		alts, err := r.planOver(top, preferred, map[plan.Node][]*alternative{joined.node: {joined}})
		if err != nil {
			return nil, err
		}
		out = append(out, alts...)
	}
	return out, nil
}

// build makes and proves the nodes of a plan. They keep the plan's cost, in which runtime filters are counted.
func (r *region) build(p *joinorder.Plan) *alternative {
	alt, ok := r.built[p]
	if ok {
		return alt
	}
	switch p.Step {
	case joinorder.Read:
		alt = r.choices[p.Group.Inputs.First()][p.Choice]
	case joinorder.AggregateEarly:
		alt = r.buildEarly(p)
	case joinorder.JoinPartitioned, joinorder.JoinBroadcast:
		alt = r.buildJoin(p)
	}
	if alt != nil {
		alt.cost = p.Cost
	}
	r.built[p] = alt
	return alt
}

// pruned builds a plan with only the columns that are still needed.
func (r *region) pruned(p *joinorder.Plan) *alternative {
	alt := r.build(p)
	if alt == nil {
		return nil
	}
	needed := smallmap.New[*plan.Column, struct{}](len(p.Group.Columns))
	for _, c := range p.Group.Columns {
		needed.Add(c.Column)
	}
	if p.Early != nil {
		for _, c := range r.splits[p.Early].States() {
			needed.Add(c)
		}
	}
	kept := make([]plan.Projection, 0, needed.Len())
	for _, c := range alt.node.Columns() {
		if needed.Has(c) {
			kept = append(kept, plan.Projection{Column: c, Expr: c})
		}
	}
	return r.project(alt, kept)
}

func (r *region) project(alt *alternative, projections []plan.Projection) *alternative {
	if alt == nil || slices.EqualFunc(projections, alt.node.Columns(), func(p plan.Projection, c *plan.Column) bool { return p.Column == c && p.Expr == plan.Expr(c) }) {
		return alt
	}
	return r.add(alt, func(n plan.Node) (plan.Node, error) { return plan.NewProject(n, projections...) })
}

func (r *region) buildEarly(p *joinorder.Plan) *alternative {
	input := r.pruned(p.Inputs[0])
	if input == nil {
		return nil
	}
	split, ok := eager.NewSplit(r.aggregate, input.node.Columns(), p.Group.Root != nil)
	if !ok {
		return nil
	}
	r.splits[p] = split
	var keys []*plan.Column
	for _, c := range p.Group.Columns {
		if p.Group.IsJoinedOn(c) || slices.Contains(split.Reads(), c.Column) {
			keys = append(keys, c.Column)
		}
	}
	if !eager.CanGroup(keys) {
		return nil
	}
	return r.add(input, func(n plan.Node) (plan.Node, error) { return split.Below(n, keys) })
}

func (r *region) buildJoin(p *joinorder.Plan) *alternative {
	in := []*alternative{r.pruned(p.Inputs[0]), r.pruned(p.Inputs[1])}
	var link joingraph.Link
	if slices.Contains(in, nil) || !r.graph.Link(p.Inputs[0].Group, p.Inputs[1].Group, &link) {
		return nil
	}
	spec, after, err := link.Spec()
	if err != nil {
		return nil
	}
	spec.BuildLeft = !r.KeepBuildSides && p.Inputs[0].Rows < p.Inputs[1].Rows
	j, err := plan.NewHashJoin(in[0].node, in[1].node, spec)
	if err != nil {
		return nil
	}
	alt := r.joinAsPlanned(j, in, p)
	if alt == nil { // the proof sees less than the records promised, or more
		if alts := ranked(r.join(j, [][]*alternative{in[:1], in[1:]}, r.preferred)); len(alts) > 0 {
			alt = alts[0]
		}
	}
	if after == nil {
		return alt
	}
	return r.add(alt, func(n plan.Node) (plan.Node, error) { return plan.NewFilter(n, after) })
}

func (r *region) joinAsPlanned(j *plan.HashJoin, in []*alternative, p *joinorder.Plan) *alternative {
	n := joinNeed(j, [][]*alternative{in[:1], in[1:]})
	if r.fits(n, in) {
		return r.place(j, in...)
	}
	if p.Step == joinorder.JoinBroadcast {
		return r.broadcastJoin(j, in[1-p.Choice], in[p.Choice], p.Choice)
	}
	if n.implied > 0 {
		return nil // the records know no layout on a function of a key
	}
	c, ok := r.candidateAt(n, r.viewsFor(n), p.Target.Target, false)
	if !ok {
		return nil
	}
	if moved := r.addExchanges(n, c, nil); moved != nil {
		return r.place(j, moved...)
	}
	return nil
}
