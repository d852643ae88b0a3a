package operator

import (
	"context"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// runBytes ends a run, even with no memory limit, well before a column's offsets would overflow.
	runBytes = 3 << 30
	// mergeWidth is the most runs that are merged at once. Each has one batch in memory.
	mergeWidth = 64
	// Spilled batches are sized so that those of one merge take an eighth of the limit, within these bounds.
	leastSpillBytes, mostSpillBytes = 16 << 10, 1 << 20
)

// Sort orders its input, spilling sorted runs past the memory limit. Equal rows keep their order.
func Sort(node *plan.PartitionSort, input stream.Stream, env Env) stream.Stream {
	top, ok := node.Top()
	if !ok {
		top = math.MaxInt64
	}
	return drive(&sorter{node: node, input: input, env: env, top: top, memory: hold{budget: env.Budget}})
}

type sorter struct {
	node     *plan.PartitionSort
	input    stream.Stream
	env      Env
	top      int64
	schema   *arrow.Schema
	extender *extender // adds the keys to each batch
	order    layout.Ordering

	pending      []arrow.RecordBatch
	pendingRows  int64
	pendingBytes int64
	memory       hold
	cutoff       arrow.RecordBatch // one row, the last of the top rows so far; a later row must come before it
	runs         [][]*stream.Spilled

	sorted stream.Stream
}

func (s *sorter) start(ctx context.Context) (err error) {
	if s.top == 0 {
		return io.EOF
	}
	var exprs []plan.Expr
	exprs, s.order = plan.SplitSortKeys(s.node.Keys())
	s.schema = plan.Schema(s.node)
	if s.extender, err = newExtender(s.env, s.node.Columns(), exprs); err != nil {
		return err
	}
	if err := stream.Each(ctx, s.input, func(batch arrow.RecordBatch) error { return s.add(ctx, batch) }); err != nil {
		return err
	}
	s.input.Close()
	// Any number of partitions may wait, sorted, to be merged, so none keeps its guaranteed share.
	if kept := s.pendingBytes + 4*s.pendingRows; len(s.runs) == 0 && (kept <= s.spillBytes() || !s.memory.overdrawn) {
		defer s.memory.set(kept)
		s.sorted, err = s.sortPending(ctx, stream.BatchRows)
		return err
	}
	if err := s.spillPending(ctx); err != nil {
		return err
	}
	for len(s.runs) > mergeWidth {
		if err := s.mergePass(ctx); err != nil {
			return err
		}
	}
	s.memory.set(int64(len(s.runs)) * s.spillBytes())
	s.sorted = s.merge(s.runs)
	return nil
}

func (s *sorter) add(ctx context.Context, batch arrow.RecordBatch) error {
	extended, err := s.extender.extend(s.env, batch)
	if err != nil {
		return err
	}
	defer extended.Release()
	kept, err := s.beforeCutoff(extended)
	if err != nil || kept == nil {
		return err
	}
	s.keep(kept)
	if (s.pendingRows-stream.BatchRows)/2 >= s.top {
		if err := s.keepOnlyTop(ctx); err != nil {
			return err
		}
	}
	// Sorting copies the rows once, and has memory of its own.
	need := 2*s.pendingBytes + keys.SortBytesPerRow*s.pendingRows
	if !s.memory.set(need) || need >= runBytes {
		return s.spillPending(ctx)
	}
	return nil
}

// keep takes over a batch.
func (s *sorter) keep(batch arrow.RecordBatch) {
	s.pending = append(s.pending, batch)
	s.pendingRows += batch.NumRows()
	s.pendingBytes += column.Size(batch)
}

// beforeCutoff returns the rows of batch that may be among the top, or nil if none may.
func (s *sorter) beforeCutoff(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	if s.cutoff == nil {
		batch.Retain()
		return batch, nil
	}
	at := s.extender.positions
	compare, err := keys.NewComparator(columnsAt(batch, at), columnsAt(s.cutoff, at), s.order)
	if err != nil {
		return nil, err
	}
	var rows []int32
	for i := range int(batch.NumRows()) {
		if compare(i, 0) < 0 {
			rows = append(rows, int32(i))
		}
	}
	if rows == nil {
		return nil, nil
	}
	return column.TakeBatch(s.env.Allocator, batch, rows), nil
}

