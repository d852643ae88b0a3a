package interp

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

// Logical returns a pipeline's plan as it was written, before any rule.
func (s *Session) Logical(pipeline string) (plan.Node, error) {
	return dsl.ParsePipeline(pipeline, s.catalog)
}

// Physical returns a pipeline's optimized plan under the session's settings.
func (s *Session) Physical(ctx context.Context, pipeline string) (plan.Node, error) {
	logical, err := s.Logical(pipeline)
	if err == nil {
		logical, err = s.overOpened(ctx, logical, true)
	}
	if err != nil {
		return nil, err
	}
	return s.optimize(ctx, logical, s.optimizerOptions())
}

// Rows runs a pipeline and returns its values as a table shows them, with "null" for a null.
func (s *Session) Rows(ctx context.Context, pipeline string) ([][]string, error) {
	physical, err := s.Physical(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	result, err := s.start(ctx, physical)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	var rows [][]string
	for result.Next() {
		batch := make([][]string, result.RecordBatch().NumRows())
		for _, column := range result.RecordBatch().Columns() {
			spell := eval.NewFormatter(column)
			for i := range batch {
				batch[i] = append(batch[i], string(spell(nil, i)))
			}
		}
		rows = append(rows, batch...)
	}
	return rows, result.Err()
}

func (s *Session) optimizerOptions() rules.Options {
	return rules.Options{
		Rules:    s.options.Rules,
		Disabled: s.settings.disabledRules,
		Distribution: distribution.Options{
			TargetPartitions:          int(s.settings.targetPartitions),
			BroadcastRows:             s.settings.broadcastRows,
			DisableRelationships:      s.settings.layoutRelationships == "off",
			DisablePartialAggregation: s.settings.partialAggregation == "off" || s.onSpark(), // Spark adds its own
			KeepEagerAggregation:      s.settings.partialAggregation == "on",
			DisableRuntimeFilters:     s.settings.runtimeFilters == "off",
			DisableSharing:            s.settings.sharedSubplans == "off",
			DisableSortedOperators:    s.settings.sortedOperators == "off" || s.onSpark(),
			KeepJoinOrder:             s.settings.joinOrder == "written",
			Weights:                   s.settings.costWeights,
		},
	}
}

func (s *Session) optimize(ctx context.Context, logical plan.Node, options rules.Options) (plan.Node, error) {
	_, writes := logical.(*plan.Write)
	s.nowDoing(activity{doing: "planning", writes: writes})
	return s.options.Optimize(ctx, logical, options)
}

var layoutChecks = map[string]exec.LayoutCheck{"scan": exec.CheckScan, "all": exec.CheckAll, "off": exec.CheckOff}

// start runs a physical plan. The caller releases the result.
func (s *Session) start(ctx context.Context, physical plan.Node) (array.RecordReader, error) {
	if !s.onSpark() {
		return s.startHere(ctx, physical)
	}
	job, err := s.compileForSpark(ctx, physical)
	if err != nil {
		return nil, err
	}
	return s.runOnSpark(ctx, job)
}

func (s *Session) execOptions() exec.Options {
	return exec.Options{
		Allocator:    s.options.Allocator,
		MemoryLimit:  s.settings.memoryLimit,
		CheckLayouts: layoutChecks[s.settings.checkLayouts],
		Sink:         files.Sink{},
	}
}

func (s *Session) startHere(ctx context.Context, physical plan.Node) (*exec.Result, error) {
	if write, ok := physical.(*plan.Write); ok && isURL(write.Path()) {
		return nil, errors.New("only Spark writes to a URL; expected a folder's path, or set engine = spark")
	}
	s.nowDoing(activity{doing: "running"})
	result, err := exec.Run(ctx, physical, s.execOptions())
	if err == nil {
		s.nowDoing(activity{doing: "running", root: physical, stats: result.Stats})
	}
	return result, err
}

// requireData looks at the plan as it was written, so that a rewrite that drops a scan hides nothing.
func requireData(logical plan.Node) error {
	for n := range plan.Walk(logical) {
		if scan, ok := n.(*plan.Scan); ok && scan.Table().Source() == nil {
			return fmt.Errorf(`table %s has no data, so it can be explained but not run; expected "values" or "from" in its declaration`, text.Quote(scan.Table().Name()))
		}
	}
	return nil
}

func (s *Session) query(ctx context.Context, logical plan.Node, p render.Printer) error {
	if err := requireData(logical); err != nil {
		return err
	}
	physical, err := s.optimize(ctx, logical, s.optimizerOptions())
	if err != nil {
		return err
	}
	result, err := s.start(ctx, physical)
	if err != nil {
		return err
	}
	defer result.Release()
	write, ok := physical.(*plan.Write)
	if !ok {
		return p.Rows(result)
	}
	if err := drain(result); err != nil {
		return err
	}
	if s.options.Terminal || ctx.Err() != nil { // an interrupt that came too late must not suggest that nothing was written
		s.notice("Wrote %s to %s", text.Count(plan.Partitions(write.Input()), "partition"), write.Path())
	}
	return nil
}

func drain(result array.RecordReader) error {
	for result.Next() {
	}
	return result.Err()
}
