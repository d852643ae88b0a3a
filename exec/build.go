package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// build returns the stage of a node, and builds those below it. It reads nothing.
func (q *query) build(node plan.Node, consumer *stage) (*stage, error) {
	s := q.newStage(node, consumer)
	if err := s.wire(); err != nil {
		return nil, err
	}
	if _, claims := node.(claimant); claims && q.CheckLayouts != CheckOff {
		q.claimants = append(q.claimants, s)
	} else if q.CheckLayouts != CheckAll {
		return s, nil
	}
	claims, err := q.derive()
	if err != nil {
		return nil, err
	}
	s.claims, err = check.Node(node.Columns(), claims[node], q.sampledPoints)
	return s, err
}

func (s *stage) wire() error {
	switch n := s.node.(type) {
	case *plan.Scan:
		return s.wireScan(n)
	case *plan.Exchange:
		return s.wireExchange(n)
	case *plan.Union:
		return s.wireUnion(n)
	case *plan.HashJoin:
		return s.wireJoin(n)
	case *plan.SendFilter:
		return s.wireSendFilter(n)
	case *plan.ApplyFilter:
		return s.wireApplyFilter(n)
	case *plan.Shared:
		return s.wireShared(n)
	case *stages.Input:
		return s.wireInput(n)
	case *plan.Empty:
		s.open = func(context.Context, int) (stream.Stream, error) { return stream.Of(), nil }
		return nil
	case *plan.Filter:
		return s.wireFilter(n)
	case *plan.Project:
		return wireOperator(s, n, operator.Project)
	case *plan.HashAggregate:
		return wireOperator(s, n, operator.Aggregate)
	case *plan.PartitionSort:
		return wireOperator(s, n, operator.Sort)
	case *plan.Window:
		return wireOperator(s, n, operator.Window)
	case *plan.Unnest:
		return wireOperator(s, n, operator.Unnest)
	case *plan.GroupLimit:
		return wireOperator(s, n, operator.GroupLimit)
	case *plan.PartitionLimit:
		return s.wireLimit(n.Count(), 0)
	case *plan.Limit:
		if s.partitions > 1 {
			return errLogical(s)
		}
		return s.wireLimit(n.Count(), n.Offset())
	case *plan.Join, *plan.Aggregate, *plan.Sort, *plan.Repartition:
		return errLogical(s)
	case *plan.Write:
		return errors.New("a write must be the last step of its plan")
	case Runner:
		return s.wireRunner(n)
	}
	return fmt.Errorf("%v cannot run: its type, %T, is not an exec.Runner", s.node, s.node)
}

func errLogical(s *stage) error {
	return fmt.Errorf("this %s is a logical node, and only a physical plan can run: optimize the plan first", s.name)
}

// buildInputs builds inputs that are read partition for partition.
func (s *stage) buildInputs(nodes ...plan.Node) ([]*stage, error) {
	inputs := make([]*stage, len(nodes))
	for i, node := range nodes {
		var err error
		if inputs[i], err = s.query.build(node, s); err != nil {
			return nil, err
		}
		if inputs[i].partitions != s.partitions {
			return nil, fmt.Errorf("%v has %d partitions, but its input %d has %d", s.node, s.partitions, i+1, inputs[i].partitions)
		}
	}
	s.skip = func(partition int) {
		for _, in := range inputs {
			in.Skip(partition)
		}
	}
	return inputs, nil
}

// env returns the environment of each partition of an operator.
func (s *stage) env() func(partition int) operator.Env {
	env := operator.Env{Allocator: s.query.Allocator, Budget: s.query.budget, Spill: s.spill, Programs: new(operator.Programs)}
	if s.consumer != nil && s.query.CheckLayouts != CheckAll {
		env.Unread, env.AnyOrder = operator.Unread(s.consumer.node), s.consumer.ignoresOrder()
	}
	return func(partition int) operator.Env {
		env := env
		env.Partition = partition
		return env
	}
}

