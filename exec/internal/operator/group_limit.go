package operator

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// firstCutRows is how many rows a group limit gathers before it first sorts and cuts them.
	firstCutRows = 1 << 16
	// mostCutBytes keeps the rows of one cut within what a batch of strings can hold.
	mostCutBytes = 256 << 20
)

// GroupLimit gathers rows, and cuts them to the first of each group whenever they have doubled. Like a Partial
// aggregate, it lets rows pass when it removes few, and gives up what it holds rather than run out of memory.
func GroupLimit(node *plan.GroupLimit, input stream.Stream, env Env) stream.Stream {
	return drive(&groupLimit{node: node, input: input, env: env, held: hold{budget: env.Budget}, cutAt: firstCutRows})
}

type groupLimit struct {
	node     *plan.GroupLimit
	input    stream.Stream
	env      Env
	schema   *arrow.Schema
	extender *extender // adds the partition keys, then the order keys
	orders   []keys.Order

	spans             []column.Span
	held              hold
	rows, bytes       int64
	cutAt, bypassRows int64
	emitting, ended   bool
}

func (g *groupLimit) start(context.Context) (err error) {
	spec := g.node.Spec()
	orderKeys, orders := plan.SplitSortKeys(spec.OrderBy)
	g.schema, g.orders = plan.Schema(g.node), slices.Concat(make([]keys.Order, len(spec.PartitionBy)), orders)
	g.extender, err = newExtender(g.env, g.node.Columns(), slices.Concat(spec.PartitionBy, orderKeys))
	return err
}

func (g *groupLimit) next(ctx context.Context) (arrow.RecordBatch, error) {
	if g.emitting {
		return g.emit()
	}
	batch, err := g.input.Read(ctx)
	if stream.IsEnd(err) {
		g.emitting, g.ended = true, true
		return nil, g.cut(ctx)
	}
	if err != nil || g.bypassRows > 0 {
		if err == nil {
			g.bypassRows -= batch.NumRows()
		}
		return batch, err
	}
	defer batch.Release()
	extended, err := g.extender.extend(g.env, batch)
	if err != nil {
		return nil, err
	}
	if g.keep(extended) && g.rows < g.cutAt {
		return nil, nil
	}
	gathered, full := g.rows, g.rows < g.cutAt
	if err := g.cut(ctx); err != nil {
		return nil, err
	}
	if 5*g.rows > 4*gathered {
		g.bypassRows = bypassFactor * gathered
	}
	g.cutAt, g.emitting = max(g.cutAt, 2*g.rows), g.bypassRows > 0 || full && 2*g.rows > gathered
	return nil, nil
}

// keep takes over a batch, and reports whether there is room for more.
func (g *groupLimit) keep(batch arrow.RecordBatch) bool {
	g.spans = append(g.spans, column.Span{Batch: batch, To: int(batch.NumRows())})
	g.rows += batch.NumRows()
	g.bytes += 2*column.Size(batch) + keys.SortBytesPerRow*batch.NumRows() // a cut copies the rows
	return g.held.set(g.bytes) && g.bytes < mostCutBytes
}

// cut replaces the rows that are held by those of them that rank high enough, in the order in which they came.
func (g *groupLimit) cut(ctx context.Context) error {
	if g.rows == 0 {
		return nil
	}
	all, err := column.ConcatSpans(g.env.Allocator, g.extender.schema, g.spans)
	if g.dropSpans(); err != nil {
		return tooLarge(g.node, err)
	}
	defer all.Release()
	first, err := g.firstRows(ctx, all)
	if err != nil {
		return err
	}
	kept, err := assemble(g.extender.schema, len(first), func(col int) (arrow.Array, error) {
		return takeAscending(g.env.Allocator, all.Column(col), first)
	})
	if err == nil {
		g.keep(kept)
	}
	return err
}

func (g *groupLimit) firstRows(ctx context.Context, batch arrow.RecordBatch) ([]int32, error) {
	spec, cols := g.node.Spec(), columnsAt(batch, g.extender.positions)
	sorted, err := keys.Sort(ctx, int(batch.NumRows()), cols, g.orders)
	if err != nil {
		return nil, err
	}
	groupKeys, orderKeys := cols[:len(spec.PartitionBy)], cols[len(spec.PartitionBy):]
	byGroup, err := keys.NewComparator(groupKeys, groupKeys, nil)
	if err != nil {
		return nil, err
	}
	byOrder, err := keys.NewComparator(orderKeys, orderKeys, nil)
	if err != nil {
		return nil, err
	}
	var first []int32
	var rank, place int64
	for i, row := range sorted {
		place++
		switch {
		case i == 0 || byGroup(int(sorted[i-1]), int(row)) != 0:
			rank, place = 1, 1
		case rank > spec.Count, spec.Rank != plan.RowNumber && byOrder(int(sorted[i-1]), int(row)) == 0:
		case spec.Rank == plan.DenseRank:
			rank++
		default:
			rank = place
		}
		if rank <= spec.Count {
			first = append(first, row)
		}
	}
	slices.Sort(first)
	return first, nil
}

// emit gives the next of the rows that a cut has left, which are one span.
func (g *groupLimit) emit() (arrow.RecordBatch, error) {
	if g.rows == 0 {
		g.dropSpans()
		g.held.release()
		if g.emitting = false; g.ended {
			return nil, io.EOF
		}
		return nil, nil
	}
	rest := &g.spans[0]
	piece := column.Span{Batch: rest.Batch, From: rest.From, To: min(rest.To, rest.From+stream.BatchRows)}.Slice()
	defer piece.Release()
	rest.From, g.rows = rest.From+int(piece.NumRows()), g.rows-piece.NumRows()
	return assemble(g.schema, int(piece.NumRows()), func(col int) (arrow.Array, error) { return retained(piece.Column(col)), nil })
}

func (g *groupLimit) dropSpans() {
	for _, span := range g.spans {
		span.Batch.Release()
	}
	g.spans, g.rows, g.bytes = nil, 0, 0
}

func (g *groupLimit) release() {
	g.input.Close()
	g.dropSpans()
	g.held.release()
}
