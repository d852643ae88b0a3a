package interp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func isS3(path string) bool { return strings.HasPrefix(path, "s3://") }

// A deferredTable is in S3 and declares its columns, so it can be planned, and run on Spark, with no access from here.
// It is opened when a statement first needs that.
type deferredTable struct {
	statement *dsl.FileTable
	opened    *plan.Table
}

// declareInS3 opens a table at once if its statement does not say all that Spark would need.
func (s *Session) declareInS3(ctx context.Context, statement *dsl.FileTable) error {
	if s.declareOnCluster(statement) != nil {
		return s.declareOpened(ctx, statement)
	}
	s.deferred[s.catalog.Tables[len(s.catalog.Tables)-1].Source()] = &deferredTable{statement: statement}
	return nil
}

// opened returns the table that a statement should use. runs says whether the statement reads rows.
// A single path may be a lake table, whose metadata gives its files and its layout, so it is opened whenever that can be done.
func (s *Session) opened(ctx context.Context, table *plan.Table, runs bool) (*plan.Table, error) {
	d := s.deferredOf(table)
	if d == nil {
		return table, nil
	}
	if needed := runs && !s.onSpark(); d.opened == nil && (needed || !d.statement.PerPartition && (runs || !s.onSpark())) {
		s.nowDoing(activity{doing: "opening files"})
		opened, err := s.openTable(ctx, d.statement)
		if errors.Is(err, files.ErrNoS3Keys) && !needed {
			return table, nil
		} else if err != nil {
			return nil, err
		}
		s.warnOf(opened)
		if d.opened = opened; d.statement.Rows >= 0 {
			d.opened = opened.WithRows(d.statement.Rows)
		}
		if i := slices.Index(s.catalog.Tables, table); i >= 0 {
			s.catalog.Tables[i] = d.opened
			delete(s.urls, table.Name())
		}
	}
	if d.opened == nil {
		return table, nil
	}
	return d.opened, nil
}

func (s *Session) deferredOf(table *plan.Table) *deferredTable {
	for source, d := range s.deferred { // a planner's own source may not be a map key
		if source == table.Source() {
			return d
		}
	}
	return nil
}

// overOpened returns a logical plan that scans the opened tables, with the same columns.
func (s *Session) overOpened(ctx context.Context, node plan.Node, runs bool) (_ plan.Node, err error) {
	if len(s.deferred) == 0 {
		return node, nil
	}
	if scan, ok := node.(*plan.Scan); ok {
		table, err := s.opened(ctx, scan.Table(), runs)
		if err != nil || table == scan.Table() {
			return scan, err
		}
		again, same := plan.NewScan(table, scan.Alias()), plan.Keep(scan.Columns()...)
		for i, ordinal := range scan.Ordinals() {
			same[i].Expr = again.TableColumns()[ordinal]
		}
		return plan.NewProject(again, same...)
	}
	inputs := slices.Clone(node.Inputs())
	for i := range inputs {
		if inputs[i], err = s.overOpened(ctx, inputs[i], runs); err != nil {
			return nil, err
		}
	}
	if slices.Equal(inputs, node.Inputs()) {
		return node, nil
	}
	return node.WithInputs(inputs...)
}

// openDeferred makes a statement use the tables that it has to open.
func (s *Session) openDeferred(ctx context.Context, statement dsl.Statement) (err error) {
	switch statement := statement.(type) {
	case *dsl.Query:
		statement.Plan, err = s.overOpened(ctx, statement.Plan, true)
	case *dsl.Explain:
		statement.Plan, err = s.overOpened(ctx, statement.Plan, statement.Mode == "analyze")
	case *dsl.Analyze:
		if statement.Table != nil {
			statement.Table, err = s.opened(ctx, statement.Table, true)
		}
	}
	return err
}
