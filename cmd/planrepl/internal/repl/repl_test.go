package repl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
)

func TestCompletions(t *testing.T) {
	session := interp.New(interp.Options{})
	if err := session.Exec(t.Context(), `table orders (id int, "Order Day" date); table other (idle bool); let open = scan orders`); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"it's.csv": {}, "sales/0.parquet": {}, ".hidden": {}}); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"ex":                                            "explain export",
		"scan orders; SC":                               "SCan",
		"explain a":                                     "analyze",
		"scan o":                                        "open orders other",
		"scan orders\n| re":                             "repartition",
		"scan orders | filter id":                       "id",
		"scan open | join (scan other) on id":           "id idle",
		"scan orders as o | project o.":                 `"Order Day" id`,
		"scan orders | project other.":                  "idle",
		`scan orders | sort "Or`:                        `"Order Day"`,
		"scan orders | project 1 as one, date_t":        "date_trunc",
		"scan orders | project 1 as one | sort on":      "on one",
		"scan orders | filter 'i":                       "",
		"table t (k uint1":                              "uint16",
		"relate orders to r":                            "range round_robin",
		"sel":                                           "select",
		"select idl":                                    "idle",
		"select * from orders where idl":                "",
		"select * from orders gro":                      "group group_concat grouping",
		"with own as (select 1) select * from o":        "open orders other own",
		"select 1 from orders o join other x on x.":     "idle",
		"select id::uint1":                              "uint16",
		"select * from '" + dir + "/":                   "it''s.csv' sales/",
		"table t from ('a', '" + dir + "/s":             "sales/",
		"select * from orders where id = '" + dir + "/": "",
		`\load ` + dir + "/.":                           ".hidden",
		"set check":                                     "check_layouts",
		"set check_layouts = ":                          "all off scan",
		`\de`:                                           "demo describe",
		`\describe or`:                                  "orders",
		`\help la`:                                      "layouts",
	} {
		suffixes, word := completions(session, typed)
		for i := range suffixes {
			suffixes[i] = word + suffixes[i]
		}
		if got := strings.Join(suffixes, " "); got != want {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
}

func TestHistoryIsTrimmedAndMadePrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	var content strings.Builder
	for i := range 2 * historyLimit {
		fmt.Fprintf(&content, "scan t%d;\n", i)
	}
	if err := os.WriteFile(path, []byte(content.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	const awkward = "\"a\nb\";"
	if err := historyFile(path).add(awkward); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		entries, err := historyFile(path).load()
		if err != nil || len(entries) != historyLimit || entries[historyLimit-1] != awkward {
			t.Fatalf("got %d entries, error %v", len(entries), err)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || info.Size() > int64(content.Len())*2/3 {
		t.Errorf("got %+v, error %v", info, err)
	}
}
