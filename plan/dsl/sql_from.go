package dsl

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// relation is a part of a from clause.
type relation struct {
	node plan.Node
	// visible is what * and bare names see. The other columns, which using has merged, need their alias.
	visible []*plan.Column
}

func whole(node plan.Node, err error) (relation, error) {
	if err != nil {
		return relation{}, err
	}
	return relation{node, node.Columns()}, nil
}

func (b *binder) scopeOver(relations ...relation) *scope {
	var columns, visible []*plan.Column
	for _, r := range relations {
		columns, visible = append(columns, r.node.Columns()...), append(visible, r.visible...)
	}
	s := b.scopeOf(columns)
	if s.visible = visible; len(visible) < len(columns) {
		s.merged = slice.Set(columns)
		for _, c := range visible {
			delete(s.merged, c)
		}
	}
	return s
}

func (b *binder) from(items []*fromItemSyntax) (all relation, err error) {
	if items == nil {
		return relation{node: b.plans.Unit()}, nil
	}
	for i, item := range items {
		var before []relation
		if i > 0 {
			before = []relation{all}
		}
		next, err := b.fromItem(item, before)
		if err == nil && i > 0 {
			next.visible = slices.Concat(all.visible, next.visible)
			next.node, err = b.plans.Join(plan.Inner, all.node, next.node, nil)
		}
		if err == nil {
			err = b.grow(item.First.Pos.Offset, 0, len(next.visible))
		}
		if err != nil {
			return all, locate(item.First.Pos.Offset, err)
		}
		all = next
	}
	return all, nil
}

func (b *binder) relation(r *relationSyntax, before []relation) (relation, error) {
	if err := b.grow(r.Pos.Offset, 1, 0); err != nil {
		return relation{}, err
	}
	var node plan.Node
	var err error
	alias := ""
	switch {
	case r.Joined != nil:
		joined, err := b.fromItem(r.Joined, before)
		if err != nil || r.Alias == nil {
			return joined, err
		}
		if node, err = b.plans.Project(joined.node, plan.Keep(joined.visible...)...); err != nil {
			return joined, err
		}
	case r.Query == nil:
		node, alias, err = b.namedRelation(r)
	case r.Query.unnest != nil:
		node, err = b.unnestRelation(r, before)
		alias = "unnest"
	case r.Lateral:
		node, err = b.scopeOver(before...).subquery(r.Query.query)
	default:
		node, err = b.pipeline(r.Query.query, nil)
	}
	if r.Alias != nil {
		alias = r.Alias.text
	}
	if err == nil {
		node, err = b.rename(node, alias, r.Columns)
	}
	return whole(node, locate(r.Pos.Offset, err))
}

// namedRelation binds a with query, a table, a let or a path. It also returns the name.
func (b *binder) namedRelation(r *relationSyntax) (node plan.Node, alias string, err error) {
	if r.Table != nil {
		if table := b.commonTableNamed(r.Table.name); table != nil {
			node, err = b.expandCommonTable(table)
			return node, table.Name.text, err
		}
		err = b.resolve(&r.resolved, r.Table.name)
	} else if r.resolved.table == nil {
		r.resolved.table, err = b.openFiles(*r.File)
	}
	switch {
	case err != nil:
		return nil, "", err
	case r.resolved.let != nil:
		node, err = b.expand(r.resolved.let, r.Table.at)
		return node, r.resolved.let.Name, err
	case r.Alias != nil:
		alias = r.Alias.text
	}
	scan := plan.NewScan(r.resolved.table, alias)
	return scan, scan.Alias(), nil
}

// openFiles names the table after its file or folder, without the extension.
func (b *binder) openFiles(p path) (*plan.Table, error) {
	if b.catalog.OpenFiles == nil {
		return nil, errors.New("this program does not read files; expected the name of a table")
	}
	full := b.catalog.resolve(p)
	if b.files[full] == nil {
		table, err := b.catalog.OpenFiles(full)
		if err != nil {
			return nil, err
		}
		stem, _, _ := strings.Cut(filepath.Base(p.text), ".")
		if stem == "" || strings.ContainsAny(stem, "*?[") {
			stem = "files"
		}
		b.files[full] = table.WithName(stem)
	}
	return b.files[full], nil
}

// unnestRelation names the elements as the relation, unless its columns are listed.
func (b *binder) unnestRelation(r *relationSyntax, before []relation) (plan.Node, error) {
	defer b.within(b.scopeOver(before...))()
	list, elementType, err := b.scopeOf(nil).unnestArgument(r.Query.unnest)
	if err != nil {
		return nil, err
	}
	element, ordinal := plan.NewColumn("", "unnest", elementType), (*plan.Column)(nil)
	if r.Alias != nil {
		element = plan.NewColumn("", r.Alias.text, elementType)
	}
	if r.Query.ordinality {
		ordinal = plan.NewColumn("", "ordinality", arrow.PrimitiveTypes.Int64)
	}
	return b.plans.Unnest(b.plans.Unit(), list, element, ordinal)
}

func (s *scope) unnestArgument(call *expr) (plan.Expr, arrow.DataType, error) {
	if len(call.args) != 1 || call.distinct || call.clauses != nil {
		return nil, nil, errorAt(call.at, "unnest takes one list")
	}
	return s.list(call.args[0])
}

// list binds a list to unnest, and also returns the type of its elements.
func (s *scope) list(e *expr) (plan.Expr, arrow.DataType, error) {
	list, err := s.expr(e)
	if err != nil {
		return nil, nil, err
	}
	t, ok := list.Type().(*arrow.ListType)
	if !ok {
		return nil, nil, errorAt(e.start(), "unnest needs a list, not %s", plan.TypeName(list.Type()))
	}
	return list, t.Elem(), nil
}

// rename gives a node's columns an alias, and the first of them new names.
func (b *binder) rename(node plan.Node, alias string, names []*name) (plan.Node, error) {
	columns := node.Columns()
	if len(names) > len(columns) {
		return nil, errorAt(names[len(columns)].at, "%s has %s, fewer than the names given", text.Quote(alias), text.Count(len(columns), "column"))
	}
	if _, isScan := node.(*plan.Scan); isScan && names == nil && columns[0].Qualifier() == alias {
		return node, nil
	}
	projections := make([]plan.Projection, len(columns))
	for i, c := range columns {
		spelling := c.Name()
		if i < len(names) {
			spelling = names[i].text
		}
		projections[i] = plan.Projection{Column: plan.NewColumn(alias, spelling, c.Type()), Expr: c}
	}
	return b.plans.Project(node, projections...)
}
