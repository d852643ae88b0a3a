// Package token splits the plan language into tokens. The parser reads them,
// and so does the REPL, which must know where statements, strings and comments end.
package token

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is a class of tokens.
type Kind int

// The kinds of token.
const (
	End         Kind = iota // of the text
	Word                    // a keyword or a bare identifier
	QuotedName              // "Order Id"
	String                  // 'it''s'
	Number                  // 1, 1.5 or 1e3
	Punctuation             // an operator, a bracket or a separator
	Unclosed                // a string, quoted name or comment that reaches the end of the text
	Invalid                 // a character that starts no token, or a malformed number
)

// Token is a piece of the text, quotes included.
type Token struct {
	Kind   Kind
	Text   string
	Offset int
}

// Is reports whether the token is the given keyword or punctuation.
func (t Token) Is(text string) bool { return strings.EqualFold(t.Text, text) }

// Reserved lists the keywords that need double quotes to serve as names.
var Reserved = []string{
	"and", "as", "by", "case", "distinct", "else", "false", "in", "is", "not", "null", "on", "or", "then", "true", "when",
}

// IsReserved reports whether word is in Reserved, in any case.
func IsReserved(word string) bool { return IsAmong(word, Reserved) }

// IsAmong reports whether word is one of the keywords, in any case.
func IsAmong(word string, keywords []string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		return len(keyword) == len(word) && strings.EqualFold(keyword, word)
	})
}

// Name spells a name as a script must: bare where it can be, else in double quotes.
func Name(name string) string {
	if t := At(name, 0); t.Kind == Word && t.Text == name && !IsReserved(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// Unquote returns the contents of a String or a QuotedName.
func Unquote(text string) string {
	quote := text[:1]
	return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
}

// After returns the token of text that follows t.
func After(text string, t Token) Token { return At(text, t.Offset+len(t.Text)) }

// At returns the first token at or after an offset, skipping spaces and comments.
func At(text string, offset int) Token {
	for offset < len(text) {
		rest := text[offset:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r):
			offset += size
		case strings.HasPrefix(rest, "--"):
			comment, _, _ := strings.Cut(rest, "\n")
			offset += len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return Token{Unclosed, rest, offset}
			}
			offset += len(comment) + 4
		default:
			kind, length := scan(rest, r, size)
			return Token{kind, rest[:length], offset}
		}
	}
	return Token{End, "", len(text)}
}

func scan(s string, first rune, size int) (kind Kind, length int) {
	switch {
	case first == '\'':
		return scanQuoted(s, String)
	case first == '"':
		return scanQuoted(s, QuotedName)
	case digitAt(s, 0), first == '.' && digitAt(s, 1):
		return scanNumber(s)
	case first == '_' || unicode.IsLetter(first):
		return Word, wordLength(s)
	}
	switch s[:min(2, len(s))] {
	case "<=", ">=", "<>", "!=", "==", "||", "::", "!~":
		return Punctuation, 2
	}
	if strings.ContainsRune("()[]{},;:.|+-*/%=<>^~", first) {
		return Punctuation, 1
	}
	return Invalid, size
}

func scanQuoted(s string, kind Kind) (Kind, int) {
	for end := 1; ; end++ {
		i := strings.IndexByte(s[end:], s[0])
		if i < 0 {
			return Unclosed, len(s)
		}
		if end += i + 1; end == len(s) || s[end] != s[0] {
			return kind, end
		}
	}
}

func scanNumber(s string) (Kind, int) {
	end := skipDigits(s, 0)
	if end < len(s) && s[end] == '.' {
		end = skipDigits(s, end+1)
	}
	if end < len(s) && (s[end] == 'e' || s[end] == 'E') {
		exponent := end + 1
		if exponent < len(s) && (s[exponent] == '+' || s[exponent] == '-') {
			exponent++
		}
		if digitAt(s, exponent) {
			end = skipDigits(s, exponent)
		}
	}
	if tail := wordLength(s[end:]); tail > 0 {
		return Invalid, end + tail
	}
	return Number, end
}

func wordLength(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r < utf8.RuneSelf || !unicode.IsMark(r)) {
			return i
		}
	}
	return len(s)
}

func digitAt(s string, i int) bool { return i < len(s) && '0' <= s[i] && s[i] <= '9' }

func skipDigits(s string, i int) int {
	for digitAt(s, i) {
		i++
	}
	return i
}
