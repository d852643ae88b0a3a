package interp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

type movedRows struct {
	Rows float64 `json:"rows_moved"`
}

type adviceJSON struct {
	Tables        []struct{ Table, Layout string }
	Before, After movedRows
	Queries       []struct {
		Query  string
		Weight float64
	}
	Statements      []string
	SparkStatements []string `json:"spark_statements"`
}

func fromJSON[T any](t testing.TB, out string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(out), &value); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	return value
}

func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAdviseReadsAFolderAndItsWeights(t *testing.T) {
	inFolder(t, map[string]string{
		"w/a.sql":       "\uFEFF-- weight: 3\r\nselect '-- weight: 9' from a;\r\nselect 1 from b; -- weight 0.5\nexplain select 2 from a",
		"w/more/b.plan": "set max_rows = 1;\n\\echo it's\nlet c = scan a;\n/* weight = 7 */ scan c;",
		"w/README.md":   "no query", "w/notes.json": "{}", "w/.hidden.sql": "not SQL",
		"bad.sql": "select 1 from a;\nselect nothing from a", "zero.sql": "-- weight: 0\nscan a",
	})
	got := fromJSON[adviceJSON](t, run(t, render.JSON, twoTables+"advise 'w' weight 2, (scan a), 'w/more/*.plan';"))
	check(t, "[{a.sql #1 6} {a.sql #2 1} {a.sql #3 2} {more/b.plan 14} {#2 1} {b.plan 7}]", fmt.Sprint(got.Queries))
	for statement, want := range map[string]string{
		"advise 'bad.sql'":          `bad.sql:2:8: unknown column "nothing"`,
		"advise 'zero.sql'":         `zero.sql:2:1: the query's weight is "0"`,
		"advise 'gone'":             "no queries at gone",
		"advise 'w/*.md'":           "no queries at w/*.md",
		"advise (scan a) weight -1": "expected a number above 0",
		"advise":                    "expected a path in single quotes, or a query in parentheses",
	} {
		if _, err := try(t, render.Table, twoTables+statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", statement, err, want)
		}
	}
}

func TestAdviceAppliesAsPredicted(t *testing.T) {
	const query = "select count(*) from \"a`${x}\" join advise on \"k`\" = weight"
	const tables = "set target_partitions = 4;" +
		"table \"a`${x}\" (\"k`\" int64 not null, s string) rows 5000000 statistics (s (distinct = 9, nulls = 0.25, frequent = 'it''s', share = 0.5));" +
		"table advise (weight int64) rows 2000000 unique (weight);"
	got := fromJSON[adviceJSON](t, run(t, render.JSON, tables+"advise ("+query+");"))
	check(t, "SET spark.sql.variable.substitute = false;\n"+
		"CREATE TABLE `a``${x}_advised` USING parquet CLUSTERED BY (`k```) INTO 4 BUCKETS AS SELECT * FROM `a``${x}` DISTRIBUTE BY pmod(hash(`k```), 4);",
		got.SparkStatements[0])
	applied := fromJSON[struct {
		Rows float64 `json:"estimated_rows_moved"`
	}](t, run(t, render.JSON, tables+strings.Join(got.Statements, "")+"explain "+query))
	if applied.Rows != got.After.Rows || got.After.Rows > 4 || got.Before.Rows < 1e6 {
		t.Errorf("%v rows move once this is applied: %+v", applied.Rows, got)
	}
}

func TestAdviceRewritesFiles(t *testing.T) {
	inFolder(t, nil)
	tables := "set target_partitions = 4; set broadcast_rows = 0;"
	for _, name := range []string{"a", `"../b"`} {
		tables += "table " + name + " (k int64) partitioned by round_robin into 4 unique (k) values " + numbers(2000) + ";"
	}
	const query = `select count(*) from a full join "../b" b on a.k = b.k`
	got := fromJSON[adviceJSON](t, run(t, render.JSON, tables+"advise ("+query+");"))
	measured := fromJSON[movedRows](t, run(t, render.JSON, tables+strings.Join(got.Statements, "")+"explain analyze "+query))
	if written, _ := filepath.Glob("advised/*"); measured.Rows != 4 || got.After.Rows != 4 || got.Before.Rows < 2000 || len(written) != 2 {
		t.Errorf("%v rows moved over %v, after %+v", measured.Rows, written, got)
	}
}

