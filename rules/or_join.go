package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// splitOrJoin gives a join with no key one hash join for each branch of an or, if every branch has a key.
// Each input is read several times, so it must give the same rows each time.
var splitOrJoin = define("SplitOrJoin", "runs a join on an or of equalities as one hash join for each", func(r *run, j *plan.Join) (plan.Node, error) {
	const mostBranches = 16
	if j.Kind() == plan.Single || plan.IsVolatile(j.Condition()) || hasKey(j) {
		return j, nil
	}
	conditions := plan.Conjuncts(j.Condition())
	for at, condition := range conditions {
		branches, err := branchesOf(condition)
		if err != nil {
			return nil, err
		}
		keyed := func(branch plan.Expr) bool { return indexOfKey(j, plan.Conjuncts(branch)) >= 0 }
		if len(branches) < 2 || len(branches) > mostBranches || !r.harmless(condition) || !slice.Every(branches, keyed) {
			continue
		}
		// Against so few rows, comparing every pair is no more work than the look-ups.
		if min(r.rows(j.Left()), r.rows(j.Right())) <= 1 || !copyable(j.Right()) || !joinkind.TestsExistence(j.Kind()) && !copyable(j.Left()) {
			break
		}
		r.because("each branch of %v has a key, so no pair of rows is compared in a loop", condition)
		return orJoin{j, conditions, at, branches}.split()
	}
	return j, nil
})

// branchesOf splits a condition at its ors, reading "x in (a, b)" as "x = a or x = b".
func branchesOf(condition plan.Expr) (branches []plan.Expr, _ error) {
	for _, branch := range operands(condition, plan.OpOr) {
		in, ok := asCall(branch, plan.OpIn)
		if !ok || slices.ContainsFunc(in.Args(), scalar.IsLiteral) {
			branches = append(branches, branch)
			continue
		}
		for _, option := range in.Args()[1:] {
			equal, err := plan.NewCall(plan.OpEqual, in.Args()[0], option)
			if err != nil {
				return nil, err
			}
			branches = append(branches, equal)
		}
	}
	return branches, nil
}

// orJoin is a join whose condition at some place is the or of branches.
type orJoin struct {
	join       *plan.Join
	conditions []plan.Expr
	at         int
	branches   []plan.Expr
}

func (o orJoin) split() (plan.Node, error) {
	switch j := o.join; j.Kind() {
	case plan.Anti:
		return o.unmatched(left, j.Left(), copier{})
	case plan.Semi, plan.Mark:
		return o.marked()
	}
	var parts []plan.Node
	for i := range o.branches {
		pairs, err := o.pairs(i)
		if err != nil {
			return nil, err
		}
		parts = append(parts, pairs)
	}
	for side := range 2 {
		if !joinkind.KeepsUnmatched(o.join.Kind(), side) {
			continue
		}
		padded, err := o.padded(side)
		if err != nil {
			return nil, err
		}
		parts = append(parts, padded)
	}
	return plan.NewUnionOf(o.join.Columns(), parts...)
}

// against returns a copy of one side, and the join's condition between it and other columns, with tests in place of the or.
func (o orJoin) against(side int, others copier, tests ...plan.Expr) (plan.Node, plan.Expr, error) {
	input, renamed, err := copyOf(o.join.Inputs()[side])
	if err != nil {
		return nil, nil, err
	}
	for _, c := range o.join.Inputs()[1-side].Columns() {
		renamed[c] = others[c]
	}
	condition, err := connect(plan.OpAnd, slices.Concat(o.conditions[:o.at], tests, o.conditions[o.at+1:]))
	if err == nil {
		condition, err = plan.Substitute(condition, renamed)
	}
	return input, condition, err
}

// pairs returns the pairs of rows for which branch i is the first that is true. An earlier one may be false or null.
func (o orJoin) pairs(i int) (plan.Node, error) {
	tests := []plan.Expr{o.branches[i]}
	for _, earlier := range o.branches[:i] {
		holds, err := plan.NewCall(plan.OpCoalesce, earlier, boolLiteral(false))
		if err != nil {
			return nil, err
		}
		fails, err := plan.NewCall(plan.OpNot, holds)
		if err != nil {
			return nil, err
		}
		tests = append(tests, fails)
	}
	l, renamed, err := copyOf(o.join.Left())
	if err != nil {
		return nil, err
	}
	r, condition, err := o.against(right, renamed, tests...)
	if err != nil {
		return nil, err
	}
	return plan.NewJoin(plan.Inner, l, r, condition)
}

// unmatched returns the rows of one side, or of its copy, that match by no branch.
func (o orJoin) unmatched(side int, rows plan.Node, renamed copier) (plan.Node, error) {
	for _, branch := range o.branches {
		other, condition, err := o.against(1-side, renamed, branch)
		if err != nil {
			return nil, err
		}
		if rows, err = plan.NewJoin(plan.Anti, rows, other, condition); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// padded returns a side's unmatched rows as an outer join gives them.
func (o orJoin) padded(side int) (plan.Node, error) {
	rows, renamed, err := copyOf(o.join.Inputs()[side])
	if err == nil {
		rows, err = o.unmatched(side, rows, renamed)
	}
	if err != nil {
		return nil, err
	}
	var projections []plan.Projection
	for _, c := range o.join.Columns() {
		if readsSide(o.join, side, c) {
			projections = append(projections, plan.Keep(renamed.latest(c))...)
			continue
		}
		null, err := nullOf(c.Type())
		if err != nil {
			return nil, err
		}
		projections = append(projections, plan.As(null, c.Name()))
	}
	return plan.NewProject(rows, projections...)
}

// marked marks each left row once for each branch. It has a match if any mark is true.
func (o orJoin) marked() (plan.Node, error) {
	rows := o.join.Left()
	var marks []plan.Expr
	for _, branch := range o.branches {
		other, condition, err := o.against(right, copier{}, branch)
		if err != nil {
			return nil, err
		}
		mark := plan.NewColumn("", "matched", boolLiteral(true).Type())
		if rows, err = plan.NewMarkJoin(rows, other, condition, mark); err != nil {
			return nil, err
		}
		marks = append(marks, mark)
	}
	matched, err := connect(plan.OpOr, marks)
	if err != nil {
		return nil, err
	}
	kept := plan.Keep(o.join.Left().Columns()...)
	if mark := o.join.Mark(); mark != nil {
		return plan.NewProject(rows, append(kept, plan.Projection{Column: mark, Expr: matched})...)
	}
	if rows, err = plan.NewFilter(rows, matched); err != nil {
		return nil, err
	}
	return plan.NewProject(rows, kept...)
}
