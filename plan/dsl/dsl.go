// Package dsl turns SQL and the plan language into plans. docs/sql.md and docs/language.md describe them.
//
// [ParseSQL] and [ParsePipeline] give the logical plan of one query. A [Script] yields whole
// statements, for a program that carries them out. Neither reads or writes a file:
// names are looked up in a [Catalog]. Errors in the text are of type [*Error].
package dsl

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Catalog holds what a script's names and paths refer to. Parsing does not change it.
type Catalog struct {
	Tables []*plan.Table
	Lets   []*Let
	// Functions are a planner's own scalar functions and aggregates. Their names ignore case, and hide the built-in
	// ones, other than count, sum, min, max, avg, row_number, rank, dense_rank, lag and lead.
	Functions []*plan.Function
	// HashFunctions are an engine's own, for bucket(KEY, …) into N using NAME. Their names ignore case.
	HashFunctions []*layout.HashFunction
	// Dir is joined to relative paths.
	Dir string
	// ImportSubstrait gives the plan for substrait 'FILE', with new columns each time. It may be nil.
	ImportSubstrait func(path string) (plan.Node, error)
	// OpenFiles gives the table for SQL's from 'PATH'. It may be nil.
	OpenFiles func(path string) (*plan.Table, error)

	current []*plan.Table // while a let is expanded, the tables that are declared now
}

func (c Catalog) resolve(p path) string {
	if c.Dir == "" || filepath.IsAbs(p.text) || strings.Contains(p.text, "://") {
		return p.text
	}
	return filepath.Join(c.Dir, p.text)
}

// ParsePipeline returns the logical plan of a text that is one pipeline, such as "scan t | filter k > 0".
// As everywhere, SQL may stand for the pipeline.
func ParsePipeline(text string, catalog Catalog) (plan.Node, error) {
	return parseQuery(text, catalog, "a pipeline, which starts with scan or substrait")
}

// ParseSQL returns the logical plan of a text that is one SQL query. docs/sql.md describes the dialect.
func ParseSQL(text string, catalog Catalog) (plan.Node, error) {
	return parseQuery(text, catalog, "a query, which starts with select, with or values")
}

func parseQuery(text string, catalog Catalog, expected string) (plan.Node, error) {
	script := NewScript("", text)
	statement, err := script.Next(catalog)
	if _, failed := errors.AsType[*Error](err); failed {
		return nil, err
	}
	query, ok := statement.(*Query)
	if !ok {
		return nil, script.source.wrap(0, errorAt(token.At(script.source.text, 0).Offset, "expected %s", expected))
	}
	if next := script.nextToken(); next.Kind != token.End {
		return nil, script.source.wrap(0, errorAt(next.Offset, "unexpected second statement; expected one query"))
	}
	return query.Plan, nil
}

// Script reads a text's statements one at a time, so that each can use what the earlier ones declared.
type Script struct {
	source *source
	offset int
}

// NewScript returns a script. The file name only appears in errors.
func NewScript(file, text string) *Script {
	return &Script{source: &source{file, strings.TrimPrefix(text, "\uFEFF")}}
}

func (s *Script) nextToken() token.Token {
	t := token.At(s.source.text, s.offset)
	for t.Text == ";" {
		t = token.After(s.source.text, t)
	}
	return t
}

// Next returns the next statement, or io.EOF after the last. A script does not go past an error.
func (s *Script) Next(catalog Catalog) (Statement, error) {
	if len(s.source.text) > MaxScriptBytes {
		return nil, s.source.wrap(0, errorAt(0, "the script is larger than the limit of %d MB", MaxScriptBytes>>20))
	}
	first := s.nextToken()
	here := place{s.source, first.Offset}
	switch {
	case first.Kind == token.End:
		return nil, io.EOF
	case first.Text == `\`:
		line, _, _ := strings.Cut(s.source.text[first.Offset:], "\n")
		s.offset = first.Offset + len(line)
		return &Command{here, strings.TrimSpace(line[1:])}, nil
	}
	syntax, end, err := s.source.parseStatement(first.Offset)
	if err != nil {
		return nil, err
	}
	statement, err := newBinder(catalog).statement(here, syntax)
	if err != nil {
		return nil, here.Wrap(err)
	}
	s.offset = end
	return statement, nil
}
