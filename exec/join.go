package exec

import (
	"context"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *stage) wireJoin(join *plan.HashJoin) error {
	build, probe := join.Right(), join.Left()
	if join.Spec().BuildLeft {
		build, probe = probe, build
	}
	if x, ok := build.(*plan.Exchange); ok && x.Spec().Kind == plan.ExchangeBroadcast {
		return s.wireSharedJoin(join, x, probe)
	}
	inputs, err := s.buildInputs(join.Inputs()...)
	env := s.env()
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return operator.Join(join, inputs[0].Open(p), inputs[1].Open(p), env(p)), nil
	}
	return err
}

// wireSharedJoin gathers a broadcast once, into one hash table that every partition probes.
func (s *stage) wireSharedJoin(join *plan.HashJoin, broadcast *plan.Exchange, probe plan.Node) error {
	q, mapping := s.query, broadcast.Spec().Mapping
	gather := q.newStage(broadcast, s)
	gather.copies = int64(gather.partitions)
	source, err := q.build(broadcast.Input(), gather)
	if err != nil {
		return err
	}
	empty := make([]bool, mapping.Sources())
	for i := range empty {
		empty[i] = mapping.Fanout(i) == 0
	}
	gather.runExchange(exchange.Config{Schema: plan.Schema(broadcast), Inputs: source, Mapping: layout.AllToAll(len(empty), 1).Without(empty), InOrder: true})

	env := s.env()
	shared := operator.NewSharedBuild(join, gather.Open(0), env(0))
	q.closers = append(q.closers, shared.Close)
	inputs, err := s.buildInputs(probe)
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return shared.Probe(inputs[0].Open(p), env(p)), nil
	}
	return err
}
