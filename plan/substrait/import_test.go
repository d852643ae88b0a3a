package substrait_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

// Plans here are JSON with three shorthands: $N is field N, READ reads table r, and @name(ARG; ...) is a call.
const readR = `{"read": {"baseSchema": {"names": ["K", "V", "S"], "struct": {"types": [{"i64": {}}, {"i32": {}}, {"varchar": {"length": 5}}]}},
	"namedTable": {"names": ["MAIN", "R"]}EXTRA}}`

func read(extra string) string { return strings.Replace(readR, "EXTRA", extra, 1) }

var (
	fieldShorthand = regexp.MustCompile(`\$(\d+)`)
	callShorthand  = regexp.MustCompile(`([@#])([\w:]+)\(([^()]*)\)`)
)

// jsonPlan expands the shorthands. #name(ARG; ...) gives only a call's fields, for a measure or a call with more of them.
func jsonPlan(producer, rel string, names ...string) string {
	rel = strings.ReplaceAll(rel, "READ", read(""))
	rel = fieldShorthand.ReplaceAllString(rel, `{"selection": {"directReference": {"structField": {"field": $1}}, "rootReference": {}}}`)
	var declared []string
	for callShorthand.MatchString(rel) {
		rel = callShorthand.ReplaceAllStringFunc(rel, func(call string) string {
			parts := callShorthand.FindStringSubmatch(call)
			var args []string
			for arg := range strings.SplitSeq(parts[3], ";") {
				if strings.HasPrefix(arg, `"`) {
					args = append(args, `{"enum": `+arg+`}`)
				} else if arg != "" {
					args = append(args, `{"value": `+arg+`}`)
				}
			}
			fields := fmt.Sprintf(`"functionReference": %d, "arguments": [%s]`, len(declared), strings.Join(args, ","))
			declared = append(declared, fmt.Sprintf(`{"extensionFunction": {"extensionUriReference": 1, "functionAnchor": %d, "name": %q}}`, len(declared), parts[2]))
			if parts[1] == "#" {
				return fields
			}
			return `{"scalarFunction": {` + fields + `}}`
		})
	}
	for i, name := range names {
		names[i] = `"` + name + `"`
	}
	return fmt.Sprintf(`{"version": {"producer": %q}, "extensionUris": [{"extensionUriAnchor": 1, "uri": "/functions.yaml"}], "extensions": [%s],
		"relations": [{"root": {"input": %s, "names": [%s]}}]}`, producer, strings.Join(declared, ","), rel, strings.Join(names, ","))
}

func i32(n int) string { return fmt.Sprintf(`{"literal": {"i32": %d}}`, n) }

const firstField = `"common": {"emit": {"outputMapping": [0]}}`

func keysWhere(condition string) string {
	return `{"filter": {` + firstField + `, "input": READ, "condition": ` + condition + `}}`
}

// valueOf computes an expression on the row of r whose key is 12.
func valueOf(expr string) string {
	return `{"project": {"common": {"emit": {"outputMapping": [3]}}, "input": ` + read(`, "filter": @equal($0;`+i32(12)+`)`) + `, "expressions": [` + expr + `]}}`
}

func joined(kind, rest string) string {
	return `{"` + kind + `": {` + firstField + `, "left": READ, "right": READ, ` + rest + `}}`
}

var (
	valuesOfV = read(`, "projection": {"select": {"structItems": [{"field": 1}]}}`)
	someV     = read(`, "filter": @is_not_null($1), "projection": {"select": {"structItems": [{"field": 1}]}}`)
	keyPair   = `"keys": [{"left": {"directReference": {"structField": {}}}, "right": {"directReference": {"structField": {"field": 1}}}, "comparison": {"simple": "SIMPLE_COMPARISON_TYPE_IS_NOT_DISTINCT_FROM"}}]`
)

