package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// enclosing is the input of a node, to which the subqueries of its expressions are joined one by one.
type enclosing struct {
	*Binder
	// base is the input as it was, and node is base with the joins so far. It keeps base on its left edge.
	base, node plan.Node
	values     map[*subquery]plan.Expr
	settled    bool
	// filtersJoins is set for a filter over joins, which gains by knowing a subquery's value before them.
	filtersJoins bool
}

func (b *Binder) enclose(input plan.Node) *enclosing {
	return &enclosing{Binder: b, base: input, node: input}
}

// guard lists the conditions under which a part of an expression is evaluated. It is a function because few
// parts need to know.
type guard func() []plan.Expr

func (g guard) conditions() []plan.Expr {
	if g == nil {
		return nil
	}
	return slices.DeleteFunc(g(), plan.IsVolatile)
}

// before puts the guard ahead of a join's conditions if one of them can fail, so that it meets only wanted rows.
func (g guard) before(conditions []plan.Expr) []plan.Expr {
	if !slices.ContainsFunc(conditions, mayFail) {
		return conditions
	}
	return slices.Concat(g.conditions(), conditions)
}

// over leaves out the conditions that a node cannot test, and those after them that can fail.
func (g guard) over(n plan.Node) guard {
	if g == nil {
		return nil
	}
	return func() []plan.Expr {
		lost := false
		return slices.DeleteFunc(g(), func(c plan.Expr) bool {
			drop := len(without(plan.ColumnsOf(c), n.Columns())) > 0 || lost && mayFail(c)
			lost = lost || drop
			return drop
		})
	}
}

// ofArgument returns the guard of a call's argument, given those before it.
func (g guard) ofArgument(c *plan.Call, earlier []plan.Expr) guard {
	op := c.Op()
	if len(earlier) == 0 || op != plan.OpAnd && op != plan.OpOr && op != plan.OpCoalesce && op != plan.OpCase {
		return g
	}
	return func() []plan.Expr {
		conditions := g.conditions()
		for i, e := range earlier {
			switch {
			case op == plan.OpAnd:
				conditions = append(conditions, isNot(e, no))
			case op == plan.OpCoalesce:
				conditions = append(conditions, isNull(e))
			case op == plan.OpCase && i%2 == 1:
			case op == plan.OpCase && i == len(earlier)-1:
				conditions = append(conditions, e)
			default:
				conditions = append(conditions, isNot(e, yes))
			}
		}
		return conditions
	}
}

// attach joins the subqueries in e, and returns e over the joins' columns.
func (q *enclosing) attach(e plan.Expr) plan.Expr {
	if !q.HasSubquery(e) {
		return e
	}
	return q.attachGuarded(e, nil, false)
}

// attachGuarded may give false for null if onlyTruth is set, as a filter drops both.
func (q *enclosing) attachGuarded(e plan.Expr, g guard, onlyTruth bool) plan.Expr {
	if c, ok := e.(*plan.Call); ok {
		args := make([]plan.Expr, len(c.Args()))
		for i, arg := range c.Args() {
			args[i] = q.attachGuarded(arg, g.ofArgument(c, args[:i]), onlyTruth && (c.Op() == plan.OpAnd || c.Op() == plan.OpOr))
		}
		return must(c.WithArgs(args...))
	}
	s := q.subqueryOf(e)
	if s == nil {
		return e
	}
	if value := q.values[s]; value != nil {
		return value
	}
	var value plan.Expr
	if s.isTest {
		value = q.mark(s, g, onlyTruth)
	} else {
		query, exprs := q.take(s)
		// A subquery in the operand of an any cannot be guarded by the columns of this one, which is not joined yet.
		value = replace(exprs[0], func(part plan.Expr) plan.Expr {
			if q.subqueryOf(part) == nil {
				return nil
			}
			return q.attachGuarded(part, g, false)
		})
		values, _ := q.joinRow(query, g)
		value = values.apply(value)
	}
	if g == nil && !onlyTruth {
		if q.values == nil {
			q.values = map[*subquery]plan.Expr{}
		}
		q.values[s] = value
	}
	return value
}

// Filter is [plan.NewFilter]. An exists or an in that must hold, or must not, becomes a semi or an anti join.
func (b *Binder) Filter(input plan.Node, condition plan.Expr) (_ plan.Node, err error) {
	defer catch(&err)
	if !b.HasSubquery(condition) {
		return b.filter(input, condition), nil
	}
	// Plain conditions go first, so that subqueries see only the rows that pass them. One that can fail keeps its place.
	var first, rest []plan.Expr
	for _, c := range plan.Conjuncts(and(condition)) {
		if b.HasSubquery(c) || rest != nil && (needsGuards(c) || mayFail(c) && readsOneInput(input, c)) {
			rest = append(rest, c)
		} else {
			first = append(first, c)
		}
	}
	q := b.enclose(b.filter(input, first...))
	q.filtersJoins = hasJoin(input)
	for _, c := range rest {
		test, holds := c, true
		for args := argsOf(test, plan.OpNot); args != nil; args = argsOf(test, plan.OpNot) {
			test, holds = args[0], !holds
		}
		if s := b.subqueryOf(test); s != nil && s.isTest {
			q.require(s, holds)
		} else {
			c = q.attachGuarded(c, nil, true)
			q.node = b.filter(q.node, c)
		}
	}
	return b.keep(q.node, input.Columns()), nil
}

func hasJoin(n plan.Node) bool {
	switch operatorOf(n).(type) {
	case *plan.Join:
		return true
	case *plan.Project, *plan.Filter, *plan.Union:
		return slices.ContainsFunc(n.Inputs(), hasJoin)
	}
	return false
}

// needsGuards reports whether a condition can fail for some row, and so must stay behind those written before it.
// An equality between columns is exempt, as a join may need it for its key.
func needsGuards(condition plan.Expr) bool {
	if sides := argsOf(condition, plan.OpEqual); sides != nil && plan.ColumnsOf(sides[0]) != nil && plan.ColumnsOf(sides[1]) != nil {
		return false
	}
	return mayFail(condition)
}

// readsOneInput reports whether a condition over a node is the key of none of its joins, nor of a correlation.
func readsOneInput(n plan.Node, condition plan.Expr) bool {
	if len(without(plan.ColumnsOf(condition), n.Columns())) > 0 {
		return false
	}
	return !hasJoin(n) || slices.ContainsFunc(n.Inputs(), func(input plan.Node) bool { return readsOneInput(input, condition) })
}

func mayFail(e plan.Expr) bool {
	_, fails := canFail(e)
	return fails
}

// canFail overlooks constant parts, which fail for every row or for none.
func canFail(e plan.Expr) (varies, fails bool) {
	c, ok := e.(*plan.Call)
	if !ok {
		_, varies = e.(*plan.Column)
		return varies, false
	}
	for _, arg := range c.Args() {
		v, f := canFail(arg)
		varies, fails = varies || v, fails || f
	}
	return varies, fails || varies && trait.CanFail(c)
}
