package files

import (
	"context"
	"maps"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/internal/summary"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// described gives a table the statistics of its files' metadata, and those that a write left in its folder.
// The latter are passed over if they cannot be read, or if the files have changed since.
func (s *Source) described(ctx context.Context, table *plan.Table) (*plan.Table, error) {
	d := s.dataset
	if d.folder == "" {
		return table, nil
	}
	record, err := d.readRecord(ctx)
	if err == nil && record != nil {
		_, err = d.recorded(record)
	}
	if err != nil || record == nil {
		return table, nil
	}
	statistics := s.StoredStatistics()
	statistics.Columns = maps.Clone(statistics.Columns)
	for c, written := range record.ColumnStatistics(d.storedColumns()) {
		written.Min, written.Max = statistics.Columns[c.Name()].Min, statistics.Columns[c.Name()].Max
		statistics.Columns[c.Name()] = written
	}
	if richer, err := table.WithStatistics(statistics); err == nil {
		return richer, nil
	}
	return table, nil
}

// observedRows adds the rows that are being written to their table's statistics.
type observedRows struct {
	array.RecordReader
	summary   *summary.Collector
	partition int
	err       error
}

func (o *observedRows) Next() bool {
	if !o.RecordReader.Next() {
		return false
	}
	o.err = o.summary.Add(o.partition, o.RecordBatch())
	return o.err == nil
}

// StoredStatistics returns what the files' metadata says, without reading a row. It is worked out when first asked for,
// as a query reads few of the tables that are declared. The caller must not change it.
func (s *Source) StoredStatistics() plan.Statistics {
	s.summed.Do(func() { s.statistics = s.sumStatistics() })
	return s.statistics
}

func (s *Source) sumStatistics() plan.Statistics {
	out := plan.Statistics{PartitionRows: make([]int64, len(s.partitions)), Columns: map[string]plan.ColumnStatistics{}}
	for p, spans := range s.partitions {
		for _, at := range spans {
			for _, rows := range at.file.blocks()[at.from:at.to] {
				out.PartitionRows[p] += rows
			}
		}
	}
	columns := make([]plan.ColumnStatistics, len(s.dataset.Columns()))
	_ = inParallel(context.Background(), len(columns), func(i int) error {
		columns[i] = s.dataset.columnStatistics(i)
		return nil
	})
	for i, c := range s.dataset.Columns() {
		out.Columns[c.Name()] = columns[i]
	}
	return out
}

func (d *Dataset) columnStatistics(column int) (out plan.ColumnStatistics) {
	var rows, nulls, bytes, measured float64
	var common parquetfile.Stats // the bounds that all blocks share
	blocks, bounded, counted, saturated := 0, true, true, true
	for _, f := range d.files {
		for block, n := range f.blocks() {
			s := f.stats(block, column)
			if rows += float64(n); s.AllNull {
				nulls += float64(n)
				continue
			}
			if nulls += float64(min(s.Nulls, n)); s.Bytes > 0 {
				bytes, measured = bytes+float64(s.Bytes), measured+float64(max(n-s.Nulls, 1))
			}
			bounded = bounded && !s.Min.IsNull() && !s.Max.IsNull()
			if blocks++; blocks == 1 {
				out.Min, out.Max, common = s.Min, s.Max, s
			}
			out.Min, out.Max = extreme(out.Min, s.Min, -1), extreme(out.Max, s.Max, 1)
			common.Min, common.Max = extreme(common.Min, s.Min, 1), extreme(common.Max, s.Max, -1)
			const rowsPerValue = 8
			out.Distinct, counted, saturated = max(out.Distinct, s.Distinct), counted && s.Distinct > 0, saturated && s.Distinct <= n/rowsPerValue
		}
	}
	// Blocks that cover one range, and have each of their values many times, most likely have the same values.
	if !counted || blocks > 1 && (!saturated || !bounded || common.Min.Compare(common.Max) > 0) {
		out.Distinct = 0
	}
	if distinct, known := d.partitionValues(column); known {
		out.Distinct = distinct
	}
	if !bounded || out.Min.Compare(out.Max) > 0 {
		out.Min, out.Max = layout.Null(), layout.Null()
	}
	const widest = 1 << 30
	out.NullShare, out.Width = nulls/max(rows, 1), min(bytes/max(measured, 1), widest)
	return out
}

// partitionValues counts the values other than null of a column that every file's partition fixes.
func (d *Dataset) partitionValues(column int) (distinct int64, known bool) {
	values := map[layout.Value]bool{}
	for _, f := range d.files {
		v, ok := f.constant(column)
		if !ok {
			return 0, false
		}
		values[v] = true
	}
	delete(values, layout.Null())
	return int64(len(values)), true
}

// extreme returns the lesser (side -1) or the greater (side 1) of two values.
func extreme(a, b layout.Value, side int) layout.Value {
	if b.Compare(a) == side {
		return b
	}
	return a
}
