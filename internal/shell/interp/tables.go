package interp

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// forget frees a name for a new table or let.
func (s *Session) forget(name string) {
	delete(s.urls, name)
	s.catalog.Tables = slices.DeleteFunc(s.catalog.Tables, func(t *plan.Table) bool { return t.Name() == name })
	s.catalog.Lets = slices.DeleteFunc(s.catalog.Lets, func(l *dsl.Let) bool { return l.Name == name })
}

// add declares a table. A row estimate that is not negative replaces its own.
func (s *Session) add(table *plan.Table, rows int64) {
	if rows >= 0 {
		table = table.WithRows(rows)
	}
	s.forget(table.Name())
	s.catalog.Tables = append(s.catalog.Tables, table)
}

func (s *Session) declareInline(statement *dsl.InlineTable) (err error) {
	table := statement.Table
	rows, declared := table.Rows()
	if !declared {
		rows = -1
	}
	if statement.Values != nil {
		if table, err = exec.MemoryTable(table, statement.Values); err != nil {
			return err
		}
	}
	s.add(table, rows)
	return nil
}

func (s *Session) declareFiles(ctx context.Context, statement *dsl.FileTable) error {
	switch {
	case !slices.ContainsFunc(statement.Paths, func(path string) bool { return !isS3(path) }):
		return s.declareInS3(ctx, statement)
	case slices.ContainsFunc(statement.Paths, isURL):
		return s.declareOnCluster(statement)
	}
	return s.declareOpened(ctx, statement)
}

func (s *Session) declareOpened(ctx context.Context, statement *dsl.FileTable) error {
	table, err := s.openTable(ctx, statement)
	if err == nil {
		s.addOpened(table, statement)
	}
	return err
}

func (s *Session) addOpened(table *plan.Table, statement *dsl.FileTable) {
	s.warnOf(table)
	s.add(table, statement.Rows)
}

func (s *Session) openTable(ctx context.Context, statement *dsl.FileTable) (_ *plan.Table, err error) {
	options := files.Options{Schema: statement.Schema, S3Credentials: s.settings.s3Credentials}
	for _, option := range statement.Options {
		if err := setCSVOption(&options.CSV, strings.ToLower(option.Name), option.Value); err != nil {
			return nil, option.Wrap(err)
		}
	}
	var dataset *files.Dataset
	if statement.PerPartition {
		dataset, err = files.OpenPartitions(ctx, statement.Paths, options)
	} else {
		dataset, err = files.Open(ctx, statement.Paths[0], options)
	}
	if err != nil {
		return nil, err
	}
	declared, err := statement.Arrange(dataset.Columns())
	if err != nil {
		return nil, err
	}
	table, err := dataset.Table(ctx, statement.Name, files.Layout{
		Partitioning:  declared.Partitioning,
		DeriveRange:   declared.DeriveRange,
		Order:         declared.Order,
		MaxPartitions: int(s.settings.targetPartitions),
	})
	if err == nil {
		table, err = statement.Annotate(table)
	}
	if err != nil {
		return nil, err
	}
	return table, nil
}

// openFiles gives the table that a path stands for in SQL.
func (s *Session) openFiles(ctx context.Context, path string) (*plan.Table, error) {
	dataset, err := files.Open(ctx, path, files.Options{S3Credentials: s.settings.s3Credentials})
	if err != nil {
		return nil, err
	}
	table, err := dataset.Table(ctx, filepath.Base(path), files.Layout{MaxPartitions: int(s.settings.targetPartitions)})
	if err == nil {
		s.warnOf(table)
	}
	return table, err
}

func (s *Session) warnOf(table *plan.Table) {
	const mostNotes = 10
	notes := table.Source().(*files.Source).Notes()
	if len(notes) > mostNotes {
		notes = append(notes[:mostNotes], fmt.Sprintf("and %d more", len(notes)-mostNotes))
	}
	for _, note := range notes {
		s.notice("warning: table %s: %s", text.Quote(table.Name()), note)
	}
}

var csvOptions = []string{"delimiter", "header", "skip", "footer", "null", "decimal", "date_order", "escape", "empty_rows"}

func setCSVOption(options *files.CSVOptions, name, value string) error {
	refuse := func(expected string) error {
		return fmt.Errorf("%s is %s; expected %s", name, text.Quote(value), expected)
	}
	switch name {
	case "delimiter", "decimal", "escape":
		if value == `\t` || strings.EqualFold(value, "tab") {
			value = "\t"
		}
		character, size := utf8.DecodeRuneInString(value)
		if size == 0 || size != len(value) {
			return refuse("one character")
		}
		*map[string]*rune{"delimiter": &options.Delimiter, "decimal": &options.Decimal, "escape": &options.Escape}[name] = character
	case "header":
		header, ok := map[string]bool{"true": true, "on": true, "false": false, "off": false}[strings.ToLower(value)]
		if !ok {
			return refuse("true or false")
		}
		options.Header = &header
	case "skip", "footer":
		lines, err := strconv.Atoi(value)
		if err != nil || lines < 0 {
			return refuse("a number of lines")
		}
		if name == "skip" {
			options.Skip = &lines
		} else {
			options.Footer = &lines
		}
	case "null":
		options.Null = &value
	case "empty_rows":
		options.EmptyRows = strings.ToLower(value)
	case "date_order":
		options.DateOrder = strings.ToLower(value)
	default:
		return fmt.Errorf("unknown option %s%s", text.Quote(name), text.Hint(name, csvOptions))
	}
	return nil
}
