package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// harmless reports whether e may be evaluated on any rows, any number of times.
func (r *run) harmless(e plan.Expr) bool { return r.traits.Harmless(e) }

// exprSet holds expressions by their form.
type exprSet map[uint64][]plan.Expr

func (r *run) contains(set exprSet, e plan.Expr) bool {
	return slices.ContainsFunc(set[r.traits.Of(e).Hash], func(other plan.Expr) bool { return plan.Equal(e, other) })
}

// insert reports whether e was new.
func (r *run) insert(set exprSet, e plan.Expr) bool {
	if r.contains(set, e) {
		return false
	}
	hash := r.traits.Of(e).Hash
	set[hash] = append(set[hash], e)
	return true
}

func asCall(e plan.Expr, op plan.Op) (*plan.Call, bool) {
	c, ok := e.(*plan.Call)
	return c, ok && c.Op() == op
}

func isNull(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && l.Value().IsNull()
}

func isBool(e plan.Expr, value bool) bool {
	l, ok := e.(*plan.Literal)
	return ok && l.Value() == layout.Bool(value)
}

func boolLiteral(value bool) plan.Expr { return plan.LiteralOf(layout.Bool(value)) }

func nullOf(t arrow.DataType) (plan.Expr, error) { return plan.NewLiteral(layout.Null(), t) }

// connect joins conditions by "and" or "or". With none it gives the operator's neutral literal.
func connect(op plan.Op, conditions []plan.Expr) (plan.Expr, error) {
	switch len(conditions) {
	case 0:
		return boolLiteral(op == plan.OpAnd), nil
	case 1:
		return conditions[0], nil
	}
	return plan.NewCall(op, conditions...)
}

// retyped returns literals as type t, or false unless each is a literal that t holds exactly.
func retyped(literals []plan.Expr, t arrow.DataType) ([]plan.Expr, bool) {
	out := make([]plan.Expr, len(literals))
	for i, e := range literals {
		l, ok := e.(*plan.Literal)
		if !ok {
			return nil, false
		}
		var err error
		if out[i], err = plan.NewLiteral(l.Value(), t); err != nil {
			return nil, false
		}
	}
	return out, true
}

// definitions maps each column that the projections compute or rename to its expression.
func definitions(projections []plan.Projection) map[*plan.Column]plan.Expr {
	defined := map[*plan.Column]plan.Expr{}
	for _, p := range projections {
		if p.Expr != plan.Expr(p.Column) {
			defined[p.Column] = p.Expr
		}
	}
	return defined
}

// inline puts definitions in place of their columns. It refuses to move a volatile one, and to let an expression
// grow large, which over a chain of projections would take exponential time.
func (r *run) inline(e plan.Expr, defined map[*plan.Column]plan.Expr) (_ plan.Expr, ok bool, err error) {
	const heaviest = 24
	growth, touched := 0, false
	for part := range plan.WalkExpr(e) {
		if c, ok := part.(*plan.Column); ok && defined[c] != nil {
			if plan.IsVolatile(defined[c]) {
				return nil, false, nil
			}
			growth, touched = growth+r.traits.Of(defined[c]).Weight-1, true
		}
	}
	if !touched {
		return e, true, nil
	}
	if growth > 0 && r.traits.Of(e).Weight+growth > heaviest {
		return nil, false, nil
	}
	e, err = plan.Substitute(e, defined)
	return e, err == nil, err
}
