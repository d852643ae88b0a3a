package oracle

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/plan"
)

// written stores a node's rows, under names that differ.
func written(node plan.Node) (plan.Node, error) {
	projections := make([]plan.Projection, len(node.Columns()))
	for i, c := range node.Columns() {
		projections[i] = plan.As(c, fmt.Sprintf("c%d", i))
	}
	renamed, err := plan.NewProject(node, projections...)
	if err != nil {
		return nil, err
	}
	return plan.NewWrite(renamed, "nowhere", false)
}

// sink keeps in memory what a plan writes.
type sink struct {
	write      *plan.Write
	partitions [][]row
}

// Begin implements exec.Sink.
func (s *sink) Begin(_ context.Context, write *plan.Write) (exec.Transaction, error) {
	s.write, s.partitions = write, make([][]row, plan.Partitions(write))
	return s, nil
}

// WritePartition implements exec.Transaction.
func (s *sink) WritePartition(_ context.Context, partition int, rows array.RecordReader) (err error) {
	s.partitions[partition], err = readAll(rows)
	return err
}

// Abort implements exec.Transaction.
func (s *sink) Abort() { s.partitions = nil }

// Commit refuses rows that break the layout or order recorded with them, which later queries would trust.
func (s *sink) Commit(context.Context) error {
	claimed := s.write.Partitioning()
	return attempt(func() {
		for partition, rows := range s.partitions {
			stored := &relation{node: s.write.Input(), rows: mapped(rows, unplaced)}
			misplaced := func(p int) bool { return p != partition && p != unknownPartition }
			rejectIf(slices.ContainsFunc(place(claimed.Layout, claimed.Keys, stored.evaluate(claimed.Keys)), misplaced),
				fmt.Errorf("partition %d breaks the recorded layout: %s", partition, listed(rows)))
			exprs, ordering := plan.SplitSortKeys(s.write.Order())
			rejectIf(!slices.IsSortedFunc(stored.evaluate(exprs), func(a, b row) int { return compareKeys(a, b, ordering) }),
				fmt.Errorf("partition %d breaks the recorded order: %s", partition, listed(rows)))
		}
	})
}
