package exec

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
	"github.com/unshuffle-go/unshuffle/exec/internal/spool"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (q *query) senderOf(filter *plan.RuntimeFilter) *runtimefilter.Sender {
	if q.senders[filter] == nil {
		q.senders[filter] = runtimefilter.NewSender(spool.Env{Context: q.ctx, Budget: q.budget}, q.Parallelism)
	}
	return q.senders[filter]
}

func (s *stage) wireSendFilter(node *plan.SendFilter) error {
	q, spec := s.query, node.Spec()
	inputs, err := s.buildInputs(node.Input())
	if err != nil {
		return err
	}
	keys, err := q.keysOf(spec.Keys, node.Columns())
	if err != nil {
		return err
	}
	input, err := s.tapped(inputs[0], node)
	if err != nil {
		return err
	}
	s.sender = q.senderOf(spec.Filter)
	s.sender.Connect(input, s.partitions, s.spill, keyset.Shape{Types: check.TypesOf(spec.Keys), NullsMatch: spec.Filter.NullsMatch}, keys)
	q.closers = append(q.closers, s.sender.Close)
	s.open = func(_ context.Context, p int) (stream.Stream, error) { return s.sender.Open(p), nil }
	s.skip = s.sender.Skip
	return nil
}

func (s *stage) wireApplyFilter(node *plan.ApplyFilter) error {
	q, spec := s.query, node.Spec()
	keys, err := q.keysOf(spec.Keys, node.Columns())
	if err != nil {
		return err
	}
	deliver, err := s.deliveryOf(spec)
	if err != nil {
		return err
	}
	inputs, err := s.buildInputs(node.Input())
	if err != nil {
		return err
	}
	input, columns, total := inputs[0], positionsOf(spec.Keys, node.Columns()), harmless(spec.Keys...)
	if !s.siftBelow(input) {
		s.beginSifting(nil)
		s.sifting.unread = s.env()(0).Unread
	}
	conditionOf := s.conditions(spec, total)
	s.open = func(ctx context.Context, p int) (stream.Stream, error) {
		set, err := s.await(ctx, deliver, p)
		if err != nil || set != nil && set.Empty() {
			input.Skip(p)
			return stream.Of(), err
		}
		if set != nil {
			s.handDown(p, []sieve.Test{runtimefilter.Test(set, keys, spec.Steady, columns, total)})
			if condition := conditionOf(set); condition != nil {
				s.sifting.narrowed[p] = append(s.sifting.narrowed[p], condition)
			}
		}
		if s.sifted != nil {
			return input.Open(p), nil
		}
		return s.sift(sieve.Decoded(input.Open(p), q.Allocator), p), nil
	}
	return nil
}

func (s *stage) deliveryOf(spec plan.ApplySpec) (runtimefilter.Delivery, error) {
	q := s.query
	if shipped := q.shipped(spec); shipped != nil {
		return shipped, nil
	}
	sender, from := q.senderOf(spec.Filter), q.sendNodes()[spec.Filter]
	if spec.Senders != nil {
		return sender.Colocated(spec.Senders), nil
	}
	if spec.Slices.Layout == nil || from == nil {
		return sender.Whole(), nil
	}
	routing, err := q.routingBy(spec.Slices.Layout, spec.Slices.Keys, from.Columns())
	return sender.Sliced(routing, s.partitions), err
}

func sendNodesOf(root plan.Node) map[*plan.RuntimeFilter]*plan.SendFilter {
	nodes := map[*plan.RuntimeFilter]*plan.SendFilter{}
	for n := range plan.Walk(root) {
		if send, ok := n.(*plan.SendFilter); ok {
			nodes[send.Spec().Filter] = send
		}
	}
	return nodes
}

// await returns a partition's filter, or nil if it is off or the partition is pruned. The wait is not the stage's time.
func (s *stage) await(ctx context.Context, deliver runtimefilter.Delivery, p int) (*keyset.Set, error) {
	if scan := s.sifting.scan; scan != nil && !scan.Reads(p) {
		return nil, nil
	}
	defer func(start time.Time) { s.nanos.Add(-int64(time.Since(start))) }(time.Now())
	return deliver(ctx, p)
}

// conditions returns what lets the scan below skip the blocks that have none of a set's keys, if anything does.
// It remembers the latest, as all the partitions may have one set.
func (s *stage) conditions(spec plan.ApplySpec, harmless bool) func(*keyset.Set) plan.Expr {
	type known struct {
		set       *keyset.Set
		condition plan.Expr
	}
	var latest atomic.Pointer[known]
	return func(set *keyset.Set) plan.Expr {
		if s.sifting.scan == nil || !harmless {
			return nil
		}
		if k := latest.Load(); k != nil && k.set == set {
			return k.condition
		}
		condition, err := runtimefilter.Condition(set, s.sifting.scan, spec)
		if err != nil {
			condition = nil // a bound that is no literal of its type only means that no block is skipped
		}
		latest.Store(&known{set, condition})
		return condition
	}
}
