package exec

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/exec/internal/spool"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
	"github.com/unshuffle-go/unshuffle/plan"
)

// sentKeys is a sender's input, and keeps the keys of the rows that pass for the outputs that other stages read.
// As within one run, the rows that are never read never reach the join, and so need no key.
type sentKeys struct {
	exchange.Partitions
	keys    exchange.KeyFunc
	columns []*plan.Column // the filter's keys, and then those that slice it
	schema  *arrow.Schema
	slicing map[int][]plan.Expr // among the columns, for each output of the filter
	width   int                 // of the filter's own keys

	mu   sync.Mutex
	kept *stream.Buffer // nil once it is taken
}

// tapped returns a sender's input. In a task, that keeps the keys which the stage must write.
func (s *stage) tapped(input exchange.Partitions, node *plan.SendFilter) (_ exchange.Partitions, err error) {
	q, exprs := s.query, node.Spec().Keys
	if q.task == nil {
		return input, nil
	}
	k := &sentKeys{Partitions: input, slicing: map[int][]plan.Expr{}, width: len(exprs)}
	add := func(keys []plan.Expr) (columns []plan.Expr) {
		for _, key := range keys {
			c := plan.NewColumn("", fmt.Sprint("key", len(k.columns)+1), key.Type())
			k.columns, columns = append(k.columns, c), append(columns, c)
		}
		return columns
	}
	add(exprs)
	for i, output := range q.task.Outputs {
		if output.Filter == node.Spec().Filter {
			exprs, k.slicing[i] = slices.Concat(exprs, output.Target.Keys), add(output.Target.Keys)
		}
	}
	if len(k.slicing) == 0 {
		return input, nil
	}
	k.schema, k.kept = plan.Schema(plan.NewEmpty(k.columns...)), stream.NewBuffer(q.budget, q.newSpill())
	q.task.sent[node.Spec().Filter], q.closers = k, append(q.closers, k.kept.Close)
	k.keys, err = q.keysOf(exprs, node.Columns())
	return k, err
}

func (k *sentKeys) Open(partition int) stream.Stream {
	return stream.Map(k.Partitions.Open(partition), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		cols, err := k.keys(batch)
		if err != nil {
			return nil, err
		}
		defer column.Release(cols)
		keys := array.NewRecordBatch(k.schema, cols, batch.NumRows())
		defer keys.Release()
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.kept != nil {
			if err := k.kept.Add(keys); err != nil {
				return nil, err
			}
		}
		batch.Retain()
		return batch, nil
	})
}

func (k *sentKeys) take() *stream.Buffer {
	k.mu.Lock()
	defer k.mu.Unlock()
	kept := k.kept
	k.kept = nil
	return kept
}

// writeFilters writes the distinct keys of each filter, once the task's rows are written.
func (q *query) writeFilters() error {
	for i, output := range q.task.Outputs[1:] {
		if k := q.task.sent[output.Filter]; k == nil {
			return fmt.Errorf("output %d of stage %d has no sender", i+1, q.task.ID)
		} else if kept := k.take(); kept != nil {
			if err := q.writeFilter(k, kept); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *query) writeFilter(k *sentKeys, kept stream.Stream) error {
	distinct, err := plan.NewAggregate(plan.NewEmpty(k.columns...), plan.Keep(k.columns...))
	if err != nil {
		return err
	}
	env := operator.Env{Allocator: q.Allocator, Budget: q.budget, Spill: q.newSpill(), Programs: new(operator.Programs)}
	keys := operator.Aggregate(plan.NewHashAggregate(distinct), kept, env)
	shared := spool.New(spool.Env{Context: q.ctx, Budget: q.budget, Spill: env.Spill}, keys, len(k.slicing))
	q.closers = append(q.closers, shared.Close)
	for _, i := range slices.Sorted(maps.Keys(k.slicing)) {
		if err := q.writeOutput(i, shared.Reader(), k.columns, k.slicing[i], arrow.NewSchema(k.schema.Fields()[:k.width], nil)); err != nil {
			return err
		}
	}
	return nil
}

// shipped returns the delivery of a filter that another stage wrote, or nil if it is sent within this run.
func (q *query) shipped(spec plan.ApplySpec) runtimefilter.Delivery {
	if q.task == nil {
		return nil
	}
	at := slices.IndexFunc(q.task.Inputs, func(in *stages.Input) bool { return in.Filter == spec.Filter })
	if at < 0 {
		return nil
	}
	in, shape := q.task.Inputs[at], keyset.Shape{Types: check.TypesOf(spec.Keys), NullsMatch: spec.Filter.NullsMatch}
	var held atomic.Int64
	q.closers = append(q.closers, func() { q.budget.Free(held.Load()) })
	read := func(ctx context.Context, partition int) (*keyset.Set, error) {
		parts := q.openParts(in, partition)
		rows := exchange.Chain(parts, len(parts))
		defer rows.Close()
		var keys keyset.Builder
		var scratch keyset.Scratch
		err := stream.Each(ctx, rows, func(batch arrow.RecordBatch) error {
			if batch.NumRows() == 0 {
				return nil
			}
			return keys.Add(&scratch, shape, batch.Columns(), keyset.All(int(batch.NumRows())))
		})
		if err != nil {
			return nil, err
		}
		set := keyset.NewSet(shape, keys.List())
		q.budget.Hold(set.Memory())
		held.Add(set.Memory())
		return set, nil
	}
	if !in.Broadcast {
		return read
	}
	whole := sync.OnceValues(func() (*keyset.Set, error) { return read(q.ctx, 0) })
	return func(context.Context, int) (*keyset.Set, error) { return whole() }
}
