package joinorder

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/distribution/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An option is a plan for one side of a join, with what is the same about it wherever the join runs.
type option struct {
	*Plan
	work    float64 // the cost of the join's work on its rows
	below   float64 // the cost within it that a runtime filter would cut
	staysAt uint64  // the targets that it has already
	routes  []cost.Route

	// These are for the target being tried.
	total        cost.Cost
	intake, left float64
	largest      float64
	moves        bool
}

// size is what a move of the option is priced by. A doubtful estimate of a few rows is doubled, so that they do not
// travel to a small table and back to save its broadcast, whose size is known.
func (o *option) size() cost.Size {
	const mostAdded = 2000
	s := cost.Size{Rows: o.Rows, Width: o.Group.Width}
	if o.Group.Doubtful {
		s.Rows += min(o.Rows, mostAdded)
	}
	return s
}

// A pairing is the join of two entries that is being costed.
type pairing struct {
	*search
	out      *entry
	groups   [2]*joingraph.Group
	filters  [2]cost.Filter
	targets  []target
	gathered bool  // some option is in one partition
	best     *Plan // only while tracing the last join
}

// join offers the ways to join two entries to out, which it makes if it is nil. It returns out as it is if the two may not be joined.
func (s *search) join(x, y, out *entry) *entry {
	// The larger side of an inner join goes on the left.
	if x.Root != nil && y.Root == nil || x.Root == nil && y.Root == nil && x.Rows < y.Rows {
		x, y = y, x
	}
	if !s.Link(x.Group, y.Group, &s.link) {
		if x, y = y, x; !s.Link(x.Group, y.Group, &s.link) {
			return out
		}
	}
	if out == nil {
		out = &entry{Group: s.Join(x.Group, y.Group, &s.link)}
	}
	s.Pairs++
	j := pairing{search: s, out: out, groups: [2]*joingraph.Group{x.Group, y.Group}, targets: s.targetsOf(s.link.Keys)}
	for side, e := range [2]*entry{x, y} {
		j.filters[side] = j.filterFor(side)
		j.prepare(side, s.finish(e))
	}
	for i := range j.targets {
		j.partitioned(i)
	}
	j.broadcast(1)
	j.broadcast(0)
	if j.best != nil {
		s.Losers = append(s.Losers, j.best)
	}
	return out
}

func sideOf(k joingraph.Key, side int) *joingraph.Value {
	return [2]*joingraph.Value{k.Left, k.Right}[side]
}

func (j *pairing) filterFor(side int) cost.Filter {
	l := &j.link
	if j.DisableRuntimeFilters || len(l.Keys) == 0 || !runtimefilter.MayFilter(l.Kind(), side) {
		return cost.Filter{}
	}
	if l.Matched[side] > cost.MostMatched {
		return cost.Filter{}
	}
	sender := sideOf(l.Keys[0], 1-side)
	t := j.Scans[sender].Transfer(j.Scans[sideOf(l.Keys[0], side)], l.Distinct[1-side], j.groups[1-side].Rows)
	if len(l.Keys) == 1 {
		t.Span = sender.Span
	}
	return j.Model.Filter(t, j.groups[side].Rows, l.Matched[side])
}

func (j *pairing) prepare(side int, plans []*Plan) {
	options := slices.Grow(j.sides[side][:0], len(plans))[:len(plans)]
	for i, p := range plans {
		o := &options[i]
		o.Plan, o.below, o.staysAt, o.routes = p, 0, 0, slices.Grow(o.routes[:0], len(j.targets))
		j.gathered = j.gathered || p.Partitions == 1
		o.work = j.Model.Work * cost.JoinWork(p.Rows, j.groups[1-side].Rows, len(j.link.Keys) > 0)
		// The sides cannot each wait for the other to finish, so only the larger is cut before its own joins.
		if j.filters[side].Drops > 0 && j.groups[side].Rows >= j.groups[1-side].Rows {
			o.below = j.costBelow(p, sideOf(j.link.Keys[0], side).Class, 0)
		}
		for k := range j.targets {
			if o.routes = append(o.routes, j.route(p, j.targets[k].sides[side])); o.routes[k].Stays {
				o.staysAt |= 1 << k
			}
		}
	}
	j.sides[side] = options
}

// costBelow is the cost of the steps in a plan that a runtime filter on a class would come before.
func (s *search) costBelow(p *Plan, class *joingraph.Class, depth int) (total float64) {
	const deepest = 8
	if p.Step == Read {
		for _, v := range class.Members[:min(len(class.Members), deepest)] {
			if slices.Equal(v.Inputs, p.Group.Inputs) { // a constant key has no input
				// The filter would also come before whatever makes this offer dearer than the first.
				total = s.Scans[v].Cost + p.Cost.Total - s.Offers[v.Inputs.First()][0].Cost.Total
			}
		}
		return total
	}
	for side, input := range p.Inputs {
		if input != nil && depth < deepest && class.Inputs.Meets(input.Group.Inputs) {
			total += p.intake[side] + p.left[side]*s.costBelow(input, class, depth+1)
		}
	}
	return total
}

