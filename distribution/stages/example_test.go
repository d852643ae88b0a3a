package stages_test

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var options = distribution.Options{TargetPartitions: 2, BroadcastRows: 1000, DisableRuntimeFilters: true}

// optimized plans the query that ends a script.
func optimized(text string) (plan.Node, []*plan.Table) {
	var catalog dsl.Catalog
	for script := dsl.NewScript("", text); ; {
		switch statement := must(script.Next(catalog)).(type) {
		case *dsl.InlineTable:
			if statement.Values != nil {
				statement.Table = must(exec.MemoryTable(statement.Table, statement.Values))
			}
			catalog.Tables = append(catalog.Tables, statement.Table)
		case *dsl.Query:
			return must(rules.Optimize(context.Background(), statement.Plan, rules.Options{Distribution: options})), catalog.Tables
		}
	}
}

// The two ranges overlap only in part, so each task reads two of the three before it.
func ExampleCut() {
	physical, _ := optimized(`table t (k int64) partitioned by range(k) splits (10, 20);
		scan t | repartition range(k) splits (15)`)
	for _, stage := range must(stages.Cut(physical)).Stages {
		fmt.Printf("stage %d: %v\n", stage.ID, stage.Plan)
		for task := range stage.Tasks() {
			fmt.Printf("  task %d reads %v and writes %v\n", task, stage.Task(task).Reads, stage.Task(task).Writes)
		}
	}
	// Output:
	// stage 0: Scan t range(k) splits (10, 20)
	//   task 0 reads [] and writes [{0 0 0 0}]
	//   task 1 reads [] and writes [{0 1 0 0} {0 1 0 1}]
	//   task 2 reads [] and writes [{0 2 0 1}]
	// stage 1: Input from stage 0
	//   task 0 reads [{0 0 0 0} {0 1 0 0}] and writes [{1 0 0 0}]
	//   task 1 reads [{0 1 0 1} {0 2 0 1}] and writes [{1 1 0 1}]
}

// memory is an exec.Store. A real one keeps files, or fetches them from other workers.
type memory map[stages.Part]struct {
	schema  *arrow.Schema
	batches []arrow.RecordBatch
}

func (m memory) Open(_ context.Context, part stages.Part) (array.RecordReader, error) {
	return array.NewRecordReader(m[part].schema, m[part].batches)
}

func (m memory) Write(_ context.Context, part stages.Part, rows array.RecordReader) error {
	stored := m[part]
	for stored.schema = rows.Schema(); rows.Next(); {
		rows.RecordBatch().Retain()
		stored.batches = append(stored.batches, rows.RecordBatch())
	}
	m[part] = stored
	return rows.Err()
}

// Each stage goes to bytes and back, and each task runs alone. The average's two phases are in different stages.
func Example_run() {
	physical, tables := optimized(`table t (v int64) values (1), (2), (6) partitioned by round_robin into 2;
		scan t | aggregate avg(v) as mean`)
	store, last := memory{}, stages.Task{}
	for _, stage := range must(stages.Cut(physical)).Stages {
		shipped := must(substrait.ExportStage(stage))

		received := must(substrait.ImportStage(shipped, substrait.Catalog{Tables: tables}))
		fmt.Print(plan.Format(received.Plan))
		for task := range received.Tasks() {
			if err := exec.RunTask(context.Background(), received, task, store, exec.Options{}); err != nil {
				panic(err)
			}
			last = received.Task(task)
		}
	}
	fmt.Println(store[last.Writes[0]].batches[0].Column(0))
	// Output:
	// HashAggregate partial sum(t.v) as mean_sum, count(t.v) as mean_count
	//   Scan t round_robin into 2
	// HashAggregate final avg(mean_sum, mean_count) as mean
	//   Input from stage 0
	// [3]
}

const twoShuffles = `table a (k int64, v int64) partitioned by round_robin into 2 rows 1000000;
	table b (k int64, w int64) partitioned by round_robin into 2 rows 1000000;
	scan a | join (scan b) on a.k = b.k`

// One side of a join turns out small, so it is broadcast, and the other is not shuffled after all.
func ExampleGraph_Replan() {
	physical, _ := optimized(twoShuffles)
	graph := must(stages.Cut(physical))
	fmt.Println(len(graph.Stages), "stages, of which the first is", graph.Stages[0].Plan)

	graph = must(graph.Replan(context.Background(), map[int]stages.Outcome{0: {Rows: 10}}, options))
	for _, stage := range graph.Stages {
		fmt.Printf("stage %d:\n%s", stage.ID, plan.Format(stage.Plan))
	}
	// Output:
	// 3 stages, of which the first is Scan a round_robin into 2
	// stage 3:
	// Input from stage 0
	// stage 4:
	// HashJoin inner on a.k = b.k, builds left
	//   Input from stage 3, broadcast
	//   Scan b round_robin into 2
}
