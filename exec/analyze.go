package exec

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/exec/internal/summary"
	"github.com/unshuffle-go/unshuffle/plan"
)

// wholeSampleRows is the size up to which a table is its own sample. Filters on dimension tables are then estimated exactly.
const wholeSampleRows = 100_000

// Analyze reads a table once, and returns it with its row count and its [plan.Statistics]. They are the same on every
// run. It holds 16 KB for each column, and a sample of at most 64 MB, which the statistics keep.
func Analyze(ctx context.Context, table *plan.Table, options Options) (_ *plan.Table, err error) {
	if table == nil {
		return nil, errors.New("analyze needs a table")
	}
	if table.Source() == nil {
		return nil, fmt.Errorf("table %s has no data to analyze", table.Name())
	}
	defer stream.Recover(&err, "analyzing a table")
	q, err := newQuery(ctx, options)
	if err != nil {
		return nil, err
	}
	defer q.close()
	return q.analyze(table)
}

func (q *query) analyze(table *plan.Table) (*plan.Table, error) {
	partitions, all := table.Partitioning().Layout.Partitions(), plan.NewScan(table, "").Ordinals()
	collector := summary.New(table.Schema(), partitions, wholeSampleRows)
	err := q.eachPartition("analyzing a table", partitions, func(ctx context.Context, p int) error {
		rows, err := q.read(ctx, plan.ScanRequest{Table: table, Partition: p, Columns: all}, table.Schema())
		if err != nil {
			return err
		}
		defer rows.Close()
		return stream.Each(ctx, rows, func(batch arrow.RecordBatch) error { return inTable(table, collector.Add(p, batch)) })
	})
	if err != nil {
		return nil, err
	}
	statistics, rows, err := collector.Finish(q.ctx)
	if err != nil {
		return nil, inTable(table, err)
	}
	return table.WithRows(rows).WithStatistics(statistics)
}