func (s *sorter) keepOnlyTop(ctx context.Context) error {
	sorted, err := s.sortPending(ctx, int(s.top))
	if err != nil {
		return err
	}
	defer sorted.Close()
	top, err := sorted.Read(ctx)
	if err != nil {
		return err
	}
	s.keep(top)
	drop(&s.cutoff)
	s.cutoff = column.TakeBatch(s.env.Allocator, top, []int32{int32(s.top - 1)})
	return nil
}

// sortPending hands the pending rows over to a stream of the top ones, in order.
func (s *sorter) sortPending(ctx context.Context, batchRows int) (stream.Stream, error) {
	all, err := column.ConcatBatches(s.env.Allocator, s.extender.schema, s.pending)
	stream.Release(s.pending)
	s.pending, s.pendingRows, s.pendingBytes = nil, 0, 0
	if err != nil {
		return nil, err
	}
	rows, err := keys.Sort(ctx, int(all.NumRows()), columnsAt(all, s.extender.positions), s.order)
	if err != nil {
		all.Release()
		return nil, err
	}
	return drive(&permuted{env: s.env, batch: all, rows: rows[:min(s.top, int64(len(rows)))], batchRows: batchRows}), nil
}

func (s *sorter) spillBytes() int64 {
	if limit := s.env.Budget.Limit(); limit > 0 {
		return min(max(limit/(8*mergeWidth), leastSpillBytes), mostSpillBytes)
	}
	return mostSpillBytes
}

func (s *sorter) spillPending(ctx context.Context) error {
	defer s.memory.release()
	sorted, err := s.sortPending(ctx, stream.BatchRows)
	if err != nil {
		return err
	}
	run, err := s.spill(ctx, sorted)
	s.runs = append(s.runs, run)
	return err
}

// spill writes and closes a sorted stream.
func (s *sorter) spill(ctx context.Context, sorted stream.Stream) (run []*stream.Spilled, err error) {
	defer sorted.Close()
	err = stream.Each(ctx, sorted, func(batch arrow.RecordBatch) error {
		rows := batch.NumRows()
		pieces := column.Size(batch)/s.spillBytes() + 1
		for from, step := int64(0), (rows+pieces-1)/pieces; from < rows; from += step {
			piece := batch.NewSlice(from, min(from+step, rows))
			spilled, err := s.env.Spill.Write(piece)
			piece.Release()
			if err != nil {
				return err
			}
			run = append(run, spilled)
		}
		return nil
	})
	return run, err
}

// mergePass merges neighbouring runs, which keeps equal rows in order, until no more than mergeWidth
// are left or each has been merged once.
func (s *sorter) mergePass(ctx context.Context) error {
	var merged [][]*stream.Spilled
	rest := s.runs
	for len(rest) > 1 && len(merged)+len(rest) > mergeWidth {
		n := min(mergeWidth, len(rest), len(merged)+len(rest)-mergeWidth+1)
		run, err := s.spill(ctx, s.merge(rest[:n]))
		if err != nil {
			return err
		}
		merged, rest = append(merged, run), rest[n:]
	}
	s.runs = append(merged, rest...)
	return nil
}

func (s *sorter) merge(runs [][]*stream.Spilled) stream.Stream {
	inputs := slice.Map(runs, s.env.Spill.Stream)
	return Limit(merge(inputs, s.extender.positions, s.order, s.env.Allocator, 2*s.spillBytes()), s.top, 0)
}

func (s *sorter) next(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := s.sorted.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	return array.NewRecordBatch(s.schema, batch.Columns()[:s.schema.NumFields()], batch.NumRows()), nil
}

func (s *sorter) release() {
	s.input.Close()
	stream.Release(s.pending)
	drop(&s.cutoff)
	if s.sorted != nil {
		s.sorted.Close()
	}
	s.memory.release()
}

// permuted gives the rows of a batch in a chosen order.
type permuted struct {
	env       Env
	batch     arrow.RecordBatch
	rows      []int32
	batchRows int
}

func (p *permuted) start(context.Context) error { return nil }

func (p *permuted) next(context.Context) (arrow.RecordBatch, error) {
	if len(p.rows) == 0 {
		return nil, io.EOF
	}
	rows := p.rows[:min(p.batchRows, len(p.rows))]
	p.rows = p.rows[len(rows):]
	return column.TakeBatch(p.env.Allocator, p.batch, rows), nil
}

func (p *permuted) release() { p.batch.Release() }
