package interp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/keycheck"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// analyze keeps each table's statistics as soon as it has them, so an interrupt loses only the table in hand.
func (s *Session) analyze(ctx context.Context, statement *dsl.Analyze) error {
	for i, table := range s.catalog.Tables {
		if table != statement.Table && (statement.Table != nil || table.Source() == nil || s.urls[table.Name()] != nil) {
			continue
		}
		s.nowDoing(activity{doing: "analyzing " + text.Escape(text.Shorten(table.Name(), 40))})
		analyzed, err := exec.Analyze(ctx, table, s.execOptions())
		if err != nil {
			return err
		}
		if s.catalog.Tables[i] = analyzed; s.options.Terminal {
			rows, _ := analyzed.Rows()
			s.notice("Analyzed %s: %s", table.Name(), text.Count(rows, "row"))
		}
	}
	return nil
}

// checkKeys looks at a plan that will run, as it was written, because a rewrite that trusts a key may drop its table.
func (s *Session) checkKeys(ctx context.Context, statement dsl.Statement) error {
	var logical plan.Node
	if query, ok := statement.(*dsl.Query); ok {
		logical = query.Plan
	} else if explain, ok := statement.(*dsl.Explain); ok && explain.Mode == "analyze" {
		logical = explain.Plan
	} else {
		return nil
	}
	var checked []*plan.Table
	for n := range plan.Walk(logical) {
		scan, ok := n.(*plan.Scan)
		if !ok || len(scan.Table().UniqueKeys()) == 0 || slices.Contains(checked, scan.Table()) || s.settings.checkLayouts == "off" {
			continue
		}
		s.nowDoing(activity{doing: "checking keys"})
		var err error
		if checked = append(checked, scan.Table()); s.urls[scan.Table().Name()] == nil {
			err = exec.CheckKeys(ctx, scan, s.execOptions())
		} else {
			err = keycheck.Check(ctx, scan.Table(), s.optimizerOptions().Distribution, func(query plan.Node) (array.RecordReader, error) {
				return s.start(ctx, query)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) listStatistics(name string, p render.Printer) error {
	table, _, err := s.find(name)
	if err != nil {
		return err
	}
	if table == nil {
		return fmt.Errorf("%s is a let; expected a table", text.Quote(name))
	}
	known := func(isKnown bool, spelled string) string {
		if isKnown {
			return text.Shorten(spelled, 40)
		}
		return ""
	}
	value := func(v layout.Value) string { return known(!v.IsNull(), v.String()) }
	grid := render.NewGrid("column", "distinct", "nulls", "min", "max", "width", "frequent")
	for _, column := range table.Columns() {
		c := table.Statistics().Columns[column.Name()]
		var frequent []string
		for _, f := range c.Frequent[:min(len(c.Frequent), 3)] {
			frequent = append(frequent, fmt.Sprintf("%s %.3g%%", text.Shorten(f.Value.String(), 20), 100*f.Share))
		}
		grid.Add(column.Name(), known(c.Distinct > 0, strconv.FormatInt(c.Distinct, 10)), known(c.NullShare > 0, fmt.Sprintf("%.3g%%", 100*c.NullShare)),
			value(c.Min), value(c.Max), known(c.Width > 0, fmt.Sprintf("%.1f", c.Width)), strings.Join(frequent, ", "))
	}
	return p.Listing(grid)
}
