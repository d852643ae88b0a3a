package dsl

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Analyze asks that tables be read for their statistics.
type Analyze struct {
	place
	// Table is nil for every table that has data.
	Table *plan.Table
}

type analyzeSyntax struct {
	Table *name `parser:"'analyze' @@?"`
}

// statedSyntax is one column of the statistics clause.
type statedSyntax struct {
	Column  name            `parser:"@@"`
	Figures []*figureSyntax `parser:"'(' @@ (',' @@)* ')'"`
}

type figureSyntax struct {
	Name  settingName `parser:"@@ '='"`
	Value *expr       `parser:"@@"`
}

func (b *binder) analyze(here place, s *analyzeSyntax) (Statement, error) {
	if s.Table == nil {
		return &Analyze{place: here}, nil
	}
	table, let, err := b.lookUp(*s.Table)
	if let != nil {
		return nil, errorAt(s.Table.at, "%s is a let; expected a table to analyze", text.Quote(let.Name))
	}
	return &Analyze{here, table}, err
}

// analyzed returns the table that a let named, with the statistics that it has been given since.
func (c Catalog) analyzed(table *plan.Table) *plan.Table {
	for _, now := range c.current {
		if now.Schema() == table.Schema() && now.Name() == table.Name() && now.Partitioning().Layout == table.Partitioning().Layout &&
			reflect.ValueOf(now.Source()).Comparable() && now.Source() == table.Source() && now.Statistics().Sample != nil {
			return now
		}
	}
	return table
}

// Annotate returns the table of the opened files with its "unique", "replicated" and "statistics" clauses applied.
func (t *FileTable) Annotate(table *plan.Table) (*plan.Table, error) {
	table, err := newConstantBinder(t.catalog).annotate(table, t.clauses)
	return table, t.Wrap(err)
}

func (b *binder) annotate(table *plan.Table, clauses clauseSyntax) (_ *plan.Table, err error) {
	if clauses.Replicated {
		table = table.WithReplicated(true)
	}
	for _, names := range clauses.keys {
		key, err := slice.TryMap(names, func(n *name) (*plan.Column, error) { return columnOf(table, *n) })
		if err != nil {
			return nil, err
		}
		if table, err = table.WithUnique(key...); err != nil {
			return nil, locate(names[0].at, err)
		}
	}
	for _, stated := range clauses.Statistics {
		column, err := columnOf(table, stated.Column)
		if err != nil {
			return nil, err
		}
		all := table.Statistics()
		figures := all.Columns[column.Name()]
		if err := b.state(&figures, column, stated.Figures); err != nil {
			return nil, err
		}
		if all.Columns = maps.Clone(all.Columns); all.Columns == nil {
			all.Columns = map[string]plan.ColumnStatistics{}
		}
		all.Columns[column.Name()] = figures
		if table, err = table.WithStatistics(all); err != nil {
			return nil, locate(stated.Column.at, err)
		}
	}
	return table, nil
}

func columnOf(table *plan.Table, n name) (*plan.Column, error) {
	found := matching(n, table.Columns(), (*plan.Column).Name)
	if len(found) != 1 {
		return nil, errorAt(n.at, "unknown column %s%s", text.Quote(n.text), text.Hint(n.text, slice.Map(table.Columns(), (*plan.Column).Name)))
	}
	return found[0], nil
}

var figureNames = []string{"distinct", "min", "max", "nulls", "width", "frequent", "share"}

// state puts what is written over what the files' metadata says.
func (b *binder) state(c *plan.ColumnStatistics, column *plan.Column, figures []*figureSyntax) error {
	var frequent []plan.FrequentValue
	for i, f := range figures {
		name, t := strings.ToLower(f.Name.text), arrow.PrimitiveTypes.Float64
		beside := func(offset int, want string) bool {
			return i+offset >= 0 && i+offset < len(figures) && strings.EqualFold(figures[i+offset].Name.text, want)
		}
		switch {
		case !slices.Contains(figureNames, name):
			return errorAt(f.Name.at, "unknown statistic %s; expected %s", text.Quote(f.Name.text), text.Or(figureNames))
		case name == "frequent" && !beside(1, "share"), name == "share" && !beside(-1, "frequent"):
			return errorAt(f.Name.at, "a frequent value and its share go together; expected frequent = VALUE, share = SHARE")
		case name == "distinct":
			t = arrow.PrimitiveTypes.Int64
		case name == "min" || name == "max" || name == "frequent":
			t = column.Type()
		}
		v, err := b.value(f.Value, t)
		if err == nil && v.IsNull() {
			err = errors.New("a statistic cannot be null; expected a value, or nulls = SHARE")
		}
		if err != nil {
			return locate(f.Value.start(), err)
		}
		switch name {
		case "distinct":
			c.Distinct = v.Int()
		case "min":
			c.Min, c.Histogram = v, nil
		case "max":
			c.Max, c.Histogram = v, nil
		case "nulls":
			c.NullShare = v.Float()
		case "width":
			c.Width = v.Float()
		case "frequent":
			frequent = append(frequent, plan.FrequentValue{Value: v})
		case "share":
			frequent[len(frequent)-1].Share, c.Frequent = v.Float(), frequent
		}
	}
	return nil
}
