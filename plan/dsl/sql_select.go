package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// selection is one select as it is bound. Its clauses are all bound over the columns of from first.
// Only then is it known whether the rows are grouped, and the expressions are restated over the groups.
type selection struct {
	*scope
	syntax *selectSyntax
	items  []selectItem

	aggregates   measureList
	groupings    []groupingCall
	windows      []*windowGroup
	keys         []plan.Expr
	sets         [][]int // of positions in keys
	unnested     *plan.Projection
	valuesByText map[string]plan.Expr // the values, by their text, so that one can be both an item and a key
	mentionedAt  map[*plan.Column]int // where a column was last named outside an aggregate

	// lateClause is set in the clauses that are evaluated after the select list, or that choose its groups.
	lateClause bool
}

type selectItem struct {
	expr plan.Expr
	name string
	at   int
	// isAlias is set for a name given with "as", and isColumn for a column that is only passed on.
	isAlias, isColumn bool
}

func (b *binder) selectFrom(syntax *selectSyntax, orderBy []*keySyntax) (plan.Node, error) {
	from, err := b.from(syntax.From)
	if err != nil {
		return nil, err
	}
	q := &selection{scope: b.scopeOver(from), syntax: syntax, valuesByText: map[string]plan.Expr{}, mentionedAt: map[*plan.Column]int{}}
	q.selection, q.measures, q.takesWindows, q.hoistsPartitionID = q, &q.aggregates, true, true
	if err := q.bindItems(); err != nil {
		return nil, err
	}
	q.measures, q.takesWindows, q.hoistsPartitionID = nil, false, false
	node := from.node
	if syntax.Where != nil {
		condition, err := q.condition(syntax.Where.expr)
		if err != nil {
			return nil, err
		}
		if slices.Contains(b.plans.Reads(condition), q.partitionID) {
			return nil, errorAt(syntax.Where.start(), "where cannot use an alias of partition_id(); expected the call itself")
		}
		if node, err = b.plans.Filter(node, condition); err != nil {
			return nil, locate(syntax.Where.start(), err)
		}
	}
	q.lateClause, q.hoistsPartitionID = true, true
	if err := q.bindGroups(); err != nil {
		return nil, err
	}
	clauses, err := q.bindOutputClauses(orderBy)
	if err == nil {
		node, err = q.supply(node)
	}
	if err == nil && q.isGrouped() {
		node, err = q.group(node, &clauses)
	} else if err == nil && q.groupings != nil {
		err = errorAt(q.groupings[0].at, "grouping needs group by")
	}
	if err == nil && clauses.having != nil {
		node, err = b.plans.Filter(node, clauses.having)
	}
	for _, w := range q.windows {
		if err == nil {
			node, err = b.plans.Window(node, w.partitionBy, w.orderBy, w.measures...)
			err = locate(w.at, err)
		}
	}
	if err == nil && q.unnested != nil {
		node, err = b.plans.Unnest(node, q.unnested.Expr, q.unnested.Column, nil)
	}
	if err == nil && clauses.qualify != nil {
		node, err = b.plans.Filter(node, clauses.qualify)
	}
	if err != nil {
		return nil, err
	}
	return q.output(node, clauses, orderBy)
}

func (q *selection) bindItems() error {
	for _, item := range q.syntax.Items {
		e := item.Expr.expr
		if e.kind == starExpr && item.Alias == nil {
			if err := q.bindStar(e, item.Exclude); err != nil {
				return err
			}
			continue
		}
		if item.Exclude != nil {
			return errorAt(item.Exclude[0].at, "exclude must follow *")
		}
		bound, err := selectItem{at: e.start(), isAlias: item.Alias != nil}, error(nil)
		if bound.isAlias {
			bound.name = item.Alias.text
		} else {
			bound.name = (&itemSyntax{Expr: e, Tokens: item.Tokens}).outputName()
		}
		if bound.isAlias && q.isMeasure(e) {
			bound.expr, err = q.measure(e, bound.name)
		} else {
			bound.expr, err = q.expr(e)
		}
		if err != nil {
			return err
		}
		if c, ok := bound.expr.(*plan.Column); ok && !bound.isAlias && (e.kind == nameExpr || e.kind == fieldExpr) && strings.EqualFold(c.Name(), e.text) {
			bound.name, bound.isColumn = c.Name(), true
		}
		q.items = append(q.items, bound)
	}
	return nil
}

