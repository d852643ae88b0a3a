package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// markToSemi is sound because a mark is true or false: the rows that pass "mark" are those of a semi join, and the rows
// that pass "not mark" those of an anti join. Under an or, rows of both kinds may pass, and the join stays.
var markToSemi = filterOver("MarkToSemi", "makes a mark join whose mark must be true, or false, a semi or anti join", func(r *run, f *plan.Filter, j *plan.Join) (plan.Node, error) {
	if j.Kind() != plan.Mark || r.impure(f) || r.impure(j) {
		return f, nil
	}
	conditions, mark := plan.Conjuncts(f.Condition()), plan.Expr(j.Mark())
	at := slices.IndexFunc(conditions, func(e plan.Expr) bool {
		not, negated := asCall(e, plan.OpNot)
		return e == mark || negated && not.Args()[0] == mark
	})
	if at < 0 {
		return f, nil
	}
	kind := plan.Anti
	if conditions[at] == mark {
		kind = plan.Semi
	}
	rows, err := plan.NewJoin(kind, j.Left(), j.Right(), j.Condition())
	if err != nil {
		return nil, err
	}
	marked, err := plan.NewProject(rows, append(plan.Keep(rows.Columns()...), plan.Projection{Column: j.Mark(), Expr: boolLiteral(kind == plan.Semi)})...)
	if err != nil {
		return nil, err
	}
	return filtered(marked, slices.Delete(conditions, at, at+1))
})

// singleToLeft drops the check for a second match where the right side's keys prove that there is none.
// A left join can become inner, and be reordered.
var singleToLeft = define("SingleToLeft", "makes a single join a left join where no row can match twice", func(r *run, j *plan.Join) (plan.Node, error) {
	if j.Kind() != plan.Single || !r.facts.MatchesOnce(j.Right(), scalar.SpecOf(j).Keys, right) {
		return j, nil
	}
	return plan.NewJoin(plan.Left, j.Left(), j.Right(), j.Condition())
})

// pushFilterThroughUnnest moves a condition on the repeated columns. An unnest drops the rows whose list is empty,
// so it guards a condition that can fail.
var pushFilterThroughUnnest = filterOver("PushFilterThroughUnnest", "filters rows before their lists are unnested", func(r *run, f *plan.Filter, u *plan.Unnest) (plan.Node, error) {
	return r.pushFilter(f, false, func(condition plan.Expr) ([]plan.Expr, error) {
		if !scalar.ReadsOnly(condition, u.Input().Columns()) {
			return nil, nil
		}
		return unchanged(condition)
	})
})
