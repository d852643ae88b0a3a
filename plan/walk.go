package plan

import (
	"iter"
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
)

// Walk yields root and every node below it, each before its inputs.
func Walk(root Node) iter.Seq[Node] {
	return func(yield func(Node) bool) { preorder(root, Node.Inputs, yield) }
}

// WalkExpr yields e and every expression within it, each before its arguments. A nil e yields nothing.
func WalkExpr(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) {
		if e != nil {
			preorder(e, argsOf, yield)
		}
	}
}

func argsOf(e Expr) []Expr {
	if c, ok := e.(*Call); ok {
		return c.args
	}
	return nil
}

func preorder[T comparable](item T, children func(T) []T, yield func(T) bool) bool {
	if !yield(item) {
		return false
	}
	for _, child := range children(item) {
		if !preorder(child, children, yield) {
			return false
		}
	}
	return true
}

// ColumnsOf lists the columns that the expressions read, each once.
func ColumnsOf(exprs ...Expr) []*Column { return columnsIn(make([]*Column, 0, fewItems), exprs) }

// fewItems is the room that a short list starts with. A function that only makes that room is inlined, so its
// list stays on the caller's stack.
const fewItems = 4

func columnsIn(room []*Column, exprs []Expr) []*Column {
	found := scope{columns: room}
	for _, e := range exprs {
		found = found.with(e)
	}
	return orNil(found.columns)
}

func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}

// RewriteExpr rebuilds e from the leaves up, putting f's result, which must have the same type, in place of each part.
func RewriteExpr(e Expr, f func(Expr) (Expr, error)) (Expr, error) {
	c, ok := e.(*Call)
	if !ok {
		return f(e)
	}
	args := make([]Expr, 0, fewItems)
	for _, arg := range c.args {
		next, err := RewriteExpr(arg, f)
		if err != nil {
			return nil, err
		}
		args = append(args, next)
	}
	e, err := c.WithArgs(args...)
	if err != nil {
		return nil, err
	}
	return f(e)
}

// Substitute replaces columns in e by expressions of the same types.
func Substitute(e Expr, with map[*Column]Expr) (Expr, error) {
	return RewriteExpr(e, func(part Expr) (Expr, error) {
		if c, ok := part.(*Column); ok && with[c] != nil {
			return with[c], nil
		}
		return part, nil
	})
}

// Conjuncts splits a condition at its ands. It gives nothing for nil or the literal true.
func Conjuncts(condition Expr) []Expr { return conjunctsIn(make([]Expr, 0, fewItems), condition) }

func conjunctsIn(all []Expr, condition Expr) []Expr {
	if c, ok := condition.(*Call); ok && c.op == OpAnd {
		for _, arg := range c.args {
			all = conjunctsIn(all, arg)
		}
	} else if l, ok := condition.(*Literal); condition != nil && (!ok || !l.value.Bool()) {
		all = append(all, condition)
	}
	return orNil(all)
}

// And joins conditions, leaving out nil ones. With none, it gives the literal true.
func And(conditions ...Expr) (Expr, error) {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(e Expr) bool { return e == nil })
	switch len(conditions) {
	case 0:
		return LiteralOf(layout.Bool(true)), nil
	case 1:
		return asCondition(conditions[0])
	}
	return NewCall(OpAnd, conditions...)
}
