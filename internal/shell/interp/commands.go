package interp

import (
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/rules"
)

const maxLoadDepth = 16

// In the help pages and demo.txt, each line indented by four spaces is an example that runs.
var (
	//go:embed help
	helpPages embed.FS
	//go:embed demo.plan
	demoTables string
	//go:embed demo.txt
	demoSuggestions string
)

var commands = []struct{ name, argument, meaning string }{
	{"help", "[TOPIC]", "this page, or one on " + text.Or(HelpTopics())},
	{"demo", "", "take a query from SQL to advice, and declare a few tables to try"},
	{"tables", "", "list the tables and lets"},
	{"describe", "NAME", "show a table's columns, layout and files"},
	{"statistics", "NAME", "show what is known of a table's values"},
	{"settings", "", "list the settings"},
	{"rules", "", "list the rewrite rules"},
	{"load", "FILE", "run a script in this session"},
	{"echo", "[TEXT]", "print a heading"},
	{"timing", "[on|off]", "show how long each statement takes"},
	{"quit", "", "leave"},
}

// Commands lists the backslash commands.
func Commands() []string {
	var names []string
	for _, c := range commands {
		names = append(names, c.name)
	}
	return names
}

// HelpTopics lists what \help takes.
func HelpTopics() []string {
	return []string{"tables", "layouts", "stages", "expressions", "functions", "explain", "advice", "settings"}
}

func (s *Session) command(ctx context.Context, line, dir string, p render.Printer) error {
	first := token.At(line, 0)
	name := strings.ToLower(first.Text)
	rest := line[first.Offset+len(first.Text):]
	argument := argumentOf(rest)
	for _, c := range commands {
		if c.name == name && c.argument == "" && argument != "" {
			return fmt.Errorf(`\%s takes nothing more on its line`, name)
		}
		if c.name == name && argument == "" && c.argument != "" && c.argument[0] != '[' {
			return fmt.Errorf(`expected \%s %s`, name, c.argument)
		}
	}
	switch name {
	case "help", "h", "?":
		return s.help(strings.ToLower(argument), p)
	case "demo":
		return s.demo(ctx, p)
	case "tables":
		return s.listTables(p)
	case "statistics":
		return s.listStatistics(argument, p)
	case "describe":
		return s.describe(ctx, argument, p)
	case "settings":
		return s.listSettings(p)
	case "rules":
		return s.listRules(p)
	case "load":
		return s.load(ctx, argument, dir, p)
	case "echo":
		return p.Heading(strings.TrimSpace(rest))
	case "timing":
		return s.setTiming(strings.ToLower(argument))
	case "quit", "q", "exit":
		return ErrQuit
	}
	return fmt.Errorf(`unknown command \%s%s`, text.Shorten(name, 40), text.Hint(name, Commands()))
}

// argumentOf returns what follows a command's name, without quotes, a semicolon or a comment.
func argumentOf(rest string) string {
	if t := token.At(rest, 0); t.Kind == token.String || t.Kind == token.QuotedName {
		return token.Unquote(t.Text)
	}
	rest, _, _ = strings.Cut(rest, " --")
	return strings.Trim(rest, " \t;")
}

func (s *Session) help(topic string, p render.Printer) error {
	if topic != "" && !slices.Contains(HelpTopics(), topic) {
		return fmt.Errorf("no help on %s%s", text.Quote(topic), text.Hint(topic, HelpTopics()))
	}
	var more strings.Builder
	switch topic {
	case "":
		topic = "overview"
		more.WriteString("\nCommands take one line:\n")
		for _, c := range commands {
			fmt.Fprintf(&more, "  %-18s %s\n", `\`+c.name+" "+c.argument, c.meaning)
		}
	case "functions":
		s.listFunctions(&more)
	}
	page, err := helpPages.ReadFile("help/" + topic + ".txt")
	if err != nil {
		return err
	}
	return p.Prose(string(page) + more.String())
}

func (s *Session) listSettings(p render.Printer) error {
	grid := render.NewGrid("setting", "value", "meaning")
	for _, setting := range allSettings {
		grid.Add(setting.name, s.shownSettings[setting.name], setting.meaning)
	}
	return p.Listing(grid)
}

func (s *Session) rules() []rules.Rule { return slices.Concat(s.options.Rules, rules.Builtin()) }

func (s *Session) listRules(p render.Printer) error {
	grid := render.NewGrid("rule", "state", "what it does")
	for _, rule := range s.rules() {
		state := "on"
		if slices.Contains(s.settings.disabledRules, rule.Name()) {
			state = "off"
		}
		grid.Add(rule.Name(), state, rule.Summary())
	}
	return p.Listing(grid)
}

func (s *Session) load(ctx context.Context, path, dir string, p render.Printer) error {
	if s.loadDepth == maxLoadDepth {
		return fmt.Errorf("scripts load each other deeper than the limit of %d", maxLoadDepth)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	script, err := LoadScript(path)
	if err != nil {
		return err
	}
	s.loadDepth++
	defer func() { s.loadDepth-- }()
	return s.Run(ctx, script, p.Out)
}

func (s *Session) setTiming(argument string) error {
	if argument != "" && !slices.Contains(onOff, argument) {
		return fmt.Errorf("timing is %s; expected on or off", text.Quote(argument))
	}
	if s.timing = argument == "on" || argument == "" && !s.timing; s.timing {
		s.notice("Timing is on.")
	} else {
		s.notice("Timing is off.")
	}
	return nil
}
