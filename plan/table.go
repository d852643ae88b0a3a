package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/layout"
)

// Source supplies a table's rows. Open may be called from several goroutines at once.
type Source interface {
	// Open reads one partition. The caller releases the reader. Its columns may have any types
	// whose [CanonicalType] is that of the table's.
	Open(ctx context.Context, request ScanRequest) (array.RecordReader, error)
}

// ScanRequest says what to read from a [Source].
type ScanRequest struct {
	Table     *Table
	Partition int
	// Columns are positions in the table, in the order wanted. With none, batches only carry a row count.
	Columns []int
	// Filter is nil, or a condition on the table's columns. The source may leave out rows for which it is not true.
	Filter    Expr
	Allocator memory.Allocator
}

// Table describes stored rows: their columns, where they are, and how to read them.
// It is immutable: each With method returns a copy that has the same columns.
type Table struct {
	name         string
	schema       *arrow.Schema
	columns      []*Column
	partitioning Partitioning
	order        []SortKey
	unique       [][]*Column
	rows         int64
	statistics   *Statistics // nil unless they were given
	source       Source
	replicated   bool
}

// NewTable returns a table in a single partition, with no source and no row estimate. Its columns take the
// canonical forms of the schema's types. A field that is not Nullable is checked when the table is read.
func NewTable(name string, schema *arrow.Schema) (*Table, error) {
	if schema == nil {
		return nil, fmt.Errorf("table %s has no schema", quoteName(name))
	}
	t := &Table{name: name, partitioning: Partitioning{Layout: layout.Single{}}, rows: -1}
	fields := schema.Fields()
	for i, f := range fields {
		if len(schema.FieldIndices(f.Name)) > 1 {
			return nil, fmt.Errorf("table %s has two columns named %s", quoteName(name), quoteName(f.Name))
		}
		canonical, err := CanonicalType(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", quoteName(f.Name), err)
		}
		fields[i] = arrow.Field{Name: f.Name, Type: canonical, Nullable: f.Nullable}
		t.columns = append(t.columns, NewColumn("", f.Name, canonical))
	}
	t.schema = arrow.NewSchema(fields, nil)
	return t, nil
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// Schema returns the table's fields, in their canonical types.
func (t *Table) Schema() *arrow.Schema { return t.schema }

// Columns returns the columns in which the table's partitioning and order are written. Each [Scan] has its own.
func (t *Table) Columns() []*Column { return t.columns }

// Column returns the column with exactly this name, or nil.
func (t *Table) Column(name string) *Column { return named(t.columns, name) }

// Partitioning returns how the rows are laid out.
func (t *Table) Partitioning() Partitioning { return t.partitioning }

// Order returns the order of the rows within each partition, if they have one.
func (t *Table) Order() []SortKey { return t.order }

// UniqueKeys returns the keys that [Table.WithUnique] declared.
func (t *Table) UniqueKeys() [][]*Column { return t.unique }

// Rows returns the estimated number of rows, if there is an estimate. No result depends on it.
func (t *Table) Rows() (int64, bool) { return max(t.rows, 0), t.rows >= 0 }

// Source returns where the rows come from. A table with none can be planned over, but not read.
func (t *Table) Source() Source { return t.source }

// Replicated reports whether every worker has a copy of the whole table.
func (t *Table) Replicated() bool { return t.replicated }

// WithReplicated declares that every worker can read the whole table where it is. Its rows still count once.
// Broadcasting them moves nothing, so a join may do that whatever their number, and each task scans its own copy.
func (t Table) WithReplicated(replicated bool) *Table {
	t.replicated = replicated
	return &t
}

// WithName returns the table under another name.
func (t Table) WithName(name string) *Table {
	t.name = name
	return &t
}

// WithPartitioning declares how the rows are laid out.
func (t Table) WithPartitioning(p Partitioning) (*Table, error) {
	p, err := p.checked()
	if err != nil {
		return nil, err
	}
	if layout.IsDeferred(p.Layout) {
		return nil, errors.New("a table's range layout needs split points: only repartition can sample them")
	}
	t.partitioning = p
	return &t, scopeOf(t.columns).check("the layout", p.Keys...)
}

// WithOrder declares the order of the rows within each partition.
func (t Table) WithOrder(keys ...SortKey) (*Table, error) {
	t.order = slices.Clone(keys)
	return &t, scopeOf(t.columns).check("sorted by", sortExprs(keys)...)
}

// WithUnique declares one more key: no two rows are equal in all of these columns. As in SQL, a row with a null
// in the key equals no other. Rewrites rely on a key, as they do on the layout.
func (t Table) WithUnique(key ...*Column) (*Table, error) {
	if len(key) == 0 || scopeOf(key).repeated() != nil {
		return nil, errors.New("a unique key needs at least one column, and none twice")
	}
	for _, c := range key {
		if err := scopeOf(t.columns).check("a unique key", c); err != nil {
			return nil, err
		}
	}
	t.unique = append(slices.Clip(t.unique), slices.Clone(key))
	return &t, nil
}

// WithRows sets the row estimate. A negative one means unknown.
func (t Table) WithRows(rows int64) *Table {
	t.rows = rows
	return &t
}

// WithSource sets where the rows come from.
func (t Table) WithSource(source Source) *Table {
	t.source = source
	return &t
}

func named(columns []*Column, name string) *Column {
	if i := slices.IndexFunc(columns, func(c *Column) bool { return c.name == name }); i >= 0 {
		return columns[i]
	}
	return nil
}
