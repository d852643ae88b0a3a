package oracle

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// withStatistics gives a table none, its true ones, or false ones. No result may depend on which.
func (g *generator) withStatistics(t *table) *plan.Table {
	rows, known := t.Rows()
	if !known {
		rows = -1
	}
	switch g.IntN(3) {
	case 0:
		return t.Table
	case 1:
		return must(exec.Analyze(context.Background(), t.Table, exec.Options{})).WithRows(rows)
	}
	s := plan.Statistics{Columns: map[string]plan.ColumnStatistics{}}
	if g.chance(0.5) {
		s.PartitionRows = mapped(make([]int, t.Partitioning().Layout.Partitions()), func(int) int64 { return pick[int64](g, 0, 0, 1, 1000, math.MaxInt64) })
	}
	for _, c := range t.Columns() {
		s.Columns[c.Name()] = g.falseStatistics(c.Type())
	}
	if g.chance(0.5) {
		others := mapped(make([]int, pick(g, 0, 1, 30)), func(int) row {
			return mapped(t.Columns(), func(c *plan.Column) value { return g.nonNullOf(c.Type()) })
		})
		var columns []arrow.Array
		for i, c := range t.Columns() {
			columns = append(columns, arrayOf(memory.NewGoAllocator(), c.Type(), others, i, false))
		}
		s.Sample = array.NewRecordBatch(t.Schema(), columns, int64(len(others)))
	}
	return must(t.WithStatistics(s))
}

func (g *generator) falseStatistics(t arrow.DataType) plan.ColumnStatistics {
	c := plan.ColumnStatistics{
		Distinct: pick[int64](g, 0, 1, 2, 10, 1000, math.MaxInt64), NullShare: pick(g, 0, 0, 0.5, 1), Width: pick[float64](g, 0, 1, 1e6),
	}
	if g.chance(0.1) {
		t = pick(g, otherTypes...)
	}
	if arrow.IsNested(t.ID()) {
		return c
	}
	values := mapped(make([]int, 2+g.IntN(4)), func(int) layout.Value { return g.nonNullOf(t).toLayout(t) })
	slices.SortFunc(values, layout.Value.Compare)
	if g.chance(0.7) {
		c.Min, c.Max = values[0], values[1]
	}
	if g.chance(0.3) {
		c.Histogram = values
	}
	for _, v := range values[:g.IntN(3)] {
		c.Frequent = append(c.Frequent, plan.FrequentValue{Value: v, Share: pick(g, 0, 0.1, 0.9, 1)})
	}
	return c
}

// withKeys declares k, or k and k2, unique if they happen to be. Unlike id, they have nulls, which may repeat.
func (g *generator) withKeys(t *table) *plan.Table {
	width := 1 + g.IntN(2)
	for i, a := range t.rows {
		for _, b := range t.rows[:i] {
			if !slices.ContainsFunc(a.row[:width], value.isNull) && compareKeys(a.row[:width], b.row[:width], make(layout.Ordering, width)) == 0 {
				return t.Table
			}
		}
	}
	return must(t.WithUnique(t.Columns()[:width]...))
}

// checkEstimates requires a number for every node, whatever the statistics.
func checkEstimates(physical plan.Node, workers int) error {
	estimates := distribution.Estimate(physical, workers)
	for node := range plan.Walk(physical) {
		for _, v := range []distribution.Volume{estimates.Output(node), estimates.MovedBy(node)} {
			if !(v.Rows >= 0 && v.Bytes >= 0) || math.IsInf(v.Rows+v.Bytes, 1) {
				return fmt.Errorf("%v is estimated at %v", node, v)
			}
		}
	}
	return nil
}