// take prices an option that enters the join at a cost.
func (j *pairing) take(o *option, side int, move cost.Cost) {
	here := move.Total + o.work
	o.intake, o.left = here, 1
	if saving := j.filters[side].Saving(here, o.below); saving > 0 {
		move.Total -= saving
		o.left = 1 - j.filters[side].Drops
		o.intake = here * o.left
	}
	o.total = o.Cost.Plus(move)
	o.total.Total += o.work
}

func (j *pairing) partitioned(index int) {
	t := &j.targets[index]
	n := t.sides[0].partitions
	// Gathering gives up all parallelism, so it is tried only where a side has none, or nothing else will do.
	if n == 1 && len(j.targets) > 1 && !j.gathered {
		return
	}
	for side, options := range j.sides {
		hot := 1.0
		for _, slot := range t.Keys {
			hot *= sideOf(j.link.Keys[slot.Position], side).Hot
		}
		for i := range options {
			o := &options[i]
			r := o.routes[index]
			if o.moves, o.largest = !r.Stays, o.Largest; o.moves {
				o.largest = cost.Skew(max(r.Largest, t.Largest, hot), n)
			}
			j.take(o, side, j.Model.Exchange(o.size(), r).Plus(j.Model.Idle(o.Rows, n, o.largest)))
		}
	}
	claims := t.both
	if kind := j.link.Kind(); kind != plan.Inner && kind != plan.Left {
		claims = claims[:min(len(claims), 1)]
	}
	j.offerBest(&Plan{Offer: Offer{Partitions: n}, Step: JoinPartitioned, Target: &t.Target, claims: claims}, j.sides[0], j.sides[1])
}

func (j *pairing) broadcast(small int) {
	if !proof.MayBroadcast(j.link.Kind(), small) {
		return
	}
	copied := j.sides[small]
	tooLarge := func(c *option) bool {
		return !c.Replicated && len(j.link.Keys) > 0 && (j.BroadcastRows == 0 || c.Rows > j.BroadcastRows)
	}
	fits := false
	for k := range copied {
		fits = fits || !tooLarge(&copied[k])
	}
	if !fits {
		return
	}
	for i := range j.sides[1-small] {
		stays := j.sides[1-small][i : i+1]
		o := &stays[0]
		if o.Partitions == 1 {
			continue
		}
		o.moves, o.largest = false, o.Largest
		j.take(o, 1-small, j.Model.Idle(o.Rows, o.Partitions, o.Largest))
		for k := range copied {
			c := &copied[k]
			c.moves, c.largest = true, 0
			if c.Replicated {
				j.take(c, small, j.Model.Replicas(c.Rows, o.Partitions))
			} else if j.take(c, small, j.Model.Broadcast(c.size(), c.Partitions, o.Partitions)); tooLarge(c) {
				c.total.Total = math.Inf(1)
			}
		}
		var sides [2][]option
		sides[small], sides[1-small] = copied, stays
		j.offerBest(&Plan{Offer: Offer{Partitions: o.Partitions}, Step: JoinBroadcast, Choice: small, claims: o.claims}, sides[0], sides[1])
	}
}

// offerBest offers a step over its cheapest inputs, and over the cheapest of which one aggregated early.
func (j *pairing) offerBest(step *Plan, left, right []option) {
	var best [2][2]*option
	var least [2]cost.Cost
	for i := range left {
		for k := range right {
			l, r := &left[i], &right[k]
			total, early := l.total.Plus(r.total), 0
			// Inputs that already fit get no exchange, however few partitions they have.
			if math.IsInf(total.Total, 1) || l.Early != nil && r.Early != nil || (l.moves || r.moves) && l.staysAt&r.staysAt != 0 {
				continue
			}
			if l.Early != nil || r.Early != nil {
				early, total.Total = 1, total.Total+j.out.Rows*l.scale*r.scale*j.Model.Row/2
			}
			if best[early][0] == nil || total.Compare(least[early]) < 0 {
				best[early], least[early] = [2]*option{l, r}, total
			}
		}
	}
	for _, inputs := range best {
		l, r := inputs[0], inputs[1]
		if l == nil {
			continue
		}
		p := *step
		p.Group, p.Early, p.scale = j.out.Group, cmp.Or(l.Early, r.Early), l.scale*r.scale
		p.Rows, p.Largest = max(j.out.Rows*p.scale, 1), max(l.largest, r.largest)
		if p.Step == JoinPartitioned {
			p.Largest = l.largest
			if r.Rows > l.Rows {
				p.Largest = r.largest
			}
		}
		p.Replicated = l.Replicated && r.Replicated && !l.moves && !r.moves
		output := j.Model.Process(p.Rows)
		p.Cost = l.total.Plus(r.total).Plus(output)
		for side, o := range inputs {
			p.Inputs[side], p.intake[side], p.left[side], p.moves[side] = o.Plan, o.intake+output.Total/2, o.left, o.moves
		}
		if j.trace && j.out.Inputs.Len() == len(j.Inputs) && (j.best == nil || p.Cost.Compare(j.best.Cost) < 0) {
			j.best = new(p)
		}
		j.offer(j.out, &p)
	}
}
