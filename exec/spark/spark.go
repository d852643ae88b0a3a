// Package spark runs physical plans on Apache Spark 4, through Spark Connect.
//
// [Compile] turns a plan into views and one SQL query, with no server. Where the plan has proven that a join,
// an aggregate or a window needs no exchange, or only a group or a split, the query has a branch for every
// few partitions, and Spark shuffles nothing. The exchanges that remain become Spark's own.
// [Job.Run] runs the query in a Spark session of its own, and streams the rows back as Arrow.
//
// Optimize with DisablePartialAggregation, as Spark adds that phase itself.
//
// Parquet tables of package files are read by the cluster, which must see them at the same paths.
// [FileTable] declares one that only the cluster can read. Any other table's rows are sent with the query.
package spark

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/translate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options says how to run. The zero Options is ready to use.
type Options struct {
	// Allocator supplies the memory of batches. Nil means Arrow's default.
	Allocator memory.Allocator
	// CheckLayouts says which claims about where rows are get tested. With [exec.CheckAll],
	// each branch also tests that the rows which reach its operators belong to its partitions.
	CheckLayouts exec.LayoutCheck
	// Branches is the most tasks that an operator without a shuffle is cut into. 0 chooses from the tables' sizes.
	Branches int
}

// Job is a plan in Spark's terms. It may be run many times, and from several goroutines at once.
type Job struct {
	root    plan.Node
	options Options
	program *translate.Program
	tables  []*table
	views   []view
}

// Compile translates a physical plan. It refuses, by name, whatever Spark would not run with the same rows as package exec.
func Compile(ctx context.Context, root plan.Node, options Options) (*Job, error) {
	if root == nil {
		return nil, errors.New("there is no plan to run")
	}
	if options.Branches < 0 {
		return nil, fmt.Errorf("a plan cannot be cut into %d branches", options.Branches)
	}
	if options.Allocator == nil {
		options.Allocator = memory.DefaultAllocator
	}
	if write, ok := root.(*plan.Write); ok && isURL(write.Path()) && write.Overwrite() {
		return nil, fmt.Errorf("overwrite cannot run on Spark for %s: what a folder holds is checked only on a local path", write.Path())
	}
	j := &Job{root: root, options: options}
	var err error
	j.program, err = translate.Translate(root, translate.Options{
		Branches:      options.Branches,
		CheckBranches: options.CheckLayouts == exec.CheckAll,
		Storage: func(scanned *plan.Table) (*translate.Storage, error) {
			t, err := locate(ctx, scanned, options.CheckLayouts != exec.CheckOff)
			if err != nil {
				return nil, inTable(scanned, err)
			}
			j.tables = append(j.tables, t)
			return &t.Storage, nil
		},
	})
	if err != nil {
		return nil, err
	}
	for _, v := range j.program.Views {
		schema, err := schemaOf(v.Fields)
		if err != nil {
			return nil, inTable(v.Table, err)
		}
		j.views = append(j.views, view{v, schema})
	}
	return j, nil
}

func inTable(t *plan.Table, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", t.Name(), err)
}

// Notes says, a line for each, where the job saves a shuffle, and where and why it leaves one to Spark.
func (j *Job) Notes() []string { return j.program.Notes }

// Statements shows what Run sends, in order: the session's settings, the views, any checks, and the query.
// Those that travel as messages rather than as SQL are spelled for people.
func (j *Job) Statements() []string {
	var all []string
	for _, s := range settings() {
		all = append(all, "SET "+s.Key+" = "+s.Value)
	}
	for _, t := range j.tables {
		all = append(all, t.checks.statements()...)
	}
	all = append(all, slice.Map(j.views, view.String)...)
	if write, ok := j.root.(*plan.Write); ok {
		return append(all, fmt.Sprintf("WRITE parquet TO %s PARTITIONED BY (%s)\n%s", dialect.Quote(write.Path()), j.program.IDColumn, j.program.Query))
	}
	return append(all, j.program.Query)
}

func settings() []connect.Setting {
	var all []connect.Setting
	for _, s := range [][2]string{
		// Above this estimate Spark shuffles even what is in one task.
		{"spark.sql.maxSinglePartitionBytes", "9223372036854775807b"},
		// Otherwise branches that each end in one partition all run as one task.
		{"spark.sql.unionOutputPartitioning", "false"},
		// The plan says what is broadcast.
		{"spark.sql.autoBroadcastJoinThreshold", "-1"},
		// The plan's join order was chosen with its layouts.
		{"spark.sql.cbo.joinReorder.enabled", "false"},
		// Branches can then share generated code.
		{"spark.sql.codegen.useIdInClassName", "false"},
		// Otherwise a view of more than 32 files starts a job only to list them.
		{"spark.sql.sources.parallelPartitionDiscovery.threshold", "1024"},
		// A top-k allocates its k rows up front.
		{"spark.sql.execution.topKSortFallbackThreshold", "1000000"},
	} {
		all = append(all, connect.Setting{Key: s[0], Value: s[1], OnlyTunes: true})
	}
	for _, s := range append([][2]string{
		// A file that is not marked as being in the legacy calendar is in the proleptic one, as it is here.
		{"spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED"},
		{"spark.sql.parquet.int96RebaseModeInRead", "CORRECTED"},
		{"spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED"},
		{"spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED"},
		// A cluster's own defaults must not drop a file, or cut a written partition in two.
		{"spark.sql.files.ignoreCorruptFiles", "false"},
		{"spark.sql.files.ignoreMissingFiles", "false"},
		{"spark.sql.files.maxRecordsPerFile", "0"},
	}, dialect.Settings...) {
		all = append(all, connect.Setting{Key: s[0], Value: s[1]})
	}
	return all
}

func isURL(path string) bool { return strings.Contains(path, "://") }
