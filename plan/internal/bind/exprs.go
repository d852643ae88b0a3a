package bind

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var (
	yes = plan.LiteralOf(layout.Bool(true))
	no  = plan.LiteralOf(layout.Bool(false))
)

func call(op plan.Op, args ...plan.Expr) plan.Expr { return must(plan.NewCall(op, args...)) }
func and(conditions ...plan.Expr) plan.Expr        { return must(plan.And(conditions...)) }
func not(condition plan.Expr) plan.Expr            { return call(plan.OpNot, condition) }
func isNull(e plan.Expr) plan.Expr                 { return call(plan.OpIsNull, e) }
func isNot(e, value plan.Expr) plan.Expr           { return not(call(plan.OpNotDistinct, e, value)) }
func integer(i int64) plan.Expr                    { return plan.LiteralOf(layout.Int(i)) }
func null(t arrow.DataType) plan.Expr              { return must(plan.NewLiteral(layout.Null(), t)) }

func or(conditions ...plan.Expr) plan.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return call(plan.OpOr, conditions...)
}

// argsOf returns the arguments of e if it is a call of one of the operations, and otherwise nil.
func argsOf(e plan.Expr, ops ...plan.Op) []plan.Expr {
	if c, ok := e.(*plan.Call); ok && slices.Contains(ops, c.Op()) {
		return c.Args()
	}
	return nil
}

// replace puts f's result in place of each outermost part of e for which it gives one.
func replace(e plan.Expr, f func(plan.Expr) plan.Expr) plan.Expr {
	if other := f(e); other != nil {
		return other
	}
	if c, ok := e.(*plan.Call); ok {
		return must(c.WithArgs(slice.Map(c.Args(), func(arg plan.Expr) plan.Expr { return replace(arg, f) })...))
	}
	return e
}

// substitution gives the value of some columns.
type substitution map[*plan.Column]plan.Expr

func (s substitution) apply(e plan.Expr) plan.Expr { return must(plan.Substitute(e, s)) }

func mapProjections(projections []plan.Projection, f func(plan.Expr) plan.Expr) []plan.Projection {
	return slice.Map(projections, func(p plan.Projection) plan.Projection { return plan.Projection{Column: p.Column, Expr: f(p.Expr)} })
}

func mapKeys(keys []plan.SortKey, f func(plan.Expr) plan.Expr) []plan.SortKey {
	return slice.Map(keys, func(k plan.SortKey) plan.SortKey { return plan.SortKey{Expr: f(k.Expr), Order: k.Order} })
}

func mapMeasures(measures []plan.Measure, f func(plan.Expr) plan.Expr) []plan.Measure {
	return slice.Map(measures, func(m plan.Measure) plan.Measure {
		m.Args = slice.Map(m.Args, f)
		return m
	})
}

// twin returns a new column with c's name and type.
func twin(c *plan.Column) *plan.Column { return plan.NewColumn(c.Qualifier(), c.Name(), c.Type()) }

// without returns the columns that are not among others.
func without(columns, others []*plan.Column) []*plan.Column {
	if len(columns) == 0 {
		return nil
	}
	dropped := func(c *plan.Column) bool { return slices.Contains(others, c) }
	if len(columns) > 16 { // searching for each would take quadratic time
		set := slice.Set(others)
		dropped = func(c *plan.Column) bool { return set[c] }
	}
	return slices.DeleteFunc(slices.Clone(columns), dropped)
}

// among returns the columns that are also among others.
func among(columns, others []*plan.Column) []*plan.Column {
	return without(columns, without(columns, others))
}

func readsAny(columns []*plan.Column, exprs ...plan.Expr) bool {
	return len(among(plan.ColumnsOf(exprs...), columns)) > 0
}
