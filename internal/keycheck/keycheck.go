// Package keycheck tests a table's unique keys by a query, so that any engine can, within its own memory limit.
package keycheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Check returns an error that names a repeated value, if one of the table's keys has any. run starts a physical plan.
func Check(ctx context.Context, table *plan.Table, options distribution.Options, run func(plan.Node) (array.RecordReader, error)) error {
	for _, key := range table.UniqueKeys() {
		query, err := repeats(table, key)
		if err == nil {
			query, err = distribution.Enforce(ctx, query, options)
		}
		if err != nil {
			return err
		}
		rows, err := run(query)
		if err != nil {
			return err
		}
		err = firstRepeat(table, key, rows)
		if rows.Release(); err != nil {
			return err
		}
	}
	return nil
}

// repeats returns a plan of one value of the key that is in several rows, and their count. No rule sees it, as a rule would trust the key.
func repeats(table *plan.Table, key []*plan.Column) (plan.Node, error) {
	scan := plan.NewScan(table, "")
	var columns []*plan.Column
	for _, c := range key {
		columns = append(columns, scan.TableColumns()[slices.Index(table.Columns(), c)])
	}
	scan, scanErr := scan.WithColumns(columns...)
	count, countErr := plan.NewMeasure("rows", plan.Count)
	if err := errors.Join(scanErr, countErr); err != nil {
		return nil, err
	}
	groups, err := plan.NewAggregate(scan, plan.Keep(columns...), count)
	if err != nil {
		return nil, err
	}
	repeated, err := plan.NewCall(plan.OpGreater, count.Column, plan.LiteralOf(layout.Int(1)))
	for _, c := range columns {
		var test plan.Expr
		if err == nil {
			test, err = plan.NewCall(plan.OpIsNull, c)
		}
		if err == nil {
			test, err = plan.NewCall(plan.OpNot, test)
		}
		if err == nil {
			repeated, err = plan.And(repeated, test)
		}
	}
	if err != nil {
		return nil, err
	}
	found, err := plan.NewFilter(plan.NewHashAggregate(groups), repeated)
	if err != nil {
		return nil, err
	}
	return plan.NewLimit(found, 1, 0)
}

func firstRepeat(table *plan.Table, key []*plan.Column, rows array.RecordReader) error {
	for rows.Next() {
		if batch := rows.RecordBatch(); batch.NumRows() > 0 {
			names, values := make([]string, len(key)), make([]string, len(key))
			for i, c := range key {
				names[i], values[i] = c.String(), text.Shorten(eval.Text(batch.Column(i), 0), 80)
			}
			return fmt.Errorf("table %s: (%s) is declared unique, but %s rows have (%s)",
				table.Name(), strings.Join(names, ", "), eval.Text(batch.Column(len(key)), 0), strings.Join(values, ", "))
		}
	}
	return rows.Err()
}
