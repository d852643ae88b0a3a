package dsl

import (
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/layout"
)

// name is an identifier. A bare one may match ignoring case.
type name struct {
	at     int
	text   string
	quoted bool
}

func (n *name) Parse(tokens *lexer.PeekingLexer) (err error) {
	if !isName(tokens.Peek()) {
		return participle.NextMatch
	}
	*n, err = cursor{tokens}.anyName()
	return err
}

func isName(t *lexer.Token) bool {
	return t.Type == quotedToken || t.Type == wordToken && !token.IsReserved(t.Value)
}

// directionSyntax is "[asc | desc] [nulls first | nulls last]".
type directionSyntax layout.Order

func (d *directionSyntax) Parse(tokens *lexer.PeekingLexer) error {
	c := cursor{tokens}
	d.Descending = !c.accept("asc") && c.accept("desc")
	if d.NullsFirst = d.Descending; c.accept("nulls") {
		if d.NullsFirst = c.accept("first"); !d.NullsFirst && !c.accept("last") {
			return unexpected(c.Peek(), expectation{`"first" or "last"`, []string{"first", "last"}})
		}
	}
	return nil
}

// path is a string that names a file or a folder.
type path struct {
	at   int
	text string
}

func (p *path) Parse(tokens *lexer.PeekingLexer) error {
	if tokens.Peek().Type != stringToken {
		return participle.NextMatch
	}
	t := tokens.Next()
	*p = path{t.Pos.Offset, token.Unquote(t.Value)}
	if p.text == "" {
		return errorAt(p.at, "the path is empty")
	}
	return nil
}

// count is a whole number that is not negative.
type count struct {
	at    int
	value int64
}

func (c *count) Parse(tokens *lexer.PeekingLexer) error {
	if t := tokens.Peek(); t.Type != numberToken || strings.ContainsAny(t.Value, ".eE") {
		return participle.NextMatch
	}
	t := tokens.Next()
	value, err := strconv.ParseInt(t.Value, 10, 64)
	if err != nil {
		return errorAt(t.Pos.Offset, "%s is too large; expected a number below 2^63", text.Shorten(t.Value, 40))
	}
	*c = count{t.Pos.Offset, value}
	return nil
}

// settingName is a name that may be a reserved word, as the option null is.
type settingName struct{ name }

func (n *settingName) Parse(tokens *lexer.PeekingLexer) (err error) {
	n.name, err = cursor{tokens}.anyName()
	return err
}

// settingValue is a number, a word or a string, as text.
type settingValue struct {
	text string
}

func (v *settingValue) Parse(tokens *lexer.PeekingLexer) error {
	c := cursor{tokens}
	if c.accept("-") {
		v.text = "-"
	}
	switch t := c.Peek(); t.Type {
	case wordToken, numberToken:
		v.text += c.Next().Value
	case stringToken:
		v.text += token.Unquote(c.Next().Value)
	default:
		return unexpected(t, productions["settingvalue"])
	}
	return nil
}

// exprList is expressions separated by commas. Long lists of split points make it worth parsing without reflection.
type exprList struct {
	items []*expr
}

func (l *exprList) Parse(tokens *lexer.PeekingLexer) (err error) {
	if !startsExpr(tokens.Peek()) {
		return participle.NextMatch
	}
	l.items, err = (&exprParser{cursor: cursor{tokens}}).list()
	return err
}

// rowsSyntax is what follows "values": any number of tuples.
type rowsSyntax struct {
	rows []*expr
}

func (r *rowsSyntax) Parse(tokens *lexer.PeekingLexer) error {
	p := &exprParser{cursor: cursor{tokens}}
	for p.at("(") {
		row := &expr{kind: tupleExpr, at: p.Next().Pos.Offset}
		var err error
		if row.args, err = p.listUntil(")"); err != nil {
			return err
		}
		r.rows = append(r.rows, row)
		if !p.accept(",") && p.at("(") {
			return unexpected(p.Peek(), expectation{what: `"," between rows`})
		}
	}
	if t := p.Peek(); !t.EOF() && t.Type != wordToken {
		return unexpected(t, expectation{what: "a row in parentheses"})
	}
	return nil
}

// cursor has the steps that the self-parsing productions share.
type cursor struct {
	*lexer.PeekingLexer
}

func (c cursor) offset() int { return c.Peek().Pos.Offset }

func (c cursor) at(keyword string) bool {
	value := c.Peek().Value
	return len(value) == len(keyword) && strings.EqualFold(value, keyword)
}

func (c cursor) accept(keyword string) bool {
	found := c.at(keyword)
	if found {
		c.Next()
	}
	return found
}

// acceptAll reads all of the tokens, or none.
func (c cursor) acceptAll(keywords ...string) bool {
	start := c.MakeCheckpoint()
	for _, keyword := range keywords {
		if !c.accept(keyword) {
			c.LoadCheckpoint(start)
			return false
		}
	}
	return true
}

func (c cursor) expect(keyword string) error {
	if c.accept(keyword) {
		return nil
	}
	return unexpected(c.Peek(), expectation{text.Quote(keyword), []string{keyword}})
}

// second returns the token after the next.
func (c cursor) second() *lexer.Token {
	defer c.LoadCheckpoint(c.MakeCheckpoint())
	c.Next()
	return c.Peek()
}

// anyName reads a name where even a reserved word can mean nothing else.
func (c cursor) anyName() (name, error) {
	switch t := c.Next(); {
	case t.Type == wordToken:
		return name{at: t.Pos.Offset, text: t.Value}, nil
	case t.Value == `""`:
		return name{}, errorAt(t.Pos.Offset, "a name cannot be empty")
	case t.Type == quotedToken:
		return name{t.Pos.Offset, token.Unquote(t.Value), true}, nil
	default:
		return name{}, unexpected(t, productions["name"])
	}
}
