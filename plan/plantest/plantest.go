// Package plantest runs golden tests of plans.
//
// A golden file is a script in the plan language, a line "----", and what the script must print:
//
//	table t (k int64) partitioned by hash(k) into 8 rows 1000;
//	explain scan t | repartition hash(k) into 4;
//	----
//	Exchange group 8 -> 4 …
//
// An error ends the script and is printed after "error: ". So that every machine prints the same,
// target_partitions starts at 4, and explain analyze shows no times or sizes. check_layouts starts at all.
// explain leaves out its notes on what it assumed and on what moves most.
//
// Importing the package defines the flag -update, which rewrites what follows "----", adding that line if it is missing.
package plantest

import (
	"context"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

var update = flag.Bool("update", false, "rewrite the expected output of golden plan files")

var separator = regexp.MustCompile(`(?m)^----\r?$\n?`)

// Options plugs in a planner's own parts. The zero Options tests the built-in optimizer.
type Options struct {
	// Tables are declared before each script runs.
	Tables        []*plan.Table
	Functions     []*plan.Function
	HashFunctions []*layout.HashFunction
	Rules         []rules.Rule
	// Optimize replaces [rules.Optimize]. Its options hold Rules and the script's settings.
	Optimize func(ctx context.Context, logical plan.Node, options rules.Options) (plan.Node, error)
	// Allocator supplies the memory of queries that run; a checked one finds leaks. It may be nil.
	Allocator memory.Allocator
}

// Run checks every .plan file in and below a folder, each in a subtest named by its path there.
// It fails if there is none.
func Run(t *testing.T, dir string, options Options) {
	t.Helper()
	found := false
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name, isPlan := strings.CutSuffix(name, ".plan"); err == nil && isPlan && !entry.IsDir() {
			found = true
			t.Run(name, func(t *testing.T) { RunFile(t, filepath.Join(dir, name+".plan"), options) })
		}
		return err
	})
	if err != nil || !found {
		t.Fatalf("no .plan files were read from %s (error: %v)", dir, err)
	}
}

// RunFile checks one golden file.
func RunFile(t testing.TB, path string, options Options) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	parts := separator.Split(string(content), 2)
	script := parts[0]
	got := output(t.Context(), interp.Script{Name: filepath.Base(path), Text: script, Dir: filepath.Dir(path)}, options)
	switch {
	case *update:
		if !strings.HasSuffix(script, "\n") {
			script += "\n"
		}
		if err := os.WriteFile(path, []byte(script+"----\n"+got), 0o666); err != nil {
			t.Fatal(err)
		}
	case len(parts) == 1:
		t.Errorf("%s has no ---- line; run the test with -update to add its output:\n%s", path, got)
	default:
		if diff := cmp.Diff(lines(parts[1]), lines(got)); diff != "" {
			t.Errorf("%s prints something else (-want +got); -update accepts it:\n%s", path, diff)
		}
	}
}

func lines(s string) []string {
	return strings.Split(strings.TrimRight(strings.ReplaceAll(s, "\r\n", "\n"), "\n"), "\n")
}

func output(ctx context.Context, script interp.Script, options Options) string {
	session := interp.New(interp.Options{
		Reproducible:  true,
		Terse:         true,
		Tables:        options.Tables,
		Functions:     options.Functions,
		HashFunctions: options.HashFunctions,
		Rules:         options.Rules,
		Optimize:      options.Optimize,
		Allocator:     options.Allocator,
	})
	var out strings.Builder
	err := session.Exec(ctx, "set target_partitions = 4; set check_layouts = all")
	if err == nil {
		err = session.Run(ctx, script, &out)
	}
	if err != nil {
		out.WriteString("error: " + interp.Message(err) + "\n")
	}
	return out.String()
}
