package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Join is [plan.NewJoin]. The right input may read the left's columns, as a lateral one does.
func (b *Binder) Join(kind plan.JoinKind, left, right plan.Node, condition plan.Expr) (_ plan.Node, err error) {
	defer catch(&err)
	return b.anyJoin(kind, nil, left, right, condition), nil
}

// MarkJoin is [plan.NewMarkJoin], and takes what [Binder.Join] does.
func (b *Binder) MarkJoin(left, right plan.Node, condition plan.Expr, mark *plan.Column) (_ plan.Node, err error) {
	defer catch(&err)
	return b.anyJoin(plan.Mark, mark, left, right, condition), nil
}

func (b *Binder) anyJoin(kind plan.JoinKind, mark *plan.Column, left, right plan.Node, condition plan.Expr) plan.Node {
	conditions := plan.Conjuncts(condition)
	q := b.enclose(left)
	if !b.HasSubquery(condition) && !q.dependsOn(right) {
		return b.join(kind, mark, left, right, conditions...)
	}
	columns := slices.Concat(left.Columns(), right.Columns())
	switch kind {
	case plan.Semi, plan.Anti:
		columns = left.Columns()
	case plan.Mark:
		columns = append(slices.Clip(left.Columns()), mark)
	}
	switch {
	case q.dependsOn(right) && (kind == plan.Right || kind == plan.Full):
		fail("the right side of a %v join cannot read the left side's columns", kind)
	case kind == plan.Inner && condition != nil:
		return must(b.Filter(b.anyJoin(kind, nil, left, right, nil), condition))
	case b.HasSubquery(condition):
		return b.keep(b.joinOnSubquery(kind, mark, left, right, condition), columns)
	case kind == plan.Inner && overUnit(right):
		return b.inPlaceOfUnit(right, left)
	case (kind == plan.Inner || kind == plan.Left) && conditions == nil && exactlyOneRow(right):
		values, _ := q.joinRow(right, nil)
		return b.project(q.node, mapProjections(plan.Keep(columns...), values.apply)...)
	}
	rows := q.detach(right, nil)
	return b.keep(b.join(kind, mark, q.node, rows.node, slices.Concat(rows.conditions, conditions)...), columns)
}

// joinOnSubquery joins each subquery of the condition to the one input that it reads. If one reads both, the
// condition becomes a filter on the side that is searched, which makes that side lateral.
func (b *Binder) joinOnSubquery(kind plan.JoinKind, mark *plan.Column, left, right plan.Node, condition plan.Expr) plan.Node {
	reads := func(e plan.Expr, side plan.Node) bool { return len(among(b.Reads(e), side.Columns())) > 0 }
	readsBoth := slices.ContainsFunc(plan.ColumnsOf(condition), func(c *plan.Column) bool { return reads(c, left) && reads(c, right) })
	switch {
	case readsBoth && kind == plan.Full:
		fail("a subquery that reads both sides of a full join is not supported in its condition")
	case readsBoth && kind == plan.Right:
		return b.joinOnSubquery(plan.Left, nil, right, left, condition)
	case readsBoth:
		return b.anyJoin(kind, mark, left, must(b.Filter(right, condition)), nil)
	}
	l, r := b.enclose(left), b.enclose(right)
	var attach func(e plan.Expr, g guard) plan.Expr
	attach = func(e plan.Expr, g guard) plan.Expr {
		if c, ok := e.(*plan.Call); ok {
			args := make([]plan.Expr, len(c.Args()))
			for i, arg := range c.Args() {
				args[i] = attach(arg, g.ofArgument(c, args[:i]))
			}
			return must(c.WithArgs(args...))
		}
		side := r
		if reads(e, left) {
			side = l
		}
		return side.attachGuarded(e, g.over(side.node), false)
	}
	condition = attach(condition, nil)
	return b.anyJoin(kind, mark, l.node, r.node, condition)
}

// overUnit reports whether n reads no table, and has only operators that work on each row by itself.
func overUnit(n plan.Node) bool {
	switch operatorOf(n).(type) {
	case *plan.Project, *plan.Filter, *plan.Unnest:
		return isUnit(n) || overUnit(n.Inputs()[0])
	}
	return false
}

// inPlaceOfUnit applies n's operators to each of the rows, whose columns come first. It needs no join.
func (b *Binder) inPlaceOfUnit(n, rows plan.Node) plan.Node {
	if isUnit(n) {
		return rows
	}
	input := b.inPlaceOfUnit(n.Inputs()[0], rows)
	if p, ok := operatorOf(n).(*plan.Project); ok {
		return b.project(input, append(plan.Keep(rows.Columns()...), p.Projections()...)...)
	}
	return b.over(n, input)
}