// accepted holds the forms that producers other than DataFusion use, and their sorted rows.
var accepted = []struct{ name, producer, rel, want string }{
	{"cross join under a filter", "", `{"filter": {` + firstField + `, "input": {"cross": {"left": READ, "right": READ}}, "condition": @equal:any_any($0;$4)}}`, "1"},
	{"the old semi join", "", joined("join", `"type": "JOIN_TYPE_SEMI", "expression": @equal($1;$3)`), "25"},
	{"right anti join", "", joined("join", `"type": "JOIN_TYPE_RIGHT_ANTI", "expression": @lt($0;$3)`), "1 null"},
	{"post-join filter", "", joined("join", `"type": "JOIN_TYPE_LEFT", "expression": @lt($0;$3), "postJoinFilter": @is_null($3)`), "25 null"},
	{"hash join", "", joined("hashJoin", `"type": "JOIN_TYPE_LEFT_SEMI", `+keyPair), "1 null"},
	{"project without emit", "DuckDB", `{"project": {"input": READ, "expressions": [@contains($2;{"literal": {"string": "c"}})]}}`, "false false false false null true"},
	{"project that appends", "", `{"project": {"input": ` + someV + `, "expressions": [@negate($0)]}}`, "1,-1 2,-2 2,-2 4,-4 6,-6"},
	{"old fetch", "", `{"fetch": {` + firstField + `, "offset": "4", "count": "-1", "input": {"sort": {"input": READ, "sorts": [{"expr": $0, "direction": "SORT_DIRECTION_DESC_NULLS_FIRST"}]}}}}`, "1 3"},
	{"measures", "", `{"aggregate": {"input": READ, "measures": [{"measure": {#count:()}, "filter": @gt($0;` + i32(5) + `)}, {"measure": {#any_value($1)}},
		{"measure": {#sum0:i32($1)}, "filter": {"literal": {"boolean": false}}}, {"measure": {#avg:i64($0), "outputType": {"i64": {}}}}]}}`, "3,1,0,12"},
	{"grouping sets", "", `{"aggregate": {"input": ` + read(`, "filter": @equal($1;`+i32(2)+`)`) + `, "groupings": [{"groupingExpressions": [$1]}, {}], "measures": [{"measure": {#max($0)}}]}}`, "2,12,0 null,12,1"},
	{"minus", "", `{"set": {"op": "SET_OP_MINUS_PRIMARY", "inputs": [` + valuesOfV + `,` + someV + `]}}`, "null"},
	{"intersection", "", `{"set": {"op": "SET_OP_INTERSECTION_MULTISET", "inputs": [` + valuesOfV + `,` + someV + `]}}`, "1 2 4 6"},
	{"in subquery", "", keysWhere(`@and(@is_not_null($2);{"subquery": {"inPredicate": {"needles": [$0], "haystack": ` + valuesOfV + `}}})`), "1"},
	{"not in subquery", "", keysWhere(`@not({"subquery": {"inPredicate": {"needles": [$0], "haystack": ` + someV + `}}})`), "12 21 25 3"},
	{"not in subquery with a null", "", keysWhere(`@not({"subquery": {"inPredicate": {"needles": [$0], "haystack": ` + valuesOfV + `}}})`), ""},
	{"not exists", "", keysWhere(`@not({"subquery": {"setPredicate": {"predicateOp": "PREDICATE_OP_EXISTS", "tuples": READ}}})`), ""},
	{"scalar subquery", "", keysWhere(`@lt($0;{"subquery": {"scalar": {"input": {"aggregate": {"input": READ, "measures": [{"measure": {#max($1)}}]}}}}})`), "1 3"},
	{"tuple in", "", keysWhere(`{"multiOrList": {"value": [$0, $1], "options": [{"fields": [` + i32(3) + `,` + i32(2) + `]}, {"fields": [` + i32(12) + `,` + i32(3) + `]}]}}`), "3"},
	{"virtual table", "", `{"read": {"baseSchema": {"names": ["k", "k"], "struct": {"types": [{"i64": {}}, {"i32": {}}]}}, "virtualTable": {"expressions": [{"fields": [` + i32(1) + `, @negate(` + i32(2) + `)]}]}}}`, "1,-2"},
	{"exchange", "", `{"exchange": {"input": ` + someV + `, "partitionCount": 4, "broadcast": {}}}`, "1 2 2 4 6"},
	{"dates", "", valueOf(`@extract:req_date("MONTH";@subtract:date_iday(@add({"cast": {"type": {"date": {}}, "input": {"literal": {"fixedChar": "1998-12-01"}}}};
		{"literal": {"intervalYearToMonth": {"months": 3}}});{"literal": {"intervalDayToSecond": {"days": 1, "microseconds": 0}}}))`), "2"},
	{"integer division", "", valueOf(`@divide:i64_i64($0;` + i32(5) + `)`), "2"},
	{"substring from the end", "", valueOf(`@substring($2;` + i32(-1) + `;` + i32(1) + `)`), "c"},
	{"options", "", valueOf(`{"scalarFunction": {#like($2;{"literal": {"string": "b_"}}), "options": [{"name": "case_sensitivity", "preference": ["CASE_INSENSITIVE_ASCII", "CASE_INSENSITIVE"]}]}}`), "true"},
	{"switch", "", valueOf(`{"switchExpression": {"match": $1, "ifs": [{"if": {"i32": 1}, "then": $1}, {"if": {"i32": 2}, "then": $0}]}}`), "12"},
	{"unsigned literal", "", valueOf(`{"literal": {"i8": -1, "typeVariationReference": 1}}`), "255"},
	{"optimization", "", read(`, "projection": {"select": {"structItems": [{}]}}, "advancedExtension": {"optimization": [{"@type": "example/Hint", "level": 3}]}`), "1 12 21 25 3 null"},
}

