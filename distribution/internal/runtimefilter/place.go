package runtimefilter

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// rounds bounds how often all joins are looked at again, since one filter can make another worth its price.
	rounds = 4
	// stepsPerSite, times the sites of a plan, bounds the work of placement, so that it stays linear.
	// A step marks one site, and following keys to a site or estimating takes slowSteps.
	stepsPerSite, slowSteps = 40_000, 32
)

type placer struct {
	estimator *estimate.Estimator
	workers   int
	steps     int // that are left
	marks     int
	matches   smallmap.Map[match, float64]
	chosen    []*site // the receivers added
	// The stops on the two sides of the join that is being looked at.
	sending, receiving []*stop
}

// A direction is one side of a join, as the receiver of filters from the other.
type direction struct {
	join *site
	side int
	// best was found while the join had so many estimates. Any change below it leads to one more.
	best *choice
	seen int
}

// Place adds to a physical plan the filters that save more than they cost on so many workers.
// It takes the best first, and estimates again after each.
func Place(ctx context.Context, estimator *estimate.Estimator, root plan.Node, workers int) (plan.Node, error) {
	if !inspect.Has(root, inspect.Is[*plan.HashJoin]) {
		return root, nil
	}
	sites := treeOf(root)
	var directions []*direction
	for _, s := range sites {
		if join, ok := s.node.(*plan.HashJoin); ok && len(join.Spec().Keys) > 0 {
			for side := range 2 {
				if MayFilter(join.Kind(), side) {
					directions = append(directions, &direction{join: s, side: side})
				}
			}
		}
	}
	p := &placer{estimator: estimator, workers: workers, steps: stepsPerSite * len(sites)}
	for range rounds {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !p.round(directions) {
			break
		}
	}
	p.dropUnused()
	if len(p.chosen) == 0 {
		return root, nil
	}
	return p.rebuild(sites[0], new(int))
}

// round places filters until none is left that paid at its start, and reports whether it placed any.
// When none pays, it places those that might make others pay.
func (p *placer) round(directions []*direction) bool {
	var queue, enabling []*direction
	for _, d := range directions {
		if p.refresh(d); d.pays() {
			queue = append(queue, d)
		} else if d.best != nil {
			enabling = append(enabling, d)
		}
	}
	before := len(p.chosen)
	for len(queue) > 0 {
		// A gain that is stale is mostly too high, so only the highest is looked at again.
		d := slices.MaxFunc(queue, func(a, b *direction) int { return cmp.Compare(a.best.gain, b.best.gain) })
		if !p.refresh(d) {
			p.commit(d.best)
			p.refresh(d)
		}
		if p.steps -= len(queue); !d.pays() {
			queue = slices.DeleteFunc(queue, func(other *direction) bool { return other == d })
		}
	}
	if len(p.chosen) == before {
		for _, d := range enabling {
			if p.refresh(d); d.best != nil {
				p.commit(d.best)
			}
		}
	}
	return len(p.chosen) > before
}

func (d *direction) pays() bool { return d.best != nil && d.best.gain > 0 }

// refresh reports whether a direction had to be looked at again.
func (p *placer) refresh(d *direction) bool {
	if p.steps <= 0 {
		d.best = nil
		return true
	}
	if p.relation(d.join); d.join.estimates == d.seen {
		return false
	}
	d.best, d.seen = p.best(d), d.join.estimates
	return true
}

func (p *placer) relation(s *site) *estimate.Relation {
	if s.estimate != nil {
		return s.estimate
	}
	p.steps, s.estimates = p.steps-slowSteps, s.estimates+1
	in := make([]*estimate.Relation, 0, 2)
	for _, input := range s.inputs {
		in = append(in, p.relation(input))
	}
	if s.choice != nil {
		s.estimate = in[0].Reduce(p.relation(s.awaits), s.choice.keys)
	} else {
		s.estimate = p.estimator.Derive(s.node, in)
	}
	return s.estimate
}

// commit cannot fail to make its nodes: a trail's keys are usable, and are over the columns of its site.
func (p *placer) commit(c *choice) {
	sender := c.sender
	var senders [][]int
	if c.route.delivery == Colocated {
		senders = colocated(sender, c.receiver, c.join)
	}
	if !c.reusesSender {
		filter := &plan.RuntimeFilter{NullsMatch: nullsMatchOf(c.keys)}
		node, _ := plan.NewSendFilter(sender.node, plan.SendSpec{Filter: filter, Keys: sidesOf(c.keys, 1)})
		sender = sender.wrap(node)
	}
	node, _ := plan.NewApplyFilter(c.receiver.node, plan.ApplySpec{
		Filter: sender.node.(*plan.SendFilter).Spec().Filter, Keys: sidesOf(c.keys, 0),
		Senders: senders, Slices: c.route.slices, Steady: c.to.fragile,
	})
	receiver := c.receiver.wrap(node)
	receiver.choice, receiver.awaits, sender.awaited = c, sender, append(sender.awaited, receiver)
	p.chosen = append(p.chosen, receiver)
}

func sidesOf(keys []plan.JoinKey, side int) []plan.Expr {
	return slice.Map(keys, func(key plan.JoinKey) plan.Expr { return inspect.Side(key, side) })
}

// dropUnused takes out, latest first, each filter that does not pay and that shrinks no sender, or no longer drops rows.
func (p *placer) dropUnused() {
	for dropped := true; dropped; {
		dropped = false
		for i, receiver := range slices.Backward(p.chosen) {
			if receiver.choice.gain > 0 || shrinksSender(receiver) && p.relation(receiver).Rows <= mostKept*p.relation(receiver.inputs[0]).Rows {
				continue
			}
			sender := receiver.awaits
			receiver.unwrap()
			if sender.awaited = slices.DeleteFunc(sender.awaited, func(s *site) bool { return s == receiver }); len(sender.awaited) == 0 {
				sender.unwrap()
			}
			p.chosen, dropped = slices.Delete(p.chosen, i, i+1), true
		}
	}
}

func shrinksSender(receiver *site) bool {
	for s := receiver.parent; s != receiver.choice.join; s = s.parent {
		if _, sends := s.node.(*plan.SendFilter); sends {
			return true
		}
	}
	return false
}

// rebuild returns the plan of a tree. It names the filters in the order in which they are first printed.
func (p *placer) rebuild(s *site, named *int) (_ plan.Node, err error) {
	name := func(f *plan.RuntimeFilter) {
		if f.Name == "" {
			*named++
			f.Name = "f" + strconv.Itoa(*named)
		}
	}
	node := s.node
	switch n := node.(type) {
	case *plan.SendFilter:
		spec := n.Spec()
		name(spec.Filter)
		spec.EstimatedBytes = p.bytesOf(s)
		node, err = plan.NewSendFilter(n.Input(), spec)
	case *plan.ApplyFilter:
		spec := n.Spec()
		name(spec.Filter)
		spec.EstimatedShare = share(p.relation(s).Rows, p.relation(s.inputs[0]).Rows)
		spec.Reason = s.choice.reason(spec.EstimatedShare)
		node, err = plan.NewApplyFilter(n.Input(), spec)
	}
	inputs := inspect.InputsOf(s.node)
	for i := 0; err == nil && i < len(inputs); i++ {
		inputs[i], err = p.rebuild(s.inputs[i], named)
	}
	if err != nil {
		return nil, err
	}
	return inline.WithInputs(node, inputs)
}
