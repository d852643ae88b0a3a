package dsl

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// commonTable is a query named by with. Each use binds it afresh, among the names that held where it was written.
type commonTable struct {
	*commonTableSyntax
	previous  *commonTable
	enclosing *scope
}

func (b *binder) query(q *querySyntax) (node plan.Node, err error) {
	if q.Recursive {
		return nil, errorAt(q.Pos.Offset, "with recursive is not supported")
	}
	defer func(outer *commonTable) { b.commonTables = outer }(b.commonTables)
	declared := map[string]bool{}
	for _, table := range q.With {
		if declared[table.Name.text] {
			return nil, errorAt(table.Name.at, "with names two queries %s", text.Quote(table.Name.text))
		}
		declared[table.Name.text] = true
		b.commonTables = &commonTable{table, b.commonTables, b.enclosing}
	}
	if q.First.Select != nil && q.Rest == nil {
		node, err = b.selectFrom(q.First.Select, keysOf(q.OrderBy))
	} else if node, err = b.setOperations(q.First, q.Rest); err == nil && q.OrderBy != nil {
		node, err = b.scopeOf(node.Columns()).sort(node, keysOf(q.OrderBy))
	}
	if err != nil {
		return nil, err
	}
	return b.rowLimits(node, q.Limits)
}

// commonTableNamed returns the innermost one that n names, or nil.
func (b *binder) commonTableNamed(n name) *commonTable {
	for table := b.commonTables; table != nil; table = table.previous {
		if table.Name.text == n.text || !n.quoted && strings.EqualFold(table.Name.text, n.text) {
			return table
		}
	}
	return nil
}

func (b *binder) expandCommonTable(table *commonTable) (plan.Node, error) {
	defer b.within(table.enclosing)()
	defer func(outer *commonTable) { b.commonTables = outer }(b.commonTables)
	b.commonTables = table.previous
	node, err := b.pipeline(table.Query, nil)
	if err != nil || table.Columns == nil {
		return node, err
	}
	return b.rename(node, table.Name.text, table.Columns)
}

func (b *binder) term(t *termSyntax) (node plan.Node, err error) {
	if err := b.grow(t.Pos.Offset, 1, 0); err != nil {
		return nil, err
	}
	switch {
	case t.Select != nil:
		node, err = b.selectFrom(t.Select, nil)
	case t.Nested != nil:
		node, err = b.pipeline(t.Nested, nil)
	default:
		s, rows := b.scopeOf(nil), make([][]plan.Expr, len(t.Values))
		for i, row := range t.Values {
			if len(row.cells) != len(t.Values[0].cells) {
				return nil, errorAt(row.cells[0].start(), "row %d has %s; expected %d, as in the first", i+1, text.Count(len(row.cells), "value"), len(rows[0]))
			}
			if rows[i], err = s.exprs(row.cells); err != nil {
				return nil, err
			}
		}
		node, err = b.plans.Values(rows)
	}
	return node, locate(t.Pos.Offset, err)
}

// setOperations goes from left to right, but for intersect, which binds tighter.
func (b *binder) setOperations(first *termSyntax, rest []*setOperatorSyntax) (plan.Node, error) {
	operand := func(t *termSyntax) (plan.Node, error) {
		node, err := b.term(t)
		for ; err == nil && len(rest) > 0 && strings.EqualFold(rest[0].Operator, "intersect"); rest = rest[1:] {
			var right plan.Node
			if right, err = b.term(rest[0].Right); err == nil {
				node, err = b.plans.Intersect(node, right, rest[0].All)
				err = locate(rest[0].Pos.Offset, err)
			}
		}
		return node, err
	}
	node, err := operand(first)
	for err == nil && len(rest) > 0 {
		// A run of unions of one kind is one node.
		op, inputs := rest[0], []plan.Node{node}
		isUnion := strings.EqualFold(op.Operator, "union")
		for len(inputs) == 1 || isUnion && len(rest) > 0 && strings.EqualFold(rest[0].Operator, "union") && rest[0].All == op.All {
			next := rest[0].Right
			rest = rest[1:]
			right, err := operand(next)
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, right)
		}
		if !isUnion {
			node, err = b.plans.Except(node, inputs[1], op.All)
		} else if node, err = b.plans.Union(inputs...); err == nil && !op.All {
			node, err = b.plans.Distinct(node)
		}
		err = locate(op.Pos.Offset, err)
	}
	return node, err
}

func (b *binder) rowLimits(input plan.Node, limits []*rowLimitSyntax) (_ plan.Node, err error) {
	count, offset, seen := int64(math.MaxInt64), int64(0), map[bool]bool{}
	for _, l := range limits {
		if seen[l.Offset != nil] {
			return nil, errorAt(l.Pos.Offset, "the query has a second limit or offset; expected one of each at most")
		}
		switch seen[l.Offset != nil] = true; {
		case l.Offset != nil:
			offset, err = b.rowCount(l.Offset.expr, offset)
		case l.Limit != nil:
			count, err = b.rowCount(l.Limit.expr, count)
		case l.Count != nil:
			count, err = b.rowCount(l.Count.expr, count)
		case l.Fetch:
			count = 1
		}
		if err != nil {
			return nil, err
		}
	}
	if count == math.MaxInt64 && offset == 0 {
		return input, nil
	}
	return b.plans.Limit(input, count, offset)
}

func (b *binder) rowCount(e *expr, ifNull int64) (int64, error) {
	v, err := b.constant(e)
	if err != nil || v.IsNull() {
		return ifNull, locate(e.start(), err)
	}
	n, whole := v.As(arrow.PrimitiveTypes.Int64)
	if !whole || v.Kind() == layout.KindBool || n.Int() < 0 {
		return 0, errorAt(e.start(), "%s is not a number of rows; expected a whole number of 0 or more", brief(v))
	}
	return n.Int(), nil
}

// position returns the index that a bare integer stands for among n columns, or -1 for any other expression.
func position(e *expr, n int) (int, error) {
	if e.kind != numberExpr || strings.ContainsAny(e.text, ".eE") {
		return -1, nil
	}
	i, err := strconv.Atoi(e.text)
	if err != nil || i < 1 || i > n {
		return 0, errorAt(e.at, "there is no column at position %s; expected 1 to %d", text.Shorten(e.text, 40), n)
	}
	return i - 1, nil
}

// sort orders by the scope's own columns, which a bare integer counts.
func (s *scope) sort(input plan.Node, syntax []*keySyntax) (plan.Node, error) {
	keys := make([]plan.SortKey, len(syntax))
	for k, key := range syntax {
		i, err := position(key.Expr, len(s.columns))
		if keys[k].Order = key.order(); err == nil && i >= 0 {
			keys[k].Expr = s.columns[i]
		} else if err == nil {
			keys[k].Expr, err = s.expr(key.Expr)
		}
		if err != nil {
			return nil, err
		}
	}
	return s.build(input, func(in plan.Node) (plan.Node, error) { return s.plans.Sort(in, keys...) })
}
