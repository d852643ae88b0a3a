// Package interp carries out scripts in the plan language: it keeps the tables and
// settings of a session, and optimizes, runs and prints its pipelines.
package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

var (
	// ErrQuit is how \quit ends a script.
	ErrQuit = errors.New("quit")
	// ErrInterrupted stands for whatever error a statement gave once its context was cancelled.
	ErrInterrupted = errors.New("interrupted")
)

// Options configures a session. The zero Options prints plain tables.
type Options struct {
	Format          render.Format
	Color, Terminal bool
	// Width, if set, gives the number of columns that tables and plans must fit.
	Width func() int
	// Reproducible leaves times and sizes out of explain analyze.
	Reproducible bool
	// Terse leaves out explain's notes on what it assumed and on what moves most.
	Terse bool
	// Notices gets what is not a result, such as timings. It may be nil.
	Notices io.Writer

	// These are a planner's own. A nil Optimize is rules.Optimize.
	Tables        []*plan.Table
	Functions     []*plan.Function
	HashFunctions []*layout.HashFunction
	Rules         []rules.Rule
	Optimize      func(context.Context, plan.Node, rules.Options) (plan.Node, error)

	// Allocator supplies queries' memory. It may be nil.
	Allocator memory.Allocator
	// OnMemoryLimit, if set, is told each value that memory_limit is given.
	OnMemoryLimit func(bytes int64)
}

// Session holds tables, lets and settings. Only Status may be called while another method runs.
type Session struct {
	options       Options
	catalog       dsl.Catalog
	settings      settings
	shownSettings map[string]string
	urls          map[string][]string // of the tables that only Spark can read, by name
	deferred      map[plan.Source]*deferredTable
	timing        bool
	loadDepth     int
	activity      atomic.Pointer[activity]
}

// New returns a session with default settings.
func New(options Options) *Session {
	if options.Notices == nil {
		options.Notices = io.Discard
	}
	if options.Optimize == nil {
		options.Optimize = rules.Optimize
	}
	s := &Session{options: options, shownSettings: map[string]string{}, urls: map[string][]string{}, deferred: map[plan.Source]*deferredTable{}}
	s.catalog = dsl.Catalog{Tables: slices.Clone(options.Tables), Functions: options.Functions, HashFunctions: options.HashFunctions, ImportSubstrait: s.importSubstrait}
	for _, setting := range allSettings {
		if err := s.Set(setting.name, setting.initial); err != nil {
			panic(err) // the defaults are constants
		}
	}
	return s
}

// Script is text to run. Name appears in errors, and relative paths start from Dir.
type Script struct {
	Name, Text, Dir string
}

// ReadScript reads a script, but no further than it takes to see that it is too large.
func ReadScript(name string, r io.Reader) (Script, error) {
	content, err := io.ReadAll(io.LimitReader(r, dsl.MaxScriptBytes+8))
	return Script{Name: name, Text: string(content)}, err
}

// LoadScript reads a script from a file, whose folder becomes its Dir.
func LoadScript(path string) (Script, error) {
	file, err := os.Open(path)
	if err != nil {
		return Script{}, err
	}
	script, err := ReadScript(path, file)
	script.Dir = filepath.Dir(path)
	return script, errors.Join(err, file.Close())
}

// Message spells an error for a person: one line, then the source and a caret if it has a place.
func Message(err error) string {
	if placed, ok := errors.AsType[*dsl.Error](err); ok {
		return placed.Error() + "\n" + placed.Excerpt
	}
	return text.Escape(text.Redact(err.Error()))
}

// Run carries out a script's statements until the first error, and writes their results to out.
func (s *Session) Run(ctx context.Context, script Script, out io.Writer) error {
	statements := dsl.NewScript(script.Name, script.Text)
	next := func() (dsl.Statement, error) {
		catalog := s.catalog
		catalog.Dir = script.Dir
		catalog.OpenFiles = func(path string) (*plan.Table, error) { return s.openFiles(ctx, path) }
		return statements.Next(catalog)
	}
	var ahead []parsed
	if s.begin(); !s.timing {
		ahead = s.readAhead(ctx, leadingTables(script.Text), next)
	}
	for {
		started, current := s.begin(), parsed{}
		if len(ahead) > 0 {
			current, ahead = ahead[0], ahead[1:]
		} else {
			current.statement, current.err = next()
		}
		statement, err := current.statement, current.err
		if err == io.EOF { //nolint:errorlint // an error that wraps io.EOF, from a short file, is not the script's end
			return nil
		}
		if err != nil {
			return err
		}
		if err = ctx.Err(); err == nil {
			err = statement.Wrap(s.openDeferred(ctx, statement))
		}
		if err = cmp.Or(err, current.openErr); err == nil && current.table != nil {
			s.addOpened(current.table, statement.(*dsl.FileTable))
		} else if err == nil {
			err = s.execute(ctx, statement, script.Dir, s.printer(out))
		}
		if err != nil && ctx.Err() != nil {
			err = ErrInterrupted
		}
		if err != nil {
			return statement.Wrap(err)
		}
		if _, isCommand := statement.(*dsl.Command); s.timing && !isCommand {
			s.notice("Time: %s", render.Duration(time.Since(started)))
		}
	}
}

// Exec runs statements for their effects, such as declaring tables, and discards what they print.
func (s *Session) Exec(ctx context.Context, statements string) error {
	return s.Run(ctx, Script{Text: statements}, io.Discard)
}

func (s *Session) printer(out io.Writer) render.Printer {
	o := s.options
	p := render.Printer{Out: out, Format: o.Format, Color: o.Color, Terminal: o.Terminal, MaxRows: int(s.settings.maxRows)}
	if o.Width != nil && cmp.Or(o.Format, render.Table) == render.Table {
		p.Width = o.Width()
	}
	return p
}

func (s *Session) notice(format string, args ...any) {
	_, _ = fmt.Fprintln(s.options.Notices, text.Escape(fmt.Sprintf(format, args...))) // a lost notice fails no statement
}

func (s *Session) execute(ctx context.Context, statement dsl.Statement, dir string, p render.Printer) error {
	if err := s.checkKeys(ctx, statement); err != nil {
		return err
	}
	switch statement := statement.(type) {
	case *dsl.InlineTable:
		return s.declareInline(statement)
	case *dsl.FileTable:
		return s.declareFiles(ctx, statement)
	case *dsl.Let:
		s.forget(statement.Name)
		s.catalog.Lets = append(s.catalog.Lets, statement)
		return nil
	case *dsl.Set:
		return s.Set(statement.Name, statement.Value)
	case *dsl.Query:
		return s.query(ctx, statement.Plan, p)
	case *dsl.Explain:
		return s.explain(ctx, statement, p)
	case *dsl.Analyze:
		return s.analyze(ctx, statement)
	case *dsl.Advise:
		return s.advise(ctx, statement, p)
	case *dsl.Relate:
		return relate(statement, p)
	case *dsl.Export:
		return s.exportSubstrait(ctx, statement)
	case *dsl.Command:
		return s.command(ctx, statement.Line, dir, p)
	}
	return fmt.Errorf("cannot run a %T", statement)
}
