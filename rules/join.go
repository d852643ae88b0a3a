package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The inputs of a join, by position.
const (
	left = iota
	right
)

// keepsEveryRow reports whether each row of this side is in the join's output, matched or not.
func keepsEveryRow(kind plan.JoinKind, side int) bool {
	return kind != plan.Anti && joinkind.KeepsUnmatched(kind, side)
}

// readsSide reports whether a condition over a join's inputs or output reads that side alone. A mark is of neither side.
// It searches only the right input's columns, which are the few in a long chain of joins.
func readsSide(j *plan.Join, side int, e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Column:
		return e != j.Mark() && slices.Contains(j.Right().Columns(), e) == (side == right)
	case *plan.Call:
		return slice.Every(e.Args(), func(arg plan.Expr) bool { return readsSide(j, side, arg) })
	}
	return true
}

func keyOf(j *plan.Join, condition plan.Expr) (plan.JoinKey, bool) {
	return scalar.KeyOf(condition, j.Left().Columns(), j.Right().Columns())
}

func hasKey(j *plan.Join) bool { return indexOfKey(j, plan.Conjuncts(j.Condition())) >= 0 }

func indexOfKey(j *plan.Join, conditions []plan.Expr) int {
	return slices.IndexFunc(conditions, func(e plan.Expr) bool {
		_, ok := keyOf(j, e)
		return ok
	})
}

// withFilteredInputs returns j over its filtered inputs, or j itself if there is nothing to filter by.
func withFilteredInputs(j *plan.Join, conditions [2][]plan.Expr) (plan.Node, error) {
	inputs, err := filteredInputs(j, conditions[:]...)
	if err != nil {
		return nil, err
	}
	return inspect.WithInputs(j, inputs...)
}

// pushFilterThroughJoin moves a condition on one side into that side, unless the side is padded: there, dropping
// a row would turn its matches into padded rows. Only the kept side of an outer join shows the filter all of its
// rows, so elsewhere a condition that can fail stays above the join that guards it.
var pushFilterThroughJoin = filterOver("PushFilterThroughJoin", "filters one input of a join before joining", func(r *run, f *plan.Filter, j *plan.Join) (plan.Node, error) {
	return r.pushFilter(f, keepsEveryRow(j.Kind(), left) != keepsEveryRow(j.Kind(), right), func(condition plan.Expr) ([]plan.Expr, error) {
		for side := range 2 {
			if !joinkind.Pads(j.Kind(), side) && readsSide(j, side, condition) {
				below := make([]plan.Expr, 2)
				below[side] = condition
				return below, nil
			}
		}
		return nil, nil
	})
})

// extractJoinKeys is sound because an inner join is a filter over all pairs. An outer join is not: its condition
// decides what is padded.
var extractJoinKeys = filterOver("ExtractJoinKeys", "makes a filter on both inputs of an inner or cross join its condition", func(r *run, f *plan.Filter, j *plan.Join) (plan.Node, error) {
	if j.Kind() != plan.Inner || r.impure(f) || r.impure(j) {
		return f, nil
	}
	var moved, stay []plan.Expr
	for _, condition := range plan.Conjuncts(f.Condition()) {
		if r.harmless(condition) && !readsSide(j, left, condition) && !readsSide(j, right, condition) {
			moved = append(moved, condition)
		} else {
			stay = append(stay, condition)
		}
	}
	return withConditionsMoved(f, j, moved, stay)
})

// extractComputedKeys saves a join from comparing every pair when its only equality can fail, as a.k + 1 = b.k can.
// The conditions before the equality come along, in order, for lowering to guard the key with.
var extractComputedKeys = filterOver("ExtractComputedKeys", "makes a join key of an equality that can fail", func(r *run, f *plan.Filter, j *plan.Join) (plan.Node, error) {
	if j.Kind() != plan.Inner || r.impure(f) || r.impure(j) {
		return f, nil
	}
	conditions := plan.Conjuncts(f.Condition())
	if hasKey(j) {
		return r.withUnfailingEqualities(f, conditions)
	}
	end := indexOfKey(j, conditions) + 1
	return withConditionsMoved(f, j, conditions[:end], conditions[end:])
})

// withUnfailingEqualities does the integer arithmetic of equalities between columns in decimals that cannot overflow.
// They can then sink to the join that they are a further key of.
func (r *run) withUnfailingEqualities(f *plan.Filter, conditions []plan.Expr) (plan.Node, error) {
	changed := false
	for i, condition := range conditions {
		c, ok := asCall(condition, plan.OpEqual)
		if !ok || r.harmless(c) || !slice.Every(c.Args(), func(arg plan.Expr) bool { return len(plan.ColumnsOf(arg)) > 0 }) {
			continue
		}
		wide, err := inDecimals(plan.OpEqual, c.Args()...)
		if err != nil {
			return nil, err
		}
		if r.harmless(wide) {
			conditions[i], changed = wide, true
		}
	}
	if !changed {
		return f, nil
	}
	return filtered(f.Input(), conditions)
}

func withConditionsMoved(f *plan.Filter, j *plan.Join, moved, stay []plan.Expr) (plan.Node, error) {
	if len(moved) == 0 {
		return f, nil
	}
	next, err := joined(plan.Inner, j.Left(), j.Right(), append(plan.Conjuncts(j.Condition()), moved...))
	if err != nil {
		return nil, err
	}
	return filtered(next, stay)
}

// pushJoinCondition moves a part of the condition that reads one side into that side. A row that fails it matches
// nothing, so it can be dropped unless the join keeps such rows.
var pushJoinCondition = define("PushJoinCondition", "applies a join's condition on one input before joining", func(r *run, j *plan.Join) (plan.Node, error) {
	if r.impure(j) {
		return j, nil
	}
	var pushed [2][]plan.Expr
	stay := slices.DeleteFunc(plan.Conjuncts(j.Condition()), func(condition plan.Expr) bool {
		for side := range 2 {
			if !joinkind.KeepsUnmatched(j.Kind(), side) && readsSide(j, side, condition) && r.harmless(condition) {
				pushed[side] = append(pushed[side], condition)
				return true
			}
		}
		return false
	})
	if pushed[left] == nil && pushed[right] == nil {
		return j, nil
	}
	inputs, err := filteredInputs(j, pushed[:]...)
	if err != nil {
		return nil, err
	}
	condition, err := connect(plan.OpAnd, stay)
	if err != nil {
		return nil, err
	}
	return j.With(inputs[left], inputs[right], condition)
})
