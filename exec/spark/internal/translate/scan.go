package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// SentID is the column of a view of sent rows that holds each row's partition.
const SentID = "p"

// SentColumn names a table's column in a view of sent rows.
func SentColumn(ordinal int) string { return fmt.Sprintf("c%d", ordinal) }

// Storage says where a table's rows are.
type Storage struct {
	// Paths holds the Parquet paths of each partition. It is nil for a table whose rows are sent.
	Paths [][]string
	// Fields holds each column as the files have it. One that they do not all have alike has no type.
	Fields []arrow.Field
	// Inseparable is set if the paths do not give each partition on its own.
	Inseparable bool
}

// View is a temporary view of some of a table's paths, or of all of its sent rows.
type View struct {
	Name  string
	Table *plan.Table
	// Paths is nil for sent rows.
	Paths []string
	// Ordinals are the columns that the query reads, ascending.
	Ordinals []int
	// Partitions are the ones of a sent table that the query reads, ascending.
	Partitions []int
}

type viewKey struct {
	table *plan.Table
	paths string
}

func (t *translator) empty(columns []*plan.Column) query {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = "CAST(NULL AS " + t.Type(c.Type()) + ") AS " + t.Column(c)
	}
	return query{where: []string{"false"}}.selecting(items...)
}

// inScan rewrites expressions of a table's columns to those of a scan.
func (t *translator) inScan(scan *plan.Scan, exprs []plan.Expr) []plan.Expr {
	own := map[*plan.Column]plan.Expr{}
	for i, c := range scan.Table().Columns() {
		own[c] = scan.TableColumns()[i]
	}
	out := make([]plan.Expr, len(exprs))
	for i, e := range exprs {
		out[i], _ = plan.Substitute(e, own) // the types are the same
	}
	return out
}

// scan also reads, withKeys, the columns of the table's layout and order.
func (t *translator) scan(scan *plan.Scan, r request, withKeys bool) query {
	table, storage := scan.Table(), t.storages[scan.Table()]
	columns := slices.Clone(scan.Columns())
	if withKeys {
		ordered, _ := plan.SplitSortKeys(table.Order())
		for _, c := range plan.ColumnsOf(t.inScan(scan, slices.Concat(table.Partitioning().Keys, ordered))...) {
			if !slices.Contains(columns, c) {
				columns = append(columns, c)
			}
		}
	}
	if !r.cut {
		r.parts = t.live(scan)
	}
	parts := slices.DeleteFunc(slices.Clone(r.parts), func(p int) bool { return !scan.Reads(p) })
	paths := storage.pathsOf(parts)
	if len(parts) == 0 || storage.Paths != nil && len(paths) == 0 {
		return t.empty(columns)
	}

	view := t.view(table, paths)
	q, items := query{from: view.Name}, make([]string, len(columns))
	for i, c := range columns {
		ordinal := slices.Index(scan.TableColumns(), c)
		view.Ordinals = inserted(view.Ordinals, ordinal)
		if storage.Paths == nil {
			items[i] = SentColumn(ordinal) + " AS " + t.Column(c)
		} else {
			items[i] = t.Loaded(storage.Fields[ordinal], c.Type()) + " AS " + t.Column(c)
		}
	}
	if storage.Paths == nil {
		view.Partitions = inserted(view.Partitions, parts...)
		if len(parts) < plan.Partitions(scan) {
			q.where = []string{dialect.Among(SentID, parts)}
		}
	}
	return q.selecting(items...)
}

// pathsOf lists a file once, even if several partitions each hold a part of it.
func (s *Storage) pathsOf(parts []int) []string {
	if s.Paths == nil {
		return nil
	}
	var paths []string
	for _, p := range parts {
		paths = append(paths, s.Paths[p]...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (t *translator) view(table *plan.Table, paths []string) *View {
	key := viewKey{table, strings.Join(paths, "\x00")}
	if t.views[key] == nil {
		t.views[key] = &View{Name: t.Fresh(table.Name()), Table: table, Paths: paths}
		t.program.Views = append(t.program.Views, t.views[key])
	}
	return t.views[key]
}

func inserted(set []int, members ...int) []int {
	set = append(set, members...)
	slices.Sort(set)
	return slices.Compact(set)
}
