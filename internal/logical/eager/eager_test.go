package eager_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// The rows with key 9 match nothing, and their sums would overflow. Those with key 1 overflow unless they all meet.
const tables = `
table a (k int64, n int64, d0 decimal(9,0), d2 decimal(9,2), d5 decimal(12,5), huge decimal(38,0), f float64, s string) values
  (1, 9223372036854775807, 1, 0.01, 0.00001, 1, 0.5, 'x'), (1, 9223372036854775807, 1, 0.01, 0.00001, 1, 1.5, 'y'),
  (1, -9223372036854775807, 0, 0, 0, 1, null, null), (1, -9223372036854775807, null, -7, 0, 1, 2, 'y'),
  (2, 5, -2, -0.02, -0.00002, 2, 1, 'z'), (2, null, 0, 0, 0, null, 1, 'z'), (2, 6, 0, 0, 0, 2, 1, 'a'), (3, null, null, null, null, null, null, null),
  (null, 7, 7, 7, 7, 7, 7, 'n'), (null, 7, 8, 7, 7, 7, 7, 'n'),
  (9, 0, 0, 0, 0, 99999999999999999999999999999999999999, 0, ''), (9, 0, 0, 0, 0, 99999999999999999999999999999999999999, 0, '');
table b (j int64, g string, m int32, e decimal(9,3), h float32) values
  (1, 'p', 2147483647, 0.001, 0.25), (1, 'q', null, null, null), (2, 'p', 1, 0.002, 1), (2, 'p', 2, 5, 1), (3, 'r', 4, 1, 2), (4, 's', 8, 2, 4), (null, 's', 1, 1, 1);
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// splitting optimizes an aggregate over a join by splitting it over one side.
func splitting(side int) func(context.Context, plan.Node, rules.Options) (plan.Node, error) {
	return func(ctx context.Context, logical plan.Node, options rules.Options) (plan.Node, error) {
		for _, rule := range rules.Builtin() {
			options.Disabled = append(options.Disabled, rule.Name())
		}
		a := must(rules.Lower(ctx, logical, options)).(*plan.HashAggregate)
		j := must(distribution.Enforce(ctx, a.Input(), options.Distribution))
		if _, ok := j.(*plan.HashJoin); !ok {
			return nil, fmt.Errorf("expected a join, not %v", j)
		}
		spec, inputs := j.(*plan.HashJoin).Spec(), slices.Clone(j.Inputs())
		split, ok := eager.NewSplit(a, inputs[side].Columns(), spec.Kind == plan.Full || spec.Kind == []plan.JoinKind{plan.Right, plan.Left}[side])
		if !ok {
			return nil, fmt.Errorf("%v was not split", a)
		}
		read := append(split.Reads(), plan.ColumnsOf(spec.Keys[0].Left, spec.Keys[0].Right)...)
		keys := slices.DeleteFunc(slices.Clone(inputs[side].Columns()), func(c *plan.Column) bool { return !slices.Contains(read, c) })
		inputs[side] = must(split.Below(inputs[side], keys))
		return distribution.Enforce(ctx, must(split.Above(must(j.WithInputs(inputs...)))), options.Distribution)
	}
}

func rowsOf(t *testing.T, query string, options interp.Options) ([][]string, error) {
	session := interp.New(options)
	if err := session.Exec(t.Context(), "set target_partitions = 1;"+tables); err != nil {
		t.Fatal(err)
	}
	rows, err := session.Rows(t.Context(), query)
	slices.SortFunc(rows, slices.Compare)
	return rows, err
}

func TestSplitGivesTheSameRows(t *testing.T) {
	slow.Skip(t)
	const ofA, ofB = "count(n), sum(n), avg(n), avg(d0), avg(d2), avg(d5), sum(d2), min(s), max(d2), count(distinct s)", "count(m), sum(m), avg(m), avg(e), max(e)"
	const mixed = "count(*), sum(1), sum(coalesce(m, 1)), sum(case when g = 'p' then d2 else 0 end), count(case when g = 'q' then n end), sum(k + m)"
	for _, kind := range []string{"", "left", "right", "full"} {
		for side, floats := range []string{"sum(f), avg(f), sum(h)", "sum(h), avg(h), avg(f)"} {
			for _, measures := range []string{ofA, ofB, mixed, floats} {
				for _, by := range []string{"", "by g", "by k, g"} {
					query := fmt.Sprintf("scan a | %s join (scan b) on k = j | aggregate %s %s", kind, measures, by)
					want := must(rowsOf(t, query, interp.Options{}))
					got, err := rowsOf(t, query, interp.Options{Optimize: splitting(side)})
					if diff := cmp.Diff(want, got); err != nil || diff != "" {
						t.Errorf("%s, split over side %d: %v\n%s", query, side, err, diff)
					}
				}
			}
		}
	}
}

func TestRowsThatTheJoinDropsAddNoError(t *testing.T) {
	for query, want := range map[string][][]string{
		"scan a | join (scan b) on k = j | aggregate sum(huge)":                       {{"16"}},
		"scan a | semi join (scan b) on k = j | aggregate sum(div(10, 9 - k))":        {{"8"}},
		"scan a | filter k = 9 | join (scan b) on k = j | aggregate count(*), sum(n)": {{"0", "null"}},
	} {
		got, err := rowsOf(t, query, interp.Options{Optimize: splitting(0)})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", query, err, diff)
		}
	}
}

func TestWhatCouldOverflowIsNotSplit(t *testing.T) {
	for side, measure := range []string{"avg(huge)", "sum(huge)"} {
		if rows, err := rowsOf(t, "scan a | join (scan b) on k = j | aggregate "+measure, interp.Options{Optimize: splitting(side)}); err == nil {
			t.Errorf("%s was split over side %d, giving %v", measure, side, rows)
		}
	}
}
