package summary

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	mostFrequent = 32
	mostBuckets  = 64
)

// A run is the rows of a sample that have one value.
type run struct{ row, count int }

// describe adds frequent values and a histogram from a sample, and the distinct count if that is the whole column.
func describe(ctx context.Context, out *plan.ColumnStatistics, sampled arrow.Array, whole bool) error {
	if arrow.IsNested(sampled.DataType().ID()) || sampled.NullN() == sampled.Len() {
		return nil
	}
	order, err := keys.Sort(ctx, sampled.Len(), []arrow.Array{sampled}, []keys.Order{{}})
	if err != nil {
		return err
	}
	compare, err := keys.NewColumnComparator(sampled, sampled, keys.Order{})
	if err != nil {
		return err
	}
	order = order[:sampled.Len()-sampled.NullN()] // nulls sort last
	var runs []run
	for _, row := range order {
		if len(runs) == 0 || compare(int(row), runs[len(runs)-1].row) != 0 {
			runs = append(runs, run{row: int(row)})
		}
		runs[len(runs)-1].count++
	}
	if whole {
		out.Distinct = int64(len(runs))
	}
	// Among many values, only those count that are more common than chance would make any.
	if mean := float64(len(order)) / float64(out.Distinct); out.Distinct > mostFrequent {
		runs = slices.DeleteFunc(runs, func(r run) bool { return float64(r.count) < 2*mean+4*math.Sqrt(mean)+4 })
	}
	slices.SortStableFunc(runs, func(a, b run) int { return b.count - a.count })
	for _, r := range runs[:min(len(runs), mostFrequent)] {
		out.Frequent = append(out.Frequent, plan.FrequentValue{Value: eval.ValueAt(sampled, r.row), Share: float64(r.count) / float64(len(order))})
	}

	isNaN := func(v layout.Value) bool { return v.Kind() == layout.KindFloat && math.IsNaN(v.Float()) }
	for len(order) > 0 && isNaN(eval.ValueAt(sampled, int(order[len(order)-1]))) {
		order = order[:len(order)-1]
	}
	if buckets := min(len(order)-1, mostBuckets); buckets > 0 {
		for i := range buckets + 1 {
			out.Histogram = append(out.Histogram, eval.ValueAt(sampled, int(order[i*(len(order)-1)/buckets])))
		}
		if out.Histogram[0] = out.Min; !isNaN(out.Max) {
			out.Histogram[buckets] = out.Max
		}
	}
	return nil
}
