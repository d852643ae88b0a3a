package domain_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(t arrow.DataType, condition string) (plan.Expr, *plan.Column) {
	table := must(plan.NewTable("t", arrow.NewSchema([]arrow.Field{{Name: "k", Type: t, Nullable: true}}, nil)))
	filter := must(dsl.ParsePipeline("scan t | filter "+condition, dsl.Catalog{Tables: []*plan.Table{table}})).(*plan.Filter)
	return filter.Condition(), filter.Columns()[0]
}

func passes(condition plan.Expr, k *plan.Column, v layout.Value) bool {
	return must(eval.Constant(must(plan.Substitute(condition, map[*plan.Column]plan.Expr{k: must(plan.NewLiteral(v, k.Type()))})))).Bool()
}

func holds(s domain.Set, v layout.Value) bool {
	if v.IsNull() {
		return s.Null
	}
	return !s.Intersect(domain.Between(v, v)).IsEmpty()
}

func randomCondition(r *rand.Rand, depth int) string {
	constant := func() string { return []string{"0", "1", "2", "3", "4", "2.5", "null"}[r.IntN(7)] }
	switch n := r.IntN(7); {
	case depth > 0 && n < 4:
		return fmt.Sprintf("(%s %s %s)", randomCondition(r, depth-1), []string{"and", "or"}[n%2], randomCondition(r, depth-1))
	case depth > 0 && n == 4:
		return "(not " + randomCondition(r, depth-1) + ")"
	}
	op := []string{"=", "<>", "<", "<=", ">", ">=", "is not distinct from"}[r.IntN(7)]
	return []string{"(k " + op + " " + constant() + ")", "(" + constant() + " " + op + " k)", "(k is null)", "(k in (" + constant() + ", " + constant() + "))"}[r.IntN(4)]
}

// For comparisons with constants the set is exact, and the conditions that restate it lose no value.
func TestSetsAgreeWithTheEvaluator(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	values := []layout.Value{layout.Null(), layout.Int(-1), layout.Int(0), layout.Int(1), layout.Int(2), layout.Int(3), layout.Int(4), layout.Int(5)}
	for range 500 {
		text := randomCondition(r, 3)
		condition, k := parse(arrow.PrimitiveTypes.Int32, text)
		predicate := domain.Parse(condition)
		set := predicate.Of(k)
		restated := must(plan.And(set.Conditions(k)...))
		for _, v := range values {
			want := passes(condition, k, v)
			possible := predicate.Possible(func(plan.Expr) domain.Set {
				if v.IsNull() {
					return domain.Set{Null: true}
				}
				return domain.Between(v, v)
			})
			if holds(set, v) != want || holds(set.Closed(k.Type()), v) != want || possible != want {
				t.Fatalf("%s is %v for %v, but its set is %v and Possible is %v", text, want, v, set, possible)
			}
			if want && !v.IsNull() && !passes(restated, k, v) {
				t.Fatalf("%s is true for %v, but %v is not", text, v, restated)
			}
		}
	}
}

func TestPrefixes(t *testing.T) {
	texts := []string{"", "a", "a%", "a%b", "a_", "ab", "abz", "ac", "b", "é", "éa", "ê", "a\U0010ffff", "a\U0010ffffz"}
	for text, want := range map[string]string{
		"k like 'ab%'":                  "[t.k >= 'ab' t.k < 'ac']",
		"k like 'a_z'":                  "[t.k >= 'a' t.k < 'b']",
		"k like 'ab'":                   "[t.k in ('ab')]",
		"k like 'a!%%' escape '!'":      "[t.k >= 'a' t.k < 'b']",
		"starts_with(k, 'a%')":          "[t.k >= 'a%' t.k < 'a&']",
		"starts_with(k, 'é')":           "[t.k >= 'é' t.k < 'ê']",
		"starts_with(k, 'a\U0010ffff')": "[t.k >= 'a\U0010ffff' t.k < 'b']",
		"k like '%b'":                   "[]",
		"k not like 'a%'":               "[]",
	} {
		condition, k := parse(arrow.BinaryTypes.String, text)
		set := domain.Parse(condition).Of(k)
		if got := fmt.Sprint(set.Conditions(k)); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
		for _, s := range texts {
			if v := layout.String(s); passes(condition, k, v) && !holds(set, v) {
				t.Errorf("%s is true for %v, which its set lacks", text, v)
			}
		}
	}
}
