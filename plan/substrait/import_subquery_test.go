package substrait_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
)

func outer(steps, field int) string {
	return fmt.Sprintf(`{"selection": {"directReference": {"structField": {"field": %d}}, "outerReference": {"stepsOut": %d}}}`, field, steps)
}

func where(input, condition string) string {
	return `{"filter": {"input": ` + input + `, "condition": ` + condition + `}}`
}

func emitting(fields string) string { return `"common": {"emit": {"outputMapping": [` + fields + `]}}` }

// keyWith gives each key of r beside an expression.
func keyWith(expr string) string {
	return `{"project": {` + emitting("0, 3") + `, "input": READ, "expressions": [` + expr + `]}}`
}

func scalarOf(rel string) string { return `{"subquery": {"scalar": {"input": ` + rel + `}}}` }

func exists(rel string) string {
	return `{"subquery": {"setPredicate": {"predicateOp": "PREDICATE_OP_EXISTS", "tuples": ` + rel + `}}}`
}

func quantified(left, op, reduction, rel string) string {
	return `{"subquery": {"setComparison": {"left": ` + left + `, "comparisonOp": "COMPARISON_OP_` + op + `", "reductionOp": "REDUCTION_OP_` + reduction + `", "right": ` + rel + `}}}`
}

func marked(kind, condition string) string {
	return `{"join": {` + emitting("0, 3") + `, "type": "JOIN_TYPE_` + kind + `", "left": READ, "right": READ, "expression": ` + condition + `}}`
}

func setOf(op string, inputs ...string) string {
	return `{"set": {"op": "SET_OP_` + op + `", "inputs": [` + strings.Join(inputs, ",") + `]}}`
}

func sumOver(unit, lower, upper string) string {
	return keyWith(`{"windowFunction": {#sum($1), "sorts": [{"expr": $0, "direction": "SORT_DIRECTION_ASC_NULLS_LAST"}],
		"boundsType": "BOUNDS_TYPE_` + unit + `", "lowerBound": ` + lower + `, "upperBound": ` + upper + `}}`)
}

var (
	twos         = where(valuesOfV, `@equal($0;`+i32(2)+`)`)
	oneTwo       = `{"fetch": {"count": "1", "input": ` + twos + `}}`
	twoSets      = `{"aggregate": {"input": READ, "groupings": [{"groupingExpressions": [$0]}, {"groupingExpressions": [$1]}], "measures": [{"measure": {#count()}}]}}`
	twoSetsInSQL = "select count(*), k from r group by grouping sets ((k), (v))"
)

