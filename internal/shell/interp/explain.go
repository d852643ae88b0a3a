package interp

import (
	"context"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

// mostRewrites bounds the reasons that explain prints.
const mostRewrites = 100

func (s *Session) explain(ctx context.Context, statement *dsl.Explain, p render.Printer) error {
	options := s.optimizerOptions()
	var trace render.Trace
	var rewrites []render.Rewrite
	options.Reason = func(rule, reason string) {
		if rewrite := (render.Rewrite{Rule: rule, Reason: reason}); len(rewrites) < mostRewrites && !slices.Contains(rewrites, rewrite) {
			rewrites = append(rewrites, rewrite)
		}
	}
	switch statement.Mode {
	case "logical":
		rewritten, err := rules.Rewrite(ctx, statement.Plan, options)
		if err != nil {
			return err
		}
		return p.Explain(render.Explanation{Root: rewritten, Logical: true, Rewrites: rewrites})
	case "analyze":
		if err := requireData(statement.Plan); err != nil {
			return err
		}
	case "trace":
		options.Trace = func(step rules.Step) { trace.Add(step.Rule, step.Before, step.After) }
		options.Distribution.Trace = &trace.Search
	}
	physical, err := s.optimize(ctx, statement.Plan, options)
	if err != nil {
		return err
	}
	if statement.Mode == "stages" {
		graph, err := stages.Cut(physical)
		if err != nil {
			return err
		}
		return p.Stages(graph, render.Explanation{Workers: options.Distribution.TargetPartitions})
	}
	e := render.Explanation{Root: physical, Rewrites: rewrites, RowsOnly: s.options.Reproducible, Terse: s.options.Terse}
	e.Workers, e.Checked, e.ChecksOff = options.Distribution.TargetPartitions, s.checked, s.settings.checkLayouts == "off"
	if !options.Distribution.DisableRelationships && p.Format != render.JSON {
		options.Trace, options.Reason, options.Distribution.Trace, options.Distribution.DisableRelationships = nil, nil, nil, true
		// The baseline is only for comparison: where it cannot be planned, it is left out.
		if baseline, err := s.optimize(ctx, statement.Plan, options); err == nil {
			e.Baseline = baseline
		}
	}
	if s.onSpark() {
		if e.Spark, err = s.explainOnSpark(ctx, physical, statement.Mode == "analyze"); err != nil {
			return err
		}
	}
	switch {
	case statement.Mode == "trace":
		return p.Trace(trace, e)
	case statement.Mode == "analyze" && !s.onSpark():
		result, err := s.startHere(ctx, physical)
		if err != nil {
			return err
		}
		defer result.Release()
		if err := drain(result); err != nil {
			return err
		}
		e.Stats = result.Stats
	}
	return p.Explain(e)
}

// checked reports whether what a table with data declares is known to hold. Rows in memory were placed by its layout.
func (s *Session) checked(table *plan.Table) bool {
	if source, ok := table.Source().(*files.Source); ok {
		return source.Checked(table)
	}
	return true
}

func relate(statement *dsl.Relate, p render.Printer) error {
	side := func(table string, partitioning plan.Partitioning) render.Side {
		title := layoutText(partitioning)
		if table != "" {
			title = token.Name(table) + ": " + title
		}
		return render.Side{Title: text.Shorten(title, 200), Layout: partitioning.Layout}
	}
	source, target := side(statement.SourceTable, statement.Source), side(statement.TargetTable, statement.Target)
	return p.Relationship(source, target, layout.Relate(source.Layout, target.Layout))
}
