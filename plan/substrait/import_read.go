package substrait

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// read ignores a best-effort filter, as any reader may.
func (im *importer) read(rel *pb.ReadRel) (r relation, err error) {
	schema, err := im.baseSchema(rel.GetBaseSchema())
	if err != nil {
		return relation{}, within("base_schema", err)
	}
	if rel.GetVirtualTable() != nil {
		schema = distinctlyNamed(schema)
	}
	selected := slice.Indices[int32](len(schema))
	if mask := rel.GetProjection().GetSelect(); mask != nil {
		selected = selected[:0]
		for _, item := range mask.GetStructItems() {
			if item.GetChild() != nil {
				return relation{}, unsupported("a projection mask that reaches inside a field")
			}
			selected = append(selected, item.GetField())
		}
	}
	wanted, err := pick(schema, selected)
	if err != nil {
		return relation{}, within("projection", err)
	}
	table, err := im.table(rel, schema)
	if err != nil {
		return relation{}, err
	}
	// The filter is written over the whole schema, before the mask.
	if rel.GetFilter() != nil {
		wanted = schema
	}
	if r, err = im.scan(table, wanted); err != nil || rel.GetFilter() == nil {
		return r, err
	}
	if r, err = im.filter(r, rel.GetFilter()); err != nil {
		return relation{}, within("filter", err)
	}
	r.fields, err = pick(r.fields, selected)
	return r, err
}

func (im *importer) baseSchema(schema *pb.NamedStruct) ([]arrow.Field, error) {
	if schema == nil {
		return nil, errors.New("the schema is missing")
	}
	types, err := im.types(schema.GetStruct().GetTypes())
	if err != nil {
		return nil, err
	}
	return nameFields(types, schema.GetNames())
}

func (im *importer) table(rel *pb.ReadRel, schema []arrow.Field) (*plan.Table, error) {
	switch source := rel.GetReadType().(type) {
	case *pb.ReadRel_VirtualTable_:
		table, err := im.virtualTable(source.VirtualTable, schema)
		return table, within("virtual_table", err)
	case *pb.ReadRel_NamedTable_:
		names, tables := source.NamedTable.GetNames(), im.catalog.Tables
		if err := checkExtension(source.NamedTable.GetAdvancedExtension()); err != nil {
			return nil, err
		}
		nameAt := func(i int) string { return tables[i].Name() }
		i, err := find("table", strings.Join(names, "."), len(tables), nameAt)
		if err != nil && len(names) > 1 {
			i, err = find("table", names[len(names)-1], len(tables), nameAt)
		}
		if err != nil {
			return nil, err
		}
		return tables[i], nil
	}
	return nil, fmt.Errorf("%w: a plan must read declared tables by name", unsupportedVariant("source", rel))
}

// scan reads the wanted fields, which are found by name.
func (im *importer) scan(table *plan.Table, wanted []arrow.Field) (relation, error) {
	scan := plan.NewScan(table, "")
	columns, exprs := scan.Columns(), make([]plan.Expr, len(wanted))
	if err := im.spend(len(wanted) * len(columns) / 100); err != nil {
		return relation{}, err
	}
	for i, f := range wanted {
		at, err := find("column", f.Name, len(columns), func(i int) string { return columns[i].Name() })
		if err == nil {
			exprs[i], err = asDeclared(columns[at], f.Type)
		}
		if err != nil {
			return relation{}, fmt.Errorf("table %s: %w", text.Quote(table.Name()), err)
		}
	}
	if source, ok := table.Source().(*bind.Constants); ok && len(source.Rows) == 0 {
		return im.computed(plan.NewEmpty(columns...), exprs)
	}
	if fields := inspect.BareColumns(exprs); len(fields) == len(exprs) {
		return relation{node: scan, fields: fields}, nil
	}
	return im.computed(scan, exprs)
}

// asDeclared returns a column as a plan that declares another type for it can use it. No value is ever
// changed: the table's type stands, unless the declared one computes differently and holds every value.
func asDeclared(c *plan.Column, declared arrow.DataType) (plan.Expr, error) {
	switch actual := c.Type(); {
	case actual.ID() != declared.ID() && plan.Widens(actual, declared):
		return plan.NewCast(c, declared)
	case arrow.IsInteger(actual.ID()) && declared.ID() == arrow.DECIMAL128:
		wide, _ := plan.CommonType(actual, declared)
		return plan.NewCast(c, wide)
	case arrow.IsInteger(actual.ID()) && arrow.IsFloating(declared.ID()), actual.ID() == arrow.DATE32 && declared.ID() == arrow.TIMESTAMP:
		return plan.NewCast(c, declared)
	case alike(actual, declared):
		return c, nil
	}
	return nil, fmt.Errorf("column %s is %s, but the plan reads it as %s", text.Quote(c.Name()), plan.TypeName(c.Type()), plan.TypeName(declared))
}

func alike(a, b arrow.DataType) bool {
	fractional := func(t arrow.DataType) bool { return arrow.IsFloating(t.ID()) || t.ID() == arrow.DECIMAL128 }
	if a.ID() != b.ID() {
		return arrow.IsInteger(a.ID()) && arrow.IsInteger(b.ID()) || fractional(a) && fractional(b)
	}
	nested, ok := a.(arrow.NestedType)
	return !ok || slices.EqualFunc(nested.Fields(), b.(arrow.NestedType).Fields(), func(x, y arrow.Field) bool {
		return strings.EqualFold(x.Name, y.Name) && alike(x.Type, y.Type)
	})
}