// Each plan gives the rows of the SQL beside it, which the random-plan test checks on its own.
var sameAsSQL = []struct{ name, producer, rel, sql string }{
	{"exists", "", keysWhere(exists(where("READ", `@equal($1;`+outer(1, 0)+`)`))), "select k from r where k in (select v from r)"},
	{"exists under an or", "", keysWhere(`@or(@is_null($0);` + exists(where("READ", `@gt($1;`+outer(1, 0)+`)`)) + `)`), "select k from r where k is null or k < 6"},
	{"count of no rows", "", keyWith(scalarOf(`{"aggregate": {"input": ` + where("READ", `@equal($1;`+outer(1, 1)+`)`) + `, "measures": [{"measure": {#count()}}]}}`)),
		"select k, case when v is null then 0 when v = 2 then 2 else 1 end from r"},
	{"a bare outer field", "", keyWith(scalarOf(`{"project": {` + emitting("1") + `, "input": ` + oneTwo + `, "expressions": [` + outer(1, 2) + `]}}`)), "select k, s from r"},
	{"two steps out", "", keysWhere(exists(where("READ", exists(where("READ", `@and(@equal($0;`+outer(2, 0)+`);@gt($1;`+outer(1, 1)+`))`))))), "select k from r where k is not null and v > 1"},
	{"in as a value", "", keyWith(`{"subquery": {"inPredicate": {"needles": [$0], "haystack": ` + valuesOfV + `}}}`), "select k, case when k = 1 then true end from r"},
	{"above all", "", keyWith(quantified("$0", "GT", "ALL", someV)), "select k, k > 6 from r"},
	{"below any", "", keyWith(quantified("$0", "LT", "ANY", valuesOfV)), "select k, case when k < 6 then true end from r"},
	{"unique", "", keyWith(strings.Replace(exists(where(valuesOfV, `@gte($0;`+outer(1, 0)+`)`)), "EXISTS", "UNIQUE", 1)), "select k, k is distinct from 1 from r"},
	{"a subquery in a join", "", joined("join", `"type": "JOIN_TYPE_INNER", "expression": @and(@equal($0;$3);`+exists(where("READ", `@lt($0;`+outer(1, 4)+`)`))+`)`), "select k from r where k is not null and v > 1"},
	{"mark on a key", "", marked("LEFT_MARK", `@equal($0;$4)`), "select k, k in (select v from r) from r"},
	{"mark on any condition", "", marked("LEFT_MARK", `@and(@equal($1;$4);@lt($0;$3))`), "values (25, false), (3, true), (12, false), (null, null), (1, null), (21, false)"},
	{"right mark", "", marked("RIGHT_MARK", `@gt($1;$3)`), "select k, k < any (select v from r) from r"},
	{"DataFusion's mark", "datafusion", marked("LEFT_MARK", `@equal($0;$4)`), "select k, coalesce(k = 1, false) from r"},
	{"single", "", marked("LEFT_SINGLE", `@equal($1;$3)`), "select k, case when v = 1 then 1 end from r"},
	{"right single", "", marked("RIGHT_SINGLE", `@equal($0;$4)`), "select case when v = 1 then 1 end, k from r"},
	{"minus all", "", setOf("MINUS_PRIMARY_ALL", valuesOfV, oneTwo), "values (1), (2), (4), (6), (null)"},
	{"minus multiset", "", setOf("MINUS_MULTISET", valuesOfV, valuesOfV, where(valuesOfV, `@gt($0;`+i32(2)+`)`)), "values (1), (2), (2), (null)"},
	{"intersection all", "", setOf("INTERSECTION_MULTISET_ALL", valuesOfV, someV, twos), "values (2), (2)"},
	{"intersection primary", "", setOf("INTERSECTION_PRIMARY", valuesOfV, twos, where(valuesOfV, `@is_null($0)`)), "values (2), (null)"},
	{"rows frame", "", sumOver("ROWS", `{"preceding": {"offset": "2"}}`, `{"preceding": {"offset": "1"}}`), "select k, sum(v) over (order by k rows between 2 preceding and 1 preceding) from r"},
	{"range frame", "", sumOver("RANGE", `{"currentRow": {}}`, `{"following": {"offset": "9"}}`), "select k, sum(v) over (order by k range between current row and 9 following) from r"},
	{"sets that are numbered", "", `{"project": {` + emitting("4, 5") + `, "input": ` + twoSets + `, "expressions": [$2, $0]}}`, twoSetsInSQL},
	{"sets that Isthmus does not number", "", `{"project": {` + emitting("3, 4") + `, "input": ` + twoSets + `, "expressions": [$2, $0]}}`, twoSetsInSQL},
	{"integers divided into a float", "", keyWith(`{"scalarFunction": {#divide:i64_i64($0;` + i32(2) + `), "outputType": {"fp64": {}}}}`), "select k, k / 2 from r"},
}

func planFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "plan.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return importing(path)
}

func TestPlansThatMatchSQL(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	for _, c := range sameAsSQL {
		t.Run(c.name, func(t *testing.T) {
			direct := planFile(t, jsonPlan(c.producer, c.rel))
			for _, pipeline := range []string{direct, exported(t, s, "plan.pb", direct)} {
				checkRows(t, rowsOf(t, s, pipeline), rowsOf(t, s, c.sql), false)
			}
		})
	}
}

func TestASecondRowIsAnError(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	for _, rel := range []string{keyWith(scalarOf(twos)), marked("LEFT_SINGLE", `@equal($1;$4)`)} {
		if _, err := s.Rows(t.Context(), planFile(t, jsonPlan("", rel))); err == nil || !strings.Contains(err.Error(), "more than one row") {
			t.Errorf("got %v", err)
		}
	}
}
