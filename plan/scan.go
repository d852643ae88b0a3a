package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Scan reads a table. It has the table's partitions; pruned ones keep their ids and are empty.
type Scan struct {
	base
	table    *Table
	alias    string
	all      []*Column // by position in the table
	ordinals []int
	filter   Expr
	pruned   []bool
}

// NewScan returns a scan with new columns, qualified by alias or, if that is empty, by the table's name.
func NewScan(table *Table, alias string) *Scan {
	if alias == "" {
		alias = table.name
	}
	columns := make([]Column, len(table.columns))
	s := &Scan{table: table, alias: alias, all: make([]*Column, len(columns)), ordinals: slice.Indices[int](len(columns))}
	for i, c := range table.columns {
		columns[i], s.all[i] = Column{alias, c.name, c.typ}, &columns[i]
	}
	s.base = base{columns: s.all, partitions: table.partitioning.Layout.Partitions()}
	return s
}

// Table returns the table that is read.
func (s *Scan) Table() *Table { return s.table }

// Alias returns the qualifier of the scan's columns.
func (s *Scan) Alias() string { return s.alias }

// Column returns the output column with exactly this name, or nil.
func (s *Scan) Column(name string) *Column { return named(s.columns, name) }

// TableColumns returns the scan's column for each of the table's, whether or not it is read.
func (s *Scan) TableColumns() []*Column { return s.all }

// Ordinals returns the position in the table of each output column.
func (s *Scan) Ordinals() []int { return s.ordinals }

// Filter returns nil, or the condition on the table's own columns by which the source may skip rows.
// A [Filter] above the scan still applies it.
func (s *Scan) Filter() Expr { return s.filter }

// Reads reports whether a partition is read, rather than pruned.
func (s *Scan) Reads(partition int) bool { return s.pruned == nil || !s.pruned[partition] }

// PartitionsRead counts the partitions that are not pruned.
func (s *Scan) PartitionsRead() int {
	read := 0
	for p := range s.partitions {
		if s.Reads(p) {
			read++
		}
	}
	return read
}

// WithColumns returns a scan that reads only the given ones of its [Scan.TableColumns].
func (s Scan) WithColumns(columns ...*Column) (*Scan, error) {
	all, twice := scopeOf(s.all), scopeOf(columns).repeated()
	s.columns, s.ordinals = slices.Clone(columns), make([]int, len(columns))
	for i, c := range columns {
		if s.ordinals[i] = all.find(c); s.ordinals[i] < 0 || c == twice {
			return nil, fmt.Errorf("the scan of %s has no column %v to read, or would read it twice", quoteName(s.table.name), c)
		}
	}
	return &s, nil
}

// WithFilter returns a scan that may skip rows for which a condition on its columns is not true,
// and that does not read the partitions marked in pruned. Either may be nil.
func (s Scan) WithFilter(condition Expr, pruned []bool) (_ *Scan, err error) {
	if pruned != nil && len(pruned) != s.partitions {
		return nil, fmt.Errorf("table %s has %s, not %d", quoteName(s.table.name), text.Count(s.partitions, "partition"), len(pruned))
	}
	if s.filter, s.pruned = nil, slices.Clone(pruned); condition == nil {
		return &s, nil
	}
	all := scopeOf(s.all)
	if err := all.check("a scan's filter", condition); err != nil {
		return nil, err
	}
	s.filter, err = RewriteExpr(condition, func(part Expr) (Expr, error) {
		if c, ok := part.(*Column); ok {
			return s.table.columns[all.find(c)], nil
		}
		return part, nil
	})
	return &s, err
}

// WithTable returns a scan with the same columns, of a table that the With methods made from this scan's own.
// No partition of it is pruned.
func (s Scan) WithTable(table *Table) (*Scan, error) {
	if table == nil || !slices.Equal(table.columns, s.table.columns) {
		return nil, errors.New("a scan can be moved only to a table that has the very same columns")
	}
	s.table, s.partitions, s.pruned = table, table.partitioning.Layout.Partitions(), nil
	return &s, nil
}

// WithInputs implements [Node].
func (s *Scan) WithInputs(inputs ...Node) (Node, error) { return leaf(s, inputs) }

func (s *Scan) String() string {
	text := "Scan " + quoteName(s.table.name)
	if s.alias != s.table.name {
		text += " as " + quoteName(s.alias)
	}
	if len(s.columns) < len(s.all) {
		text += " [" + joinFunc(s.columns, func(c *Column) string { return quoteName(c.name) }) + "]"
	}
	if p := s.table.partitioning; s.partitions > 1 {
		text += " " + p.spell(true)
	}
	if s.table.replicated {
		text += " replicated"
	}
	if len(s.table.order) > 0 {
		text += " sorted by (" + joinFunc(s.table.order, func(k SortKey) string { return k.spell(true) }) + ")"
	}
	if read := s.PartitionsRead(); read < s.partitions {
		text += fmt.Sprintf(", reads %d of %d", read, s.partitions)
	}
	return text
}

// Empty has columns and no rows, in one partition.
type Empty struct{ base }

// NewEmpty returns a node with no rows.
func NewEmpty(columns ...*Column) *Empty {
	return &Empty{base{columns: slices.Clone(columns), partitions: 1}}
}

// WithInputs implements [Node].
func (e *Empty) WithInputs(inputs ...Node) (Node, error) { return leaf(e, inputs) }

func (e *Empty) String() string { return "Empty [" + join(e.columns) + "]" }

func leaf(n Node, inputs []Node) (Node, error) {
	if len(inputs) > 0 {
		return nil, fmt.Errorf("the node takes no input, and was given %d", len(inputs))
	}
	return n, nil
}
