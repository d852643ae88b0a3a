package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// match is the right side of a join that looks for a row of a subquery.
type match struct {
	rows       plan.Node
	conditions []plan.Expr
}

// require keeps the rows for which an exists or an in is true or, if it must not hold, false.
func (q *enclosing) require(s *subquery, holds bool) {
	kind := plan.Anti
	if holds {
		kind = plan.Semi
	}
	for _, m := range q.matches(s, nil, holds) {
		q.node = q.join(kind, nil, q.node, m.rows, m.conditions...)
	}
}

// mark returns the value of an exists or an in.
func (q *enclosing) mark(s *subquery, g guard, onlyTruth bool) plan.Expr {
	var marks []plan.Expr
	for i, m := range q.matches(s, g, onlyTruth) {
		mark := plan.NewColumn("", [...]string{"found", "unknown"}[min(i, 1)], yes.Type())
		q.node, marks = q.join(plan.Mark, mark, q.node, m.rows, m.conditions...), append(marks, mark)
	}
	if len(marks) == 1 {
		return marks[0]
	}
	return or(marks[0], and(or(marks[1:]...), null(yes.Type())))
}

// maxNullPatterns bounds the columns of an in whose nulls get joins of their own: n of them need 2^n joins.
const maxNullPatterns = 3

// matches returns the join that finds the rows which make a test true. Unless onlyTruth is set, more follow,
// which together find the rows that make it null.
//
// "x = y is not false" could say that in one condition, but it cannot be hashed. So there is one join for each
// set of equalities that may be null. It has the others for keys, and of these it needs only whether y is null.
// For "x not in (select y …)" that leaves two distinct rows at most.
func (q *enclosing) matches(s *subquery, g guard, onlyTruth bool) []match {
	query, equalities := q.take(s)
	equalities = slice.Map(equalities, func(e plan.Expr) plan.Expr {
		sides := argsOf(e, plan.OpEqual)
		operand := q.attachGuarded(sides[0], g, false)
		if g != nil && mayFail(operand) {
			operand = call(plan.OpCase, and(g.conditions()...), operand)
		}
		return must(e.(*plan.Call).WithArgs(operand, sides[1]))
	})
	found := q.detach(query, g)
	found.conditions = g.before(found.conditions)
	if len(equalities)+len(found.conditions) == 0 {
		found.node = q.limit(q.keep(found.node, nil), 1, 0)
	}
	var strict, nullable []plan.Expr
	for _, e := range equalities {
		if sides := argsOf(e, plan.OpEqual); onlyTruth || q.neverNull(q.node, sides[0]) && q.neverNull(found.node, sides[1]) {
			strict = append(strict, e)
		} else {
			nullable = append(nullable, e)
		}
	}
	if nullable != nil {
		found.node = q.repeatable(found.node) // all the joins must see the same rows
	}
	all := []match{{found.node, slices.Concat(found.conditions, equalities)}}
	patterned := min(len(nullable), maxNullPatterns)
	for pattern := range 1 << patterned {
		if pattern == 0 && patterned == len(nullable) {
			continue
		}
		rows, renamed := q.copyOf(found.node)
		conditions := slice.Map(slices.Concat(found.conditions, strict), renamed.apply)
		var flags []plan.Projection
		for i, e := range slice.Map(nullable, renamed.apply) {
			switch sides := argsOf(e, plan.OpEqual); {
			case i >= patterned:
				conditions = append(conditions, isNot(e, no))
			case pattern>>i&1 == 0:
				conditions = append(conditions, e)
			case q.neverNull(q.node, sides[0]):
				rows = q.filter(rows, isNull(sides[1]))
			default:
				flag := plan.As(isNull(sides[1]), "is_null")
				flags, conditions = append(flags, flag), append(conditions, or(isNull(sides[0]), flag.Column))
			}
		}
		if keys := append(plan.Keep(among(plan.ColumnsOf(conditions...), rows.Columns())...), flags...); len(keys) > 0 {
			rows = q.aggregate(rows, keys)
		} else {
			rows = q.limit(q.keep(rows, nil), 1, 0)
		}
		all = append(all, match{rows, conditions})
	}
	return all
}

// neverNull knows nothing of an open node.
func (b *Binder) neverNull(n plan.Node, e plan.Expr) bool {
	if b.facts == nil {
		b.facts = facts.New()
	}
	return Outer(n) == nil && len(without(plan.ColumnsOf(e), n.Columns())) == 0 && b.facts.NeverNull(n, e)
}
