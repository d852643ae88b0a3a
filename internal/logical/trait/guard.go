package trait

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// caseCanFail knows that a branch is evaluated only where its test is true, as in case when n > 0 then x / n end.
func (c *Cache) caseCanFail(args []plan.Expr) bool {
	for branch := range slices.Chunk(args, 2) {
		if c.Of(branch[0]).CanFail || len(branch) == 2 && c.canFailWhere(branch[0], branch[1]) {
			return true
		}
	}
	return false
}

func (c *Cache) canFailWhere(test, e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	if !ok || !c.Of(e).CanFail || call.Op() == plan.OpCase {
		return c.Of(e).CanFail
	}
	guarded := call.Op() == plan.OpDivide && !canOverflow(call) &&
		slices.ContainsFunc(plan.Conjuncts(test), func(e plan.Expr) bool { return rulesOutZero(e, call.Args()[1]) })
	return !guarded && CanFail(call) || slices.ContainsFunc(call.Args(), func(arg plan.Expr) bool { return c.canFailWhere(test, arg) })
}

// nullsZero reports whether a divisor is nullif(n, 0).
func nullsZero(divisor plan.Expr) bool {
	c, ok := magnitude(divisor).(*plan.Call)
	return ok && c.Op() == "nullif" && isZero(c.Args()[1])
}

func isZero(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && !l.Value().IsNull() && l.Value().Compare(layout.Int(0)) == 0
}

func rulesOutZero(test, value plan.Expr) bool {
	c, ok := test.(*plan.Call)
	if !ok || len(c.Args()) != 2 || plan.IsVolatile(c) {
		return false
	}
	op, subject, others := scalar.Oriented(c)
	return (op == plan.OpNotEqual || op == plan.OpLess || op == plan.OpGreater) && isZero(others[0]) && plan.Equal(magnitude(subject), magnitude(value))
}

// magnitude strips the casts whose result is zero only for zero.
func magnitude(e plan.Expr) plan.Expr {
	e = scalar.Unwidened(e)
	if c, ok := e.(*plan.Call); ok && c.Op() == plan.OpCast && c.Type().ID() == arrow.FLOAT64 {
		if from := c.Args()[0].Type().ID(); arrow.IsInteger(from) || from == arrow.DECIMAL128 {
			return scalar.Unwidened(c.Args()[0])
		}
	}
	return e
}
