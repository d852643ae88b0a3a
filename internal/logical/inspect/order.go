package inspect

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// MaySpanPartitions reports whether the order within partitions may also hold from one to the next, and so stand for a sort.
func MaySpanPartitions(n plan.Node, known plan.Properties) bool {
	occupied := plan.Partitions(n) - slice.CountTrue(known.Empty)
	sorted, _ := plan.SplitSortKeys(known.Order)
	columns := plan.ColumnsOf(sorted...)
	return occupied <= 1 || slices.ContainsFunc(known.Partitionings, func(p plan.Partitioning) bool {
		return p.SortKeys() != nil && slices.ContainsFunc(plan.ColumnsOf(p.Keys...), func(c *plan.Column) bool { return slices.Contains(columns, c) })
	})
}
