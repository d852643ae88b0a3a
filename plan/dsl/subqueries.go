package dsl

import (
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
)

// production parses a part of the grammar from within an expression. The expressions in it do not know how deep they lie.
func production[T any](p *exprParser) (*T, error) {
	if p.depth > maxSubqueryNesting {
		return nil, errorAt(p.offset(), "the expression around this %w of %d", errTooDeep, maxSubqueryNesting)
	}
	parser, err := participle.ParserForProduction[T](grammar())
	if err != nil {
		return nil, err
	}
	return parser.ParseFromLexer(p.PeekingLexer, participle.AllowTrailing(true))
}

// atSubquery reports whether the next token opens a query, rather than an expression or a join that may start with one.
func (p *exprParser) atSubquery() bool {
	defer p.LoadCheckpoint(p.MakeCheckpoint())
	opened := 0
	for p.accept("(") {
		opened++
	}
	if opened == 0 || !p.atQuery() {
		return false
	}
	// In ((select …) X, the outer parentheses hold a query only if X ends one or continues it.
	for depth := opened; opened > 1; {
		switch t := p.Next(); {
		case t.EOF():
			return true
		case t.Value == "(":
			depth++
		case t.Value == ")":
			if depth--; depth < opened {
				if opened = depth; !p.at(")") && !token.IsAmong(p.Peek().Value, queryContinuations) {
					return false
				}
			}
		}
	}
	return true
}

var queryContinuations = []string{"union", "intersect", "except", "order", "limit", "offset", "fetch", "|"}

// atQuery moves the cursor. Outside SQL, select may be a column: it starts a query only where no expression could go on as it does.
func (p *exprParser) atQuery() bool {
	switch word := strings.ToLower(p.Next().Value); word {
	case "values":
		return p.at("(")
	case "with", "scan":
		return isName(p.Peek()) && startsOperand(p.Peek()) && (word == "scan" || p.second().Value == "(" || strings.EqualFold(p.second().Value, "as") || p.at("recursive"))
	case "select":
		if p.accept("*") {
			return p.inSQL || p.at(",") || p.accept("from") && startsOperand(p.Peek())
		}
		return p.inSQL || p.at("distinct") || startsOperand(p.Peek())
	}
	return false
}

// startsOperand reports whether a token may start an expression, and cannot continue one.
func startsOperand(t *lexer.Token) bool {
	return startsExpr(t) && levelOf(strings.ToLower(t.Value)) == anyLevel
}

func (p *exprParser) subquery() (*pipelineSyntax, error) {
	p.Next()
	query, err := production[pipelineSyntax](p)
	if err != nil {
		return nil, err
	}
	return query, p.expect(")")
}

// subqueryExpr parses a subquery into an expression of some kind.
func (p *exprParser) subqueryExpr(e *expr) (_ *expr, err error) {
	start := p.RawCursor()
	if e.query, err = p.subquery(); err != nil {
		return nil, err
	}
	if e.kind == scalarExpr {
		e.text = strings.Join(slice.Map(p.Range(start, p.RawCursor()), func(t lexer.Token) string { return t.Value }), " ")
	}
	return finish(e)
}

// subquery binds a query whose names may also be those of this scope.
func (s *scope) subquery(query *pipelineSyntax) (plan.Node, error) {
	defer s.within(s)()
	if s.subqueries++; s.subqueries > maxSubqueryNesting {
		return nil, errorAt(query.Pos.Offset, "subqueries nest deeper than the limit of %d", maxSubqueryNesting)
	}
	defer func() { s.subqueries-- }()
	return s.pipeline(query, nil)
}

// within makes a scope the one around all new ones, until the result is called.
func (b *binder) within(outer *scope) (restore func()) {
	previous := b.enclosing
	b.enclosing = outer
	return func() { b.enclosing = previous }
}

func (s *scope) subqueryValue(e *expr) (plan.Expr, error) {
	q := s.selection
	if q != nil && e.kind == scalarExpr && q.valuesByText[e.text] != nil {
		return q.valuesByText[e.text], q.checkPlace(q.valuesByText[e.text], e.at)
	}
	var operands []plan.Expr
	if e.args != nil {
		var err error
		if operands, err = s.exprs(e.args[0].parts()); err != nil {
			return nil, err
		}
	}
	if s.constantsOnly {
		return nil, errorAt(e.at, "a subquery cannot stand here")
	}
	query, err := s.subquery(e.query)
	switch {
	case err != nil:
		return nil, err
	case e.kind == existsExpr:
		return s.plans.Exists(query), nil
	case e.kind == anyExpr:
		return s.plans.Any(plan.Op(e.text), operands, query)
	case e.kind == allExpr:
		return s.plans.All(plan.Op(e.text), operands, query)
	}
	value, err := s.plans.Scalar(query)
	if q != nil {
		q.valuesByText[e.text] = value
	}
	return value, err
}
