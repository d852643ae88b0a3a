package files

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var _ exec.LayoutChecker = (*Source)(nil)

// CheckLayout implements [exec.LayoutChecker]. It reads only the files whose statistics leave a claim open,
// and only once: later calls just see that no file has changed. Its error names the file.
func (s *Source) CheckLayout(ctx context.Context, table *plan.Table) error {
	if err := s.serves(table); err != nil {
		return err
	}
	for _, f := range s.dataset.files {
		if f.listing != nil {
			continue // it may never be read
		}
		if err := f.object.Unchanged(); err != nil {
			return f.blame(err)
		}
	}
	if s.checked.Load() == table {
		return nil
	}
	claims, err := check.Table(table)
	if err != nil {
		return err
	}
	err = inParallel(ctx, len(s.partitions), func(p int) error {
		if !slices.ContainsFunc(s.partitions[p], func(at span) bool { return !s.statisticsProve(table, p, at) }) {
			return nil
		}
		rows, err := claims.Partition(memory.DefaultAllocator, p)
		for _, at := range s.partitions[p] {
			if err == nil && !s.statisticsProve(table, p, at) {
				err = visitRows(ctx, table, at, claims.Columns(), rows.Check)
			}
		}
		return err
	})
	if err == nil {
		s.checked.Store(table)
	}
	return err
}

// Checked reports whether a table's layout and order are known to hold, from statistics or from an earlier check.
func (s *Source) Checked(table *plan.Table) bool {
	if s.checked.Load() == table || s.serves(table) != nil {
		return s.checked.Load() == table
	}
	for p, spans := range s.partitions {
		if slices.ContainsFunc(spans, func(at span) bool { return !s.statisticsProve(table, p, at) }) {
			return false
		}
	}
	return true
}

// statisticsProve reports whether a span is known to keep every claim without being read.
// Metadata says nothing of order, and of no hash but Iceberg's.
func (s *Source) statisticsProve(table *plan.Table, partition int, at span) bool {
	if len(table.Order()) > 0 {
		return false
	}
	for c := range table.Columns() {
		for block := at.from; block < at.to && !table.Schema().Field(c).Nullable; block++ {
			if !at.file.stats(block, c).NoNulls {
				return false
			}
		}
	}
	if p := table.Partitioning(); p.Layout == s.proven.Layout && slices.Equal(p.Keys, s.proven.Keys) {
		return true
	}
	product, _ := table.Partitioning().Layout.(*layout.Product)
	for i, field := range table.Partitioning().Fields() {
		along := partition
		if product != nil {
			along = product.Coordinate(partition, i)
		}
		if !provesPlace(table, field, along, at) {
			return false
		}
	}
	return true
}

func provesPlace(table *plan.Table, p plan.Partitioning, partition int, at span) bool {
	if r, ok := p.Layout.(*layout.Range); ok {
		k := keyedBy(table, p.SortKeys())
		extent, _ := k.statedExtent(at)
		return k.fits(extent, r, partition)
	}
	if len(p.Keys) == 0 || p.Layout.Partitions() == 1 {
		return true
	}
	bucket, known := at.file.statedBucket(table, p)
	return known && bucket == partition
}
