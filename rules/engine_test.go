package rules_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

// parse reads a pipeline over t (k int64, v int64), which may call next(), a volatile function.
func parse(tb testing.TB, text string) plan.Node {
	tb.Helper()
	int64Type := arrow.PrimitiveTypes.Int64
	table, err := plan.NewTable("t", arrow.NewSchema([]arrow.Field{{Name: "k", Type: int64Type}, {Name: "v", Type: int64Type}}, nil))
	if err != nil {
		tb.Fatal(err)
	}
	next := &plan.Function{Name: "next", Result: int64Type, Volatile: true, Eval: func(memory.Allocator, []arrow.Array, int) (arrow.Array, error) {
		tb.Error("a volatile function was called while planning")
		return nil, errors.ErrUnsupported
	}}
	logical, err := dsl.ParsePipeline(text, dsl.Catalog{Tables: []*plan.Table{table}, Functions: []*plan.Function{next}})
	if err != nil {
		tb.Fatal(err)
	}
	return logical
}

const query = "scan t | left join (scan t as u) on t.k = u.k | filter u.v > 1 + 1 and t.k < 9 | sort t.v | project t.v | limit 3"

func TestTraceLeadsFromThePlanToItsRewrite(t *testing.T) {
	logical := parse(t, query)
	var fired []string
	at := plan.Format(logical)
	rewritten, err := rules.Rewrite(t.Context(), logical, rules.Options{Trace: func(step rules.Step) {
		if before := plan.Format(step.Before); before != at {
			t.Errorf("%s starts from\n%sand not from\n%s", step.Rule, before, at)
		}
		at, fired = plan.Format(step.After), append(fired, step.Rule)
	}})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(plan.Format(rewritten), at); diff != "" {
		t.Errorf("the last step is not the result:\n%s", diff)
	}
	for _, name := range []string{"FoldConstants", "OuterToInner", "InferFilters", "TopK", "PruneColumns"} {
		if !slices.Contains(fired, name) {
			t.Errorf("%s is not among %v", name, fired)
		}
	}
}

func TestDisabledRulesDoNotFire(t *testing.T) {
	logical := parse(t, query)
	options := rules.Options{Rules: []rules.Rule{rules.New("Fails", "", func(plan.Node) (plan.Node, error) { return nil, errors.ErrUnsupported })}}
	for _, rule := range append(rules.Builtin(), options.Rules...) {
		options.Disabled = append(options.Disabled, strings.ToLower(rule.Name()))
	}
	if rewritten, err := rules.Rewrite(t.Context(), logical, options); err != nil || rewritten != logical {
		t.Errorf("with every rule off, the plan changed (error: %v)", err)
	}
}

