package interp_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

const twoTables = `
set target_partitions = 2;
table a (k int64, va int64) partitioned by range(k) splits (10, 20, 30) values (1, 100), (15, 200), (25, 300), (35, 400);
table b (k int64, vb int64) partitioned by range(k) splits (20) values (15, 7), (35, 9);
`

func try(t *testing.T, format render.Format, script string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := interp.New(interp.Options{Format: format, Allocator: columntest.Allocator(t)}).Run(t.Context(), interp.Script{Name: "f", Text: script}, &out)
	return out.String(), err
}

func run(t *testing.T, format render.Format, script string) string {
	t.Helper()
	out, err := try(t, format, script)
	if err != nil {
		t.Fatal(interp.Message(err))
	}
	return out
}

func check(t *testing.T, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const everyType = `
table t (b bool, u uint64, f double, d decimal(5, 2), s string, x binary, day date, at timestamp('+02:00'), l list<float>, r struct<"a""": date>, m map<int, string>)
values (true, 18446744073709551615, 'NaN', -1.5, 'a,"b"
<é>', x'00ff', '2024-01-31', '2024-01-31 10:00:00.5', [0.1, null, '-Infinity'], {"a""": '2024-02-01'}, {1: 'x', 2: null}),
  (null, null, 1e300, null, '', null, null, null, [], null, null);
scan t;`

func TestJSONRows(t *testing.T) {
	check(t, `{"columns":["b","u","f","d","s","x","day","at","l","r","m"],"rows":[`+
		`[true,18446744073709551615,"NaN","-1.50","a,\"b\"\n<é>","00ff","2024-01-31","2024-01-31 10:00:00.5+02:00",[0.1,null,"-Infinity"],{"a\"":"2024-02-01"},{"1":"x","2":null}],`+
		`[null,null,1e+300,null,"",null,null,null,[],null,null]]}`+"\n"+
		`{"columns":["n","e"],"rows":[[null,[]]]}`+"\n"+
		`{"columns":["u"],"rows":[]}`+"\n",
		run(t, render.JSON, everyType+"scan t | limit 1 | project null as n, [] as e; scan t | filter false | project u"))
}

func TestCSVRows(t *testing.T) {
	check(t, "b,u,f,d,s,x,day,at,l,r,m\n"+
		"true,18446744073709551615,NaN,-1.50,\"a,\"\"b\"\"\n<é>\",00ff,2024-01-31,2024-01-31 10:00:00.5+02:00,"+
		`"[0.1, null, -Infinity]","{a"": 2024-02-01}","{1 -> x, 2 -> null}"`+"\n"+
		`,,1e+300,,"",,,,[],,`+"\n"+
		"\"n, m\",z\n,1\n",
		run(t, render.CSV, everyType+`scan t | limit 1 | project null as "n, m", 1 as z`))
}

func numbers(n int) string {
	var rows []string
	for i := range n {
		rows = append(rows, fmt.Sprintf("(%d)", i))
	}
	return strings.Join(rows, ",")
}

type writeCounter struct {
	strings.Builder
	writes int
}

func (w *writeCounter) Write(p []byte) (int, error) {
	w.writes++
	return w.Builder.Write(p)
}

func TestLongResultsStreamWhole(t *testing.T) {
	script := interp.Script{Text: "table t (k int) partitioned by hash(k) into 3 values " + numbers(300) + "; scan t | cross join (scan t as u)"}
	for _, format := range []render.Format{render.CSV, render.JSON} {
		var out writeCounter
		if err := interp.New(interp.Options{Format: format}).Run(t.Context(), script, &out); err != nil {
			t.Fatal(err)
		}
		var result struct{ Rows [][2]int }
		records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		rows := len(records) - 1
		if format == render.JSON {
			err = json.Unmarshal([]byte(out.String()), &result)
			rows = len(result.Rows)
		}
		if err != nil || rows != 300*300 || out.writes < 5 {
			t.Errorf("%s: %d rows in %d writes, error %v", format, rows, out.writes, err)
		}
	}
}

type node struct {
	Op, Kind, Table string
	Partitions      int
	Channels        int
	PartitionsRead  int    `json:"partitions_read"`
	RoutedInputs    int    `json:"routed_inputs"`
	Rows            *int64 `json:"rows"`
	RowsRouted      *int64 `json:"rows_routed"`
	Children        []node
}

func TestExplainAndRelateJSON(t *testing.T) {
	lines := strings.Split(run(t, render.JSON, twoTables+"relate a to b; explain analyze scan b | repartition range(k) splits (10, 20)"), "\n")
	check(t, `{"kind":"SourceFiner","channels":4,"source_to_targets":[[0],[0],[1],[1]],"target_to_sources":[[0,1],[2,3]]}`, lines[0])
	var got node
	if err := json.Unmarshal([]byte(lines[1]), &got); err != nil {
		t.Fatal(err)
	}
	want := node{Op: "Exchange", Kind: "split", Partitions: 3, Channels: 3, RoutedInputs: 1, Rows: new(int64(2)), RowsRouted: new(int64(1)), Children: []node{
		{Op: "Scan", Table: "b", Partitions: 2, PartitionsRead: 2, Rows: new(int64(2)), Children: []node{}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRuntimeErrorsHaveAPlace(t *testing.T) {
	for script, want := range map[string]string{
		"\n  scan a | project va / (k - k)":                 "f:2:3: .*division by zero",
		"table e (k int) rows 5; scan e | filter false":     `f:1:25: table "e" has no data`,
		"table e (k int); explain analyze scan e":           `f:1:18: table "e" has no data`,
		"set target_partition = 1":                          `f:1:5: .*did you mean "target_partitions"`,
		"set target_partitions = 2000000000":                "f:1:5: .*limit of 1000000",
		"set broadcast_rows = -1":                           "f:1:5: .*from 0",
		"set check_layouts = some":                          "f:1:5: .*expected scan, all or off",
		"set memory_limit = 'lots'":                         "f:1:5: .*such as '256MB'",
		"set disabled_rules = 'Nope'":                       `f:1:5: unknown rule "Nope"`,
		"set engine = 'sc://h/;token=hunter2'":              `f:1:5: engine is "sc://h/;\*+`,
		"table f from 'no-such-file.csv'":                   "f:1:1: .*no-such-file.csv",
		"table f from 'x.csv' with (delimeter = ';')":       `f:1:28: .*did you mean "delimiter"`,
		"table f from 'x.csv' with (skip = 1, header = 12)": "f:1:38: .*true or false",
		`\tabels`:     `f:1:1: .*did you mean "tables"`,
		`\describe`:   `f:1:1: expected \\describe NAME`,
		`\describe c`: `f:1:1: unknown table "c"`,
	} {
		session := interp.New(interp.Options{Format: render.JSON})
		var out strings.Builder
		err := errors.Join(session.Exec(t.Context(), twoTables), session.Run(t.Context(), interp.Script{Name: "f", Text: script}, &out))
		if err == nil || !regexp.MustCompile("^"+want).MatchString(interp.Message(err)) || out.Len() > 0 {
			t.Errorf("%s printed %q and gave %v, want %s", script, out.String(), err, want)
		}
	}
}

func TestSettingsHideCredentials(t *testing.T) {
	out := run(t, render.Table, "set spark_remote = 'sc://host:1/;use_ssl=true;token=hunter2';\n\\settings")
	if strings.Contains(out, "hunter2") || !strings.Contains(out, "sc://host:1/") {
		t.Error(out)
	}
}

func TestLetKeepsItsTables(t *testing.T) {
	session := interp.New(interp.Options{})
	err := session.Exec(t.Context(), twoTables+"let v = scan b | project vb; let v = scan v | union (scan v); table b (z string) values ()")
	if err != nil {
		t.Fatal(err)
	}
	rows, err := session.Rows(t.Context(), "scan v | sort vb")
	if diff := cmp.Diff([][]string{{"7"}, {"7"}, {"9"}, {"9"}}, rows); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestFilesAreRelativeToTheirScript(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd [name]")
	for name, content := range map[string]string{
		"main.plan":       "\\load sub/tables.plan; -- declares t\nscan t | repartition hash(k) into 2 | write 'out'; table u from 'out'; scan u | sort k;\n\\describe u\n\\load main.plan",
		"sub/tables.plan": "table t (k int, v double) from '*.csv' with (delimiter = ';', header = false, null = 'NA', decimal = ',')",
		"sub/t.csv":       "1;2,5\n2;NA\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	script, err := interp.LoadScript(filepath.Join(dir, "main.plan"))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = interp.New(interp.Options{Format: render.CSV}).Run(t.Context(), script, &out)
	if got := out.String(); !strings.HasPrefix(got, "k,v\n1,2.5\n2,\n") || !strings.Contains(got, "layout,hash(k) into 2\n") || !strings.Contains(got, ".parquet") {
		t.Errorf("got %s", got)
	}
	if err == nil || !strings.Contains(err.Error(), "main.plan:2:1: ") || !strings.Contains(err.Error(), "overwrite") {
		t.Errorf("the second write gave %v", err)
	}
}

func TestAScriptCannotLoadItselfForever(t *testing.T) {
	path := filepath.Join(t.TempDir(), "loop.plan")
	if err := os.WriteFile(path, []byte(`\load loop.plan`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := try(t, render.Table, `\load '`+path+`'`); err == nil || !strings.Contains(err.Error(), "limit of 16") {
		t.Errorf("got %v", err)
	}
}

func TestCancelledScriptStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	session := interp.New(interp.Options{})
	if err := session.Exec(ctx, twoTables); !errors.Is(err, interp.ErrInterrupted) || session.Names() != nil {
		t.Errorf("got %v and tables %v", err, session.Names())
	}
}

func TestHelpExamplesRun(t *testing.T) {
	pages := []string{`\demo`, `\help`}
	for _, topic := range interp.HelpTopics() {
		pages = append(pages, `\help `+topic)
	}
	for _, page := range pages {
		examples := regexp.MustCompile(`(?m)^    \S.*$`).FindAllString(run(t, render.Table, page), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, format := range render.Formats {
			run(t, format, page+"\n"+strings.Join(examples, "\n")+"\n\\tables\n\\rules\n\\settings")
		}
	}
}

func TestLargePlansRun(t *testing.T) {
	slow.Skip(t)
	join := "scan a as t0"
	for i := range 59 {
		join += fmt.Sprintf(" | join (scan a) as t%d on t%d.k = t%[1]d.k", i+1, i)
	}
	points := strings.NewReplacer("(", "", ")", "").Replace(numbers(50_000))
	terms := strings.NewReplacer("(", "k = ", ")", "", ",", " or ").Replace(numbers(5000))
	for _, pipeline := range []string{
		join,
		"scan a | filter " + terms,
		"scan a | filter " + strings.Repeat("(1 + ", 100) + "k" + strings.Repeat(")", 100) + " > 0",
		"scan a | repartition range(k) splits (" + points + ")",
	} {
		check(t, "n\n4\n", run(t, render.CSV, twoTables+pipeline+" | aggregate count(*) as n"))
	}
}
