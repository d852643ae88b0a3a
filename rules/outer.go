package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// outerToInner stops an outer join from making padded rows that the node above it drops anyway:
// a filter, or a join that does not keep the rows which fail its condition.
var outerToInner = define("OuterToInner", "makes an outer join inner under a condition that rejects its nulls", func(r *run, node plan.Node) (plan.Node, error) {
	var condition plan.Expr
	kind := plan.Inner
	switch n := node.(type) {
	case *plan.Filter:
		condition = n.Condition()
	case *plan.Join:
		condition, kind = n.Condition(), n.Kind()
	}
	if condition == nil || r.impure(node) {
		return node, nil
	}
	for side, input := range node.Inputs() {
		j, ok := input.(*plan.Join)
		if !ok || joinkind.KeepsUnmatched(kind, side) || r.impure(j) {
			continue
		}
		if tighter := withoutRejectedPadding(j, condition); tighter != j.Kind() {
			inputs := slices.Clone(node.Inputs())
			var err error
			if inputs[side], err = plan.NewJoin(tighter, j.Left(), j.Right(), j.Condition()); err != nil {
				return nil, err
			}
			return node.WithInputs(inputs...)
		}
	}
	return node, nil
})

func withoutRejectedPadding(j *plan.Join, condition plan.Expr) plan.JoinKind {
	padded := func(side int) bool {
		return joinkind.Pads(j.Kind(), side) && !neverTrue(condition, j.Inputs()[side].Columns())
	}
	switch l, r := padded(left), padded(right); {
	case j.Kind() != plan.Left && j.Kind() != plan.Right && j.Kind() != plan.Full || l && r:
		return j.Kind()
	case l:
		return plan.Right
	case r:
		return plan.Left
	}
	return plan.Inner
}

// neverTrue reports whether a condition is false or null whenever all of these columns are null.
func neverTrue(condition plan.Expr, nulls []*plan.Column) bool {
	if c, ok := condition.(*plan.Call); ok {
		rejects := func(e plan.Expr) bool { return neverTrue(e, nulls) }
		switch c.Op() {
		case plan.OpAnd:
			return slices.ContainsFunc(c.Args(), rejects)
		case plan.OpOr:
			return slice.Every(c.Args(), rejects)
		case plan.OpNot:
			if test, ok := asCall(c.Args()[0], plan.OpIsNull); ok {
				return scalar.AlwaysNull(test.Args()[0], nulls)
			}
		case plan.OpNotDistinct:
			_, subject, others := scalar.Oriented(c)
			return scalar.IsLiteral(others[0]) && !isNull(others[0]) && scalar.AlwaysNull(subject, nulls)
		}
	}
	return scalar.AlwaysNull(condition, nulls) || failsOnNulls(condition, nulls)
}

// failsOnNulls tries a condition, such as coalesce(n, 0) > 0, that reads only these columns.
func failsOnNulls(condition plan.Expr, nulls []*plan.Column) bool {
	if plan.IsVolatile(condition) || !scalar.ReadsOnly(condition, nulls) {
		return false
	}
	padded, err := plan.RewriteExpr(condition, func(e plan.Expr) (plan.Expr, error) {
		if _, ok := e.(*plan.Column); ok {
			return nullOf(e.Type())
		}
		return e, nil
	})
	if err != nil {
		return false
	}
	value, err := eval.Constant(padded)
	return err == nil && value != layout.Bool(true)
}
