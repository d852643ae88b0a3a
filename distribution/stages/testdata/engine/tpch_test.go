package engine

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

var tpch = os.Getenv("TPCH_DIR")

var layouts = map[string]string{
	"lineitem": "range(l_orderkey) splits (7500, 15000, 22500, 30000, 37500, 45000, 52500)",
	"orders":   "range(o_orderkey) splits (15000, 30000, 45000)",
	"part":     "hash(p_partkey) into 4", "partsupp": "hash(ps_partkey) into 8", "customer": "hash(c_custkey) into 2",
	"supplier": "round_robin into 3", "nation": "single", "region": "single",
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, name, path string) *plan.Table {
	return must(must(files.Open(t.Context(), path, files.Options{})).Table(t.Context(), name, files.Layout{}))
}

func catalogOf(t *testing.T, dir string) (catalog substrait.Catalog) {
	for name := range layouts {
		catalog.Tables = append(catalog.Tables, open(t, name, filepath.Join(dir, name)).WithReplicated(name == "nation" || name == "region"))
	}
	return catalog
}

func TestTPCH(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	for name, layout := range layouts {
		tables := dsl.Catalog{Tables: []*plan.Table{open(t, name, filepath.Join(tpch, "sf0.01", name+".parquet"))}, Dir: dir}
		write := must(dsl.ParsePipeline(fmt.Sprintf("scan %s | repartition %s | write '%[1]s'", name, layout), tables))
		must(exec.Run(ctx, must(rules.Optimize(ctx, write, rules.Options{})), exec.Options{Sink: files.Sink{}})).Release()
	}
	planner, workers := catalogOf(t, dir), catalogOf(t, dir)
	for i, table := range planner.Tables {
		planner.Tables[i] = must(exec.Analyze(ctx, table, exec.Options{}))
	}
	seen := map[string]int{}
	for _, replans := range []bool{false, true} {
		for q := 1; q <= 22; q++ {
			t.Run(fmt.Sprintf("q%02d,replans=%t", q, replans), func(t *testing.T) {
				options := distribution.Options{TargetPartitions: 4, BroadcastRows: 100}
				logical := must(substrait.Import(must(os.ReadFile(fmt.Sprintf("%s/substrait/q%02d.pb", tpch, q))), planner))
				graph := must(stages.Cut(must(rules.Optimize(ctx, logical, rules.Options{Distribution: options}))))
				if !replans {
					count(seen, graph)
				}
				var rows [][]string
				parts, done := t.TempDir(), map[int]stages.Outcome{}
				for left := graph.Stages; len(left) > 0; {
					rows = must(runStage(ctx, left[0], workers, parts))
					done[left[0].ID] = stages.Outcome{Rows: int64(len(rows))}
					if left = left[1:]; replans && len(left) > 0 {
						graph = must(graph.Replan(ctx, done, options))
						left = graph.Stages
					}
					if len(done) > 50 {
						t.Fatal("planning again never ends")
					}
				}
				if want := answer(q); !slices.EqualFunc(rows, want, func(a, b []string) bool { return slices.EqualFunc(a, b, sameCell) }) {
					t.Errorf("got  %.500s\nwant %.500s", fmt.Sprint(rows), fmt.Sprint(want))
				}
			})
		}
	}
	t.Logf("as first cut, the queries have %v", seen)
	for _, feature := range []string{"sparse inputs", "filter inputs", "files", "outputs read twice"} {
		if seen[feature] == 0 {
			t.Errorf("no query has %s", feature)
		}
	}
}

func count(seen map[string]int, graph *stages.Graph) {
	seen["dropped filters"] += len(graph.Dropped)
	readers := map[int]int{}
	for _, stage := range graph.Stages {
		seen["stages"]++
		for task := range stage.Tasks() {
			seen["tasks"]++
			for _, scan := range stage.Task(task).Scans {
				seen["files"] += len(scan.Files)
			}
		}
		for _, in := range stage.Inputs {
			if in.Filter != nil {
				seen["filter inputs"]++
			} else if readers[in.Stage]++; readers[in.Stage] == 2 {
				seen["outputs read twice"]++
			}
			if m := in.Mapping; m.Channels() < m.Sources()*m.Targets() {
				seen["sparse inputs"]++
			}
		}
	}
}

func answer(q int) [][]string {
	// An empty line is a row with one null, which the CSV reader would skip.
	content := strings.ReplaceAll(string(must(os.ReadFile(fmt.Sprintf("%s/answers/q%02d.csv", tpch, q)))), "\n\n", "\n\"\"\n")
	return must(csv.NewReader(strings.NewReader(content)).ReadAll())[1:]
}

func sameCell(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-6*max(1, math.Abs(y))
}
