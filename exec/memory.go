package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// MemoryTable returns the table with the given rows as its source. It places each row in the partition
// that the table's layout gives it, and sorts the partitions if the table declares an order. A table with
// no row estimate gets the count and, if it has up to 100,000 rows and states no statistics, those that [Analyze] gives.
//
// The batches have the table's columns, by position. They are copied to garbage-collected memory, so
// the caller may release them, and the table needs no releasing.
func MemoryTable(table *plan.Table, batches ...arrow.RecordBatch) (_ *plan.Table, err error) {
	if table == nil || slices.Contains(batches, nil) {
		return nil, errors.New("a memory table needs a table, and batches that are not nil")
	}
	defer stream.Recover(&err, "loading a table")
	q, err := newQuery(context.Background(), Options{Allocator: memory.NewGoAllocator()})
	if err != nil {
		return nil, err
	}
	defer q.close()
	source := &memorySource{placedFor: table}
	if err := source.load(q, batches); err != nil {
		return nil, inTable(table, err)
	}
	table = table.WithSource(source)
	if err := q.checkByReading(table); err != nil {
		return nil, err
	}
	if _, known := table.Rows(); !known {
		if table, err = q.measured(table, source.rows); err != nil {
			return nil, err
		}
	}
	if err := checkKeys(q.ctx, table, Options{}); err != nil {
		return nil, err
	}
	return table, nil
}

// measured gives a table its row count and, if it is small, the statistics that it does not state.
func (q *query) measured(table *plan.Table, rows int64) (*plan.Table, error) {
	if table.Statistics().Columns != nil || rows > wholeSampleRows {
		return table.WithRows(rows), nil
	}
	return q.analyze(table)
}

type memorySource struct {
	placedFor  *plan.Table
	partitions [][]arrow.RecordBatch
	rows       int64
}

func (m *memorySource) load(q *query, batches []arrow.RecordBatch) error {
	table := m.placedFor
	var copies []arrow.RecordBatch
	for _, batch := range batches {
		for from, rows := 0, int(batch.NumRows()); from < rows; from += stream.BatchRows {
			copied, err := copyRows(q, table.Schema(), column.Span{Batch: batch, From: from, To: min(from+stream.BatchRows, rows)})
			if err != nil {
				return err
			}
			copies, m.rows = append(copies, copied), m.rows+copied.NumRows()
		}
	}

	p := table.Partitioning()
	var routing exchange.Routing = exchange.RoundRobin{Inputs: 1}
	if len(p.Keys) > 0 {
		keysOf, err := q.keysOf(p.Keys, table.Columns())
		if err == nil {
			routing, err = routingTo(p.Layout, check.TypesOf(p.Keys), keysOf)
		}
		if err != nil {
			return err
		}
	}
	m.partitions = make([][]arrow.RecordBatch, p.Layout.Partitions())
	x := q.newExchange(q.newSpill(), exchange.Config{
		Schema: table.Schema(), Inputs: streams{stream.Of(copies...)}, Mapping: layout.AllToAll(1, len(m.partitions)), Routing: routing,
	})
	return q.eachPartition("loading a table", len(m.partitions), func(ctx context.Context, p int) (err error) {
		if m.partitions[p], err = stream.Collect(ctx, x.Open(p)); err == nil && len(table.Order()) > 0 {
			m.partitions[p], err = sortRows(q, table, m.partitions[p])
		}
		for _, batch := range m.partitions[p] {
			column.CountNulls(batch) // queries share the batches
		}
		return err
	})
}

func copyRows(q *query, schema *arrow.Schema, rows column.Span) (arrow.RecordBatch, error) {
	slice := rows.Batch.NewSlice(int64(rows.From), int64(rows.To))
	defer slice.Release()
	converted, err := column.ConvertBatch(q.Allocator, slice, schema)
	if err != nil {
		return nil, err
	}
	defer converted.Release()
	return column.ConcatSpans(q.Allocator, schema, []column.Span{column.Whole(converted)})
}

func sortRows(q *query, table *plan.Table, batches []arrow.RecordBatch) ([]arrow.RecordBatch, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	all, err := column.ConcatBatches(q.Allocator, table.Schema(), batches)
	if err != nil {
		return nil, err
	}
	exprs, ordering := plan.SplitSortKeys(table.Order())
	keysOf, err := q.keysOf(exprs, table.Columns())
	if err != nil {
		return nil, err
	}
	cols, err := keysOf(all)
	if err != nil {
		return nil, err
	}
	order, err := keys.Sort(q.ctx, int(all.NumRows()), cols, ordering)
	var sorted []arrow.RecordBatch
	for rows := range slices.Chunk(order, stream.BatchRows) {
		sorted = append(sorted, column.TakeBatch(q.Allocator, all, rows))
	}
	return sorted, err
}

func (m *memorySource) Open(ctx context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	if n := request.Table.Partitioning().Layout.Partitions(); n != len(m.partitions) {
		return nil, fmt.Errorf("its rows were placed in %d partitions, but it now declares %d", len(m.partitions), n)
	}
	fields := slice.Map(request.Columns, m.placedFor.Schema().Field)
	schema := arrow.NewSchema(fields, nil)
	stored := m.partitions[request.Partition]
	for _, batch := range stored {
		batch.Retain()
	}
	return stream.ToReader(ctx, schema, stream.Map(stream.Of(stored...), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		cols := slice.Map(request.Columns, batch.Column)
		return array.NewRecordBatch(schema, cols, batch.NumRows()), nil
	})), nil
}

// holds reports whether a table declares just what the rows were placed for and checked against.
func (m *memorySource) holds(table *plan.Table) bool {
	a, b := m.placedFor, table
	return a.Schema() == b.Schema() && a.Partitioning().Layout == b.Partitioning().Layout && a.Partitioning().StrayNulls == b.Partitioning().StrayNulls &&
		slices.Equal(a.Partitioning().Keys, b.Partitioning().Keys) && slices.Equal(a.Order(), b.Order())
}