func (q *selection) bindStar(e *expr, excluded []*name) error {
	columns, err := q.star(e)
	if err != nil {
		return err
	}
	for _, n := range excluded {
		found := matching(*n, columns, (*plan.Column).Name)
		if found == nil {
			return errorAt(n.at, "unknown column %s%s", text.Quote(n.text), text.Hint(n.text, slice.Map(columns, (*plan.Column).Name)))
		}
		columns = slices.DeleteFunc(slices.Clone(columns), func(c *plan.Column) bool { return slices.Contains(found, c) })
	}
	if len(columns) == 0 {
		return errorAt(e.at, "* stands for no column here; expected a from clause that has some")
	}
	for _, c := range columns {
		q.items, q.mentionedAt[c] = append(q.items, selectItem{expr: c, name: c.Name(), at: e.start(), isColumn: true}), e.start()
	}
	return nil
}

// itemNamed returns nil, or the value of the items that n names. With aliasesOnly, it overlooks those without "as".
func (q *selection) itemNamed(n name, aliasesOnly bool) (plan.Expr, error) {
	found := matching(n, q.items, func(item selectItem) string { return item.name })
	if aliasesOnly || slices.ContainsFunc(found, func(item selectItem) bool { return item.isAlias }) {
		found = slices.DeleteFunc(found, func(item selectItem) bool { return !item.isAlias })
	}
	if len(found) == 0 {
		return nil, nil
	}
	for _, other := range found[1:] {
		if !plan.Equal(other.expr, found[0].expr) {
			return nil, errorAt(n.at, "%s is ambiguous: %d of the selected columns are named so", text.Quote(n.text), len(found))
		}
	}
	return found[0].expr, q.checkPlace(found[0].expr, n.at)
}

// checkPlace refuses an item's value where the functions in it could not be written.
func (q *selection) checkPlace(e plan.Expr, at int) error {
	size := 0
	for range plan.WalkExpr(e) {
		size++
	}
	if err := q.grow(at, 0, size); err != nil {
		return err
	}
	aggregated, late := q.lateValues(e)
	switch {
	case aggregated && q.measures == nil:
		return errorAt(at, "this stands for an aggregate, which cannot be used here")
	case late && !q.takesWindows:
		return errorAt(at, "this stands for a window function or an unnest, which cannot be used here")
	}
	return nil
}

// lateValues reports whether the expressions read an aggregate, and whether they read a window function or an unnest.
func (q *selection) lateValues(exprs ...plan.Expr) (aggregated, later bool) {
	for _, c := range q.plans.Reads(exprs...) {
		defines := func(m plan.Measure) bool { return m.Column == c }
		aggregated = aggregated || slices.ContainsFunc(q.aggregates.found, defines) ||
			slices.ContainsFunc(q.groupings, func(g groupingCall) bool { return g.column == c })
		later = later || q.unnested != nil && q.unnested.Column == c ||
			slices.ContainsFunc(q.windows, func(w *windowGroup) bool { return slices.ContainsFunc(w.measures, defines) })
	}
	return aggregated, later
}

// unnest binds unnest(list) in the select list.
func (q *selection) unnest(call *expr) (plan.Expr, error) {
	if !q.takesWindows {
		return nil, errorAt(call.at, "unnest cannot stand here; expected it in from or in the select list")
	}
	list, elementType, err := q.unnestArgument(call)
	switch {
	case err != nil:
		return nil, err
	case q.unnested == nil:
		q.unnested = &plan.Projection{Column: plan.NewColumn("", "unnest", elementType), Expr: list}
	case !plan.Equal(q.unnested.Expr, list):
		return nil, errorAt(call.at, "a second unnest in a select list is not supported; put them in from")
	}
	return q.unnested.Column, nil
}
