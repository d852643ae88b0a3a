package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// lowerNode cannot be switched off. Sort and Repartition stay: what they become depends on where the rows are.
var lowerNode = define("Lower", "makes joins and aggregates physical", func(r *run, n plan.Node) (plan.Node, error) {
	switch n := n.(type) {
	case *plan.Aggregate:
		return plan.NewHashAggregate(n), nil
	case *plan.Join:
		return r.lowerJoin(n)
	}
	return n, nil
})

func (r *run) lowerJoin(j *plan.Join) (_ plan.Node, err error) {
	spec := plan.JoinSpec{Kind: j.Kind(), Mark: j.Mark()}
	var residual []plan.Expr
	conditions := plan.Conjuncts(j.Condition())
	for i, condition := range conditions {
		key, ok := keyOf(j, condition)
		if ok && r.traits.Of(condition).CanFail {
			if key, ok, err = r.guardedKey(j, key, conditions[:i]); err != nil {
				return nil, err
			}
		}
		// Decimals that no one type holds are compared exactly, but cannot be hashed alike.
		if ok && arrow.TypeEqual(key.Left.Type(), key.Right.Type()) {
			spec.Keys = append(spec.Keys, key)
		} else {
			residual = append(residual, condition)
		}
	}
	if spec.Residual, err = connect(plan.OpAnd, residual); err != nil {
		return nil, err
	}
	return plan.NewHashJoin(j.Left(), j.Right(), spec)
}

// guardedKey adapts an equality that can fail. A key is computed for every row of its side, ahead of the conditions
// that came before it. Those that read one side go into the key; they also stay in the residual, so a row that fails
// them matches nothing whatever its key. Behind one that reads both, the key must be made unable to fail.
func (r *run) guardedKey(j *plan.Join, key plan.JoinKey, earlier []plan.Expr) (_ plan.JoinKey, ok bool, err error) {
	sides := [2]*plan.Expr{&key.Left, &key.Right}
	oneSided := func(e plan.Expr) bool {
		return !plan.IsVolatile(e) && (readsSide(j, left, e) || readsSide(j, right, e))
	}
	if !slice.Every(earlier, oneSided) {
		return r.unfailingKey(key)
	}
	for side, expr := range sides {
		for _, guard := range slices.Backward(earlier) {
			if r.traits.Of(*expr).CanFail && readsSide(j, side, guard) {
				if *expr, err = plan.NewCall(plan.OpCase, guard, *expr); err != nil {
					return key, false, err
				}
			}
		}
	}
	return key, true, nil
}

// unfailingKey does a key's integer arithmetic in decimals that are too wide to overflow.
func (r *run) unfailingKey(key plan.JoinKey) (plan.JoinKey, bool, error) {
	wide, err := inDecimals(plan.OpEqual, key.Left, key.Right)
	if err != nil || !r.harmless(wide) {
		return key, false, err
	}
	args := wide.(*plan.Call).Args()
	return plan.JoinKey{Left: args[0], Right: args[1], NullsMatch: key.NullsMatch}, true, nil
}

func inDecimals(op plan.Op, args ...plan.Expr) (_ plan.Expr, err error) {
	const integerDigits = 20
	args = slices.Clone(args)
	for i, arg := range args {
		c, ok := scalar.Unwidened(arg).(*plan.Call)
		switch {
		case !arrow.IsInteger(arg.Type().ID()) || scalar.IsLiteral(arg):
		case ok && slices.Contains([]plan.Op{plan.OpAdd, plan.OpSubtract, plan.OpMultiply}, c.Op()) && arrow.IsInteger(c.Args()[0].Type().ID()):
			args[i], err = inDecimals(c.Op(), c.Args()...)
		default:
			args[i], err = plan.NewCast(arg, &arrow.Decimal128Type{Precision: integerDigits})
		}
		if err != nil {
			return nil, err
		}
	}
	return plan.NewCall(op, args...)
}

// chooseBuildSide changes no row: a hash join gives the same pairs whichever side it holds.
var chooseBuildSide = define("ChooseBuildSide", "holds the smaller side of a join in memory", func(r *run, j *plan.HashJoin) (plan.Node, error) {
	spec := j.Spec()
	if r.searched || spec.BuildLeft || r.rows(j.Left()) >= r.rows(j.Right()) {
		return j, nil
	}
	spec.BuildLeft = true
	return plan.NewHashJoin(j.Left(), j.Right(), spec)
})
