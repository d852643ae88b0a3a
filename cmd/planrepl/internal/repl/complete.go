package repl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

// completions returns what may follow the text before the cursor, as the rest of each
// candidate, and the part of the word that is typed already.
func completions(session *interp.Session, typed string) (suffixes []string, word string) {
	_, start := split(typed)
	if lineStart := strings.LastIndexByte(typed, '\n') + 1; strings.HasPrefix(strings.TrimSpace(typed[lineStart:]), `\`) {
		start = lineStart
	}
	var before []token.Token
	for t := token.At(typed, start); t.Kind != token.End; t = token.After(typed, t) {
		isOpenName := t.Kind == token.Unclosed && t.Text[0] == '"'
		switch {
		case t.Offset+len(t.Text) == len(typed) && (t.Kind == token.Word || isOpenName):
			word = t.Text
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

// candidates lists the words that make sense after the tokens of an unfinished statement.
func candidates(session *interp.Session, before []token.Token) []string {
	if len(before) == 0 {
		return token.Statements
	}
	first, last := before[0], before[len(before)-1]
	after := func(keywords ...string) bool { return slices.ContainsFunc(keywords, last.Is) }
	tables := spelled(session.Names())
	switch {
	case after(`\`):
		return interp.Commands()
	case first.Is(`\`) && after("help"):
		return interp.HelpTopics()
	case first.Is(`\`), after("scan"):
		return tables
	case first.Is("set") && len(before) == 1:
		return interp.SettingNames()
	case first.Is("set"):
		return interp.SettingChoices(before[1].Text)
	case after("|"):
		return token.Stages
	case first.Is("explain") && len(before) == 1:
		return []string{"scan", "substrait", "logical", "analyze", "trace"}
	case first.Is("relate") && after("relate", "to"):
		return slices.Concat(tables, token.Layouts)
	case after("repartition"):
		return token.Layouts
	case first.Is("table"):
		return slices.Concat(token.Clauses, token.Layouts, token.Types, token.Connectives)
	case after(".") && len(before) > 1:
		if columns := session.ColumnNames(identifier(before[len(before)-2])); columns != nil {
			return spelled(columns)
		}
	}
	var columns []string
	for i, t := range before[1:] {
		if before[i].Is("scan") {
			columns = append(columns, session.ColumnNames(identifier(t))...)
		} else if before[i].Is("as") && (i < 2 || !before[i-2].Is("scan")) {
			columns = append(columns, identifier(t))
		}
	}
	if after(".") {
		return spelled(columns)
	}
	if after("as") {
		return token.Types
	}
	return slices.Concat(spelled(columns), tables, session.FunctionNames(), token.Reserved, token.Connectives, []string{"scan", "join"})
}

func identifier(t token.Token) string {
	if t.Kind == token.QuotedName {
		return token.Unquote(t.Text)
	}
	return t.Text
}

func spelled(names []string) []string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = token.Name(name)
	}
	return words
}
