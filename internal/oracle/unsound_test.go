package oracle

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

func readsOnly(e plan.Expr, n plan.Node) bool {
	return !slices.ContainsFunc(plan.ColumnsOf(e), func(c *plan.Column) bool { return !slices.Contains(n.Columns(), c) })
}

// swapped moves a node with one input below that input.
func swapped(upper plan.Node) (plan.Node, error) {
	lower := upper.Inputs()[0]
	moved, err := upper.WithInputs(lower.Inputs()[0])
	if err != nil {
		return nil, err
	}
	return lower.WithInputs(append([]plan.Node{moved}, lower.Inputs()[1:]...)...)
}

// pushBelowJoin moves any filter on the left side below joins of one kind.
func pushBelowJoin(kind plan.JoinKind) func(*plan.Filter) (plan.Node, error) {
	return func(f *plan.Filter) (plan.Node, error) {
		if j, ok := f.Input().(*plan.Join); ok && j.Kind() == kind && readsOnly(f.Condition(), j.Left()) {
			return swapped(f)
		}
		return f, nil
	}
}

// replaceInJoin swaps one operation for another in a join's condition.
func replaceInJoin(from, to plan.Op) func(*plan.Join) (plan.Node, error) {
	return func(j *plan.Join) (plan.Node, error) {
		if c, ok := j.Condition().(*plan.Call); ok && c.Op() == from {
			return j.With(j.Left(), j.Right(), call(to, c.Args()...))
		}
		return j, nil
	}
}

// Each of these looks like a rewrite that planners have, less the condition that makes it sound.
var unsoundRules = []struct {
	rule rules.Rule
	// symptom is part of the error expected. Empty means wrong rows.
	symptom string
}{
	{rule: rules.New("PushFilterIntoPaddedSide", "", pushBelowJoin(plan.Full))},
	{rule: rules.New("PushDivisionAheadOfItsJoin", "", pushBelowJoin(plan.Semi)), symptom: "division by zero"},
	{rule: rules.New("NullSafeKeyAsPlainKey", "", replaceInJoin(plan.OpNotDistinct, plan.OpEqual))},
	{rule: rules.New("LeftToInnerUnderAnyFilter", "", func(f *plan.Filter) (plan.Node, error) {
		j, ok := f.Input().(*plan.Join)
		if !ok || j.Kind() != plan.Left || readsOnly(f.Condition(), j.Left()) {
			return f, nil
		}
		return f.WithInputs(must(plan.NewJoin(plan.Inner, j.Left(), j.Right(), j.Condition())))
	})},
	{rule: rules.New("PushLimitBelowFilter", "", func(l *plan.Limit) (plan.Node, error) {
		if f, ok := l.Input().(*plan.Filter); ok && !plan.IsVolatile(f.Condition()) {
			return swapped(l)
		}
		return l, nil
	})},
	{rule: rules.New("ExcludedMiddle", "", func(f *plan.Filter) (plan.Node, error) {
		if c, ok := f.Condition().(*plan.Call); ok && c.Op() == plan.OpOr && plan.Equal(c.Args()[1], call(plan.OpNot, c.Args()[0])) {
			return f.Input(), nil
		}
		return f, nil
	})},
	{rule: rules.New("DropRepartition", "", func(r *plan.Repartition) (plan.Node, error) {
		if _, ok := r.Input().(*plan.Scan); ok {
			return r.Input(), nil
		}
		return r, nil
	})},
	{rule: rules.New("DropSortOfRangeTable", "", func(s *plan.Sort) (plan.Node, error) {
		scan, ok := s.Input().(*plan.Scan)
		if _, limited := s.Top(); ok && !limited && scan.Table().Partitioning().SortKeys() != nil {
			return scan, nil
		}
		return s, nil
	})},
	{rule: rules.New("JoinEqualPartitionCountsInPlace", "", func(j *plan.Join) (plan.Node, error) {
		left, leftOK := j.Left().(*plan.Scan)
		right, rightOK := j.Right().(*plan.Scan)
		if !leftOK || !rightOK || j.Kind() != plan.Inner || plan.Partitions(left) != plan.Partitions(right) {
			return j, nil
		}
		// Leaving the exchange out amounts to pairing only the rows whose partitions have the same number.
		withID := func(scan *plan.Scan) (plan.Node, plan.Expr) {
			id := plan.As(call(plan.OpPartitionID), "partition")
			return must(plan.NewProject(scan, append(plan.Keep(scan.Columns()...), id)...)), id.Column
		}
		l, leftID := withID(left)
		r, rightID := withID(right)
		inPlace := must(plan.NewJoin(plan.Inner, l, r, must(plan.And(j.Condition(), call(plan.OpEqual, leftID, rightID)))))
		return plan.NewProject(inPlace, plan.Keep(j.Columns()...)...)
	})},
}

func TestUnsoundRulesAreCaught(t *testing.T) {
	slow.Skip(t)
	const mostPlans = 5000
	uncaught := slices.Clone(unsoundRules)
	for seed := uint64(1); seed <= mostPlans && len(uncaught) > 0; seed++ {
		trial := NewTrial(seed)
		for i, unsound := range slices.Backward(uncaught) {
			if trial.Options.Rules = []rules.Rule{unsound.rule}; !rulesFired(t, trial)[unsound.rule.Name()] {
				continue
			}
			_, err := trial.run(t.Context(), trial.root)
			if err == nil {
				continue
			}
			if unsound.symptom == "" && !errors.Is(err, errWrongRows) || !strings.Contains(err.Error(), unsound.symptom) {
				continue
			}
			trial.Options.Rules = nil
			if _, err := trial.Run(t.Context()); err != nil {
				t.Fatalf("seed %d fails without %s too: %v", seed, unsound.rule.Name(), err)
			}
			t.Logf("%s is caught by plan %d", unsound.rule.Name(), seed)
			uncaught = slices.Delete(uncaught, i, i+1)
		}
	}
	for _, unsound := range uncaught {
		t.Errorf("%s gets through %d plans", unsound.rule.Name(), mostPlans)
	}
}
