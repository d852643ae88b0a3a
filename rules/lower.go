package rules

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// lowerNode cannot be switched off. Sort and Repartition stay: what they become depends on where the rows are.
var lowerNode = New("Lower", "makes joins and aggregates physical", func(n plan.Node) (plan.Node, error) {
	switch n := n.(type) {
	case *plan.Aggregate:
		return plan.NewHashAggregate(n), nil
	case *plan.Join:
		return lowerJoin(n)
	}
	return n, nil
})

func lowerJoin(j *plan.Join) (_ plan.Node, err error) {
	spec := plan.JoinSpec{Kind: j.Kind()}
	var rest []plan.Expr
	for _, condition := range plan.Conjuncts(j.Condition()) {
		key, ok := estimate.KeyOf(condition, j.Left().Columns(), j.Right().Columns())
		if ok && arrow.TypeEqual(key.Left.Type(), key.Right.Type()) {
			spec.Keys = append(spec.Keys, key)
		} else {
			rest = append(rest, condition)
		}
	}
	if spec.Residual, err = plan.And(rest...); err != nil {
		return nil, err
	}
	return plan.NewHashJoin(j.Left(), j.Right(), spec)
}

// chooseBuildSide changes no row: a hash join gives the same pairs whichever side it holds.
var chooseBuildSide = define("ChooseBuildSide", "holds the smaller side of a join in memory", func(r *run, j *plan.HashJoin) (plan.Node, error) {
	spec := j.Spec()
	if spec.BuildLeft || r.rows(j.Left()) >= r.rows(j.Right()) {
		return j, nil
	}
	spec.BuildLeft = true
	return plan.NewHashJoin(j.Left(), j.Right(), spec)
})

func calls(e plan.Expr, op plan.Op) bool {
	for part := range plan.WalkExpr(e) {
		if c, ok := part.(*plan.Call); ok && c.Op() == op {
			return true
		}
	}
	return false
}
