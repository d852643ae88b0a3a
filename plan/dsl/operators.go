package dsl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/token"
)

func (e *expr) Parse(tokens *lexer.PeekingLexer) error {
	if !startsExpr(tokens.Peek()) {
		return participle.NextMatch
	}
	parsed, err := (&exprParser{cursor: cursor{tokens}}).expr(anyLevel)
	if err == nil {
		*e = *parsed
	}
	return err
}

func startsExpr(t *lexer.Token) bool {
	switch strings.ToLower(t.Value) {
	case "(", "[", "{", "-", "+", "*", "not", "null", "true", "false", "case":
		return true
	}
	return t.Type == numberToken || t.Type == stringToken || isName(t)
}

func (p *exprParser) atExpr() bool {
	return startsExpr(p.Peek()) && (!p.inSQL || !token.IsAmong(p.Peek().Value, token.SQLReserved))
}

// Precedence, from the loosest.
const (
	anyLevel = iota
	orLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	concatLevel
	sumLevel
	productLevel
	powerLevel
	signLevel
)

func levelOf(operator string) int {
	switch operator {
	case "or":
		return orLevel
	case "and":
		return andLevel
	case "is", "isnull", "notnull":
		return isLevel
	case "=", "==", "<>", "!=", "<", "<=", ">", ">=", "~", "!~", "in", "between", "like", "ilike", "rlike", "similar", "not":
		return comparisonLevel
	case "||":
		return concatLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "%":
		return productLevel
	case "^":
		return powerLevel
	}
	return anyLevel
}

type exprParser struct {
	cursor
	depth int
	inSQL bool
}

func tooDeep(at int) error {
	return errorAt(at, "the expression %w of %d", errTooDeep, maxNesting)
}

// finish checks the height of a new node, which a chain such as 1 + 1 + … raises without recursion.
func finish(e *expr) (*expr, error) {
	for _, arg := range e.args {
		e.height = max(e.height, arg.height+1)
	}
	if e.height > maxNesting {
		return nil, tooDeep(e.at)
	}
	return e, nil
}

func operator(at int, symbol string, args ...*expr) (*expr, error) {
	return finish(&expr{kind: operatorExpr, at: at, text: symbol, args: args})
}

// expr parses an expression whose operators all bind tighter than level.
func (p *exprParser) expr(level int) (*expr, error) {
	if p.depth > maxNesting {
		return nil, tooDeep(p.offset())
	}
	p.depth++
	left, err := p.prefixed()
	for err == nil {
		symbol := strings.ToLower(p.Peek().Value)
		if levelOf(symbol) <= level {
			break
		}
		left, err = p.infix(left, symbol, p.Next().Pos.Offset)
	}
	p.depth--
	return left, err
}

func (p *exprParser) prefixed() (*expr, error) {
	at := p.offset()
	symbol, level := "", signLevel
	switch {
	case p.accept("not"):
		symbol, level = "not", notLevel
	case p.accept("+"):
		return p.expr(signLevel)
	case p.accept("-"):
		// The sign belongs to the literal, so that the least int64 is an int64.
		if p.Peek().Type == numberToken && p.second().Value != "::" {
			return &expr{kind: numberExpr, at: at, text: "-" + p.Next().Value}, nil
		}
		symbol = "negate"
	default:
		return p.selection()
	}
	operand, err := p.expr(level)
	if err != nil {
		return nil, err
	}
	return operator(at, symbol, operand)
}

// spellings are the operators that are another's, or a function.
var spellings = map[string]string{
	"==": "=", "!=": "<>", "isnull": "is null", "notnull": "is not null", "^": "power",
	"~": "regexp_matches", "rlike": "regexp_matches", "similar": "regexp_full_match",
}

var negatable = []string{"in", "between", "like", "ilike", "rlike", "similar"}

