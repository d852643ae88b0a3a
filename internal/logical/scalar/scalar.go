// Package scalar says what is true of an expression by its form alone.
package scalar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Mirrored returns the comparison that holds with op's operands swapped, or "" if op is no comparison of two.
func Mirrored(op plan.Op) plan.Op {
	switch op {
	case plan.OpEqual, plan.OpNotEqual, plan.OpNotDistinct:
		return op
	case plan.OpLess:
		return plan.OpGreater
	case plan.OpLessEqual:
		return plan.OpGreaterEqual
	case plan.OpGreater:
		return plan.OpLess
	case plan.OpGreaterEqual:
		return plan.OpLessEqual
	}
	return ""
}

// Compares reports whether op looks only at where its operands stand in the order of their type.
func Compares(op plan.Op) bool { return Mirrored(op) != "" || op == plan.OpIn }

// Oriented splits a call into its first argument and the rest, after turning a comparison that opens with a literal.
func Oriented(c *plan.Call) (op plan.Op, subject plan.Expr, others []plan.Expr) {
	args := c.Args()
	if _, literal := args[0].(*plan.Literal); literal && Mirrored(c.Op()) != "" {
		return Mirrored(c.Op()), args[1], args[:1]
	}
	return c.Op(), args[0], args[1:]
}

// ReadsOnly reports whether every column that e reads is one of these.
func ReadsOnly(e plan.Expr, columns []*plan.Column) bool {
	switch e := e.(type) {
	case *plan.Column:
		return slices.Contains(columns, e)
	case *plan.Call:
		return !slices.ContainsFunc(e.Args(), func(arg plan.Expr) bool { return !ReadsOnly(arg, columns) })
	}
	return true
}

// IsLiteral reports whether e is a literal.
func IsLiteral(e plan.Expr) bool {
	_, ok := e.(*plan.Literal)
	return ok
}

// AnyCall reports whether some call within e passes a test.
func AnyCall(e plan.Expr, holds func(*plan.Call) bool) bool {
	c, ok := e.(*plan.Call)
	return ok && (holds(c) || slices.ContainsFunc(c.Args(), func(arg plan.Expr) bool { return AnyCall(arg, holds) }))
}

// Calls reports whether op is called anywhere within e.
func Calls(e plan.Expr, op plan.Op) bool {
	return AnyCall(e, func(c *plan.Call) bool { return c.Op() == op })
}

// Unwidened strips the casts that change no value and cannot overflow.
func Unwidened(e plan.Expr) plan.Expr { return stripCasts(e, plan.Widens) }

// Uncast strips the casts that change no value.
func Uncast(e plan.Expr) plan.Expr { return stripCasts(e, KeepsValues) }

// KeepsValues adds date to timestamp to the widening casts: it can overflow, but never changes a value.
func KeepsValues(from, to arrow.DataType) bool {
	ts, ok := to.(*arrow.TimestampType)
	return plan.Widens(from, to) || ok && ts.TimeZone == "" && from.ID() == arrow.DATE32
}

func stripCasts(e plan.Expr, strips func(from, to arrow.DataType) bool) plan.Expr {
	for {
		c, ok := e.(*plan.Call)
		if !ok || c.Op() != plan.OpCast || !strips(c.Args()[0].Type(), c.Type()) {
			return e
		}
		e = c.Args()[0]
	}
}

// KeyOf returns a condition as a join key, if it equates an expression of the left columns with one of the right.
func KeyOf(condition plan.Expr, left, right []*plan.Column) (plan.JoinKey, bool) {
	call, ok := condition.(*plan.Call)
	if !ok || call.Op() != plan.OpEqual && call.Op() != plan.OpNotDistinct || plan.IsVolatile(call) {
		return plan.JoinKey{}, false
	}
	reads := func(e plan.Expr, columns []*plan.Column) bool { return ReadsOnly(e, columns) && !ReadsOnly(e, nil) }
	a, b := call.Args()[0], call.Args()[1]
	if !reads(a, left) {
		a, b = b, a
	}
	return plan.JoinKey{Left: a, Right: b, NullsMatch: call.Op() == plan.OpNotDistinct}, reads(a, left) && reads(b, right)
}

// SpecOf splits a logical join's condition into its keys and the rest.
func SpecOf(j *plan.Join) plan.JoinSpec {
	spec := plan.JoinSpec{Kind: j.Kind()}
	var rest []plan.Expr
	for _, condition := range plan.Conjuncts(j.Condition()) {
		if key, ok := KeyOf(condition, j.Left().Columns(), j.Right().Columns()); ok {
			spec.Keys = append(spec.Keys, key)
		} else {
			rest = append(rest, condition)
		}
	}
	if rest != nil {
		spec.Residual, _ = plan.And(rest...) // they were conditions of one join already
	}
	return spec
}

// Index returns the position of the first expression that is equal to e, or -1.
func Index(exprs []plan.Expr, e plan.Expr) int {
	return slices.IndexFunc(exprs, func(other plan.Expr) bool { return plan.Equal(e, other) })
}

// ConditionsOf undoes [SpecOf]: it lists an equality for each key, and then the conjuncts of the residual.
func ConditionsOf(spec plan.JoinSpec) ([]plan.Expr, error) {
	equalities, err := slice.TryMap(spec.Keys, func(k plan.JoinKey) (plan.Expr, error) {
		if k.NullsMatch {
			return plan.NewCall(plan.OpNotDistinct, k.Left, k.Right)
		}
		return plan.NewCall(plan.OpEqual, k.Left, k.Right)
	})
	return append(equalities, plan.Conjuncts(spec.Residual)...), err
}
