package stages_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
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
