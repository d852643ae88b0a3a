package dsl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (k *keySyntax) order() layout.Order { return layout.Order(k.Direction) }

func (s *scope) sortKeys(syntax []*keySyntax) ([]plan.SortKey, error) {
	var keys []plan.SortKey
	for _, key := range syntax {
		e, err := s.expr(key.Expr)
		if err != nil {
			return nil, err
		}
		keys = append(keys, plan.SortKey{Expr: e, Order: key.order()})
	}
	return keys, nil
}

func (c *count) partitions() (int, error) {
	if c.value < 1 || c.value > layout.MaxPartitions {
		return 0, errorAt(c.at, "%d partitions; expected from 1 to the limit of %d", c.value, layout.MaxPartitions)
	}
	return int(c.value), nil
}

func refuseSampled(l *fieldSyntax) error {
	if l.Range != nil && l.Range.Into != nil {
		return errorAt(l.Range.Into.at, `range(…) into N samples rows as they flow, so it is for repartition only; expected "splits"`)
	}
	return nil
}

func (l *layoutSyntax) fields() []*fieldSyntax {
	return append([]*fieldSyntax{&l.fieldSyntax}, l.Times...)
}

func (s *scope) partitioning(l *layoutSyntax) (plan.Partitioning, error) {
	var fields []plan.Partitioning
	for _, syntax := range l.fields() {
		field, err := s.layoutField(syntax)
		if err != nil || l.Times == nil {
			return field, err
		}
		fields = append(fields, field)
	}
	p, err := plan.ByProduct(fields...)
	return p, locate(l.Pos.Offset, err)
}

func (s *scope) layoutField(l *fieldSyntax) (p plan.Partitioning, err error) {
	switch {
	case l.Range != nil:
		var keys []plan.SortKey
		if keys, err = s.sortKeys(l.Range.Keys); err == nil {
			p, err = s.byRange(l.Range, keys)
		}
	case l.hashed() != nil:
		var keys []plan.Expr
		if keys, err = s.exprs(l.hashed().Keys.items); err == nil {
			p, err = s.byHash(l, keys)
		}
	case l.RoundRobin != nil:
		var n int
		if n, err = l.RoundRobin.partitions(); err == nil {
			p.Layout, err = layout.NewRoundRobin(n)
		}
	default:
		p.Layout = layout.Single{}
	}
	return p, locate(l.Pos.Offset, err)
}

func (l *fieldSyntax) hashed() *hashSyntax { return cmp.Or(l.Hash, l.Bucket) }

func (b *binder) byHash(l *fieldSyntax, keys []plan.Expr) (plan.Partitioning, error) {
	n, err := l.hashed().Into.partitions()
	switch {
	case err != nil:
		return plan.Partitioning{}, err
	case l.Hash != nil:
		return plan.ByHash(n, keys...)
	case l.Using == nil:
		return plan.ByBucket(layout.IcebergBucket(), n, keys...)
	}
	var names []string
	for _, f := range append(slices.Clip(b.catalog.HashFunctions), layout.IcebergBucket()) {
		if names = append(names, f.Name); strings.EqualFold(f.Name, l.Using.text) {
			return plan.ByBucket(f, n, keys...)
		}
	}
	return plan.Partitioning{}, errorAt(l.Using.at, "unknown hash function %s%s", text.Quote(l.Using.text), text.Hint(l.Using.text, names))
}

func (b *binder) byRange(r *rangeSyntax, keys []plan.SortKey) (p plan.Partitioning, err error) {
	if r.Into != nil {
		n, err := r.Into.partitions()
		if err != nil {
			return p, err
		}
		var ordering layout.Ordering
		p.Keys, ordering = plan.SplitSortKeys(keys)
		p.Layout, err = layout.NewSampled(ordering, n)
		return p, err
	}
	if _, err := plan.ByRange(keys); err != nil {
		return p, err
	}
	points, err := b.points(r, keys, func(e *expr, key int) (layout.Value, error) { return b.value(e, keys[key].Expr.Type()) })
	if err != nil {
		return p, err
	}
	return plan.ByRange(keys, points...)
}

