package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Store holds the rows that pass between tasks.
type Store interface {
	// Open reads a part that an earlier task wrote, with its rows in their order. It may be called from several
	// goroutines at once, and more than once for a part. The caller releases the reader.
	Open(ctx context.Context, part stages.Part) (array.RecordReader, error)
	// Write is called once for each of a task's parts, empty ones included, one after another.
	// It reads rows to their end, and does not release them.
	Write(ctx context.Context, part stages.Part, rows array.RecordReader) error
}

// RunTask runs one task of a stage alone. It reads and writes no other parts than [stages.Stage.Task] lists.
// The rows for later parts wait in memory, and past the limit on disk. After an error, no part of the task is valid.
//
// It trusts the stage, which was verified when it was cut. Under any CheckLayouts but CheckOff it checks each scanned
// table whole, as [Run] does, so an engine that has checked its tables once sets CheckOff.
func RunTask(ctx context.Context, of *stages.Stage, task int, store Store, opts Options) (err error) {
	switch {
	case of == nil || of.Plan == nil || len(of.Outputs) == 0 || store == nil:
		return errors.New("a task needs a stage and a store")
	case task < 0 || task >= of.Tasks():
		return fmt.Errorf("stage %d has tasks 0 to %d, and no task %d", of.ID, of.Tasks()-1, task)
	case of.Outputs[0].Mapping.Fanout(task) == 0:
		return nil
	}
	q, err := newQuery(ctx, opts)
	if err != nil {
		return err
	}
	defer q.close()
	defer stream.Recover(&err, "the task")
	q.derive = func() (map[plan.Node]plan.Properties, error) { return nil, nil }
	q.sendNodes = func() map[*plan.RuntimeFilter]*plan.SendFilter { return sendNodesOf(of.Plan) }
	q.task = &runningTask{Stage: of, number: task, store: store, sent: map[*plan.RuntimeFilter]*sentKeys{}}

	root, err := q.prepare(of.Plan)
	if err != nil {
		return err
	}
	for p := range root.partitions {
		if p != task {
			root.Skip(p)
		}
	}
	schema := plan.Schema(of.Plan)
	if err := q.writeOutput(0, q.conform(root.Open(task), schema), of.Plan.Columns(), of.Outputs[0].Target.Keys, schema); err != nil {
		return err
	}
	return q.writeFilters()
}

type runningTask struct {
	*stages.Stage
	number int
	store  Store
	sent   map[*plan.RuntimeFilter]*sentKeys
}

// writeOutput routes rows by keys, and stores as many of their leading columns as the schema has.
func (q *query) writeOutput(index int, rows stream.Stream, columns []*plan.Column, keys []plan.Expr, schema *arrow.Schema) error {
	t, output := q.task, q.task.Outputs[index]
	q.closers = append(q.closers, rows.Close)
	open := func(int) stream.Stream { return rows }
	if output.Mapping.Fanout(t.number) > 1 {
		var routing exchange.Routing = exchange.RoundRobin{Inputs: t.Tasks()}
		if len(keys) > 0 {
			var err error
			if routing, err = q.routingBy(output.Target.Layout, keys, columns); err != nil {
				return err
			}
		}
		others := slices.Repeat([]bool{true}, t.Tasks())
		others[t.number] = false
		inputs := make(streams, t.Tasks())
		inputs[t.number] = rows
		// In order, so that each part keeps the order that the rows have.
		config := exchange.Config{Schema: plan.Schema(plan.NewEmpty(columns...)), Inputs: inputs, Mapping: output.Mapping.Without(others), Routing: routing, InOrder: true}
		open = q.newExchange(q.newSpill(), config).Open
	}
	for _, partition := range output.Mapping.TargetsOf(t.number) {
		if err := q.writePart(stages.Part{Stage: t.ID, Task: t.number, Output: index, Partition: partition}, open(partition), schema); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) writePart(part stages.Part, rows stream.Stream, schema *arrow.Schema) error {
	reader := stream.ToReader(q.ctx, schema, stream.Map(rows, func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		return array.NewRecordBatch(schema, batch.Columns()[:schema.NumFields()], batch.NumRows()), nil
	}))
	defer stream.CloseReader(reader)
	if err := q.task.store.Write(q.ctx, part, reader); err != nil {
		return err
	}
	if reader.Next() {
		return fmt.Errorf("the store did not read all the rows of %+v", part)
	}
	return reader.Err()
}

func (s *stage) wireInput(in *stages.Input) (err error) {
	q := s.query
	if q.task == nil {
		return fmt.Errorf("%v is part of a stage, which runs a task at a time: use RunTask", in)
	}
	var merge func([]stream.Stream) stream.Stream
	if len(in.Merge) > 0 {
		merge, err = q.merger(in, in.Merge)
	}
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		parts := q.openParts(in, p)
		if merge != nil && len(parts) > 1 {
			// An exchange bounds the parts that are open at once.
			env := exchange.Env{Allocator: q.Allocator, Budget: q.budget, Spill: s.spill, Parallelism: q.Parallelism}
			x := exchange.New(q.ctx, env, exchange.Config{Schema: plan.Schema(in), Inputs: parts, Mapping: layout.AllToAll(len(parts), 1), Merge: merge, Pull: true})
			return soleOutput{x.Open(0), x}, nil
		}
		return exchange.Chain(parts, len(parts)), nil
	}
	return err
}

// soleOutput ends its exchange when it is closed.
type soleOutput struct {
	stream.Stream
	exchange *exchange.Exchange
}

func (o soleOutput) Close() {
	o.Stream.Close()
	o.exchange.Close()
}

// openParts returns the parts of one partition of an input. Each is opened when it is first read.
func (q *query) openParts(in *stages.Input, partition int) (parts streams) {
	schema := plan.Schema(in)
	for _, part := range in.Parts(partition) {
		parts = append(parts, stream.Lazy(func(ctx context.Context) (stream.Stream, error) {
			reader, err := q.task.store.Open(ctx, part)
			if err != nil {
				return nil, fmt.Errorf("reading %+v: %w", part, err)
			}
			return q.conform(stream.FromReader(reader), schema), nil
		}, nil))
	}
	return parts
}
