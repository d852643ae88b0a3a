package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Column estimates the values of an expression over the rows.
func (r *Relation) Column(e plan.Expr) *Column {
	switch e := scalar.Uncast(e).(type) {
	case *plan.Column:
		if found := r.find(e); found != nil {
			return found
		}
	case *plan.Literal:
		width, fixed := widthOf(e.Type())
		if !fixed {
			width = offsetBytes + float64(len(e.Value().Text()))
		}
		c := newColumn(formOf(e), evenShape(e.Type(), e.Value(), e.Value(), 1, measured), 0, width)
		if e.Value().IsNull() {
			c.NullShare = 1
		}
		return c
	case *plan.Call:
		return r.call(e).atMost(r.Rows, r.id)
	}
	return unknownColumn(e, r.Rows)
}

// partBounds holds the functions that have few results whatever their argument.
var partBounds = map[plan.Op][2]int64{
	plan.OpQuarter: {1, 4}, plan.OpMonth: {1, 12}, plan.OpDay: {1, 31}, plan.OpHour: {0, 23}, plan.OpMinute: {0, 59}, plan.OpSecond: {0, 59},
}

func (r *Relation) call(call *plan.Call) *Column {
	read := plan.ColumnsOf(call)
	width, fixed := widthOf(call.Type())
	distinct, present, known := 1.0, 1.0, !plan.IsVolatile(call)
	for _, column := range read {
		c := r.Column(column)
		distinct, known = min(distinct*c.Distinct, mostRows), known && c.Known()
		if call.Op().IsStrict() {
			present *= 1 - c.NullShare
		}
		if _, same := widthOf(column.Type()); !fixed && !same && len(read) == 1 {
			width = c.Width
		}
	}
	var low, high layout.Value
	k := unknown
	if known {
		k = spanned
	} else {
		distinct = r.Rows
	}
	switch op, args := call.Op(), call.Args(); {
	case op == plan.OpIsNull && r.Column(args[0]).NullShare == 0 && r.Column(args[0]).Known():
		low, high = layout.Bool(false), layout.Bool(false)
	case partBounds[op] != [2]int64{}:
		low, high = layout.Int(partBounds[op][0]), layout.Int(partBounds[op][1])
	case op == plan.OpModulo && scalar.IsLiteral(args[1]):
		distinct, k = min(distinct, max(number(args[1].(*plan.Literal).Value()), 1)), spanned
	case op == plan.OpCase && !slices.ContainsFunc(results(args), func(e plan.Expr) bool { return !scalar.IsLiteral(e) }):
		distinct, k = min(distinct, float64(len(results(args)))), spanned
	case op == plan.OpCase && len(args) == 3 && scalar.IsLiteral(args[2]) && args[2].(*plan.Literal).Value().IsNull():
		out := *r.Column(args[1])
		out.NullShare += (1 - out.NullShare) * (1 - r.Selectivity(args[0]))
		return &out
	case op == plan.OpCoalesce && len(read) > 0:
		out := *r.Column(args[0])
		out.NullShare = 0
		return &out
	case len(read) == 1 && keepsOrder(call):
		c := r.Column(read[0])
		if low, high = valueAt(call, read[0], c.Min), valueAt(call, read[0], c.Max); low.Compare(high) > 0 && !high.IsNull() {
			low, high = high, low
		}
		if op == plan.OpAdd || op == plan.OpSubtract { // a shift keeps the values apart
			shifted := newColumn(formOf(call).with(c.id), evenShape(call.Type(), low, high, c.universe, c.shape.knowledge), c.NullShare, width)
			shifted.located = c.located
			return shifted.withCut(shifted.id, c.Distinct/c.universe)
		}
		if op == plan.OpDateTrunc && !low.IsNull() && !high.IsNull() {
			distinct, k = min(distinct, (number(high)-number(low))/daysIn(args[0])+1), spanned
		}
	}
	return newColumn(formOf(call), evenShape(call.Type(), low, high, distinct, k), 1-present, width)
}

// results returns the values that a case chooses among.
func results(args []plan.Expr) []plan.Expr {
	var out []plan.Expr
	for i := 1; i < len(args); i += 2 {
		out = append(out, args[i])
	}
	return append(out, args[len(args)-1])
}

// keepsOrder guesses whether a call of one column only rises, or only falls, as the column does.
func keepsOrder(e plan.Expr) bool {
	c, ok := e.(*plan.Call)
	if !ok {
		return true
	}
	switch c.Op() {
	case plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide, plan.OpQuotient, plan.OpNegate, plan.OpRound, plan.OpFloor, plan.OpCeil,
		plan.OpYear, plan.OpDateTrunc, plan.OpDateBin, plan.OpCast:
		return !slices.ContainsFunc(c.Args(), func(arg plan.Expr) bool { return !keepsOrder(arg) })
	}
	return false
}

// valueAt computes e where its one column has the value v. It returns null on any failure.
func valueAt(e plan.Expr, column *plan.Column, v layout.Value) layout.Value {
	argument, err := plan.NewLiteral(v, column.Type())
	if err != nil || v.IsNull() {
		return layout.Null()
	}
	if e, err = plan.Substitute(e, map[*plan.Column]plan.Expr{column: argument}); err != nil {
		return layout.Null()
	}
	v, _ = eval.Constant(e) // null on failure
	return v
}

func daysIn(unit plan.Expr) float64 {
	days := map[string]float64{"year": 365, "quarter": 91, "month": 30, "week": 7, "day": 1, "hour": 1.0 / 24, "minute": 1.0 / 1440}
	if l, ok := unit.(*plan.Literal); ok && days[l.Value().Text()] > 0 {
		return days[l.Value().Text()]
	}
	return 1.0 / 86_400
}
