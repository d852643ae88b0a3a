package dsl

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

// parseStatement parses the statement that starts at an offset, and returns the offset after it.
func (s *source) parseStatement(offset int) (*statementSyntax, int, error) {
	end, err := checkStatement(s.text, offset)
	if err != nil {
		return nil, 0, s.reword(offset, err)
	}
	// participle holds all of a statement's tokens at once. Trying the start of a long one
	// first refuses a million "not"s before memory is spent on them.
	const opening = 64 << 10
	if end-offset > 4*opening {
		cut := token.At(s.text, offset)
		for cut.Offset < offset+opening && cut.Kind != token.End {
			cut = token.After(s.text, cut)
		}
		if _, err := parseTokens(s.text[:cut.Offset], offset); errors.Is(err, errTooDeep) {
			return nil, 0, s.reword(offset, err)
		}
	}
	statement, err := parseTokens(s.text, offset)
	return statement, end, s.reword(offset, err)
}

func parseTokens(script string, offset int) (*statementSyntax, error) {
	tokens, err := lexer.Upgrade(lexStatement(script, offset))
	if err != nil {
		return nil, err
	}
	statement, err := grammar().ParseFromLexer(tokens, participle.AllowTrailing(true))
	if err == nil && !tokens.Peek().EOF() {
		err = unexpected(tokens.Peek(), statement.continuation())
	}
	return statement, err
}

// expectation is what the grammar wanted at some place, in the user's terms.
type expectation struct {
	what     string
	keywords []string // of which the unexpected word may be a misspelling
}

func oneOf(what string, keywords []string) expectation {
	return expectation{what + " (" + text.Or(keywords) + ")", keywords}
}

var (
	aStatement = oneOf("a statement", token.Statements)
	aClause    = expectation{`a clause (from, values, partitioned by, sorted by, rows or with) or ";"`, token.Clauses}

	// productions is keyed by the names that participle derives from the grammar's types, in lower case.
	productions = map[string]expectation{
		"pipelinesyntax":    {"a query, which starts with select, with, values, scan or substrait", []string{"select", "scan", "substrait", "logical", "analyze", "trace"}},
		"stagesyntax":       {"a stage (filter, project, join, aggregate, distinct, window, union, intersect, except, unnest, sort, limit, repartition or write)", token.Stages},
		"layoutsyntax":      oneOf("a layout", token.Layouts),
		"fieldsyntax":       oneOf("a layout", token.Layouts),
		"inputsyntax":       {what: "a pipeline in parentheses, such as (scan t)"},
		"tablesyntax":       {what: "a name for the table"},
		"workloadsyntax":    {what: "a path in single quotes, or a query in parentheses"},
		"letsyntax":         {what: "a name for the pipeline"},
		"setsyntax":         {what: "NAME = VALUE"},
		"statedsyntax":      {what: "a column and its statistics, such as k (distinct = 100)"},
		"figuresyntax":      {what: "NAME = VALUE"},
		"columnsyntax":      {what: "a column's name and type"},
		"name":              {what: "a name"},
		"typesyntax":        {what: "a type"},
		"relatesyntax":      {what: "a table or a layout"},
		"sidesyntax":        {what: "a table or a layout"},
		"exportsyntax":      {`"substrait"`, []string{"substrait"}},
		"rangesyntax":       {what: "keys in parentheses"},
		"hashsyntax":        {what: "keys in parentheses"},
		"pathssyntax":       {what: "a path in single quotes"},
		"path":              {what: "a path in single quotes"},
		"writesyntax":       {what: "a folder in single quotes"},
		"count":             {what: "a whole number"},
		"limitsyntax":       {what: "a whole number"},
		"settingvalue":      {what: "a number, a word or a string"},
		"windowsyntax":      {what: "a window function"},
		"keysyntax":         {what: "an expression"},
		"itemsyntax":        {what: "an expression"},
		"exprlist":          {what: "an expression"},
		"sqlexpr":           {what: "an expression"},
		"sqlkeysyntax":      {what: "an expression"},
		"selectsyntax":      {what: "an expression"},
		"selectitemsyntax":  {what: "an expression"},
		"unnestsyntax":      {what: "a list"},
		"termsyntax":        {"select, values or a query in parentheses", []string{"select", "values"}},
		"commontablesyntax": {what: "NAME as (QUERY)"},
		"namedwindowsyntax": {what: "NAME as (WINDOW)"},
		"oversyntax":        {what: "a window in parentheses"},
		"rowsyntax":         {what: "a row in parentheses"},
		"fromitemsyntax":    {what: "a table"},
		"relationsyntax":    {what: "a table"},
		"subquerysyntax":    {what: "a query in parentheses, or unnest(…)"},
		"boundsyntax":       {what: `a bound, such as "1 preceding" or "current row"`},
		"expr":              {what: "an expression"},
	}
)

