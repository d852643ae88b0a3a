package exec

import (
	"context"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *stage) wireJoin(join *plan.HashJoin) error {
	build, probe := join.Right(), join.Left()
	if join.Spec().BuildLeft {
		build, probe = probe, build
	}
	if s.query.broadcastOf(build) != nil {
		return s.wireSharedJoin(join, build, probe)
	}
	inputs, err := s.buildInputs(join.Inputs()...)
	env := s.env()
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return operator.Join(join, inputs[0].Open(p), inputs[1].Open(p), env(p)), nil
	}
	return err
}

// wireSharedJoin reads a broadcast once, into one hash table that every partition probes.
func (s *stage) wireSharedJoin(join *plan.HashJoin, broadcast, probe plan.Node) error {
	q := s.query
	rows, err := q.buildOneCopy(broadcast, s)
	if err != nil {
		return err
	}
	env := s.env()
	shared := operator.NewSharedBuild(join, rows.Open(0), env(0))
	q.closers = append(q.closers, shared.Close)
	inputs, err := s.buildInputs(probe)
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return shared.Probe(inputs[0].Open(p), env(p)), nil
	}
	return err
}

// broadcastOf returns the broadcast that a node is, or is a use of, or nil.
func (q *query) broadcastOf(node plan.Node) *plan.Exchange {
	if use, ok := node.(*plan.Shared); ok {
		node = q.definitions()[use.Subplan()]
	}
	if !inspect.IsBroadcast(node) {
		return nil
	}
	return node.(*plan.Exchange)
}

// buildOneCopy is build for a broadcast, or a use of one, of which only partition 0 will be read. That counts for all.
func (q *query) buildOneCopy(node plan.Node, consumer *stage) (*stage, error) {
	s := q.newStage(node, consumer)
	s.copies = int64(s.partitions)
	if use, ok := node.(*plan.Shared); ok {
		err := s.wireShared(use)
		for p := 1; err == nil && p < s.partitions; p++ {
			s.Skip(p)
		}
		return s, err
	}
	broadcast := node.(*plan.Exchange)
	source, err := q.build(broadcast.Input(), s)
	if err != nil {
		return nil, err
	}
	s.runExchange(exchange.Config{Schema: plan.Schema(broadcast), Inputs: source, Mapping: layoutinfo.ToOne(broadcast.Spec().Mapping), InOrder: true})
	return s, nil
}