func TestOtherProducers(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	for _, c := range accepted {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "plan.json")
			if err := os.WriteFile(path, []byte("\uFEFF\n"+jsonPlan(c.producer, c.rel)), 0o600); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, row := range rowsOf(t, s, importing(path)) {
				got = append(got, strings.Join(row, ","))
			}
			if slices.Sort(got); strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}

// refused maps a part of the error to a relation.
var refused = map[string]string{
	"steps out of 2 subqueries, and is within 1, at root.filter.condition.subquery.set_predicate.filter.condition.equal.arguments[1]": keysWhere(
		`{"subquery": {"setPredicate": {"predicateOp": "PREDICATE_OP_EXISTS", "tuples": ` + keysWhere(`@equal($0;`+outer(2, 0)+`)`) + `}}}`),
	"the subquery has 3 columns": valueOf(scalarOf("READ")),
	"a subquery in this place":   `{"fetch": {"input": READ, "countExpr": ` + scalarOf(valuesOfV) + `}}`,
	`the function "zeta" of 1 argument is not supported, at root.project.expr`: valueOf(`@zeta:i64($0)`),
	`the option "overflow" = "SATURATE" of "add"`:                              valueOf(`{"scalarFunction": {#add($0;$0), "options": [{"name": "overflow", "preference": ["SATURATE"]}]}}`),
	`the part "FORTNIGHT"`:                                 valueOf(`@extract("FORTNIGHT";{"literal": {"date": 0}})`),
	"FAILURE_BEHAVIOR_RETURN_NULL":                         valueOf(`{"cast": {"type": {"i8": {}}, "input": $2, "failureBehavior": "FAILURE_BEHAVIOR_RETURN_NULL"}}`),
	"the time literal":                                     valueOf(`{"literal": {"time": "5"}}`),
	"no 64-bit count of microseconds":                      valueOf(`{"literal": {"precisionTimestamp": {"precision": 9, "value": "5"}}}`),
	"the type variation 7":                                 valueOf(`{"literal": {"i8": 1, "typeVariationReference": 7}}`),
	"field 9 is out of range":                              valueOf(`$9`),
	"no function with anchor 99":                           valueOf(`{"scalarFunction": {"functionReference": 99}}`),
	"the join type JOIN_TYPE_UNSPECIFIED":                  joined("join", `"type": "JOIN_TYPE_UNSPECIFIED"`),
	`unknown field "residualExpression"`:                   joined("hashJoin", `"type": "JOIN_TYPE_INNER", "residualExpression": $0, `+keyPair),
	"SET_OP_UNSPECIFIED":                                   `{"set": {"op": "SET_OP_UNSPECIFIED", "inputs": [READ, READ]}}`,
	"the expand relation is not supported, at root.expand": `{"expand": {"input": READ}}`,
	"a partial aggregate":                                  `{"aggregate": {"input": READ, "measures": [{"measure": {#avg($0), "phase": "AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE"}}]}}`,
	"with no partial aggregate below it":                   `{"aggregate": {"input": READ, "measures": [{"measure": {#count($0), "phase": "AGGREGATION_PHASE_INTERMEDIATE_TO_RESULT"}}]}}`,
	`the enhancement "example/Sample"`:                     read(`, "advancedExtension": {"enhancement": {"@type": "example/Sample", "rate": 0.1}}`),
	"the local_files source":                               `{"read": {"baseSchema": {}, "localFiles": {}}}`,
	`unknown table "q"`:                                    strings.Replace(read(""), `"R"`, `"q"`, 1),
	`table "r": unknown column "W"`:                        strings.Replace(read(""), `"V"`, `"W"`, 1),
	`column "v" is int32, but the plan reads it as date`:   strings.Replace(read(""), "i32", "date", 1),
	"the relation is missing":                              `{"reference": {}}`,
	"nested too deeply":                                    strings.Repeat(`{"fetch": {"input": `, 6000) + "READ" + strings.Repeat("}}", 6000),
}

