package stages_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestMappingsStaySparseInBytes(t *testing.T) {
	physical, tables := optimized("table t (k int64) partitioned by hash(k) into 20000; scan t | repartition hash(k) into 60000")
	stage := must(stages.Cut(physical)).Stages[1]
	data := must(substrait.ExportStage(stage))
	reads := must(substrait.ImportStage(data, substrait.Catalog{Tables: tables})).Task(45_678).Reads
	if want := []stages.Part{{Task: 5678, Partition: 45_678}}; !slices.Equal(reads, want) || len(data) > 10*(20_000+60_000) {
		t.Errorf("the task reads %v, and the stage has %d bytes", reads, len(data))
	}
}

func TestAReplicatedTableIsScannedByEachTask(t *testing.T) {
	physical, _ := optimized(`table a (k int64) partitioned by round_robin into 3; table b (k int64) replicated;
		scan a | left join (scan b) on a.k = b.k`)
	all := must(stages.Cut(physical)).Stages
	if scans := all[0].Task(2).Scans; len(all) != 1 || len(scans) != 2 || scans[0].Partition != 2 || scans[1].Table.Name() != "b" {
		t.Errorf("there are %d stages, and a task scans %v", len(all), scans)
	}
}

func TestReplanTakesTheLayoutThatWasWritten(t *testing.T) {
	physical, _ := optimized(twoShuffles)
	graph := must(stages.Cut(physical))
	wider := must(plan.ByHash(6, graph.Stages[0].Plan.Columns()[0]))
	rest := must(graph.Replan(t.Context(), map[int]stages.Outcome{0: {Rows: 1e6, Target: wider}}, options)).Stages
	var read []stages.Part
	for task, join := 0, rest[len(rest)-1]; task < join.Tasks(); task++ {
		read = append(read, slices.DeleteFunc(join.Task(task).Reads, func(p stages.Part) bool { return p.Stage != 0 })...)
	}
	if len(rest) != 2 || len(read) != 2*6 {
		t.Errorf("%d stages are left, and the join reads %v", len(rest), read)
	}
	for want, done := range map[string]map[int]stages.Outcome{
		"there is no stage 7":       {7: {}},
		"nothing is left to plan":   {2: {}},
		"cannot have written -1":    {0: {Rows: -1}},
		"its input does not have":   {1: {Target: wider}},
		"the layout has 1 key, but": {0: {Target: plan.Partitioning{Layout: wider.Layout}}},
	} {
		_, err := graph.Replan(t.Context(), done, options)
		expectError(t, err, want)
	}
}

func TestBadStagesAreErrors(t *testing.T) {
	physical, tables := optimized(`table t (k int64, v int64) values (1, 2), (3, 4) partitioned by hash(k) into 2;
		select v, avg(k) from t group by v order by 2 limit 1`)
	catalog, all := substrait.Catalog{Tables: tables}, must(stages.Cut(physical)).Stages
	first := must(substrait.ExportStage(all[0]))

	other := must(tables[0].WithPartitioning(plan.Partitioning{Layout: must(layout.NewRoundRobin(2))}))
	_, err := substrait.ImportStage(first, substrait.Catalog{Tables: []*plan.Table{other}})
	expectError(t, err, "than the stage was planned for")
	_, err = substrait.ImportStage(must(substrait.Export(physical)), catalog)
	expectError(t, err, "this is no stage")
	_, err = substrait.Import(first, catalog)
	expectError(t, err, "the enhancement")
	expectError(t, exec.RunTask(t.Context(), all[0], 2, memory{}, exec.Options{}), "no task 2")
	_, err = exec.Run(t.Context(), all[1].Plan, exec.Options{})
	expectError(t, err, "use RunTask")

	// No damage to one byte may cause a panic.
	for _, stage := range all {
		data := must(substrait.ExportStage(stage))
		for i := range data {
			for _, flip := range []byte{1, 4} {
				data[i] ^= flip
				if damaged, err := substrait.ImportStage(data, catalog); err == nil {
					damaged.Task(0)
				}
				data[i] ^= flip
			}
		}
	}
}

// Each group's state is its number of rows as text, so a state that were taken for a result, or the reverse, would show.
var tally = &plan.Function{
	Name: "tally", Params: []arrow.DataType{arrow.PrimitiveTypes.Int64}, Result: arrow.PrimitiveTypes.Int64, State: arrow.BinaryTypes.String,
	Partial: marks(func(arrow.Array, int) string { return "|" }),
	Merge:   marks(func(states arrow.Array, i int) string { return states.ValueStr(i) }),
	Eval: func(mem arrowmemory.Allocator, args []arrow.Array, rows int) (arrow.Array, error) {
		b := array.NewInt64Builder(mem)
		defer b.Release()
		for i := range rows {
			b.Append(int64(len(args[0].ValueStr(i))))
		}
		return b.NewArray(), nil
	},
}

func marks(of func(arrow.Array, int) string) func(arrowmemory.Allocator, []arrow.Array, []int32, int) (arrow.Array, error) {
	return func(mem arrowmemory.Allocator, args []arrow.Array, groups []int32, count int) (arrow.Array, error) {
		states, b := make([]string, count), array.NewStringBuilder(mem)
		defer b.Release()
		for i, group := range groups {
			states[group] += of(args[0], i)
		}
		b.AppendValues(states, nil)
		return b.NewArray(), nil
	}
}

func TestAnAddedAggregateIsShippedInPhases(t *testing.T) {
	scan, tables := optimized("table t (v int64) values (1), (2), (6) partitioned by round_robin into 2; scan t")
	logical := must(plan.NewAggregate(scan, nil, must(tally.Measure("n", scan.Columns()[0]))))
	all, store := must(stages.Cut(must(rules.Optimize(t.Context(), logical, rules.Options{Distribution: options})))).Stages, memory{}
	for _, stage := range all {
		shipped := must(substrait.ImportStage(must(substrait.ExportStage(stage)), substrait.Catalog{Tables: tables, Functions: []*plan.Function{tally}}))
		for task := range shipped.Tasks() {
			if err := exec.RunTask(t.Context(), shipped, task, store, exec.Options{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	state, result := store[stages.Part{}].batches[0].Column(0), store[stages.Part{Stage: 1}].batches[0].Column(0)
	if state.DataType().ID() != arrow.STRING || result.String() != "[3]" {
		t.Errorf("the first task wrote %v, and the result is %v", state, result)
	}
}
