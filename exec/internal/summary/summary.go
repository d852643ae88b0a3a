// Package summary gathers a table's statistics in one pass over its rows, in bounded memory. Distinct values are
// counted by HyperLogLog. Frequent values and histograms come from a random sample.
//
// Nothing depends on the order in which batches arrive, so the result is the same on every run.
package summary

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/axiomhq/hyperloglog"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Collector gathers the statistics of one table. Its partitions may be added at once, from several goroutines.
type Collector struct {
	schema  *arrow.Schema
	columns []columnSummary
	rows    []int64 // of each partition
	sample  *sample
}

type columnSummary struct {
	sync.Mutex
	distinct     *hyperloglog.Sketch
	nulls, bytes int64
	min, max     layout.Value
}

// New returns a collector whose sample holds the whole table if that has at most wholeRows rows.
func New(schema *arrow.Schema, partitions int, wholeRows int64) *Collector {
	return &Collector{schema, make([]columnSummary, schema.NumFields()), make([]int64, partitions), newSample(schema, wholeRows)}
}

// Add takes the next batch of a partition.
func (c *Collector) Add(partition int, batch arrow.RecordBatch) error {
	hashes := make([]uint64, batch.NumRows())
	for i, values := range batch.Columns() {
		if err := c.columns[i].add(values, hashes); err != nil {
			return err
		}
	}
	first := uint64(partition)<<40 + uint64(c.rows[partition])
	c.rows[partition] += batch.NumRows()
	return c.sample.add(batch, first)
}

func (s *columnSummary) add(values arrow.Array, hashes []uint64) error {
	nulls := values.NullN()
	var low, high layout.Value
	if nulls < values.Len() {
		clear(hashes)
		err := hash.XXH64(hashes, values)
		if err == nil {
			low, high, err = extremes(values)
		}
		if err != nil {
			return err
		}
	}
	s.Lock()
	defer s.Unlock()
	if s.distinct == nil {
		s.distinct = hyperloglog.NewNoSparse()
	}
	for row, h := range hashes {
		if nulls == 0 || nulls < len(hashes) && values.IsValid(row) {
			s.distinct.InsertHash(h)
		}
	}
	s.nulls, s.bytes = s.nulls+int64(nulls), s.bytes+valueBytes(values)
	if !low.IsNull() && (s.min.IsNull() || low.Compare(s.min) < 0) {
		s.min = low
	}
	if high.Compare(s.max) > 0 {
		s.max = high
	}
	return nil
}

// valueBytes measures values that vary in length, without their offsets.
func valueBytes(values arrow.Array) int64 {
	if _, fixed := values.DataType().(arrow.FixedWidthDataType); fixed || values.NullN() == values.Len() {
		return 0
	}
	if text, ok := values.(interface{ ValueOffsets() []int32 }); ok {
		offsets := text.ValueOffsets()
		return int64(offsets[len(offsets)-1] - offsets[0])
	}
	return column.ArraySize(values)
}

// extremes returns the least and the greatest value of an array that has one, or nulls for a nested type.
func extremes(values arrow.Array) (low, high layout.Value, err error) {
	var least, greatest int
	switch id := values.DataType().ID(); {
	case arrow.IsNested(id):
		return low, high, nil
	case values.NullN() == 0 && (id == arrow.INT32 || id == arrow.DATE32):
		least, greatest = extremePositions(keys.Values[int32](values))
	case values.NullN() == 0 && (id == arrow.INT64 || id == arrow.TIMESTAMP):
		least, greatest = extremePositions(keys.Values[int64](values))
	default:
		compare, err := keys.NewColumnComparator(values, values, keys.Order{})
		if err != nil {
			return low, high, err
		}
		for values.IsNull(least) {
			least, greatest = least+1, least+1
		}
		for row, n := least, values.Len(); row < n; row++ {
			if compare(row, least) < 0 {
				least = row
			} else if compare(row, greatest) > 0 && values.IsValid(row) {
				greatest = row
			}
		}
	}
	return eval.ValueAt(values, least), eval.ValueAt(values, greatest), nil
}

func extremePositions[T int32 | int64](values []T) (least, greatest int) {
	return slices.Index(values, slices.Min(values)), slices.Index(values, slices.Max(values))
}

// Finish returns the statistics, and the number of rows.
func (c *Collector) Finish(ctx context.Context) (out plan.Statistics, rows int64, err error) {
	for _, n := range c.rows {
		rows += n
	}
	out = plan.Statistics{PartitionRows: c.rows, Columns: map[string]plan.ColumnStatistics{}}
	if rows == 0 {
		return out, 0, nil
	}
	if out.Sample, err = c.sample.finish(); err != nil {
		return out, 0, err
	}
	for i, field := range c.schema.Fields() {
		s := &c.columns[i]
		found := plan.ColumnStatistics{NullShare: float64(s.nulls) / float64(rows), Min: s.min, Max: s.max}
		if values := rows - s.nulls; values > 0 {
			found.Width = float64(s.bytes) / float64(values)
			whole := out.Sample.NumRows() == rows && !arrow.IsNested(field.Type.ID())
			if !whole {
				found.Distinct = min(max(int64(s.distinct.Estimate()), 1), values)
			}
			if err := describe(ctx, &found, out.Sample.Column(i), whole); err != nil {
				return out, 0, err
			}
		}
		out.Columns[field.Name] = found
	}
	return out, rows, nil
}
