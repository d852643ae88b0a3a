package distribution_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/plan"
	_ "github.com/unshuffle-go/unshuffle/plan/plantest" // for -update
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type expectation struct {
	Rows              []any
	Ordered           bool
	Error             string
	MaxExchanges      *int `json:"max_exchanges"`
	MaxChannels       *int `json:"max_channels"`
	MaxRoutedInputs   *int `json:"max_routed_inputs"`
	MaxPartitionsRead *int `json:"max_partitions_read"`
}

type totals struct{ Exchanges, Channels, RoutedInputs, PartitionsRead int }

func totalsOf(root plan.Node) (t totals) {
	for n := range plan.Walk(root) {
		switch n := n.(type) {
		case *plan.Exchange:
			t.Exchanges, t.Channels, t.RoutedInputs = t.Exchanges+1, t.Channels+n.Channels(), t.RoutedInputs+n.RoutedInputs()
		case *plan.Scan:
			t.PartitionsRead += n.PartitionsRead()
		}
	}
	return t
}

func (e expectation) spell(rows []any) []string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, string(must(json.Marshal(row))))
	}
	if !e.Ordered {
		slices.Sort(lines)
	}
	return lines
}

func TestCases(t *testing.T) {
	var plans strings.Builder
	for _, path := range must(filepath.Glob("../testdata/cases/*.plan")) {
		name := strings.TrimSuffix(filepath.Base(path), ".plan")
		var want expectation
		if err := json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(path, "plan")+"json")), &want); err != nil {
			t.Fatal(err)
		}
		setup, pipeline, _ := strings.Cut(string(must(os.ReadFile(path))), "\nscan")
		pipeline = "scan " + strings.TrimSuffix(strings.TrimSpace(pipeline), ";")
		session := interp.New(interp.Options{Format: render.JSON})
		if err := session.Exec(t.Context(), setup); err != nil || want.Error != "" {
			if err == nil || want.Error == "" || !strings.Contains(err.Error(), want.Error) {
				t.Errorf("%s: got error %v, want %q", name, err, want.Error)
			}
			continue
		}
		physical := must(session.Physical(t.Context(), pipeline))
		plans.WriteString("-- " + name + "\n" + plan.Format(physical) + "\n")
		got := totalsOf(physical)
		for bound, n := range map[*int]int{
			want.MaxExchanges: got.Exchanges, want.MaxChannels: got.Channels,
			want.MaxRoutedInputs: got.RoutedInputs, want.MaxPartitionsRead: got.PartitionsRead,
		} {
			if bound != nil && n > *bound {
				t.Errorf("%s: %d is over a bound of %d in %+v", name, n, *bound, got)
			}
		}
		if again := must(distribution.Enforce(t.Context(), physical, distribution.Options{})); again != physical {
			t.Errorf("%s: enforcing again gave\n%s", name, plan.Format(again))
		}
		for _, setting := range []string{"on", "off"} {
			var out strings.Builder
			script := "set check_layouts = all; set layout_relationships = " + setting + ";" + pipeline
			var result struct{ Rows []any }
			if err := session.Run(t.Context(), interp.Script{Text: script}, &out); err != nil {
				t.Errorf("%s, relationships %s: %v", name, setting, err)
			} else if err := json.Unmarshal([]byte(out.String()), &result); err != nil {
				t.Fatal(err)
			} else if diff := cmp.Diff(want.spell(want.Rows), want.spell(result.Rows)); diff != "" {
				t.Errorf("%s, relationships %s (-want +got):\n%s", name, setting, diff)
			}
		}
	}
	const golden = "../testdata/cases/plans.golden"
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(golden, []byte(plans.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must(os.ReadFile(golden))), plans.String()); diff != "" {
		t.Errorf("the chosen plans changed (-want +got); -update accepts them:\n%s", diff)
	}
}
