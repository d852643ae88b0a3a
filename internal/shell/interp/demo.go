package interp

import (
	"context"
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

const (
	storyTables = `set target_partitions = 8;
table users (id int64, country string) partitioned by round_robin into 8 rows 10000000 unique (id) statistics (country (distinct = 200));
table clicks (user_id int64, page string) partitioned by round_robin into 8 rows 1000000000 statistics (user_id (distinct = 10000000));`
	storyQuery = "select country, count(*) as clicks from clicks join users on user_id = id group by country"
)

func (s *Session) demo(ctx context.Context, p render.Printer) error {
	story, err := tellStory(ctx, p.Width)
	if err == nil {
		err = s.Run(ctx, Script{Name: "<demo>", Text: demoTables}, p.Out)
	}
	if err != nil {
		return err
	}
	return p.Prose(story + demoSuggestions)
}

// tellStory takes a query from its plan to advice and a better plan, in a session of its own.
func tellStory(ctx context.Context, width int) (string, error) {
	const margin = "│ "
	s := New(Options{Terse: true, Width: func() int { return width - len([]rune(margin)) }})
	var story, out strings.Builder
	tell := func(heading string) {
		story.WriteString(heading + "\n")
		var fitted strings.Builder
		_ = s.printer(&fitted).Prose(out.String()) // a builder takes every write
		for line := range strings.Lines(fitted.String()) {
			story.WriteString(strings.TrimRight(margin+line, " \n") + "\n")
		}
		story.WriteString("\n")
		out.Reset()
	}
	run := func(script string) error {
		if err := s.printer(&out).Prose(script); err != nil {
			return err
		}
		return s.Run(ctx, Script{Name: "<demo>", Text: script}, &out)
	}
	if err := run(storyTables + "\nexplain " + storyQuery + ";"); err != nil {
		return "", err
	}
	tell("1. SQL goes in, and explain says what it would move. A table needs no data for that.")

	logical, err := s.Logical(storyQuery)
	if err != nil {
		return "", err
	}
	found, err := s.advice(ctx, &dsl.Advise{Workload: []dsl.Workload{{Plan: logical, Weight: 1}}})
	if err != nil {
		return "", err
	}
	if err := s.printer(&out).Prose(fmt.Sprintf("advise (%s);", storyQuery)); err != nil {
		return "", err
	}
	if err := s.printer(&out).Advice(found); err != nil {
		return "", err
	}
	tell("2. advise searches for better layouts, for one query or a folder of them.")

	if err := s.Exec(ctx, strings.Join(found.Statements, "\n")); err != nil {
		return "", err
	}
	if err := run("explain " + storyQuery + ";"); err != nil {
		return "", err
	}
	tell("3. With the advice applied, the join is proven to need no exchange.")
	return story.String(), nil
}
