package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *stage) wireScan(scan *plan.Scan) error {
	q, table, schema := s.query, scan.Table(), plan.Schema(scan)
	if table.Source() == nil {
		return fmt.Errorf("table %s has no data: a plan over it can be explained, but not run", table.Name())
	}
	if !slices.Contains(q.tables, table) {
		q.tables = append(q.tables, table)
	}
	s.beginSifting(scan)
	s.open = func(ctx context.Context, p int) (stream.Stream, error) {
		if !scan.Reads(p) {
			return stream.Of(), nil
		}
		request := plan.ScanRequest{Table: table, Partition: p, Columns: scan.Ordinals(), Filter: scan.Filter()}
		if narrowed := s.sifting.narrowed[p]; narrowed != nil {
			var err error
			if request.Filter, err = plan.And(append(narrowed, request.Filter)...); err != nil {
				return nil, err
			}
		}
		if len(s.sifting.tests[p]) == 0 {
			return q.read(ctx, request, schema)
		}
		reader, err := q.openTable(ctx, request)
		if err != nil {
			return nil, err
		}
		if deferrer, ok := reader.(sieve.Deferrer); ok {
			return s.sift(deferrer.Deferred(func(err error) error { return inTable(table, err) }), p), nil
		}
		return s.sift(sieve.Decoded(q.converted(reader, table, schema), q.Allocator), p), nil
	}
	return nil
}

// read opens one partition of a table, in the types of schema.
func (q *query) read(ctx context.Context, request plan.ScanRequest, schema *arrow.Schema) (stream.Stream, error) {
	reader, err := q.openTable(ctx, request)
	if err != nil {
		return nil, err
	}
	return q.converted(reader, request.Table, schema), nil
}

func (q *query) openTable(ctx context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	request.Allocator = q.Allocator
	reader, err := request.Table.Source().Open(ctx, request)
	return reader, inTable(request.Table, err)
}

func (q *query) converted(reader array.RecordReader, table *plan.Table, schema *arrow.Schema) stream.Stream {
	return stream.Map(stream.FromReader(reader), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		converted, err := column.ConvertBatch(q.Allocator, batch, schema)
		return converted, inTable(table, err)
	})
}

func inTable(table *plan.Table, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", table.Name(), err)
}

// checkTables checks each scanned table whole. The plan trusts its layout to prune partitions and to
// leave out exchanges, so a misplaced row matters even where, and in columns that, no scan reads.
func (q *query) checkTables() error {
	if q.CheckLayouts == CheckOff {
		return nil
	}
	for _, table := range q.tables {
		var err error
		switch source := table.Source().(type) {
		case LayoutChecker:
			err = inTable(table, source.CheckLayout(q.ctx, table))
		case *memorySource:
			if !source.holds(table) {
				err = q.checkByReading(table)
			}
		default:
			err = q.checkByReading(table)
		}
		if err == nil && !q.trustKeys {
			err = checkKeys(q.ctx, table, q.Options)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *query) checkByReading(table *plan.Table) error {
	checker, err := check.Table(table)
	if err != nil || checker.Trivial() {
		return inTable(table, err)
	}
	return q.eachPartition("Scan", table.Partitioning().Layout.Partitions(), func(ctx context.Context, p int) error {
		claims, err := checker.Partition(q.Allocator, p)
		if err != nil {
			return inTable(table, err)
		}
		rows, err := q.read(ctx, plan.ScanRequest{Table: table, Partition: p, Columns: checker.Columns()}, checker.Schema())
		if err != nil {
			return err
		}
		defer rows.Close()
		return stream.Each(ctx, rows, func(batch arrow.RecordBatch) error { return inTable(table, claims.Check(batch)) })
	})
}
