package repl

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

// completions returns what may follow the text before the cursor, as the rest of each
// candidate, and the part of the word that is typed already.
func completions(session *interp.Session, typed string) (suffixes []string, word string) {
	_, start := split(typed)
	if lineStart := strings.LastIndexByte(typed, '\n') + 1; strings.HasPrefix(strings.TrimSpace(typed[lineStart:]), `\`) {
		start = lineStart
	}
	if command, path, ok := strings.Cut(strings.TrimLeft(typed[start:], " \t\n"), " "); ok && command == `\load` {
		return pathCompletions(strings.TrimLeft(path, " "))
	}
	var before []token.Token
	for t := token.At(typed, start); t.Kind != token.End; t = token.After(typed, t) {
		isOpenName := t.Kind == token.Unclosed && t.Text[0] == '"'
		switch {
		case t.Offset+len(t.Text) == len(typed) && (t.Kind == token.Word || isOpenName):
			word = t.Text
		case t.Kind == token.Unclosed && t.Text[0] == '\'' && takesPath(before):
			suffixes, word = pathCompletions(strings.ReplaceAll(t.Text[1:], "''", "'"))
			for i, suffix := range suffixes {
				if suffixes[i] = strings.ReplaceAll(suffix, "'", "''"); !strings.HasSuffix(suffix, "/") {
					suffixes[i] += "'"
				}
			}
			return suffixes, word
		case t.Kind == token.Unclosed:
			return nil, ""
		default:
			before = append(before, t)
		}
	}
	for _, candidate := range candidates(session, before) {
		if strings.HasPrefix(word, `"`) && !strings.HasPrefix(candidate, `"`) {
			continue
		}
		if len(candidate) >= len(word) && strings.EqualFold(candidate[:len(word)], word) {
			suffixes = append(suffixes, candidate[len(word):])
		}
	}
	slices.Sort(suffixes)
	return slices.Compact(suffixes), word
}

// takesPath reports whether a string that follows these tokens names a file or a folder.
func takesPath(before []token.Token) bool {
	for _, t := range slices.Backward(before) {
		if t.Kind != token.String && t.Text != "(" && t.Text != "," { // a list has one path for each partition
			return token.IsAmong(t.Text, []string{"from", "join", "write", "substrait", "advise"})
		}
	}
	return false
}

// pathCompletions completes a path's last part. A folder ends in a slash, and hidden names come only if asked for.
func pathCompletions(typed string) (suffixes []string, word string) {
	dir, word := filepath.Split(typed)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // what cannot be listed has no completions
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), word); ok && (word != "" || suffix[0] != '.') {
			if info, err := os.Stat(dir + entry.Name()); err == nil && info.IsDir() {
				suffix += "/"
			}
			suffixes = append(suffixes, suffix)
		}
	}
	return suffixes, word
}

// candidates lists the words that make sense after the tokens of an unfinished statement.
func candidates(session *interp.Session, before []token.Token) []string {
	if len(before) == 0 {
		return token.Statements
	}
	first, last := before[0], before[len(before)-1]
	after := func(keywords ...string) bool { return slices.ContainsFunc(keywords, last.Is) }
	tables, inSQL := spelled(session.Names()), slices.ContainsFunc(before, func(t token.Token) bool { return t.Is("select") })
	switch {
	case after(`\`):
		return interp.Commands()
	case first.Is(`\`) && after("help"):
		return interp.HelpTopics()
	case first.Is(`\`), after("scan"):
		return tables
	case inSQL && after("from", "join"):
		return slices.Concat(tables, commonTables(before), []string{"lateral", "unnest"})
	case first.Is("set") && len(before) == 1:
		return interp.SettingNames()
	case first.Is("set"):
		return interp.SettingChoices(before[1].Text)
	case after("|"):
		return token.Stages
	case first.Is("explain") && len(before) == 1:
		return []string{"select", "with", "scan", "substrait", "logical", "analyze", "trace", "stages"}
	case first.Is("relate") && after("relate", "to"):
		return slices.Concat(tables, token.Layouts)
	case after("repartition"):
		return token.Layouts
	case first.Is("table"):
		return slices.Concat(token.Clauses, token.Layouts, token.Types, token.Connectives)
	case after(".") && len(before) > 1:
		if columns := session.ColumnNames(tableBehind(session, before, identifier(before[len(before)-2]))); columns != nil {
			return spelled(columns)
		}
	}
	var columns []string
	for i, t := range before[1:] {
		if before[i].Is("scan") || inSQL && token.IsAmong(before[i].Text, []string{"from", "join", ","}) {
			columns = append(columns, session.ColumnNames(identifier(t))...)
		} else if before[i].Is("as") && (i < 2 || !before[i-2].Is("scan")) {
			columns = append(columns, identifier(t))
		}
	}
	if inSQL && !slices.ContainsFunc(before, func(t token.Token) bool { return t.Is("from") }) {
		// The select list comes before its tables.
		for _, table := range session.Names() {
			columns = append(columns, session.ColumnNames(table)...)
		}
	}
	if after(".") {
		return spelled(columns)
	}
	if after("as", "::") {
		return token.Types
	}
	words := slices.Concat(spelled(columns), tables, session.FunctionNames(), token.Reserved, token.Connectives, []string{"scan", "select", "join"})
	if inSQL {
		words = slices.Concat(words, commonTables(before), token.SQLReserved, token.SQLConnectives, sqlWords)
	}
	return words
}

// sqlWords are the other keywords that are long enough to be worth completing.
var sqlWords = []string{"current", "exists", "filter", "following", "grouping", "over", "preceding", "rollup", "unbounded", "values"}

// commonTables finds each NAME in "NAME as (".
func commonTables(before []token.Token) (names []string) {
	for i := 2; i < len(before); i++ {
		if before[i].Text == "(" && before[i-1].Is("as") {
			names = append(names, before[i-2].Text)
		}
	}
	return names
}

// tableBehind returns the table that was given an alias, or else the alias itself.
func tableBehind(session *interp.Session, before []token.Token, alias string) string {
	previous := ""
	for _, t := range before {
		if strings.EqualFold(identifier(t), alias) && session.ColumnNames(previous) != nil {
			return previous
		}
		if !t.Is("as") {
			previous = identifier(t)
		}
	}
	return alias
}

func identifier(t token.Token) string {
	if t.Kind == token.QuotedName {
		return token.Unquote(t.Text)
	}
	return t.Text
}

func spelled(names []string) []string {
	return slice.Map(names, token.Name)
}
