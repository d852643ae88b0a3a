package interp_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

// printed runs a script in a folder, and returns its output and then its error.
func printed(t *testing.T, format render.Format, dir, script string) string {
	t.Helper()
	var out strings.Builder
	session := interp.New(interp.Options{Format: format, Reproducible: true})
	if err := session.Run(t.Context(), interp.Script{Text: "set target_partitions = 4;" + script, Dir: dir}, &out); err != nil {
		out.WriteString("error: " + err.Error())
	}
	return out.String()
}

func TestExplainSaysWhatItAssumedAndWhatMovesMost(t *testing.T) {
	const tables = `
		table bare (k int64);
		table a (k int64, v int64) partitioned by round_robin into 4 rows 1000000;
		table b (k int64, w int64) partitioned by hash(k) into 4 rows 1000000;
		table small (k int64) partitioned by round_robin into 2 rows 10;`
	for query, wants := range map[string][]string{
		"scan bare | distinct": {"Assumed one partition, so that nothing need move, for bare", "Assumed ~1,000,000,000 rows for bare", "Moves 0 rows, 0 B\n"},
		"scan a | project k as id, v | join (scan b) on id = b.k": {
			"Not checked: the declared layout of b, for want of data.",
			"with ~1,000,000 rows. To remove it, partition a by hash(k) into 4.\nMoves ~1,000,000 rows, 15 MiB\n",
		},
		"scan a | left join (scan small) on a.k = small.k": {"with ~40 rows. To remove it, partition a by (k) and small by (k) alike."},
		"scan b | repartition single":                      {"No layout of a table would remove it", "Moves ~1,000,000 rows"},
		"scan b | repartition hash(k) into 2":              {"Moves ~1,000,000 rows"},
		"scan b | repartition hash(k) into 4":              {"Moves 0 rows"},
	} {
		got := printed(t, render.Table, "", tables+"set runtime_filters = off; explain "+query)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", query, want, got)
			}
		}
	}
	for format, want := range map[render.Format]string{render.DOT: "penwidth=8.0", render.Mermaid: "stroke-width:8.0px"} {
		if got := printed(t, format, "", tables+"explain scan a | repartition single"); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", format, want, got)
		}
	}
}

func TestRowsMovedInJSON(t *testing.T) {
	const table = "table t (k int64) partitioned by range(k) splits (10, 20, 30) values (1), (2), (11), (12), (16), (21), (31); analyze;"
	for layout, want := range map[string]float64{
		"range(k) splits (10, 15, 20, 30)": 3, // only the partition that 15 cuts
		"range(k) splits (20)":             7, // fewer partitions than workers
		"hash(k) into 4":                   7,
	} {
		var root map[string]any
		if err := json.Unmarshal([]byte(printed(t, render.JSON, "", table+"explain analyze scan t | repartition "+layout)), &root); err != nil {
			t.Fatal(err)
		}
		if root["rows_moved"] != want || root["estimated_rows_moved"] != want || root["estimated_bytes_moved"] != 8*want ||
			root["estimated_rows"] != 7.0 || root["bytes_moved"].(float64) < 8*want {
			t.Errorf("%s: want %v rows moved, got %v", layout, want, root)
		}
	}
}

func TestWriteKeepsStatistics(t *testing.T) {
	dir := t.TempDir()
	const describe = "table w from 'w';\n\\statistics w\nscan w | aggregate count(*) as n;"
	got := printed(t, render.CSV, dir, "table t (s string) values ('a'), ('a'), ('a'), ('b'), (null); scan t | write 'w';"+describe)
	if want := "s,2,20%,'a','b',1.0,\"'a' 75%, 'b' 25%\"\nn\n5\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	path := filepath.Join(dir, "w", "_unshuffle.json")
	record, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, damage := range []string{`"distinct": -2`, `"distinct": "two"`} {
		if err := os.WriteFile(path, regexp.MustCompile(`"distinct": 2`).ReplaceAll(record, []byte(damage)), 0o666); err != nil {
			t.Fatal(err)
		}
		if got := printed(t, render.CSV, dir, describe); strings.Contains(got, "75%") || !strings.HasSuffix(got, "n\n5\n") {
			t.Errorf("with %s, the statistics should be passed over:\n%s", damage, got)
		}
	}
}

func TestStatisticsStatements(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "d.csv"), []byte("k,v\n1,10\n1,20\n2,30\n2,40\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	const falseKey = "table d from 'd.csv' unique (k); table f (k int64) values (1);"
	for script, want := range map[string]string{
		// The key would let a rewrite drop the join, and d with it.
		falseKey + "select f.k from f left join d on f.k = d.k":                                      "(k) is declared unique, but 2 rows have",
		"table d from 'd.csv' sorted by (k); explain scan d":                                         "Not checked yet: the declared layout of d",
		falseKey + "set check_layouts = off; explain analyze scan d":                                 "Not checked: the unique keys of d",
		"table d from 'd.csv'; let l = scan d | filter v > 15; analyze; explain logical scan l":      "> 15  (~3 rows)",
		"table t (k int64); analyze; analyze t":                                                      "table t has no data to analyze",
		"table t (k int64); let l = scan t; analyze l":                                               `"l" is a let`,
		"table t (k int64) unique (j)":                                                               `unknown column "j"`,
		"table t (k int64) unique (k, k)":                                                            "none twice",
		"table t (k int64) statistics (k (nulls = 2))":                                               "must be from 0 to 1",
		"table t (k int64) statistics (k (min = 5, max = 1))":                                        "the minimum 5 is above the maximum 1",
		"table t (k int64) statistics (k (mean = 2))":                                                `unknown statistic "mean"`,
		"table t (k int64) statistics (k (frequent = 2))":                                            "go together",
		"table unique (analyze int64, statistics int64) unique (analyze) values (1, 2); scan unique": "(1 row)",
	} {
		if got := printed(t, render.Table, dir, script); !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %q:\n%s", script, want, got)
		}
	}
}
