package scalar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

// StrictArgs returns the arguments that make a call null by being null.
func StrictArgs(c *plan.Call) []plan.Expr {
	switch {
	case c.Op() == plan.OpIn:
		return c.Args()[:1]
	case c.Op().IsStrict():
		return c.Args()
	}
	return nil
}

// AlwaysNull reports whether e is null whenever all of these columns are.
func AlwaysNull(e plan.Expr, nulls []*plan.Column) bool {
	null := func(e plan.Expr) bool { return AlwaysNull(e, nulls) }
	switch e := e.(type) {
	case *plan.Column:
		return slices.Contains(nulls, e)
	case *plan.Call:
		if op := e.Op(); op == plan.OpAnd || op == plan.OpOr || op == plan.OpCoalesce {
			return !slices.ContainsFunc(e.Args(), func(arg plan.Expr) bool { return !null(arg) })
		}
		return slices.ContainsFunc(StrictArgs(e), null)
	}
	return false
}

// HasEqualVariants reports whether two values of a type can be equal and yet be told apart.
// -0.0 equals 0.0 and a map equals itself in another order, but a cast to string or a hash shows the difference.
func HasEqualVariants(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	return arrow.IsFloating(t.ID()) || t.ID() == arrow.MAP ||
		ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return HasEqualVariants(f.Type) })
}
