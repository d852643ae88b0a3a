package dsl_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// In each script, ‸ marks the place of the error.
var badScripts = []struct{ script, want string }{
	{"‸scna a", `unexpected "scna"; expected a statement (table, let, set, select, with, scan, substrait, explain, analyze, advise, relate or export); did you mean "scan"?`},
	{"‸| filter ok", `expected a statement`},
	{"scan‸", `unexpected end of statement; expected a name`},
	{"scan a |‸ -- nothing\n\n", `unexpected end of statement; expected a stage`},
	{"scan a | ‸fliter ok", `did you mean "filter"?`},
	{"scan a ‸filter ok", `expected "|" before another stage, or ";"`},
	{"scan a\n‸scan b", `expected "|" before another stage, or ";"`},
	{"scan a | filter ‸;", `expected an expression`},
	{"scan a | filter k = ‸and ok", `unexpected "and"; expected an expression`},
	{"scan a | filter (k = 1‸", `expected "," or ")"`},
	{"scan a | filter k ‸# 1", `unexpected character "#"`},
	{"scan a | filter k = ‸12abc", `neither a number nor a name`},
	{"scan a | filter k = ‸'abc; scan b", `this string is never closed`},
	{"scan a ‸/* | limit 1", `this comment is never closed`},
	{"scan a | filter k = ‸'\xff'", `not valid UTF-8`},
	{"scan a | project k,‸, va", `expected an expression`},
	{"scan a | project k as ‸by", `a reserved word needs double quotes`},
	{"scan a | left ‸(scan b) on ok", `expected "join"`},
	{"scan a | join ‸b on ok", `expected a pipeline in parentheses`},
	{"scan a | join (scan b ‸on ok", `expected ")"`},
	{"scan a | join (scan b) ‸| limit 1", `the join has no condition`},
	{"scan a | cross join (scan b) on ‸ok", `a cross join takes no condition`},
	{"scan a | sort k nulls ‸frist", `expected "first" or "last"; did you mean "first"?`},
	{"scan a | limit ‸-1", `expected a whole number`},
	{"scan a | limit ‸99999999999999999999", `too large`},
	{"scan a | repartition ‸hsah(k) into 2", `did you mean "hash"?`},
	{"scan a | repartition hash(k) into ‸0", `0 partitions; expected from 1`},
	{"scan a | repartition ‸range(k)", `the range has no split points`},
	{"scan a | ‸write 'x' | limit 1", `can only be the last stage`},
	{"let w = scan a | ‸write 'x'", `can only be the last stage`},
	{"explain ‸analyse scan a", `did you mean "analyze"?`},
	{"relate a ‸b", `expected "to"`},
	{"relate a to ‸5", `expected a table or a layout`},
	{"let v = scan a; relate ‸v to b", `"v" is a pipeline`},
	{"set x ‸1", `expected "="`},
	{"export ‸'f' scan a", `unexpected string; expected "substrait"`},

	{"scan ‸c", `unknown table "c"; expected a or b`},
	{`scan ‸"A"`, `unknown table "A"; did you mean "a"?`},
	{"scan b | filter größe = ‸vbb", `unknown column "vbb"; did you mean "vb"?`},
	{"scan a | join (scan b) on ‸k = 1", `column "k" is ambiguous; expected a.k or b.k`},
	{"scan a | project k + 1 as k | join (scan b) on ‸k = k", `expected a.k or b.k`},
	{"scan a | cross join (scan b) | project b.k as k | project ‸a.k", `unknown alias "a"`},
	{"scan a | cross join (scan a) | project a.‸k", `2 columns are named so`},
	{"scan a as x | project ‸a.k", `unknown alias "a"; expected x`},
	{"scan a | project a.‸vb", `unknown column "vb" in "a"; did you mean "va"?`},
	{`scan a | project s.‸"name"`, `unknown field "name"; did you mean "Name"?`},
	{"scan a | project ‸colaesce(k)", `did you mean "coalesce"?`},
	{"scan a | project ‸abs(distinct k)", `distinct needs an aggregate`},
	{"scan a | filter ‸k + 1", `a condition must be bool`},
	{"scan a | filter k ‸= 'x'", `cannot mix`},
	{"scan a | filter ‸sum(k) > 1", `sum is an aggregate`},
	{"scan a | aggregate sum(‸max(k))", `max is an aggregate`},
	{"scan a | aggregate ‸rank()", `rank is a window function`},
	{"scan a | aggregate ‸k", `keys go after "by"`},
	{"scan a | aggregate ‸sum(va) + va by k", `column "va" has no one value in a group`},
	{"scan a | ‸aggregate", `the aggregate is empty`},
	{"scan a | limit 1 | ‸sort partition_id()", `allowed only after scan or repartition`},
	{"scan a | project ‸date '2024-01-01 10:00:00'", `has a time of day`},
	{"scan a | project ‸1e999", `too large for float64`},
	{"scan a | project ‸" + strings.Repeat("9", 39), `more than 38 digits`},

	{"scan b | sort ‸6", `no column at position 6; expected 1 to 5`},
	{"scan a | project ‸sum(k) over ()", `expected a window stage`},
	{"scan a | unnest ‸k", `unnest needs a list`},
	{"scan a | filter exists (scan b | filter b.k = va | ‸repartition single)", `repartition is not supported`},
	{"table t (k int) values (‸(select 1))", `a subquery cannot stand here`},

	{"select ‸from a", `unexpected "from"; expected an expression`},
	{"select k,‸, va from a", `expected an expression`},
	{"select k form ‸a", `did you mean "from" for "form"?`},
	{"select k from a wher ‸k = 1", `did you mean "where" for "wher"?`},
	{"select k from‸", `expected a table`},
	{"select k from a group ‸k", `expected "by"`},
	{"select 1 from a join b‸", `the join has no condition`},
	{"select 1 from a cross join b ‸on ok", `no join is left for this condition`},
	{"select 1 from a join b using (‸va)", `unknown column "va"; did you mean "vb"?`},
	{"select ‸k from a, b", `column "k" is ambiguous; expected a.k or b.k`},
	{"select 1 from a, (select ‸va) x", `unknown column "va"`},
	{"select (select ‸vaa from b) from a", `did you mean "va"?`},
	{"with orders as (select 1) select * from ‸order_s", `did you mean "orders"?`},
	{`select ‸"some text" from a`, `a string needs single quotes`},
	{"select k, ‸va from a group by k", `column "va" has no one value in a group`},
	{"select (select 1 from b where vb = ‸va) from a group by k", `column "va" has no one value in a group`},
	{"select k from a group by ‸2", `no column at position 2`},
	{"select sum(k) n from a where ‸n > 1", `stands for an aggregate`},
	{"select k from a where ‸sum(k) > 1", `sum is an aggregate`},
	{"select ‸rank() from a", `expected over`},
	{"select k from a where ‸rank() over () = 1", `a window function cannot stand here`},
	{"select sum(k) over ‸w from a", `unknown window "w"`},
	{"select ‸grouping(va) from a group by k", `not a key of group by`},
	{"select distinct k from a order by ‸va", `ordered only by what it selects`},
	{"select ‸(select k, va from a)", `the subquery has 2 columns`},
	{"select 1 ‸union select 1, 2", `input 2 of the union has 2 columns`},
	{"select 1 ‸except select 'x'", `input 2 of the except has`},
	{"values (1), (‸2, 3)", `row 2 has 2 values`},
	{"select 1 limit ‸-1", `not a number of rows`},
	{"select * from ‸'f.csv'", `does not read files`},
	{"select 1 from a ‸right join lateral (select va) x on true", `cannot read the left side`},
	{"‸insert into a values (1)", `insert is not supported`},
	{"‸with recursive r as (select 1) select * from r", `with recursive is not supported`},
	{"select k from a ‸tablesample (1 percent)", `tablesample is not supported`},
	{"select k from a fetch first 1 row ‸with ties", `with ties is not supported`},
	{"select lag(k) ‸ignore nulls over () from a", `ignore nulls is not supported`},
	{"select sum(k) over (order by k ‸groups 1 preceding) from a", `groups is not supported`},
	{"select ‸try_cast(k as int) from a", `try_cast is not supported`},
	{"select ‸current_date", `current_date is not supported`},

	{"table t (k int64, v‸)", `expected a type`},
	{"table t (k ‸int46)", `unknown type "int46"`},
	{"table t (k decimal(‸39, 2))", `expected 1 to 38`},
	{"table t (k timestamp(‸'Mars/Olympus'))", `unknown time zone`},
	{"table t (k int, ‸k int)", `two columns named "k"`},
	{"table ‸t values (1)", `has no columns`},
	{"table t (k int) ‸partitoned by single", `did you mean "partitioned"?`},
	{"table t (k int) rows 1 ‸rows 2", `a second "rows" clause`},
	{"table t (k int) values (1) ‸from 'f'", `both "from" and "values"`},
	{"table t (k int) values (1) ‸(2)", `expected "," between rows`},
	{"table t (k int) values (1), ‸(2, 3)", `row 2 has 2 values; expected 1`},
	{"table t (k int8) values (‸128)", `column "k": 128 is not a value of type int8`},
	{"table t (k int) values (‸1.5)", `1.5 is not a value of type int32`},
	{"table t (k int) values (‸'1')", `'1' is not a value of type int32`},
	{"table t (k decimal(4, 1)) values (‸1.25)", `not a value of type decimal(4, 1)`},
	{"table t (k float32) values (‸1e39)", `too large for float32`},
	{"table t (k string) values (‸\"x\")", `"x" is a name`},
	{"table t (k date) values (‸'2024-01-01 10:00:00')", `has a time of day`},
	{"table t (k timestamp) values (‸'2024-01-01 10:00:00+02:00')", `not a value of type timestamp`},
	{"table t (k int not null) values (1), (‸null)", `declared not null`},
	{"table t (k list<int>) values (‸1)", `expected a value of type list<int32>`},
	{"table t (k struct<a: int>) values ({a: 1, ‸a: 2})", `given twice`},
	{"table t (k map<int, int>) values ({‸null: 1})", `key cannot be null`},
	{"table t (k int) partitioned by range(k) splits (1, ‸2.5)", `split point 2: 2.5 is not a value`},
	{"table t (k int) partitioned by range(k) splits (1, 3, ‸2)", `split point 3`},
	{"table t (k int) partitioned by range(k, k) splits (‸1)", `split point 1 has 1 value; expected 2`},
	{"table t (k int) partitioned by range(k) into ‸4", `for repartition only`},
}

