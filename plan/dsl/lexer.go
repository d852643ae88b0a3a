package dsl

import (
	"io"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

const (
	wordToken   = lexer.TokenType(token.Word)
	quotedToken = lexer.TokenType(token.QuotedName)
	stringToken = lexer.TokenType(token.String)
	numberToken = lexer.TokenType(token.Number)
)

// lexerDefinition presents the tokens to participle.
type lexerDefinition struct{}

func (lexerDefinition) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{"EOF": lexer.EOF, "Word": wordToken}
}

func (lexerDefinition) Lex(_ string, r io.Reader) (lexer.Lexer, error) {
	script, err := io.ReadAll(r)
	return &statementLexer{text: string(script)}, err
}

// statementLexer yields the tokens of one statement, without trailing commas.
// Strings and quoted names keep their quotes, so they never match a keyword.
type statementLexer struct {
	text     string
	previous token.Token
}

func lexStatement(script string, offset int) *statementLexer {
	return &statementLexer{text: script, previous: token.Token{Offset: offset}}
}

func (l *statementLexer) Next() (lexer.Token, error) {
	t := token.After(l.text, l.previous)
	if t.Text == "," && l.isTrailing(t) {
		t = token.After(l.text, t)
	}
	if t.Kind == token.End {
		// What is missing belongs after the last token, not after the blank lines and comments that follow.
		return lexer.EOFToken(lexer.Position{Offset: l.previous.Offset + len(l.previous.Text)}), nil
	}
	l.previous = t
	if t.Text == ";" {
		return lexer.EOFToken(lexer.Position{Offset: t.Offset}), nil
	}
	return lexer.Token{Type: lexer.TokenType(t.Kind), Value: t.Text, Pos: lexer.Position{Offset: t.Offset}}, nil
}

func (l *statementLexer) isTrailing(comma token.Token) bool {
	switch l.previous.Text {
	case "", ",", "(", "[", "{":
		return false
	}
	next := token.After(l.text, comma)
	switch next.Text {
	case "", ";", "|", ")", "]", "}", ">":
		return true
	}
	if next.Is("partition") || next.Is("order") {
		next = token.After(l.text, next)
	}
	return next.Is("by")
}

// checkStatement finds the end of the statement that starts at an offset. It
// refuses bad tokens, and excess size or depth before anything is allocated for them.
func checkStatement(script string, offset int) (end int, err error) {
	depth, count := 0, 0
	for t := token.At(script, offset); ; t = token.After(script, t) {
		switch t.Text {
		case "", ";":
			return t.Offset + len(t.Text), nil
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth = max(depth-1, 0)
		}
		count++
		switch {
		case depth > maxNesting:
			return 0, errorAt(t.Offset, "brackets nest deeper than the limit of %d", maxNesting)
		case count > maxTokens:
			return 0, errorAt(t.Offset, "the statement is longer than the limit of %d tokens; read large tables from files", maxTokens)
		case !utf8.ValidString(t.Text):
			return 0, errorAt(t.Offset, "the text is not valid UTF-8")
		case t.Kind == token.Unclosed || t.Kind == token.Invalid:
			return 0, errorAt(t.Offset, "%s", describeBadToken(t.Text))
		}
	}
}

func describeBadToken(bad string) string {
	switch first, _ := utf8.DecodeRuneInString(bad); {
	case first == '\'':
		return "this string is never closed; expected '"
	case first == '"':
		return `this quoted name is never closed; expected "`
	case first == '/':
		return "this comment is never closed; expected */"
	case strings.ContainsRune(".0123456789", first):
		return text.Quote(bad) + " is neither a number nor a name; a string needs single quotes"
	case strings.ContainsRune("`‘’“”", first):
		return "unexpected character " + bad + `; strings are quoted with ' and names with "`
	}
	return "unexpected character " + text.Quote(bad)
}