func TestFaultyRulesAreNamed(t *testing.T) {
	swapSides := func(from, to plan.JoinKind) func(*plan.Join) (plan.Node, error) {
		return func(j *plan.Join) (plan.Node, error) {
			if j.Kind() != from {
				return j, nil
			}
			return plan.NewJoin(to, j.Left(), j.Right(), j.Condition())
		}
	}
	liftFilter := func(j *plan.Join) (plan.Node, error) {
		f, ok := j.Left().(*plan.Filter)
		if !ok {
			return j, nil
		}
		below, err := j.WithInputs(f.Input(), j.Right())
		if err != nil {
			return nil, err
		}
		return f.WithInputs(below)
	}
	own := func(list ...rules.Rule) rules.Options { return rules.Options{Rules: list} }
	for want, options := range map[string]rules.Options{
		"keep firing: Ping, Pong":                  own(rules.New("Ping", "", swapSides(plan.Inner, plan.Full)), rules.New("Pong", "", swapSides(plan.Full, plan.Inner))),
		"keep firing: Lift, PushFilterThroughJoin": own(rules.New("Lift", "", liftFilter)),
		"keep firing: Grow":                        own(rules.New("Grow", "", func(s *plan.Scan) (plan.Node, error) { return plan.NewUnionOf(s.Columns(), s, s) })),
		"rule Narrow broke the plan: it replaced Scan, with columns [t.k t.v], by Scan, with other columns [t.k]": own(
			rules.New("Narrow", "", func(s *plan.Scan) (plan.Node, error) { return s.WithColumns(s.Columns()[0]) })),
		"rule Lose broke the plan: it replaced Filter by nothing":  own(rules.New("Lose", "", func(*plan.Filter) (plan.Node, error) { return nil, nil })),
		"rule Blank broke the plan: it replaced Filter by nothing": own(rules.New("Blank", "", func(*plan.Filter) (plan.Node, error) { return (*plan.Filter)(nil), nil })),
		"rule Fail failed on Join: unsupported operation":          own(rules.New("Fail", "", func(*plan.Join) (plan.Node, error) { return nil, errors.ErrUnsupported })),
		"two rules are named TopK":                                 own(rules.New("TopK", "", liftFilter)),
		"a rule needs a name and a function":                       own(rules.Rule{}),
		`unknown rule "TopJ"`:                                      {Disabled: []string{"TopJ"}},
		`unknown rule "Lower"`:                                     {Disabled: []string{"Lower"}},
	} {
		_, err := rules.Optimize(t.Context(), parse(t, "scan t | join (scan t as u) on t.k = u.k | filter t.v > 0"), options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func TestNoPlanIsAnError(t *testing.T) {
	if _, err := rules.Optimize(t.Context(), nil, rules.Options{}); err == nil {
		t.Error("got no error")
	}
}

func TestCancellingStopsTheRules(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	steps := 0
	_, err := rules.Optimize(ctx, parse(t, query), rules.Options{Trace: func(rules.Step) { steps++; cancel() }})
	if !errors.Is(err, context.Canceled) || steps != 1 {
		t.Errorf("got error %v after %d steps", err, steps)
	}
}

func TestOnePlanIsOptimizedFromManyGoroutines(t *testing.T) {
	logical := parse(t, query)
	before := plan.Format(logical)
	texts := make([]string, 8)
	var group sync.WaitGroup
	for i := range texts {
		group.Go(func() {
			physical, err := rules.Optimize(t.Context(), logical, rules.Options{Disabled: []string{"TopK"}})
			if err != nil {
				t.Error(err)
				return
			}
			texts[i] = plan.Format(physical)
		})
	}
	group.Wait()
	if len(slices.Compact(texts)) != 1 || plan.Format(logical) != before {
		t.Errorf("the plans differ, or the input changed: %q", slices.Compact(texts))
	}
}

func TestVolatileCallsStayWhereTheyAre(t *testing.T) {
	for _, text := range []string{
		"scan t | project k, v, next() as n | filter k > 1",
		"scan t | project k, v, next() as n | limit 1",
		"scan t | project k, v, next() as n | project k, v, n as a, n as b",
		"scan t | project k, v, next() as n | project k, v, case when k > 0 then n else 0 end as m",
		"scan t | sort k | filter next() > 1 and v > 1",
		"scan t | filter next() > 1 | filter v > 1",
		"scan t | filter next() > 1 and next() > 1 and v > k",
		"scan t | sort k | project k, v, next() as n | sort n",
		"scan t | left join (scan t as u) on t.k = u.k | filter next() > u.v",
		"scan t | join (scan t as u) on next() > u.v and t.v > 1",
		"scan t | aggregate max(next() + v) as n by k | filter k > 1",
	} {
		logical := parse(t, text)
		rewritten, err := rules.Rewrite(t.Context(), logical, rules.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(plan.Format(logical), plan.Format(rewritten)); diff != "" {
			t.Errorf("%s was rewritten:\n%s", text, diff)
		}
	}
}

func TestKeysThatCanFailKeepTheirGuards(t *testing.T) {
	for on, want := range map[string]string{
		"t.v <> 0 and 10 % t.v = u.k":  "HashJoin left on case when t.v <> 0 then 10 % t.v else null end = u.k and t.v <> 0",
		"t.v > u.v and 10 % t.v = u.k": "NestedLoopJoin left on t.v > u.v and 10 % t.v = u.k",
	} {
		lowered, err := rules.Lower(t.Context(), parse(t, "scan t | left join (scan t as u) on "+on), rules.Options{})
		if err != nil || lowered.String() != want {
			t.Errorf("got %v (error: %v), want %s", lowered, err, want)
		}
	}
}

func TestAJoinOnAnOrMayHaveAPhysicalInput(t *testing.T) {
	for _, text := range []string{
		"scan t | repartition hash(k) into 3",
		"scan t | aggregate max(v) as v by k",
		"scan t | join (scan t as u) on t.k = u.k | project t.k, u.v",
		"scan t | window max(v) as m partition by k | project k, m as v",
	} {
		left, right := parse(t, "scan t"), must(rules.Optimize(t.Context(), parse(t, text), rules.Options{}))
		equal := func(i int) plan.Expr { return must(plan.NewCall(plan.OpEqual, left.Columns()[i], right.Columns()[i])) }
		join := must(plan.NewJoin(plan.Inner, left, right, must(plan.NewCall(plan.OpOr, equal(0), equal(1)))))
		physical, err := rules.Optimize(t.Context(), join, rules.Options{})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := plan.Format(physical); !strings.Contains(got, "NestedLoopJoin") {
			t.Errorf("%s was copied:\n%s", text, got)
		}
	}
}