func TestErrors(t *testing.T) {
	for _, c := range badScripts {
		before, after, _ := strings.Cut(c.script, "‸")
		place := fmt.Sprintf("f:%d:%d: ", strings.Count(before, "\n")+1, utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])+1)
		_, err := parse(before + after)
		if err == nil || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v\nwant %s…%s", c.script, err, place, c.want)
		}
	}
}

func errorOf(t *testing.T, script string) *dsl.Error {
	t.Helper()
	_, err := parse(script)
	placed, ok := errors.AsType[*dsl.Error](err)
	if !ok {
		t.Fatalf("%.100s gave %v, want an error with a place", script, err)
	}
	return placed
}

func TestCaretCountsWhatTheTerminalShows(t *testing.T) {
	got := errorOf(t, "scan a\r\n|\tproject '日本\x1b', nope\r\n").Excerpt
	want := `| project '日本\x1b', nope` + "\n" + strings.Repeat(" ", 22) + "^"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestErrorsHideCredentials(t *testing.T) {
	secret := strings.Repeat("hunter2", 20)
	for _, script := range []string{
		"set spark_remote = 'sc://h:1/;token=" + secret + "' oops",
		"set spark_remote = 'sc://h:1/;x-api-key=" + secret,
		"set spark_remote = sc://h:1/;token=" + secret,
		`set spark_remote = "sc://h:1/;token=` + secret + `"`,
		"set spark_remote 'spark://h:1/;TOKEN=" + secret + "'",
	} {
		if e := errorOf(t, script); strings.Contains(e.Error()+e.Excerpt, "hunter") {
			t.Errorf("the credential shows in:\n%v\n%s", e, e.Excerpt)
		}
	}
}

func doublingLets(n int, stage string) string {
	script := "let v0 = scan b;"
	for i := range n {
		script += fmt.Sprintf("let v%d = scan v%d | %s (scan v%[2]d);", i+1, i, stage)
	}
	return script
}

func doublingWith(n int) string {
	query := "with v0 as (select 1)"
	for i := range n {
		query += fmt.Sprintf(", v%d as (select 1 from v%d x, v%[2]d y)", i+1, i)
	}
	return query + fmt.Sprintf(" select * from v%d", n)
}

func doublingAliases(n int) string {
	query := "select k as x0"
	for i := range n {
		query += fmt.Sprintf(", x%d + x%[1]d as x%d", i, i+1)
	}
	return query + " from b"
}

func TestLimitsRefuseBriefly(t *testing.T) {
	slow.Skip(t)
	const million = 1_000_000
	repeat := strings.Repeat
	for name, script := range map[string]string{
		"parentheses":   "scan a | filter " + repeat("(", million),
		"nots":          "scan a | filter " + repeat("not ", 100_000) + "ok",
		"signs":         "scan a | project " + repeat("- + ", 2000) + "k",
		"sum":           "scan a | project k" + repeat(" + k", 2000),
		"fields":        "scan a | project s" + repeat(".s", 2000),
		"cases":         "scan a | project " + repeat("case when ok then ", 2000),
		"case subjects": "scan a | project " + repeat("case ", 60) + "1" + repeat(" when 1 then 1 when 2 then 2 end", 60),
		"betweens":      "scan a | filter ok" + repeat(" between ok and ok", 60),
		"type":          "table t (k " + repeat("list<", 100_000),
		"partitions":    "scan a | repartition hash(k) into 2000000000",
		"pipelines":     "scan b" + repeat(" | union (scan b", 2000),
		"stages":        "scan a" + repeat(" | distinct", 6000),
		"stars":         "scan a" + repeat(" | project *, *, *, *, *, *, *, *", 60),
		"unions":        doublingLets(60, "union"),
		"struct type":   "scan a" + repeat(" | project {a: k, b: k} as k", 60),
		"map values":    "scan a" + repeat(" | project map(1, k) as k", 30),
		"map type":      "table t (k " + repeat("map<int, ", 30) + "int" + repeat(">", 30) + ")",
		"with":          doublingWith(60),
		"aliases":       doublingAliases(60),
		"subqueries":    "select " + repeat("(select ", 900) + "1" + repeat(")", 900),
		"deep subquery": "select " + repeat(repeat("not ", 900)+"(select ", 900) + "ok" + repeat(")", 900),
		"deep windows":  "select " + repeat("sum(1) over (order by "+repeat("- + ", 400), 900) + "1" + repeat(")", 900),
		"not in":        "select 1 from b where k" + repeat(" not in (select k from b where k", 40) + " = 1" + repeat(")", 40),
		"laterals":      "select 1 from a" + repeat(", lateral (select count(*) from b where vb < va)", 40),
		"cube":          "select 1 from b group by cube(k" + repeat(", k", 40) + ")",
		"tables":        "select 1 from b" + repeat(", b", 6000),
		"selects":       "select 1" + repeat(" union select 1", 6000),
		"script":        repeat(" ", dsl.MaxScriptBytes+1),
	} {
		e := errorOf(t, script)
		if message := e.Error() + e.Excerpt; !strings.Contains(message, "limit of") || len(message) > 400 {
			t.Errorf("%s: got %.500s", name, message)
		}
	}
}

func TestLargeInputWithinLimits(t *testing.T) {
	slow.Skip(t)
	var numbers, rows []string
	for i := range 50_000 {
		numbers, rows = append(numbers, fmt.Sprint(i)), append(rows, fmt.Sprintf("(%d)", i))
	}
	table := mustParse[*dsl.InlineTable](t, "table t (k int64) partitioned by range(k) splits ("+strings.Join(numbers, ",")+") values "+strings.Join(rows, ","))
	if partitions := table.Table.Partitioning().Layout.Partitions(); partitions != 50_001 || table.Values.NumRows() != 50_000 {
		t.Errorf("got %d partitions and %d rows", partitions, table.Values.NumRows())
	}
	mustParse[*dsl.Query](t, "values "+strings.Join(rows, ","))
	mustParse[*dsl.Query](t, "select 1 from a where ok"+strings.Repeat(" and k > (select count(*) from b where vb < va)", 60))
	mustParse[*dsl.Query](t, "scan a | filter k = "+strings.Join(numbers[:5000], " or k = "))
	mustParse[*dsl.Query](t, "scan a | filter "+strings.Repeat("(", 900)+"ok"+strings.Repeat(")", 900))
}