func TestDescribeSuggestsALayout(t *testing.T) {
	inFolder(t, nil)
	run(t, render.Table, "table t (k int64) values "+numbers(400)+"; let u = scan t | project k % 7 as j, k;"+
		"scan u | repartition hash(k) into 4 | write 'hashed'; scan u | repartition range(k) splits (100, 200) | write 'ranged';"+
		"scan u | repartition hash(k + 1) into 4 | write 'neither';")
	for folder, want := range map[string]string{"hashed": "partitioned by hash(k) into 4", "ranged": "partitioned by range(k)", "neither": ""} {
		declaration := "table f from '" + folder + "/*.parquet' "
		_, got, _ := strings.Cut(run(t, render.CSV, declaration+";\n\\describe f"), "could declare,")
		got, _, _ = strings.Cut(got, " --")
		check(t, want, got)
		if out := run(t, render.CSV, declaration+got+"; select count(*) from f;\n\\describe f"); strings.Contains(out, "could declare") || !strings.Contains(out, "\n400\n") {
			t.Errorf("with %q:\n%s", got, out)
		}
	}
}

func TestOutputFitsTheWidth(t *testing.T) {
	script := twoTables + everyType + "select '" + strings.Repeat("京都", 40) + "' as city, 12345678901234 as n;\n" +
		"explain analyze scan a | join (scan b) on va = vb | sort va;\n\\settings\n\\help\n"
	for _, width := range []int{40, 100} {
		var out strings.Builder
		if err := interp.New(interp.Options{Width: func() int { return width }}).Run(t.Context(), interp.Script{Text: script}, &out); err != nil {
			t.Fatal(err)
		}
		for line := range strings.SplitSeq(out.String(), "\n") {
			if uniseg.StringWidth(line) > width {
				t.Errorf("wider than %d: %s", width, line)
			}
		}
		if strings.Count(out.String(), "京") != 40 || !strings.Contains(out.String(), "12345678901234") {
			t.Errorf("a value was cut:\n%s", &out)
		}
	}
}

// BenchmarkAdviseTPCDSRatios advises TPC-DS, which must take under a minute.
// TPCDS_DATA names a folder of the generator's, with tables.plan and queries.json.
func BenchmarkAdviseTPCDSRatios(b *testing.B) {
	data := os.Getenv("TPCDS_DATA")
	if data == "" {
		b.Skip("needs TPCDS_DATA")
	}
	tables, err := interp.LoadScript(filepath.Join(data, "tables.plan"))
	if err != nil {
		b.Fatal(err)
	}
	listed, err := os.ReadFile(filepath.Join(data, "queries.json"))
	if err != nil {
		b.Fatal(err)
	}
	var queries []string
	for line := range strings.Lines(string(listed)) {
		queries = append(queries, "("+strings.TrimRight(fromJSON[struct{ Query string }](b, line).Query, "; \n")+"\n)")
	}
	s, out := interp.New(interp.Options{Format: render.JSON}), &strings.Builder{}
	tables.Text += "set target_partitions = 16; analyze;"
	if err := s.Run(b.Context(), tables, out); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		out.Reset()
		if err := s.Run(b.Context(), interp.Script{Text: "advise " + strings.Join(queries, ", ")}, out); err != nil {
			b.Fatal(err)
		}
	}
	got, each := fromJSON[adviceJSON](b, out.String()), b.Elapsed()/time.Duration(b.N)
	b.ReportMetric(got.Before.Rows/got.After.Rows, "x-fewer-than-textbook")
	if b.ReportMetric(each.Minutes(), "of-a-minute"); each > time.Minute {
		b.Errorf("advice took %v", each)
	}
}
