package plantest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// TestPlans holds the project's own golden files.
func TestPlans(t *testing.T) {
	Run(t, "../../testdata/plans", Options{Allocator: columntest.Allocator(t)})
}

// recorder keeps failures instead of failing.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// golden checks or updates a file with the given content, and returns its content afterwards and the failures.
func golden(t *testing.T, content string, updating bool, options Options) (after, failures string) {
	t.Helper()
	defer func(before bool) { *update = before }(*update)
	*update = updating
	path := filepath.Join(t.TempDir(), "case.plan")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	r := &recorder{TB: t}
	RunFile(r, path, options)
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(written), strings.Join(r.failures, "\n")
}

const script = "-- ---- is only a separator alone\ntable t (k int) rows 9;\nexplain logical scan t | limit 3;\n"

func TestComparesAndUpdates(t *testing.T) {
	const right = script + "----\nLimit 3  (~3 rows)\n  Scan t  (~9 rows)\n"
	for content, wantFailure := range map[string]string{
		right:                      "",
		script + "----\nLimit 4\n": "Limit 4",
		script:                     "has no ---- line",
	} {
		after, failures := golden(t, content, false, Options{})
		if after != content || !strings.Contains(failures, wantFailure) || (failures == "") != (wantFailure == "") {
			t.Errorf("checking\n%s\ngave failures %q", content, failures)
		}
		if after, failures := golden(t, content, true, Options{}); after != right || failures != "" {
			t.Errorf("updating\n%s\ngave\n%s%s", content, after, failures)
		}
	}
}

func TestUsesAPlannersOwnParts(t *testing.T) {
	options := Options{
		Rules: []rules.Rule{rules.New("DropLimit", "drops limits", func(l *plan.Limit) (plan.Node, error) { return l.Input(), nil })},
		Optimize: func(_ context.Context, _ plan.Node, o rules.Options) (plan.Node, error) {
			return nil, fmt.Errorf("%d rule, %d partitions", len(o.Rules), o.Distribution.TargetPartitions)
		},
	}
	after, _ := golden(t, script+"explain scan t", true, options)
	if want := "----\nScan t  (~9 rows)\nerror: case.plan:4:1: 1 rule, 4 partitions\nexplain scan t\n^\n"; !strings.HasSuffix(after, want) {
		t.Errorf("got\n%s", after)
	}
}