// infix parses what follows an operator's first token.
func (p *exprParser) infix(left *expr, symbol string, at int) (*expr, error) {
	level, spelled := levelOf(symbol), cmp.Or(spellings[symbol], symbol)
	switch symbol {
	case "is":
		return p.is(left, at)
	case "isnull", "notnull":
		return operator(at, spelled, left)
	case "not", "!~":
		positive := "~"
		if symbol == "not" {
			if p.accept("null") {
				return operator(at, "is not null", left)
			}
			if !token.IsAmong(p.Peek().Value, negatable) {
				return nil, unexpected(p.Peek(), expectation{`"in", "between" or "like"`, negatable})
			}
			positive = strings.ToLower(p.Next().Value)
		}
		test, err := p.infix(left, positive, at)
		if err != nil {
			return nil, err
		}
		return operator(at, "not", test)
	case "in":
		return p.in(left, at)
	case "similar":
		if err := p.expect("to"); err != nil {
			return nil, err
		}
	}
	if isComparison(spelled) {
		if kind, ok := p.quantifier(); ok {
			return p.subqueryExpr(&expr{kind: kind, at: at, text: spelled, args: []*expr{left}})
		}
	}
	args := []*expr{left}
	for more := true; more; {
		right, err := p.expr(level)
		if err != nil {
			return nil, err
		}
		args = append(args, right)
		if more = symbol == "between" && len(args) == 2; more {
			if err := p.expect("and"); err != nil {
				return nil, err
			}
		} else if symbol == "and" || symbol == "or" { // these stay flat however many terms they have
			more = p.accept(symbol)
		} else if (symbol == "like" || symbol == "ilike") && len(args) == 2 {
			more = p.accept("escape")
		}
	}
	return operator(at, spelled, args...)
}

func isComparison(symbol string) bool {
	return slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, symbol)
}

// quantifier reads any, some or all, if a subquery follows.
func (p *exprParser) quantifier() (exprKind, bool) {
	kind, start := anyExpr, p.MakeCheckpoint()
	if p.at("all") {
		kind = allExpr
	}
	if (p.accept("all") || p.accept("any") || p.accept("some")) && p.atSubquery() {
		return kind, true
	}
	p.LoadCheckpoint(start)
	return kind, false
}

func (p *exprParser) in(left *expr, at int) (*expr, error) {
	if p.atSubquery() {
		return p.subqueryExpr(&expr{kind: anyExpr, at: at, text: "=", args: []*expr{left}})
	}
	if err := p.expect("("); err != nil {
		return nil, err
	}
	options, err := p.listUntil(")")
	if err != nil {
		return nil, err
	}
	return operator(at, "in", append([]*expr{left}, options...)...)
}

func (p *exprParser) is(left *expr, at int) (*expr, error) {
	symbol := "is "
	if p.accept("not") {
		symbol += "not "
	}
	if p.at("null") || p.at("true") || p.at("false") {
		return operator(at, symbol+strings.ToLower(p.Next().Value), left)
	}
	if p.accept("unknown") {
		return operator(at, symbol+"null", left)
	}
	if !p.accept("distinct") {
		return nil, unexpected(p.Peek(), expectation{`"null", "true", "false" or "distinct from"`, []string{"null", "distinct"}})
	}
	if err := p.expect("from"); err != nil {
		return nil, err
	}
	right, err := p.expr(isLevel)
	if err != nil {
		return nil, err
	}
	return operator(at, symbol+"distinct from", left, right)
}

func (p *exprParser) list() ([]*expr, error) {
	var items []*expr
	for more := true; more; more = p.accept(",") {
		item, err := p.expr(anyLevel)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// listUntil parses a list that may be empty, and its closing bracket.
func (p *exprParser) listUntil(closer string) ([]*expr, error) {
	if p.accept(closer) {
		return nil, nil
	}
	items, err := p.list()
	if err != nil {
		return nil, err
	}
	return items, p.closeList(closer)
}

func (p *exprParser) closeList(closer string) error {
	if p.accept(closer) {
		return nil
	}
	return unexpected(p.Peek(), expectation{what: `"," or "` + closer + `"`})
}
