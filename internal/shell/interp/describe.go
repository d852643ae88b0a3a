package interp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Names lists the tables and then the lets.
func (s *Session) Names() []string {
	var names []string
	for _, table := range s.catalog.Tables {
		names = append(names, table.Name())
	}
	for _, let := range s.catalog.Lets {
		names = append(names, let.Name)
	}
	return names
}

// FunctionNames lists the functions that a script can call.
func (s *Session) FunctionNames() []string { return s.catalog.FunctionNames() }

// ColumnNames lists the columns of a table or a let, or nothing if there is none of that name.
func (s *Session) ColumnNames(name string) []string {
	_, columns, _ := s.find(name)
	var names []string
	for _, c := range columns {
		names = append(names, c.Name())
	}
	return names
}

// find returns the columns of a table or a let, and the table if it is one.
func (s *Session) find(name string) (*plan.Table, []*plan.Column, error) {
	names := s.Names()
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
	}
	switch tables := s.catalog.Tables; {
	case i < 0:
		return nil, nil, fmt.Errorf("unknown table %s%s", text.Quote(name), text.Hint(name, names))
	case i < len(tables):
		return tables[i], tables[i].Columns(), nil
	default:
		return nil, s.catalog.Lets[i-len(tables)].Columns, nil
	}
}

func (s *Session) listTables(p render.Printer) error {
	grid := render.NewGrid("name", "source", "rows", "partitions", "layout")
	for _, table := range s.catalog.Tables {
		partitioning := table.Partitioning()
		grid.Add(table.Name(), s.sourceText(table), rowsText(table), strconv.Itoa(partitioning.Layout.Partitions()), text.Shorten(layoutText(partitioning), 70))
	}
	for _, let := range s.catalog.Lets {
		grid.Add(let.Name, "let", "", "", "")
	}
	return p.Listing(grid)
}

func (s *Session) sourceText(table *plan.Table) string {
	if s.urls[table.Name()] != nil {
		return "parquet, on the cluster"
	}
	switch source := table.Source().(type) {
	case nil:
		return "no data"
	case *files.Source:
		if format := source.TableFormat(); format != "" {
			return strings.ToLower(format) + ", " + string(source.Format())
		}
		return string(source.Format())
	}
	return "values"
}

func rowsText(table *plan.Table) string {
	if rows, known := table.Rows(); known {
		return strconv.FormatInt(rows, 10)
	}
	return "unknown"
}

// layoutText spells a table's layout as its declaration would, with no qualifier on its columns.
func layoutText(p plan.Partitioning) string {
	p.Keys = slices.Clone(p.Keys)
	for i, key := range p.Keys {
		p.Keys[i] = unqualified(key)
	}
	return p.String()
}

func unqualified(e plan.Expr) plan.Expr {
	bare := map[*plan.Column]plan.Expr{}
	for _, c := range plan.ColumnsOf(e) {
		bare[c] = plan.NewColumn("", c.Name(), c.Type())
	}
	if renamed, err := plan.Substitute(e, bare); err == nil {
		return renamed
	}
	return e
}

func (s *Session) describe(ctx context.Context, name string, p render.Printer) error {
	table, columns, err := s.find(name)
	if err != nil {
		return err
	}
	grid := render.NewGrid("column", "type")
	for i, c := range columns {
		typeName := plan.TypeName(c.Type())
		if table != nil && !table.Schema().Field(i).Nullable {
			typeName += " not null"
		}
		grid.Add(c.Name(), typeName)
	}
	if err := p.Listing(grid); err != nil || table == nil {
		return err
	}
	facts := render.NewGrid("property", "value")
	facts.Add("source", s.sourceText(table))
	facts.Add("rows", rowsText(table))
	facts.Add("layout", render.Layout(table)) // in full, so that it can be declared
	if err := suggestLayouts(ctx, facts, table); err != nil {
		return err
	}
	var order []string
	for _, key := range table.Order() {
		order = append(order, plan.SortKey{Expr: unqualified(key.Expr), Order: key.Order}.String())
	}
	if order != nil {
		facts.Add("sorted by", strings.Join(order, ", "))
	}
	if table.Replicated() {
		facts.Add("replicated", "on every worker")
	}
	for _, key := range table.UniqueKeys() {
		names := slice.Map(key, (*plan.Column).String)
		facts.Add("unique", strings.Join(names, ", "))
	}
	if source, ok := table.Source().(*files.Source); ok {
		addFiles(facts, source.Files, table.Partitioning().Layout.Partitions())
	} else if urls := s.urls[table.Name()]; urls != nil {
		addFiles(facts, func(i int) []string { return urls[i : i+1] }, len(urls))
	}
	return p.Listing(facts)
}

// suggestLayouts adds the layouts that a table's files seem to have, if it declares none.
func suggestLayouts(ctx context.Context, facts *render.Grid, table *plan.Table) error {
	const most = 3
	source, ok := table.Source().(*files.Source)
	if !ok || len(table.Partitioning().Keys) > 0 {
		return nil
	}
	likely, err := source.LikelyLayouts(ctx)
	for _, p := range likely[:min(len(likely), most)] {
		clause, evidence := p.String(), "the first rows of its buckets agree"
		if p.SortKeys() != nil {
			clause, evidence = "range("+p.Keys[0].String()+")", "its files fall into "+text.Count(p.Layout.Partitions(), "range")+" that do not overlap"
		}
		facts.Add("could declare", "partitioned by "+clause+" -- "+evidence)
	}
	return err
}

func addFiles(facts *render.Grid, filesOf func(partition int) []string, partitions int) {
	const shownPartitions, shownFiles = 20, 3
	for i := range min(partitions, shownPartitions) {
		paths := filesOf(i)
		listed := strings.Join(paths[:min(len(paths), shownFiles)], ", ")
		if len(paths) > shownFiles {
			listed += " and " + text.Count(len(paths)-shownFiles, "more file")
		}
		facts.Add(fmt.Sprint("partition ", i), listed)
	}
	if partitions > shownPartitions {
		facts.Add("…", text.Count(partitions-shownPartitions, "more partition"))
	}
}
