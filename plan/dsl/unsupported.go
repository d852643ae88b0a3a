package dsl

import (
	"errors"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

// unsupported has the word or two that start SQL which we do not take, and what to call it in the refusal.
var unsupported = map[string]string{
	"asof":            "asof join",
	"at time":         "at time zone",
	"by name":         "union by name",
	"collate":         "collate",
	"connect by":      "connect by",
	"cross apply":     "cross apply, unlike a lateral join,",
	"exclude current": "a frame's exclude",
	"exclude group":   "a frame's exclude",
	"exclude no":      "a frame's exclude",
	"exclude ties":    "a frame's exclude",
	"for":             "a locking clause such as for update",
	"glob":            "glob",
	"ignore nulls":    "ignore nulls",
	"into":            "select into",
	"overlaps":        "overlaps",
	"pivot":           "pivot",
	"positional":      "positional join",
	"replace (":       "* replace",
	"tablesample":     "tablesample",
	"unpivot":         "unpivot",
	"using sample":    "using sample",
	"with cube":       "with cube, unlike group by cube (…),",
	"with rollup":     "with rollup, unlike group by rollup (…),",
	"with ties":       "fetch with ties",
}

// unsupportedAt names the SQL that starts with these two words, if we do not take it.
func unsupportedAt(first, second string) (string, bool) {
	first = strings.ToLower(first)
	if what, ok := unsupported[first]; ok {
		return what, true
	}
	what, ok := unsupported[first+" "+strings.ToLower(second)]
	return what, ok
}

// changingStatements are SQL's statements other than queries.
var changingStatements = []string{
	"alter", "begin", "call", "commit", "copy", "create", "delete", "drop", "grant", "insert", "merge", "pragma", "revoke",
	"rollback", "truncate", "update", "use",
}

// clockNames are the functions that SQL writes without parentheses.
var clockNames = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}

// explainSQL improves on a syntax error in SQL, above all where the SQL is right but we do not take it.
func (s *source) explainSQL(statementStart int, err error) error {
	failed, ok := errors.AsType[*offsetError](err)
	if !ok {
		return err
	}
	inSQL, previous, t := false, token.Token{}, token.At(s.text, statementStart)
	for ; t.Offset < failed.at && t.Kind != token.End; previous, t = t, token.After(s.text, t) {
		inSQL = t.Is("select") || inSQL && t.Text != "|"
	}
	if token.IsAmong(t.Text, changingStatements) && (t.Offset == statementStart || previous.Is("explain") || inSQL && previous.Text == ")") {
		return errorAt(t.Offset, "%s is not supported, as SQL here is only queries; declare tables with table, and store rows with | write", strings.ToLower(t.Text))
	}
	for _, start := range []token.Token{t, previous} {
		if what, ok := unsupportedAt(start.Text, token.After(s.text, start).Text); ok && inSQL {
			return errorAt(start.Offset, "%s is not supported", what)
		}
	}
	// A misspelt keyword passes for an alias, and the error comes a token late.
	keywords := slices.Concat(token.SQLReserved, token.SQLConnectives, []string{"partition"})
	if best, ok := text.Closest(previous.Text, keywords); ok && inSQL && previous.Kind == token.Word && len(previous.Text) > 2 &&
		!token.IsAmong(previous.Text, slices.Concat(keywords, token.Reserved, token.Connectives, []string{"rows", "all", "over"})) && !strings.HasSuffix(err.Error(), "?") {
		return errorAt(failed.at, "%w; did you mean %s for %s?", failed.err, text.Quote(best), text.Quote(previous.Text))
	}
	return err
}
