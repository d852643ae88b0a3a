package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// SentID is the column of a view of sent rows that holds each row's partition.
const SentID = "p"

// SentColumn names a table's column in a view of sent rows.
func SentColumn(ordinal int) string { return fmt.Sprintf("c%d", ordinal) }

// Storage says where a table's rows are.
type Storage struct {
	// Files returns the Parquet files of some partitions, with some of their columns. It may leave out files in which
	// the filter cannot be true. It is nil for a table whose rows are sent.
	Files func(parts, ordinals []int, filter plan.Expr) ([]FileGroup, error)
	// Inseparable is set if the paths do not give each partition on its own.
	Inseparable bool
}

// FileGroup is files that hold some columns alike. A field with no Type is not stored, and has the same one of Values in every row.
type FileGroup struct {
	Paths  []string
	Fields []arrow.Field
	Values []layout.Value
}

// View is a temporary view of some of a table's paths, or of all of its sent rows.
type View struct {
	Name  string
	Table *plan.Table
	// Paths is nil for sent rows.
	Paths []string
	// Fields has, by their positions in the table, the columns that the query reads from the files.
	Fields []arrow.Field
	// Ordinals are the columns of a sent table that the query reads, ascending.
	Ordinals []int
	// Partitions are the ones of a sent table that the query reads, ascending.
	Partitions []int
}

type viewKey struct {
	table *plan.Table
	paths string
}

func (t *translator) empty(columns []*plan.Column) query {
	items := slice.Map(columns, func(c *plan.Column) string { return "CAST(NULL AS " + t.Type(c.Type()) + ") AS " + t.Column(c) })
	return query{where: []string{"false"}}.selecting(items...)
}

// scan also reads, withKeys, the columns of the table's layout and order.
func (t *translator) scan(scan *plan.Scan, r request, withKeys bool) query {
	table, storage := scan.Table(), t.storages[scan.Table()]
	columns := scan.Columns()
	if withKeys {
		keys := inspect.InScan(scan, slices.Concat(table.Partitioning().Keys, inspect.SortExprs(table.Order()))...)
		columns = plan.ColumnsOf(slices.Concat(inspect.AsExprs(columns), keys)...)
	}
	if !r.cut {
		r.parts = t.live(scan)
	}
	parts := slices.DeleteFunc(slices.Clone(r.parts), func(p int) bool { return !scan.Reads(p) })
	ordinals := slice.Map(columns, func(c *plan.Column) int { return slices.Index(scan.TableColumns(), c) })
	switch {
	case len(parts) == 0:
		return t.empty(columns)
	case storage.Files != nil:
		return t.scanFiles(scan, parts, columns, ordinals)
	}
	view := t.view(table, nil)
	view.Ordinals, view.Partitions = inserted(view.Ordinals, ordinals...), inserted(view.Partitions, parts...)
	q, items := query{from: view.Name}, make([]string, len(columns))
	for i, c := range columns {
		items[i] = SentColumn(ordinals[i]) + " AS " + t.Column(c)
	}
	if len(parts) < plan.Partitions(scan) {
		q.where = []string{dialect.Among(SentID, parts)}
	}
	return q.selecting(items...)
}

func (t *translator) scanFiles(scan *plan.Scan, parts []int, columns []*plan.Column, ordinals []int) query {
	groups, err := t.storages[scan.Table()].Files(parts, ordinals, scan.Filter())
	if t.Fail(err); len(groups) == 0 {
		return t.empty(columns)
	}
	queries := make([]query, len(groups))
	for g, group := range groups {
		view, items := t.view(scan.Table(), group.Paths), make([]string, len(columns))
		for i, c := range columns {
			if view.Fields[ordinals[i]] = group.Fields[i]; group.Fields[i].Type == nil {
				items[i] = t.Literal(group.Values[i], c.Type()) + " AS " + t.Column(c)
			} else {
				items[i] = t.Loaded(group.Fields[i], c.Type()) + " AS " + t.Column(c)
			}
		}
		queries[g] = query{from: view.Name}.selecting(items...)
	}
	return unionAll(queries)
}

func (t *translator) view(table *plan.Table, paths []string) *View {
	key := viewKey{table, strings.Join(paths, "\x00")}
	if t.views[key] == nil {
		t.views[key] = &View{Name: t.Fresh(table.Name()), Table: table, Paths: paths, Fields: make([]arrow.Field, len(table.Columns()))}
		t.program.Views = append(t.program.Views, t.views[key])
	}
	return t.views[key]
}

func inserted(set []int, members ...int) []int {
	set = append(set, members...)
	slices.Sort(set)
	return slices.Compact(set)
}