func smallCatalog(tb testing.TB) substrait.Catalog {
	s := interp.New(interp.Options{})
	if err := s.Exec(tb.Context(), smallTables); err != nil {
		tb.Fatal(err)
	}
	var catalog substrait.Catalog
	for _, name := range s.Names() {
		catalog.Tables = append(catalog.Tables, must(s.Logical("scan "+name)).(*plan.Scan).Table())
	}
	return catalog
}

func TestRefusals(t *testing.T) {
	slow.Skip(t)
	catalog := smallCatalog(t)
	catalog.Tables = append(catalog.Tables, tpchIn(1, false)...)
	var deep []byte
	for range 6000 {
		for _, field := range []protowire.Number{2, 3} { // FetchRel.input within Rel.fetch
			deep = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), deep)
		}
	}
	for _, field := range []protowire.Number{1, 3} { // PlanRel.rel within Plan.relations
		deep = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), deep)
	}
	doubling := `{"rel": ` + read("") + `}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, {"rel": {"set": {"op": "SET_OP_UNION_ALL", "inputs": [{"reference": {"subtreeOrdinal": %d}}, {"reference": {"subtreeOrdinal": %[1]d}}]}}}`, i)
	}
	plans := map[string]string{
		"one root relation":           "",
		"not a binary Substrait plan": "scan r",
		"not a JSON Substrait plan":   `{"relations": [`,
		"2 names for 3 fields":        jsonPlan("", "READ", "a", "b"),
		"a depth of 10000":            string(deep),
		"too deeply":                  `{"relations": [{"rel": {"reference": {}}}, {"root": {"input": {"reference": {}}}}]}`,
		"more than 5000000":           `{"relations": [` + doubling + `, {"root": {"input": {"reference": {"subtreeOrdinal": 40}}}}]}`,
	}
	for want, rel := range refused {
		plans[want] = jsonPlan("", rel)
	}
	for want, text := range plans {
		if _, err := substrait.Import([]byte(text), catalog); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 600 {
			t.Errorf("got %.700v, want %q", err, want)
		}
	}
}
