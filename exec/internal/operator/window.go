package operator

import (
	"context"
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Window appends the node's measures to its sorted input. It holds only the rows that share their
// partition keys with the latest one.
func Window(node *plan.Window, input stream.Stream, env Env) stream.Stream {
	return drive(&window{node: node, input: input, env: env})
}

type window struct {
	node     *plan.Window
	input    stream.Stream
	env      Env
	schema   *arrow.Schema
	extender *extender // adds the partition keys, the order keys and each measure's arguments

	open      []column.Span // rows whose window may go on in the next batch
	openBytes int64
	memory    pin
	ended     bool

	finished arrow.RecordBatch
	emitted  int64
}

func (w *window) start(context.Context) (err error) {
	w.schema, w.memory = plan.Schema(w.node), newPin(w.env, w.node)
	orderKeys, _ := plan.SplitSortKeys(w.node.OrderBy())
	exprs := slices.Concat(w.node.PartitionBy(), orderKeys)
	for _, m := range w.node.Measures() {
		exprs = append(exprs, m.Args...)
	}
	w.extender, err = newExtender(w.node.Input().Columns(), exprs)
	return err
}

func (w *window) next(ctx context.Context) (arrow.RecordBatch, error) {
	if w.finished != nil && w.emitted < w.finished.NumRows() {
		from := w.emitted
		w.emitted = min(from+2*stream.BatchRows, w.finished.NumRows())
		return w.finished.NewSlice(from, w.emitted), nil
	}
	drop(&w.finished)
	if w.ended {
		return nil, io.EOF
	}
	batch, err := w.input.Read(ctx)
	if stream.IsEnd(err) {
		w.ended = true
		return nil, w.finish(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	return nil, w.add(ctx, batch)
}

func (w *window) add(ctx context.Context, batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	extended, err := w.extender.extend(w.env, batch)
	if err != nil {
		return err
	}
	defer extended.Release()
	start, found, err := w.lastWindowStart(extended)
	if err != nil {
		return err
	}
	if found {
		w.keep(column.Span{Batch: extended, To: start})
		if err := w.finish(ctx); err != nil {
			return err
		}
	}
	w.keep(column.Span{Batch: extended, From: start, To: int(batch.NumRows())})
	return w.memory.set(w.openBytes)
}

func (w *window) partitionKeys(batch arrow.RecordBatch) []arrow.Array {
	return columnsAt(batch, w.extender.positions[:len(w.node.PartitionBy())])
}

// lastWindowStart returns the last row of batch whose partition keys differ from those of the row before.
func (w *window) lastWindowStart(batch arrow.RecordBatch) (row int, found bool, err error) {
	cols := w.partitionKeys(batch)
	within, err := keys.NewComparator(cols, cols, nil)
	if err != nil {
		return 0, false, err
	}
	// Equal keys are adjacent, so the rows that equal the last one are a suffix.
	last := int(batch.NumRows()) - 1
	if row = sort.Search(last, func(i int) bool { return within(i, last) == 0 }); row > 0 || len(w.open) == 0 {
		return row, row > 0, nil
	}
	previous := w.open[len(w.open)-1]
	across, err := keys.NewComparator(w.partitionKeys(previous.Batch), cols, nil)
	if err != nil {
		return 0, false, err
	}
	return 0, across(previous.To-1, 0) != 0, nil
}

func (w *window) keep(span column.Span) {
	// Computing a measure takes its result and an accumulator; frames take the rest.
	const bytesPerMeasure, bytesPerRow = 16, 8
	rows := int64(span.To - span.From)
	span.Batch.Retain()
	w.open = append(w.open, span)
	w.openBytes += column.Size(span.Batch)*rows/span.Batch.NumRows() + rows*int64(bytesPerRow+bytesPerMeasure*len(w.node.Measures()))
}

// finish computes the measures of the open rows, which must be whole windows.
func (w *window) finish(ctx context.Context) error {
	rows, err := column.ConcatSpans(w.env.Allocator, w.extender.schema, w.open)
	w.dropOpen()
	if err != nil {
		return tooLarge(w.node, err)
	}
	defer rows.Release()
	if rows.NumRows() == 0 {
		return nil
	}
	values := columnsAt(rows, w.extender.positions)
	partitionKeys, values := values[:len(w.node.PartitionBy())], values[len(w.node.PartitionBy()):]
	orderKeys, values := values[:len(w.node.OrderBy())], values[len(w.node.OrderBy()):]
	_, order := plan.SplitSortKeys(w.node.OrderBy())
	found, err := findWindows(w.env, int(rows.NumRows()), partitionKeys, orderKeys, order)
	if err != nil {
		return err
	}
	var args [][]arrow.Array
	for _, m := range w.node.Measures() {
		args, values = append(args, values[:len(m.Args)]), values[len(m.Args):]
	}
	passed := len(w.node.Input().Columns())
	w.emitted = 0
	w.finished, err = assemble(w.schema, int(rows.NumRows()), func(col int) (arrow.Array, error) {
		if col < passed {
			return retained(rows.Column(col)), nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return found.measure(ctx, w.node.Measures()[col-passed], args[col-passed])
	})
	return err
}

func (w *window) dropOpen() {
	for _, span := range w.open {
		span.Batch.Release()
	}
	w.open, w.openBytes = nil, 0
}

func (w *window) release() {
	w.input.Close()
	w.dropOpen()
	drop(&w.finished)
	w.memory.release()
}
