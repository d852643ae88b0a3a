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
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Window appends the node's measures to its sorted input. It holds only the rows that share their
// partition keys with the latest one, and spills those past the memory limit.
func Window(node *plan.Window, input stream.Stream, env Env) stream.Stream {
	return drive(&window{node: node, input: input, env: env})
}

type window struct {
	node     *plan.Window
	input    stream.Stream
	env      Env
	schema   *arrow.Schema
	extender *extender // adds the keys and each measure's arguments, at these columns:

	partitionAt, orderAt []int
	argsAt               [][]int

	open      []column.Span // rows whose window may go on in the next batch
	openBytes int64
	memory    pin
	spills    bool
	large     *largeWindow // the earlier rows of the open window, once they have been too many
	ended     bool

	// These come out in turn.
	draining *largeWindow
	finished arrow.RecordBatch
	emitted  int64
}

func (w *window) start(context.Context) (err error) {
	w.schema, w.memory, w.spills = plan.Schema(w.node), newPin(w.env, w.node), canSpill(w.node)
	exprs := inspect.WithArgs(slices.Concat(w.node.PartitionBy(), inspect.SortExprs(w.node.OrderBy())), w.node.Measures())
	if w.extender, err = newExtender(w.env, w.node.Input().Columns(), exprs); err != nil {
		return err
	}
	at := w.extender.positions
	w.partitionAt, at = at[:len(w.node.PartitionBy())], at[len(w.node.PartitionBy()):]
	w.orderAt, at = at[:len(w.node.OrderBy())], at[len(w.node.OrderBy()):]
	for _, m := range w.node.Measures() {
		w.argsAt, at = append(w.argsAt, at[:len(m.Args)]), at[len(m.Args):]
	}
	return nil
}

func (w *window) next(ctx context.Context) (arrow.RecordBatch, error) {
	if w.draining != nil {
		return w.drain(ctx)
	}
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
	openEnd, lastStart, err := w.windowEdges(extended)
	if err != nil {
		return err
	}
	rows := int(batch.NumRows())
	if w.keep(column.Span{Batch: extended, To: openEnd}); openEnd < rows {
		if err := w.endLarge(); err != nil {
			return err
		}
		w.keep(column.Span{Batch: extended, From: openEnd, To: lastStart})
		if err := w.finish(ctx); err != nil {
			return err
		}
		w.keep(column.Span{Batch: extended, From: lastStart, To: rows})
	}
	if !w.spills {
		return w.memory.set(w.openBytes)
	}
	if w.memory.grow(w.openBytes) {
		return nil
	}
	if w.large == nil {
		w.large = newLargeWindow(w.env, w.node, w.orderAt)
	}
	if err := w.spillOpen(); err != nil {
		return err
	}
	// The next batch is compared with the row before the last span's end, so an empty one stays.
	w.keep(column.Span{Batch: extended, From: rows, To: rows})
	return nil
}

// windowEdges returns where in a batch the open window ends, and where the last window starts.
func (w *window) windowEdges(batch arrow.RecordBatch) (openEnd, lastStart int, _ error) {
	cols, rows := columnsAt(batch, w.partitionAt), int(batch.NumRows())
	within, err := keys.NewComparator(cols, cols, nil)
	if err != nil {
		return 0, 0, err
	}
	// Equal keys are adjacent, so the rows that equal the last one are a suffix.
	lastStart = sort.Search(rows, func(i int) bool { return within(i, rows-1) == 0 })
	if len(w.open) == 0 {
		return 0, lastStart, nil
	}
	previous := w.open[len(w.open)-1]
	across, err := keys.NewComparator(columnsAt(previous.Batch, w.partitionAt), cols, nil)
	if err != nil {
		return 0, 0, err
	}
	return sort.Search(rows, func(i int) bool { return across(previous.To-1, i) != 0 }), lastStart, nil
}

func (w *window) keep(span column.Span) {
	// Computing a measure takes its result, its frames and an accumulator; peer groups take the rest.
	const bytesPerMeasure, bytesPerRow = 24, 8
	rows := int64(span.To - span.From)
	span.Batch.Retain()
	w.open = append(w.open, span)
	w.openBytes += column.Size(span.Batch)*rows/span.Batch.NumRows() + rows*int64(bytesPerRow+bytesPerMeasure*len(w.node.Measures()))
}

// spillOpen moves the open rows to the large window, about a batch at a time.
func (w *window) spillOpen() error {
	defer w.memory.release()
	defer w.dropOpen()
	for spans := w.open; len(spans) > 0; {
		n := 0
		for rows := 0; n < len(spans) && rows < stream.BatchRows/2; n++ {
			rows += spans[n].To - spans[n].From
		}
		batch, err := column.ConcatSpans(w.env.Allocator, w.extender.schema, spans[:n])
		if err != nil {
			return tooLarge(w.node, err)
		}
		err = w.large.add(batch)
		if batch.Release(); err != nil {
			return err
		}
		spans = spans[n:]
	}
	return nil
}

// endLarge follows the last row of the open window.
func (w *window) endLarge() error {
	if w.large == nil {
		return nil
	}
	if err := w.spillOpen(); err != nil {
		return err
	}
	w.large.end()
	w.draining, w.large = w.large, nil
	return nil
}

func (w *window) drain(ctx context.Context) (arrow.RecordBatch, error) {
	if l := w.draining; l.next == len(l.chunks) {
		w.draining = nil
		l.release()
		return nil, nil
	}
	chunk, err := w.draining.nextChunk()
	if err != nil {
		return nil, err
	}
	defer chunk.batch.Release()
	return w.measured(ctx, chunk)
}

// finish computes the measures of the open rows, which must be whole windows.
func (w *window) finish(ctx context.Context) error {
	if err := w.endLarge(); err != nil {
		return err
	}
	rows, err := column.ConcatSpans(w.env.Allocator, w.extender.schema, w.open)
	w.dropOpen()
	if err != nil {
		return tooLarge(w.node, err)
	}
	defer rows.Release()
	if rows.NumRows() == 0 {
		return nil
	}
	_, order := plan.SplitSortKeys(w.node.OrderBy())
	found, err := findWindows(w.env, rows, w.partitionAt, w.orderAt, order)
	if err != nil {
		return err
	}
	w.emitted = 0
	w.finished, err = w.measured(ctx, found)
	return err
}

// measured returns the rows with their measures.
func (w *window) measured(ctx context.Context, rows windows) (arrow.RecordBatch, error) {
	passed := len(w.node.Input().Columns())
	return assemble(w.schema, len(rows.peers), func(col int) (arrow.Array, error) {
		if col < passed {
			return retained(rows.batch.Column(col)), nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return rows.measure(ctx, w.node.Measures()[col-passed], w.argsAt[col-passed])
	})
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
	for _, l := range []*largeWindow{w.large, w.draining} {
		if l != nil {
			l.release()
		}
	}
}
