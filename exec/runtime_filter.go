package exec

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/runtimefilter"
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
	s.sender = q.senderOf(spec.Filter)
	s.sender.Connect(inputs[0], s.partitions, s.spill, keyset.Shape{Types: check.TypesOf(spec.Keys), NullsMatch: spec.Filter.NullsMatch}, keys)
	q.closers = append(q.closers, s.sender.Close)
	s.open = func(_ context.Context, p int) (stream.Stream, error) { return s.sender.Open(p), nil }
	s.skip = s.sender.Skip
	return nil
}

// A receiver is one of a run of ApplyFilter nodes, which the topmost applies together.
type receiver struct {
	stage   *stage
	spec    plan.ApplySpec
	keys    exchange.KeyFunc
	deliver runtimefilter.Delivery
}

func (s *stage) wireApplyFilter(node *plan.ApplyFilter) error {
	q := s.query
	var receivers []receiver // from the lowest up
	var below plan.Node
	for at, ok := s, true; ok; {
		r, err := at.newReceiver(node)
		if err != nil {
			return err
		}
		receivers, below = slices.Insert(receivers, 0, r), node.Input()
		if node, ok = below.(*plan.ApplyFilter); ok {
			at = q.newStage(node, at)
		}
	}
	inputs, err := s.buildInputs(below)
	if err != nil {
		return err
	}
	if _, ok := below.(*plan.Scan); ok {
		inputs[0].narrowed = make([][]plan.Expr, s.partitions)
	}
	s.open = func(ctx context.Context, p int) (stream.Stream, error) {
		return s.openFiltered(ctx, receivers, inputs[0], p)
	}
	return nil
}

func (s *stage) newReceiver(node *plan.ApplyFilter) (r receiver, err error) {
	q, spec := s.query, node.Spec()
	r = receiver{stage: s, spec: spec}
	if r.keys, err = q.keysOf(spec.Keys, node.Columns()); err != nil {
		return r, err
	}
	switch sender, from := q.senderOf(spec.Filter), q.sendNodes()[spec.Filter]; {
	case spec.Senders != nil:
		r.deliver = sender.Colocated(spec.Senders)
	case spec.Slices.Layout != nil && from != nil:
		keys, err := q.keysOf(spec.Slices.Keys, from.Columns())
		if err != nil {
			return r, err
		}
		routing, err := routingTo(spec.Slices.Layout, check.TypesOf(spec.Slices.Keys), keys)
		r.deliver = sender.Sliced(routing, s.partitions)
		return r, err
	default:
		r.deliver = sender.Whole()
	}
	return r, nil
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

// openFiltered waits for a partition's filters, and does not open the input at all if one of them is empty.
func (s *stage) openFiltered(ctx context.Context, receivers []receiver, input *stage, p int) (stream.Stream, error) {
	scan, _ := input.node.(*plan.Scan)
	if scan != nil && !scan.Reads(p) {
		return input.Open(p), nil
	}
	opened := false
	defer func(start time.Time) {
		if s.nanos.Add(-int64(time.Since(start))); !opened {
			input.Skip(p)
		}
	}(time.Now())
	var apply runtimefilter.Receiver
	for _, r := range receivers {
		set, err := r.deliver(ctx, p)
		if err != nil || set != nil && set.Empty() {
			return stream.Of(), err
		}
		apply.Tests = append(apply.Tests, runtimefilter.Test{Set: set, Keys: r.keys, Steady: r.spec.Steady, Passed: func(rows int) {
			if r.stage != s {
				r.stage.rows.Add(int64(rows))
			}
		}})
		if scan == nil || set == nil {
			continue
		}
		// A bound that is no literal of its type only means that no block is skipped.
		if condition, err := runtimefilter.Condition(set, scan, r.spec); err == nil && condition != nil {
			input.narrowed[p] = append(input.narrowed[p], condition)
		}
	}
	opened = true
	return stream.Map(input.Open(p), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		return apply.Apply(s.query.Allocator, batch)
	}), nil
}
