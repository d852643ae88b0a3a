package runtimefilter

import (
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Condition restates a set as ranges of a table's columns, by which a source can skip blocks and files.
// It is true of every row whose key was collected, and nil if nothing can be said.
func Condition(set *keyset.Set, scan *plan.Scan, spec plan.ApplySpec) (plan.Expr, error) {
	own := map[*plan.Column]plan.Expr{}
	for i, c := range scan.TableColumns() {
		own[c] = scan.Table().Columns()[i]
	}
	var conditions []plan.Expr
	for k, key := range spec.Keys {
		// A key that the set wrongly passes must pass in every block, or part of its group would be left.
		ranges, enforced := set.Ranges(k)
		if ranges == nil || spec.Steady && !enforced {
			continue
		}
		key, err := plan.Substitute(key, own)
		if err != nil {
			return nil, err
		}
		condition, err := within(key, ranges, spec.Filter.NullsMatch[k])
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if conditions == nil {
		return nil, nil
	}
	return plan.And(conditions...)
}

func within(key plan.Expr, ranges []keyset.Range, orNull bool) (_ plan.Expr, err error) {
	call := func(op plan.Op, args ...plan.Expr) (e plan.Expr) {
		if err == nil {
			e, err = plan.NewCall(op, args...)
		}
		return e
	}
	compare := func(op plan.Op, v layout.Value) plan.Expr {
		var bound *plan.Literal
		if err == nil {
			bound, err = plan.NewLiteral(v, key.Type())
		}
		return call(op, key, bound)
	}
	var options []plan.Expr
	for _, r := range ranges {
		if r.Low.Compare(r.High) == 0 {
			options = append(options, compare(plan.OpEqual, r.Low))
		} else {
			options = append(options, call(plan.OpAnd, compare(plan.OpGreaterEqual, r.Low), compare(plan.OpLessEqual, r.High)))
		}
	}
	if orNull {
		options = append(options, call(plan.OpIsNull, key))
	}
	if len(options) == 1 {
		return options[0], err
	}
	either := call(plan.OpOr, options...)
	return either, err
}
