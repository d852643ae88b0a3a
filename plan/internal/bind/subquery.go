package bind

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// subquery waits to be joined to the input of a node that reads it.
type subquery struct {
	plan plan.Node
	// exprs read the plan's columns and those of the enclosing query. A test has the equalities that a row must
	// meet, with the plan's side second, and none for exists. Any other subquery has its value.
	exprs  []plan.Expr
	isTest bool
	joined bool
}

// standIn returns the column that stands for a subquery until it is joined.
func (b *Binder) standIn(s *subquery) plan.Expr {
	name, t := "exists", arrow.DataType(arrow.FixedWidthTypes.Boolean)
	if !s.isTest {
		name, t = "subquery", s.exprs[0].Type()
	}
	if b.subqueries == nil {
		b.subqueries = map[*plan.Column]*subquery{}
	}
	c := plan.NewColumn("", name, t)
	b.subqueries[c] = s
	return c
}

func (b *Binder) subqueryOf(e plan.Expr) *subquery {
	c, _ := e.(*plan.Column)
	return b.subqueries[c]
}

// Scalar returns the value in a query's one column: null if it has no row, and an error at run time if it has two.
func (b *Binder) Scalar(query plan.Node) (plan.Expr, error) {
	if n := len(query.Columns()); n != 1 {
		return nil, fmt.Errorf("the subquery has %s; expected 1, as it stands for one value", text.Count(n, "column"))
	}
	return b.standIn(&subquery{plan: query, exprs: inspect.AsExprs(query.Columns())}), nil
}

// Exists returns whether a query has a row.
func (b *Binder) Exists(query plan.Node) plan.Expr {
	// Only the number of rows matters, and only whether it is 0.
	for {
		switch op := operatorOf(query).(type) {
		case *plan.Project, *plan.Sort, *plan.Window:
		case *plan.Aggregate:
			if len(op.Keys()) == 0 {
				return yes
			}
		case *plan.Limit:
			if op.Count() == 0 || op.Offset() > 0 {
				return b.standIn(&subquery{plan: query, isTest: true})
			}
		default:
			return b.standIn(&subquery{plan: query, isTest: true})
		}
		query = query.Inputs()[0]
	}
}

// Any returns "operands op any (query)", which for [plan.OpEqual] is "in". It is true if the comparison is true
// for some row, else null if it is null for some row, else false. Only equality takes several operands.
func (b *Binder) Any(op plan.Op, operands []plan.Expr, query plan.Node) (_ plan.Expr, err error) {
	defer catch(&err)
	columns := query.Columns()
	if len(columns) != len(operands) {
		fail("the subquery has %s; expected %d, to compare with", text.Count(len(columns), "column"), len(operands))
	}
	comparisons := make([]plan.Expr, len(operands))
	for i, operand := range operands {
		comparisons[i] = call(op, operand, columns[i])
	}
	if op == plan.OpEqual {
		return b.standIn(&subquery{plan: query, exprs: comparisons, isTest: true}), nil
	}
	if len(operands) != 1 {
		fail("comparing several values with a subquery is supported only for in, not in, = any and <> all")
	}
	// Some value is above x if the greatest is, and some differs from x if the least or the greatest does.
	x, y := operands[0], columns[0]
	rows, known := must(plan.NewMeasure("rows", plan.Count)), must(plan.NewMeasure("known", plan.Count, y))
	measures, holds := []plan.Measure{rows, known}, []plan.Expr(nil)
	for _, f := range extremes[op] {
		extreme := must(plan.NewMeasure(string(f), f, y))
		measures, holds = append(measures, extreme), append(holds, call(op, x, extreme.Column))
	}
	value := call(plan.OpCase,
		call(plan.OpEqual, rows.Column, integer(0)), no,
		call(plan.OpEqual, rows.Column, known.Column), or(holds...),
		or(append(holds, null(yes.Type()))...))
	return b.standIn(&subquery{plan: b.aggregate(query, nil, measures...), exprs: []plan.Expr{value}}), nil
}

var extremes = map[plan.Op][]plan.MeasureFunc{
	plan.OpLess: {plan.Max}, plan.OpLessEqual: {plan.Max},
	plan.OpGreater: {plan.Min}, plan.OpGreaterEqual: {plan.Min},
	plan.OpNotEqual: {plan.Min, plan.Max},
}

var opposites = map[plan.Op]plan.Op{
	plan.OpEqual: plan.OpNotEqual, plan.OpLess: plan.OpGreaterEqual, plan.OpGreater: plan.OpLessEqual,
	plan.OpNotEqual: plan.OpEqual, plan.OpGreaterEqual: plan.OpLess, plan.OpLessEqual: plan.OpGreater,
}

// All returns "operands op all (query)", which for [plan.OpNotEqual] is "not in".
func (b *Binder) All(op plan.Op, operands []plan.Expr, query plan.Node) (plan.Expr, error) {
	exception, err := b.Any(opposites[op], operands, query)
	if err != nil {
		return nil, err
	}
	return plan.NewCall(plan.OpNot, exception)
}

// HasSubquery reports whether a subquery is part of e.
func (b *Binder) HasSubquery(e plan.Expr) bool {
	if len(b.subqueries) > 0 {
		for part := range plan.WalkExpr(e) {
			if b.subqueryOf(part) != nil {
				return true
			}
		}
	}
	return false
}

// Reads is [plan.ColumnsOf], with the outer columns of each subquery in its place. It may list a column twice.
func (b *Binder) Reads(exprs ...plan.Expr) (columns []*plan.Column) {
	for _, c := range plan.ColumnsOf(exprs...) {
		if s := b.subqueries[c]; s != nil {
			columns = slices.Concat(columns, Outer(s.plan), without(b.Reads(s.exprs...), s.plan.Columns()))
		} else {
			columns = append(columns, c)
		}
	}
	return columns
}

// Replace puts f's result in place of each outermost part of e for which it gives one, also within subqueries.
// It must give one only for parts that read nothing but columns of enclosing queries, and of the same type.
func (b *Binder) Replace(e plan.Expr, f func(plan.Expr) plan.Expr) (_ plan.Expr, err error) {
	defer catch(&err)
	changes := 0
	var within func(e plan.Expr) plan.Expr
	var withinPlan func(n plan.Node) plan.Node
	within = func(e plan.Expr) plan.Expr {
		return replace(e, func(part plan.Expr) plan.Expr {
			s, other := b.subqueryOf(part), f(part)
			if other != nil && other != part {
				changes++
			}
			if s == nil || other != nil {
				return other
			}
			before := changes
			query, exprs := withinPlan(s.plan), slice.Map(s.exprs, within)
			if changes == before {
				return part
			}
			// The old subquery may yet be joined too, and the two must share no column.
			query, renamed := b.copyOf(query)
			return b.standIn(&subquery{plan: query, exprs: slice.Map(exprs, renamed.apply), isTest: s.isTest})
		})
	}
	withinPlan = func(n plan.Node) plan.Node {
		if Outer(n) == nil {
			return n
		}
		return b.remake(n, slice.Map(n.Inputs(), withinPlan), within, same)
	}
	return within(e), nil
}

// take returns a subquery's plan and expressions for one join. Every use but the first gets a copy.
func (b *Binder) take(s *subquery) (plan.Node, []plan.Expr) {
	if !s.joined {
		s.joined = true
		return s.plan, s.exprs
	}
	query, renamed := b.copyOf(s.plan)
	return query, slice.Map(s.exprs, renamed.apply)
}