// continuation says what may follow a statement that is complete as it stands.
func (s *statementSyntax) continuation() expectation {
	switch {
	case s.Table != nil:
		return aClause
	case s.Advise != nil:
		return expectation{`"weight", "," before more queries, or ";"`, []string{"weight"}}
	case s.Set != nil, s.Relate != nil:
		return expectation{`";"`, []string{"splits", "into"}}
	}
	if p := s.pipeline(); p != nil && p.SQL != nil && p.Stages == nil {
		return expectation{`another clause in its place, "|" before a stage, or ";"`, slices.Concat(token.SQLReserved, token.SQLConnectives, token.Connectives)}
	}
	return expectation{`"|" before another stage, or ";"`, token.Connectives}
}

func (s *statementSyntax) pipeline() *pipelineSyntax {
	switch {
	case s.Let != nil:
		return s.Let.Pipeline
	case s.Explain != nil:
		return s.Explain.Pipeline
	case s.Export != nil:
		return s.Export.Pipeline
	}
	return s.Query
}

func unexpected(found *lexer.Token, want expectation) error {
	description, hint := text.Quote(found.Value), ""
	switch found.Type {
	case lexer.EOF:
		description = "end of statement"
	case stringToken:
		description = "string" // it may hold a credential
	case quotedToken:
		description = "name " + text.Quote(token.Unquote(found.Value))
	case wordToken:
		if best, ok := text.Closest(found.Value, want.keywords); ok && !strings.EqualFold(best, found.Value) {
			hint = "; did you mean " + text.Quote(best) + "?"
		} else if token.IsReserved(found.Value) && strings.Contains(want.what, "name") {
			hint = "; a reserved word needs double quotes to be a name"
		}
	}
	return errorAt(found.Pos.Offset, "unexpected %s; expected %s%s", description, want.what, hint)
}

// reword turns a parser's error into one with a position, in the user's terms.
func (s *source) reword(statementStart int, err error) error {
	if e, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		want := aStatement
		if e.Unexpected.Pos.Offset != statementStart {
			_, rest, _ := strings.Cut(strings.TrimPrefix(e.Message(), "unexpected token "+strconv.Quote(e.Unexpected.String())), "(expected ")
			want = firstOf(rest)
		}
		err = unexpected(&e.Unexpected, want)
	}
	return s.wrap(statementStart, s.explainSQL(statementStart, err))
}

// firstOf reads the first element of the EBNF in which participle states what it expected:
// a production, a quoted keyword, or a choice of keywords in parentheses.
func firstOf(ebnf string) expectation {
	first := token.At(ebnf, 0)
	switch first.Kind {
	case token.Word:
		return productions[strings.ToLower(first.Text)]
	case token.End: // a failed lookahead states nothing, and the grammar has only this one
		return productions["sidesyntax"]
	}
	var quoted, keywords []string
	for t := first; t.Kind != token.End && t.Text != ")"; t = token.After(ebnf, t) {
		if t.Kind == token.QuotedName {
			quoted, keywords = append(quoted, t.Text), append(keywords, token.Unquote(t.Text))
		}
		if first.Text != "(" {
			break
		}
	}
	return expectation{text.Or(quoted), keywords}
}
