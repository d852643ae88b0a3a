package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/distribution/advice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

var (
	scriptExtensions    = []string{".sql", ".plan"}
	substraitExtensions = []string{".pb", ".substrait", ".binpb", ".bin", ".json"}
)

// workload reads the queries that an advise statement names.
func (s *Session) workload(ctx context.Context, statement *dsl.Advise) (all []advice.Query, err error) {
	for i, part := range statement.Workload {
		queries := []advice.Query{{Name: fmt.Sprint("#", i+1), Plan: part.Plan, Weight: 1}}
		if part.Plan == nil {
			if queries, err = s.queriesAt(ctx, part.Path); err != nil {
				return nil, err
			}
		}
		for _, q := range queries {
			if q.Plan, err = s.overOpened(ctx, q.Plan, false); err != nil {
				return nil, err
			}
			q.Weight *= part.Weight
			all = append(all, q)
		}
	}
	return all, nil
}

func (s *Session) queriesAt(ctx context.Context, path string) (all []advice.Query, err error) {
	matches := []string{path}
	if _, missing := os.Stat(path); missing != nil {
		if matches, err = filepath.Glob(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("no queries at %s: %w", path, errors.Unwrap(missing))
		}
	}
	for _, match := range matches {
		base := filepath.Dir(match)
		if info, err := os.Stat(match); err == nil && info.IsDir() {
			match = filepath.Clean(match) + string(filepath.Separator) // follows a link to a folder
			if len(matches) == 1 {
				base = match
			}
		}
		err := filepath.WalkDir(match, func(file string, entry fs.DirEntry, err error) error {
			hidden := err == nil && file != match && strings.ContainsAny(entry.Name()[:1], "._")
			if hidden && entry.IsDir() {
				return fs.SkipDir
			}
			if err != nil || hidden || entry.IsDir() {
				return err
			}
			name, err := filepath.Rel(base, file)
			if err != nil {
				return err
			}
			queries, err := s.queriesIn(ctx, file, name, file == path)
			all = append(all, queries...)
			return errors.Join(ctx.Err(), err)
		})
		if placed, ok := errors.AsType[*dsl.Error](err); ok {
			return nil, placed
		} else if err != nil {
			return nil, err
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no queries at %s; expected .sql or .plan files that have some, or Substrait plans", path)
	}
	return all, nil
}

// queriesIn passes over a file that is no workload, such as a README, unless it was asked for by name.
func (s *Session) queriesIn(ctx context.Context, path, name string, asked bool) ([]advice.Query, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if slices.Contains(scriptExtensions, extension) || asked && !slices.Contains(substraitExtensions, extension) {
		return s.queriesInScript(ctx, path, name)
	}
	if !slices.Contains(substraitExtensions, extension) {
		return nil, nil
	}
	if extension == ".json" && !asked {
		if data, err := readPlanFile(path); err != nil || !isPlan(data) {
			s.notice("warning: %s is not a Substrait plan, and is left out", path)
			return nil, nil
		}
	}
	node, err := s.importSubstrait(path)
	return []advice.Query{{Name: name, Plan: node, Weight: 1}}, err
}

// queriesInScript runs nothing. A let lasts to the end of its file, and an explain counts as its query.
func (s *Session) queriesInScript(ctx context.Context, path, name string) (queries []advice.Query, err error) {
	script, err := LoadScript(path)
	if err != nil {
		return nil, err
	}
	catalog := s.catalog
	catalog.Dir = script.Dir
	catalog.OpenFiles = func(path string) (*plan.Table, error) { return s.openFiles(ctx, path) }
	statements, rest, ignored := dsl.NewScript(path, script.Text), strings.TrimPrefix(script.Text, "\uFEFF"), 0
	for ctx.Err() == nil {
		statement, err := statements.Next(catalog)
		if err == io.EOF { //nolint:errorlint // as in Run
			break
		} else if err != nil {
			return nil, err
		}
		q := advice.Query{Name: name}
		if q.Weight, rest, err = nextWeight(rest); err != nil {
			return nil, statement.Wrap(err)
		}
		switch statement := statement.(type) {
		case *dsl.Query:
			q.Plan = statement.Plan
		case *dsl.Explain:
			q.Plan = statement.Plan
		case *dsl.Let:
			catalog.Tables = slices.DeleteFunc(slices.Clone(catalog.Tables), func(t *plan.Table) bool { return t.Name() == statement.Name })
			catalog.Lets = append(slices.DeleteFunc(slices.Clone(catalog.Lets), func(l *dsl.Let) bool { return l.Name == statement.Name }), statement)
		default:
			ignored++
		}
		if q.Plan != nil {
			queries = append(queries, q)
		}
	}
	if ignored > 0 {
		s.notice("warning: %s: advise reads only queries and lets, and left out %s", path, text.Count(ignored, "statement"))
	}
	for i := 0; len(queries) > 1 && i < len(queries); i++ {
		queries[i].Name += fmt.Sprint(" #", i+1)
	}
	return queries, nil
}

var weightComment = regexp.MustCompile(`(?im)(?:--|/\*)[ \t]*weight(?:[ \t]*[:=][ \t]*([^\s*]*)|[ \t]+([-\d.][^\s*]*))`)

// nextWeight reads the weight in the comments before a script's first statement, within it, or after it on its last
// line. It returns the rest of the script.
func nextWeight(script string) (weight float64, rest string, err error) {
	var comments strings.Builder
	end := 0
	for t, started := token.At(script, 0), false; ; t = token.At(script, end) {
		comments.WriteString(script[end:t.Offset] + "\n")
		isCommand := !started && t.Text == `\`
		if isCommand {
			t.Text, _, _ = strings.Cut(script[t.Offset:], "\n")
		}
		if end = t.Offset + len(t.Text); isCommand || t.Kind == token.End || started && t.Text == ";" {
			break
		}
		started = started || t.Text != ";"
	}
	if line, _, _ := strings.Cut(script[end:], "\n"); token.At(line, 0).Kind == token.End {
		comments.WriteString(line)
		end += len(line)
	}
	match := weightComment.FindStringSubmatch(comments.String())
	if match == nil {
		return 1, script[end:], nil
	}
	if weight, err = strconv.ParseFloat(match[1]+match[2], 64); err != nil || !(weight > 0) {
		return 0, "", fmt.Errorf("the query's weight is %s; expected a number above 0", text.Quote(match[1]+match[2]))
	}
	return weight, script[end:], nil
}
