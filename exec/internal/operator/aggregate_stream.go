package operator

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// streamAggregate groups an input whose equal keys are adjacent. It holds the groups that began in one batch,
// and outputs them, in order, when a later batch begins another.
type streamAggregate struct {
	aggregate
	last        []arrow.Array // the key of the latest group
	ids, starts []int32
	ready       []arrow.RecordBatch
}

func (a *streamAggregate) next(ctx context.Context) (arrow.RecordBatch, error) {
	if len(a.ready) > 0 {
		batch := a.ready[0]
		a.ready = a.ready[1:]
		return batch, nil
	}
	if a.ended {
		return nil, io.EOF
	}
	batch, err := a.input.Read(ctx)
	if a.ended = stream.IsEnd(err); a.ended {
		return nil, a.flush()
	}
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	if batch.NumRows() == 0 {
		return nil, nil
	}
	values, err := a.program.Eval(a.env.forEval(), batch)
	if err != nil {
		return nil, err
	}
	defer column.Release(values)
	return nil, a.add(int(batch.NumRows()), values)
}

func (a *streamAggregate) add(rows int, values []arrow.Array) error {
	keyColumns, args := splitInputs(a.node, values)
	if a.node.Phase() == plan.Partial {
		// A Partial's sums must fit its columns, as in addPartial.
		for i, m := range a.node.Measures() {
			if accumulate.Huge(m, args[i]) {
				return a.passUngrouped(rows, keyColumns, args)
			}
		}
		if a.groups.rows >= accumulate.SafeRows {
			if err := a.flush(); err != nil {
				return err
			}
		}
	}
	continued, err := a.continueLast(rows, values)
	if err != nil || continued == rows {
		return err
	}
	if err := a.flush(); err != nil {
		return err
	}
	rest := sliceArrays(values, continued, rows)
	defer column.Release(rest)
	return a.begin(rows-continued, rest)
}

// continueLast adds the leading rows that belong to the latest group, and counts them.
func (a *streamAggregate) continueLast(rows int, values []arrow.Array) (n int, _ error) {
	if a.last == nil {
		return 0, nil
	}
	compare, err := keys.NewComparator(values[:len(a.last)], a.last, nil)
	if err != nil {
		return 0, err
	}
	if compare(rows-1, 0) == 0 {
		n = rows
	}
	for n < rows && compare(n, 0) == 0 {
		n++
	}
	if n == 0 {
		return 0, nil
	}
	a.ids = resize(a.ids, n)
	for i := range a.ids {
		a.ids[i] = int32(a.groups.count - 1)
	}
	leading := sliceArrays(values, 0, n)
	defer column.Release(leading)
	return n, a.accumulate(leading)
}

// begin makes a group of each run of equal keys.
func (a *streamAggregate) begin(rows int, values []arrow.Array) error {
	keyColumns := values[:len(a.node.Keys())]
	a.ids, a.starts = resize(a.ids, rows), resize(a.starts, rows)
	starts, err := keys.Runs(keyColumns, a.ids, a.starts)
	if err != nil {
		return err
	}
	firsts := make([]arrow.Array, len(keyColumns))
	for i, col := range keyColumns {
		firsts[i] = column.Take(a.env.Allocator, col, starts)
	}
	g := a.groups
	g.keys, g.keyBytes, g.count = [][]arrow.Array{firsts}, sizeOf(firsts), len(starts)
	a.last = sliceArrays(firsts, g.count-1, g.count)
	return a.accumulate(values)
}

// accumulate adds rows whose groups are in a.ids.
func (a *streamAggregate) accumulate(values []arrow.Array) error {
	_, args := splitInputs(a.node, values)
	g := a.groups
	g.rows += int64(len(a.ids))
	for i, measure := range g.measures {
		if err := measure.Add(g.count, a.ids, args[i]); err != nil {
			return err
		}
	}
	a.pinned.grow(g.bytes())
	return nil
}

func (a *streamAggregate) passUngrouped(rows int, keyColumns []arrow.Array, args [][]arrow.Array) error {
	if err := a.flush(); err != nil {
		return err
	}
	batch, err := a.ungrouped(rows, keyColumns, args)
	if err == nil {
		a.ready = append(a.ready, batch)
	}
	return err
}

// flush ends the groups that are held.
func (a *streamAggregate) flush() error {
	if a.last == nil {
		return nil
	}
	batch, err := a.groups.emit(a.schema)
	if err != nil {
		return err
	}
	column.Release(a.last)
	a.groups.release()
	a.ready, a.last, a.groups = append(a.ready, batch), nil, newGroups(a.node, a.env.Allocator)
	return nil
}

func (a *streamAggregate) release() {
	stream.Release(a.ready)
	column.Release(a.last)
	recycle.Free(a.ids)
	recycle.Free(a.starts)
	a.aggregate.release()
}
