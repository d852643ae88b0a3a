package runtimefilter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Verify checks, from the plan alone, that no filter drops a row that could reach the result, and that no node waits
// for itself. A receiver whose sender is not in the plan drops nothing.
func Verify(root plan.Node) error {
	if !inspect.Has(root, waits) {
		return nil
	}
	sites, sent := treeOf(root), map[*plan.RuntimeFilter]bool{}
	for _, s := range sites {
		switch n := s.node.(type) {
		case *plan.SendFilter:
			if sent[n.Spec().Filter] {
				return fmt.Errorf("%v is the second sender of its filter", n)
			}
			sent[n.Spec().Filter] = true
		case *plan.ApplyFilter:
			if s.awaits == nil {
				continue
			}
			if err := verifyReceiver(s, n.Spec()); err != nil {
				return fmt.Errorf("%v %w", n, err)
			}
		}
	}
	if s := onCycle(sites[0]); s != nil {
		return fmt.Errorf("%v would wait for its own rows", s.node)
	}
	return nil
}

func waits(node plan.Node) bool {
	return inspect.Is[*plan.SendFilter](node) || inspect.Is[*plan.Shared](node)
}

func onCycle(s *site) *site {
	const entered, left = 1, 2
	switch s.mark {
	case entered:
		return s
	case left:
		return nil
	}
	s.mark = entered
	for _, needed := range s.needs() {
		if found := onCycle(needed); found != nil {
			return found
		}
	}
	s.mark = left
	return nil
}

func verifyReceiver(receiver *site, spec plan.ApplySpec) error {
	err := verifyFrom(receiver.awaits, receiver, spec)
	if err != nil && spec.Senders == nil && slices.ContainsFunc(usesAround(receiver.awaits), func(use *site) bool { return verifyFrom(use, receiver, spec) == nil }) {
		return nil
	}
	return err
}

// usesAround lists the uses of the innermost subplan that holds a site.
func usesAround(s *site) []*site {
	for ; s.parent != nil; s = s.parent {
		if inspect.Is[*plan.Shared](s.parent.node) {
			return slices.DeleteFunc(slices.Clone(s.awaited), func(other *site) bool { return !inspect.Is[*plan.Shared](other.node) })
		}
	}
	return nil
}

// verifyFrom checks a filter whose keys come to its join from a source: its sender, or a use of a subplan that holds that.
func verifyFrom(source, receiver *site, spec plan.ApplySpec) error {
	sender := receiver.awaits
	sent := sender.node.(*plan.SendFilter).Spec().Keys
	at := meeting(source, receiver)
	join, ok := at.node.(*plan.HashJoin)
	if !ok {
		return errors.New("needs its sender on the other side of a join")
	}
	from, _, reached := follow(at, source)
	if reached && source != sender {
		from, reached = from.within(source, sender)
	}
	if !reached || from.forked {
		return fmt.Errorf("needs a sender that has every key of its side of %v", join)
	}
	to, side, reached := follow(at, receiver)
	if !reached || !MayFilter(join.Kind(), side) || to.fragile && !spec.Steady {
		return fmt.Errorf("could change the rows of %v", join)
	}
	for i, key := range spec.Keys {
		found := false
		for k, own := range join.Spec().Keys {
			found = found || plan.Equal(to.keys[k], key) && plan.Equal(from.keys[k], sent[i]) && (spec.Filter.NullsMatch[i] || !own.NullsMatch)
		}
		if !found {
			return fmt.Errorf("compares %v with %v, and %v does not", key, sent[i], join)
		}
	}
	if spec.Senders != nil {
		if needed := colocated(sender, receiver, at); !slices.EqualFunc(needed, spec.Senders, slices.Equal) {
			return errors.New("needs the keys of every partition that its rows can meet")
		}
	}
	if spec.Slices.Layout != nil {
		proven, ok := slicing(receiver.inputs[0], spec.Keys, sent, spec.Filter.NullsMatch)
		if !ok || proven.Layout != spec.Slices.Layout || !slices.EqualFunc(proven.Keys, spec.Slices.Keys, plan.Equal) {
			return errors.New("needs an input that is laid out as its slices are")
		}
	}
	return nil
}

// meeting returns the lowest site that has both below it, or is one of them.
func meeting(a, b *site) *site {
	for a != b {
		if a.depth < b.depth {
			a, b = b, a
		}
		a = a.parent
	}
	return a
}

// follow returns the trail of a join's keys at a site below it, and on which side that is.
func follow(join, to *site) (t trail, side int, ok bool) {
	if to.parent == join {
		t = trailFrom(join.node.(*plan.HashJoin), to.position())
		t.pastNullTests = true
		return t, to.position(), true
	}
	if t, side, ok = follow(join, to.parent); ok {
		t, ok = t.into(to.parent, to.position())
	}
	return t, side, ok
}

// within follows a trail from a use of a subplan to a site in that. Each use has all the subplan's rows, so a sender
// there has the keys of every use. A receiver could not be there: it would drop the rows of the others.
func (t trail) within(use, to *site) (_ trail, ok bool) {
	if to != use.awaits {
		if t, ok = t.within(use, to.parent); !ok {
			return t, false
		}
		return t.into(to.parent, to.position())
	}
	shared := use.node.(*plan.Shared)
	columns := slice.Map(shared.Ordinals(), func(at int) *plan.Column { return to.node.Columns()[at] })
	t.keys = slice.Map(t.keys, func(key plan.Expr) plan.Expr { return defined(key, shared.Columns(), columns) })
	return t, true
}