// points reads a range's split points, and blames the first that is wrong.
func (b *binder) points(r *rangeSyntax, keys []plan.SortKey, read func(e *expr, key int) (layout.Value, error)) ([]layout.Point, error) {
	if !r.HasSplits {
		return nil, fmt.Errorf(`the range has no split points; expected "splits (…)", which only a table of Parquet files may leave out`)
	}
	syntax := r.Splits.items
	if len(syntax) >= layout.MaxPartitions {
		return nil, fmt.Errorf("%d split points make more partitions than the limit of %d", len(syntax), layout.MaxPartitions)
	}
	_, ordering := plan.SplitSortKeys(keys)
	points := make([]layout.Point, len(syntax))
	for i, e := range syntax {
		parts := syntax[i : i+1]
		if e.kind == tupleExpr {
			parts = e.args
		}
		if len(parts) != len(keys) {
			return nil, errorAt(e.start(), "split point %d has %s; expected %d, one for each key", i+1, text.Count(len(parts), "value"), len(keys))
		}
		points[i] = make(layout.Point, len(parts))
		for k, part := range parts {
			var err error
			if points[i][k], err = read(part, k); err != nil {
				return nil, fmt.Errorf("split point %d: %w", i+1, locate(part.start(), err))
			}
		}
		if i > 0 && ordering.Compare(points[i-1], points[i]) >= 0 {
			_, err := layout.NewRange(ordering, points[:i+1]...)
			return nil, locate(e.start(), err)
		}
	}
	return points, b.grow(r.Keys[0].Expr.at, 0, len(points))
}

func (b *binder) relate(here place, r *relateSyntax) (Statement, error) {
	var sides [2]plan.Partitioning
	var names [2]string
	syntax := [2]*sideSyntax{r.Source, r.Target}
	for i, side := range syntax {
		if side.Table == nil {
			continue
		}
		table, _, err := b.lookUp(*side.Table)
		if err != nil {
			return nil, err
		}
		if table == nil {
			return nil, errorAt(side.Table.at, "%s is a pipeline, whose layout is the optimizer's choice; expected a table or a layout", text.Quote(side.Table.text))
		}
		sides[i], names[i] = table.Partitioning(), table.Name()
	}
	for i, side := range syntax {
		if side.Layout == nil {
			continue
		}
		var err error
		if sides[i], err = b.bareLayout(side.Layout, sides[1-i].Keys); err != nil {
			return nil, locate(side.Layout.Pos.Offset, err)
		}
	}
	return &Relate{here, sides[0], sides[1], names[0], names[1]}, nil
}

// bareLayout binds a layout that belongs to no table. Its keys are only labels, which take
// their types from a cast, or else from the other side's keys by position.
func (b *binder) bareLayout(l *layoutSyntax, other []plan.Expr) (p plan.Partitioning, err error) {
	var layouts []layout.Layout
	for _, syntax := range l.fields() {
		field, err := b.bareField(syntax, other[min(len(p.Keys), len(other)):])
		if err != nil || l.Times == nil {
			return field, err
		}
		layouts, p.Keys = append(layouts, field.Layout), append(p.Keys, field.Keys...)
	}
	p.Layout, err = layout.NewProduct(layouts...)
	return p, err
}

func (b *binder) bareField(l *fieldSyntax, other []plan.Expr) (p plan.Partitioning, err error) {
	label := func(i int, e *expr) plan.Expr {
		t := arrow.PrimitiveTypes.Int64
		if e.kind == castExpr {
			t, e = e.dataType, e.args[0]
		} else if i < len(other) {
			t = other[i].Type()
		}
		if e.kind == nameExpr || e.kind == fieldExpr {
			return plan.NewColumn("", e.text, t)
		}
		return plan.NewColumn("", fmt.Sprint("key", i+1), t)
	}
	switch {
	case l.hashed() != nil:
		for i, e := range l.hashed().Keys.items {
			p.Keys = append(p.Keys, label(i, e))
		}
		return b.byHash(l, p.Keys)
	case l.Range == nil:
		return b.scopeOf(nil).layoutField(l)
	}
	if err := refuseSampled(l); err != nil {
		return p, err
	}
	var keys []plan.SortKey
	for i, key := range l.Range.Keys {
		keys = append(keys, plan.SortKey{Expr: label(i, key.Expr), Order: key.order()})
	}
	points, err := b.points(l.Range, keys, func(e *expr, key int) (layout.Value, error) {
		if v, err := b.value(e, keys[key].Expr.Type()); err == nil {
			return v, nil
		}
		return b.constant(e) // values compare across types, so 10.5 can lie between integers
	})
	if err != nil {
		return p, err
	}
	var ordering layout.Ordering
	p.Keys, ordering = plan.SplitSortKeys(keys)
	p.Layout, err = layout.NewRange(ordering, points...)
	return p, err
}