// ignoresOrder reports whether the rows that a stage reads end in a hash table, with nothing on the way that counts on their order.
func (s *stage) ignoresOrder() bool {
	switch n := s.node.(type) {
	case *plan.Project, *plan.Union:
		return s.consumer != nil && s.consumer.ignoresOrder()
	case *plan.HashAggregate:
		return !n.Streams()
	}
	return false
}

func wireOperator[N plan.Node](s *stage, node N, run func(N, stream.Stream, operator.Env) stream.Stream) error {
	inputs, err := s.buildInputs(node.Inputs()...)
	env := s.env()
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return run(node, inputs[0].Open(p), env(p)), nil
	}
	return err
}

func (s *stage) wireLimit(count, offset int64) error {
	return wireOperator(s, s.node, func(_ plan.Node, input stream.Stream, _ operator.Env) stream.Stream {
		return operator.Limit(input, count, offset)
	})
}

func (s *stage) wireUnion(union *plan.Union) error {
	schema := plan.Schema(union)
	if union.Interleaved() {
		inputs, err := s.buildInputs(union.Inputs()...)
		s.open = func(_ context.Context, p int) (stream.Stream, error) {
			return s.query.conform(exchange.Chain(samePartition{inputs, p}, len(inputs)), schema), nil
		}
		return err
	}
	var inputs []*stage
	starts := []int{0}
	for i, node := range union.Inputs() {
		in, err := s.query.build(node, s)
		if err != nil {
			return err
		}
		inputs, starts = append(inputs, in), append(starts, starts[i]+in.partitions)
	}
	locate := func(p int) (*stage, int) {
		i := sort.SearchInts(starts, p+1) - 1
		return inputs[i], p - starts[i]
	}
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		in, p := locate(p)
		return s.query.conform(in.Open(p), schema), nil
	}
	s.skip = func(p int) {
		in, p := locate(p)
		in.Skip(p)
	}
	return nil
}

// samePartition is one partition of each of several stages.
type samePartition struct {
	stages    []*stage
	partition int
}

func (s samePartition) Open(i int) stream.Stream { return s.stages[i].Open(s.partition) }
func (s samePartition) Skip(i int)               { s.stages[i].Skip(s.partition) }

func (s *stage) wireRunner(node Runner) error {
	inputs, err := s.buildInputs(node.Inputs()...)
	schema := plan.Schema(node)
	s.open = func(ctx context.Context, p int) (stream.Stream, error) {
		run := &runnerStream{inputs: make([]array.RecordReader, len(inputs))}
		for i, in := range inputs {
			inputSchema := plan.Schema(in.node)
			run.inputs[i] = stream.ToReader(ctx, inputSchema, s.query.conform(in.Open(p), inputSchema))
		}
		run.Stream = stream.Lazy(func(context.Context) (stream.Stream, error) {
			reader, err := node.Run(ctx, RunRequest{Partition: p, Inputs: slices.Clone(run.inputs), Allocator: s.query.Allocator})
			if err != nil {
				return nil, fmt.Errorf("%v: %w", node, err)
			}
			return stream.FromReader(reader), nil
		}, nil)
		return s.query.conform(run, schema), nil
	}
	return err
}

// runnerStream is the output of a [Runner], together with the inputs that it was lent.
type runnerStream struct {
	stream.Stream
	inputs []array.RecordReader
}

func (r *runnerStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := r.Stream.Read(ctx)
	if stream.IsEnd(err) {
		// A node that takes a failed input for an ended one must not make a short result look whole.
		for _, in := range r.inputs {
			if in.Err() != nil {
				return nil, in.Err()
			}
		}
	}
	return batch, err
}

func (r *runnerStream) Close() {
	for _, in := range r.inputs {
		defer in.Release()
	}
	r.inputs = nil
	r.Stream.Close()
}
