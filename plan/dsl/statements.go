package dsl

import (
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Statement is one of [*InlineTable], [*FileTable], [*Let], [*Set], [*Query], [*Explain],
// [*Analyze], [*Advise], [*Relate], [*Export] and [*Command]. More may be added.
type Statement interface {
	// Wrap places an error that arose from carrying the statement out.
	Wrap(err error) error
}

// Let names a pipeline. Add it to [Catalog.Lets] for later statements to scan.
type Let struct {
	place
	Name string
	// Columns describes the output. Each use of the pipeline gets new ones.
	Columns []*plan.Column

	pipeline *pipelineSyntax
	catalog  Catalog
}

// Set gives a value to a setting, or to an option of a table.
type Set struct {
	place
	Name string
	// Value is a number or a word as it was written, or the contents of a string.
	Value string
}

// Query is a pipeline to run.
type Query struct {
	place
	Plan plan.Node
}

// Explain asks how a pipeline would run.
type Explain struct {
	place
	// Mode is "logical", "analyze", "trace", "stages" or, for the physical plan, empty.
	Mode string
	Plan plan.Node
}

// Relate asks how two layouts relate.
type Relate struct {
	place
	Source, Target plan.Partitioning
	// These name the tables. One is empty where a layout was written out.
	SourceTable, TargetTable string
}

// Export asks for a pipeline's optimized plan in a Substrait file.
type Export struct {
	place
	Path string
	Plan plan.Node
	// Portable asks for the logical plan, for an engine that plans its own execution.
	Portable bool
}

// Command is a line that starts with a backslash, whose meaning is up to the program.
type Command struct {
	place
	// Line is what follows the backslash.
	Line string
}

func (b *binder) statement(here place, s *statementSyntax) (Statement, error) {
	switch {
	case s.Table != nil:
		return newConstantBinder(b.catalog).table(here, s.Table)
	case s.Let != nil:
		node, err := b.pipeline(s.Let.Pipeline, nil)
		if err != nil {
			return nil, err
		}
		catalog := b.catalog
		catalog.Tables, catalog.Lets = nil, nil // its names are resolved already
		return &Let{here, s.Let.Name.text, node.Columns(), s.Let.Pipeline, catalog}, nil
	case s.Set != nil:
		return newSet(here.source, s.Set), nil
	case s.Explain != nil:
		node, err := b.rootPipeline(s.Explain.Pipeline)
		return &Explain{here, strings.ToLower(s.Explain.Mode), node}, err
	case s.Analyze != nil:
		return b.analyze(here, s.Analyze)
	case s.Advise != nil:
		return b.advise(here, s.Advise)
	case s.Relate != nil:
		return b.relate(here, s.Relate)
	case s.Export != nil:
		node, err := b.rootPipeline(s.Export.Pipeline)
		return &Export{here, b.catalog.resolve(s.Export.Path), node, s.Export.Portable}, err
	}
	node, err := b.rootPipeline(s.Query)
	return &Query{here, node}, err
}

func newSet(source *source, s *setSyntax) *Set {
	return &Set{place{source, s.Name.at}, s.Name.text, s.Value.text}
}
