package interp_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

// cell is a value's JSON text.
type cell string

func (c *cell) UnmarshalJSON(text []byte) error {
	var s string
	if json.Unmarshal(text, &s) == nil && text[0] == '"' {
		*c = cell(`"` + s + `"`) // however it was escaped
		return nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	*c = cell(compact.String())
	return err
}

type reportRows struct {
	Columns []string
	Rows    [][]cell
}

type reportNode struct {
	Op             string
	Rows           int64
	RowsRouted     int64 `json:"rows_routed"`
	PartitionsRead int64 `json:"partitions_read"`
	Children       []reportNode
}

func (n reportNode) addTo(figures map[string]int64) {
	figures["routed"] += n.RowsRouted
	figures["partitions_read"] += n.PartitionsRead
	if n.Op == "Scan" {
		figures["scanned"] += n.Rows
	}
	if strings.HasSuffix(n.Op, "Join") {
		figures["joined"] += n.Rows
	}
	if n.Op == "NestedLoopJoin" {
		figures["nested_loops"]++
	}
	for _, child := range n.Children {
		child.addTo(figures)
	}
}

// TestReports runs each folder of testdata/reports, which the README there describes.
func TestReports(t *testing.T) {
	cases, err := filepath.Glob(root + "/testdata/reports/*/case.plan")
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases (error: %v)", err)
	}
	for _, path := range cases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { checkReport(t, filepath.Dir(path)) })
	}
}

func checkReport(t *testing.T, dir string) {
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return bytes.TrimSpace(content)
	}
	session := interp.New(interp.Options{Format: render.JSON})
	// run returns the last line that a script prints.
	run := func(script string) []byte {
		var out bytes.Buffer
		if err := session.Run(t.Context(), interp.Script{Name: "case.plan", Text: script, Dir: dir}, &out); err != nil {
			t.Fatal(interp.Message(err))
		}
		printed := bytes.TrimSpace(out.Bytes())
		return printed[bytes.LastIndexByte(printed, '\n')+1:]
	}
	script := string(read("case.plan"))
	want := decoded[struct {
		reportRows
		AtMost  map[string]int64 `json:"at_most"`
		AtLeast map[string]int64 `json:"at_least"`
	}](t, read("expected.json"))
	if diff := cmp.Diff(want.reportRows, decoded[reportRows](t, run(script))); diff != "" {
		t.Errorf("wrong rows (-want +got):\n%s", diff)
	}
	if len(want.AtMost)+len(want.AtLeast) == 0 {
		return
	}
	figures := map[string]int64{"routed": 0, "scanned": 0, "joined": 0, "partitions_read": 0, "nested_loops": 0}
	decoded[reportNode](t, run("explain analyze "+script[strings.LastIndexByte(script, '\n')+1:])).addTo(figures)
	for name, bound := range want.AtMost {
		if figure, ok := figures[name]; !ok || figure > bound {
			t.Errorf("%s must be at most %d, among %v", name, bound, figures)
		}
	}
	for name, bound := range want.AtLeast {
		if figures[name] < bound {
			t.Errorf("%s must be at least %d, among %v", name, bound, figures)
		}
	}
}

func decoded[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v, in %s", err, text)
	}
	return value
}
