package dsl

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// InlineTable declares a table that reads no files.
type InlineTable struct {
	place
	// Table has its layout, order, keys and any declared statistics, and no source.
	Table *plan.Table
	// Values holds the rows as they were written, in Go's memory. It is nil for a table with no data.
	Values arrow.RecordBatch
}

// FileTable declares a table of files. Its columns may be known only once they are opened.
type FileTable struct {
	place
	Name string
	// Schema is nil if no columns were listed.
	Schema *arrow.Schema
	// Paths has one path for the whole table or, with PerPartition, one for each partition.
	Paths        []string
	PerPartition bool
	Options      []*Set
	// Rows is the declared row estimate, or negative.
	Rows int64

	clauses clauseSyntax
	catalog Catalog
}

// Arrangement is what a table's clauses say of where its rows are.
type Arrangement struct {
	// Partitioning has no Layout if there is no such clause, or if DeriveRange is set.
	Partitioning plan.Partitioning
	// DeriveRange holds the keys of a range layout whose split points are to come from the files.
	DeriveRange []plan.SortKey
	Order       []plan.SortKey
}

// Arrange binds the "partitioned by" and "sorted by" clauses to the table's columns.
func (t *FileTable) Arrange(columns []*plan.Column) (Arrangement, error) {
	b := newConstantBinder(t.catalog)
	arrangement, err := b.arrange(b.scopeOf(columns), t.clauses, true)
	return arrangement, t.Wrap(err)
}

func (b *binder) arrange(s *scope, clauses clauseSyntax, hasFiles bool) (a Arrangement, err error) {
	switch l := clauses.Layout; {
	case l == nil:
	case hasFiles && l.Times == nil && l.Range != nil && !l.Range.HasSplits && l.Range.Into == nil:
		a.DeriveRange, err = s.sortKeys(l.Range.Keys)
	default:
		if err = refuseSampled(&l.fieldSyntax); err == nil {
			a.Partitioning, err = s.partitioning(l)
		}
	}
	if err == nil {
		a.Order, err = s.sortKeys(clauses.Order)
	}
	return a, err
}

func (b *binder) table(here place, t *tableSyntax) (Statement, error) {
	clauses, err := mergeClauses(t.Clauses)
	if err != nil {
		return nil, err
	}
	schema, err := schemaOf(t.Columns)
	if err != nil {
		return nil, err
	}
	rows := int64(-1)
	if clauses.Rows != nil {
		rows = clauses.Rows.value
	}
	if clauses.From == nil {
		if schema == nil {
			return nil, errorAt(t.Name.at, "table %s has no columns; expected a list such as (k int64), or from 'PATH'", text.Quote(t.Name.text))
		}
		table, err := plan.NewTable(t.Name.text, schema)
		if err != nil {
			return nil, err
		}
		return b.inlineTable(here, table.WithRows(rows), clauses)
	}
	files := &FileTable{place: here, Name: t.Name.text, Schema: schema, Rows: rows, clauses: clauses, catalog: b.catalog}
	paths := clauses.From.PerPartition
	if files.PerPartition = paths != nil; !files.PerPartition {
		paths = []*path{clauses.From.All}
	}
	files.Paths = slice.Map(paths, func(p *path) string { return b.catalog.resolve(*p) })
	for _, option := range clauses.Options {
		files.Options = append(files.Options, newSet(here.source, option))
	}
	return files, nil
}

func (b *binder) inlineTable(here place, table *plan.Table, clauses clauseSyntax) (Statement, error) {
	if clauses.Options != nil {
		return nil, errorAt(clauses.Options[0].Name.at, "options are for a table of files; expected from 'PATH'")
	}
	arrangement, err := b.arrange(b.scopeOf(table.Columns()), clauses, false)
	if err == nil && clauses.Layout != nil {
		table, err = table.WithPartitioning(arrangement.Partitioning)
	}
	if err == nil && clauses.Order != nil {
		table, err = table.WithOrder(arrangement.Order...)
	}
	if err == nil {
		table, err = b.annotate(table, clauses)
	}
	declared := &InlineTable{place: here, Table: table}
	if err == nil && clauses.Values != nil {
		declared.Values, err = b.values(table.Schema(), clauses.Values.rows)
	}
	return declared, err
}

// mergeClauses gathers the clauses, which come in any order, into one.
func mergeClauses(clauses []*clauseSyntax) (all clauseSyntax, err error) {
	seen := map[string]bool{}
	for _, c := range clauses {
		var kind string
		switch {
		case c.Unique != nil:
			all.keys = append(all.keys, c.Unique)
			continue
		case c.Statistics != nil:
			kind, all.Statistics = "statistics", c.Statistics
		case c.Replicated:
			kind, all.Replicated = "replicated", true
		case c.From != nil:
			kind, all.From = "from", c.From
		case c.Values != nil:
			kind, all.Values = "values", c.Values
		case c.Layout != nil:
			kind, all.Layout = "partitioned by", c.Layout
		case c.Order != nil:
			kind, all.Order = "sorted by", c.Order
		case c.Rows != nil:
			kind, all.Rows = "rows", c.Rows
		default:
			kind, all.Options = "with", c.Options
		}
		if seen[kind] {
			return all, errorAt(c.Pos.Offset, "the table has a second %q clause; expected one", kind)
		}
		if seen[kind] = true; all.From != nil && all.Values != nil {
			return all, errorAt(c.Pos.Offset, `the table has both "from" and "values"; expected one source of rows`)
		}
	}
	return all, nil
}

func schemaOf(columns []*columnSyntax) (*arrow.Schema, error) {
	if columns == nil {
		return nil, nil
	}
	fields := make([]arrow.Field, len(columns))
	seen := map[string]bool{}
	for i, c := range columns {
		if seen[c.Name.text] {
			return nil, errorAt(c.Name.at, "the table has two columns named %s", text.Quote(c.Name.text))
		}
		seen[c.Name.text] = true
		fields[i] = arrow.Field{Name: c.Name.text, Type: c.Type.dataType, Nullable: !c.NotNull}
	}
	return arrow.NewSchema(fields, nil), nil
}
