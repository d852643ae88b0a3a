package dsl

import (
	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/internal/token"
)

type querySyntax struct {
	Pos       lexer.Position
	Recursive bool                 `parser:"( 'with' @'recursive'?"`
	With      []*commonTableSyntax `parser:"  @@ (',' @@)*"`
	First     *termSyntax          `parser:"  @@ | @@ )"`
	Rest      []*setOperatorSyntax `parser:"@@*"`
	OrderBy   []*sqlKeySyntax      `parser:"('order' 'by' @@ (',' @@)*)?"`
	Limits    []*rowLimitSyntax    `parser:"@@*"`
}

type commonTableSyntax struct {
	Name    name            `parser:"@@"`
	Columns []*name         `parser:"('(' @@ (',' @@)* ')')? 'as' ('not' 'materialized' | 'materialized')?"`
	Query   *pipelineSyntax `parser:"'(' @@ ')'"`
}

type termSyntax struct {
	Pos    lexer.Position
	Select *selectSyntax   `parser:"  'select' @@"`
	Values []*rowSyntax    `parser:"| 'values' @@ (',' @@)*"`
	Nested *pipelineSyntax `parser:"| '(' @@ ')'"`
}

type setOperatorSyntax struct {
	Pos      lexer.Position
	Operator string      `parser:"@('union' | 'intersect' | 'except')"`
	All      bool        `parser:"(@'all' | 'distinct')?"`
	Right    *termSyntax `parser:"@@"`
}

type rowLimitSyntax struct {
	Pos    lexer.Position
	Limit  *sqlExpr `parser:"  'limit' ('all' | @@)"`
	Offset *sqlExpr `parser:"| 'offset' @@ ('row' | 'rows')?"`
	Fetch  bool     `parser:"| @'fetch' ('first' | 'next')"`
	Count  *sqlExpr `parser:"  ('row' | 'rows' | @@ ('row' | 'rows')) 'only'"`
}

type selectSyntax struct {
	Distinct   bool                 `parser:"( 'all' | @'distinct'"`
	DistinctOn []*sqlExpr           `parser:"  ('on' '(' @@ (',' @@)* ')')? )?"`
	Items      []*selectItemSyntax  `parser:"@@ ((?! ',' 'from') ',' @@)* ','?"`
	From       []*fromItemSyntax    `parser:"('from' @@ (',' @@)*)?"`
	Where      *sqlExpr             `parser:"('where' @@)?"`
	GroupByAll bool                 `parser:"('group' 'by' (@'all'"`
	GroupBy    []*sqlExpr           `parser:"  | @@ (',' @@)*))?"`
	Having     *sqlExpr             `parser:"('having' @@)?"`
	Windows    []*namedWindowSyntax `parser:"('window' @@ (',' @@)*)?"`
	Qualify    *sqlExpr             `parser:"('qualify' @@)?"`
}

type selectItemSyntax struct {
	Expr    sqlExpr      `parser:"@@"`
	Exclude []*name      `parser:"('exclude' '(' @@ (',' @@)* ')')?"`
	Alias   *aliasSyntax `parser:"@@?"`
	Tokens  []lexer.Token
}

type sqlKeySyntax struct {
	Expr      sqlExpr         `parser:"@@"`
	Direction directionSyntax `parser:"@@"`
}

func keysOf(syntax []*sqlKeySyntax) (keys []*keySyntax) {
	for _, k := range syntax {
		keys = append(keys, &keySyntax{k.Expr.expr, k.Direction})
	}
	return keys
}

type fromItemSyntax struct {
	First *relationSyntax  `parser:"@@"`
	Joins []*sqlJoinSyntax `parser:"@@*"`
}

type sqlJoinSyntax struct {
	Pos     lexer.Position
	Natural bool            `parser:"( @'natural'"`
	Kind    string          `parser:"  (@('inner' | 'semi' | 'anti') | @('left' | 'right' | 'full') 'outer'?)? 'join' | 'join' | @('inner' | 'semi' | 'anti' | 'cross') 'join' | @'left' ('outer' | @'semi' | @'anti')? 'join' | @('right' | 'full') 'outer'? 'join' )"`
	Right   *relationSyntax `parser:"@@"`
	// Conditions has the join's own, and then those of the joins before it that have waited: a join b join c on … on ….
	Conditions []*joinConditionSyntax `parser:"@@*"`
	EndPos     lexer.Position
}

type joinConditionSyntax struct {
	Pos   lexer.Position
	On    *sqlExpr `parser:"  'on' @@"`
	Using []*name  `parser:"| 'using' '(' @@ (',' @@)* ')'"`
}

type relationSyntax struct {
	Pos     lexer.Position
	Lateral bool            `parser:"( @'lateral'"`
	Query   *subquerySyntax `parser:"  @@ | @@"`
	Joined  *fromItemSyntax `parser:"| '(' @@ ')'"`
	File    *path           `parser:"| @@"`
	Table   *tableName      `parser:"| @@ )"`
	Alias   *aliasSyntax    `parser:"( @@"`
	Columns []*name         `parser:"  ('(' @@ (',' @@)* ')')? )?"`

	resolved resolved
}

type namedWindowSyntax struct {
	Name name        `parser:"@@ 'as'"`
	Spec *overSyntax `parser:"@@"`
}

type overSyntax struct {
	Base        *windowName     `parser:"'(' @@?"`
	PartitionBy []*sqlExpr      `parser:"('partition' 'by' @@ (',' @@)*)?"`
	OrderBy     []*sqlKeySyntax `parser:"('order' 'by' @@ (',' @@)*)?"`
	Frame       *frameSyntax    `parser:"@@? ')'"`
}

type frameSyntax struct {
	Pos   lexer.Position
	Unit  string       `parser:"@('rows' | 'range' | 'groups')"`
	Start *boundSyntax `parser:"( 'between' @@ 'and'"`
	End   *boundSyntax `parser:"  @@"`
	Only  *boundSyntax `parser:"| @@ )"`
}

type boundSyntax struct {
	Current   bool  `parser:"  @'current' 'row'"`
	Offset    *expr `parser:"| ('unbounded' | @@)"`
	Following bool  `parser:"  ('preceding' | @'following')"`
}

// sqlExpr is an expression in which SQL's clause words are not names.
type sqlExpr struct{ *expr }

func (e *sqlExpr) Parse(tokens *lexer.PeekingLexer) (err error) {
	p := &exprParser{cursor: cursor{tokens}, inSQL: true}
	if !p.atExpr() {
		return participle.NextMatch
	}
	e.expr, err = p.expr(anyLevel)
	return err
}

func exprsOf(syntax []*sqlExpr) (exprs []*expr) {
	for _, e := range syntax {
		exprs = append(exprs, e.expr)
	}
	return exprs
}

// rowSyntax is one row of SQL's values.
type rowSyntax struct {
	cells []*expr
}

func (r *rowSyntax) Parse(tokens *lexer.PeekingLexer) (err error) {
	p := &exprParser{cursor: cursor{tokens}, inSQL: true}
	if !p.accept("(") {
		return participle.NextMatch
	}
	if r.cells, err = p.list(); err != nil {
		return err
	}
	return p.closeList(")")
}

// aliasSyntax is a name after "as", or without it a name that cannot be taken for the next clause.
type aliasSyntax struct{ name }

func (a *aliasSyntax) Parse(tokens *lexer.PeekingLexer) (err error) {
	c := cursor{tokens}
	if t := c.Peek(); !c.accept("as") && (!isName(t) || c.atClause()) {
		return participle.NextMatch
	}
	a.name, err = c.anyName()
	return err
}

func (c cursor) atClause() bool {
	word := c.Peek().Value
	_, refused := unsupportedAt(word, c.second().Value)
	return refused || token.IsAmong(word, token.SQLReserved) || token.IsAmong(word, token.SQLConnectives)
}

// windowName is the window that another one builds on.
type windowName struct{ name }

func (w *windowName) Parse(tokens *lexer.PeekingLexer) error {
	if token.IsAmong(tokens.Peek().Value, []string{"partition", "order", "rows", "range", "groups"}) {
		return participle.NextMatch
	}
	return w.name.Parse(tokens)
}

// tableName is the name of a table in from.
type tableName struct{ name }

func (n *tableName) Parse(tokens *lexer.PeekingLexer) error {
	c := cursor{tokens}
	if token.IsAmong(c.Peek().Value, token.SQLReserved) {
		return participle.NextMatch
	}
	switch err := n.name.Parse(tokens); {
	case err != nil:
		return err
	case c.at("."):
		return errorAt(n.at, "a table's name has one part: schemas and catalogs are not supported")
	case c.at("("):
		return errorAt(n.at, "table functions other than unnest are not supported; a file is read with from 'PATH'")
	}
	return nil
}

// subquerySyntax is a relation that may read those before it: a query in parentheses, or an unnest.
type subquerySyntax struct {
	query      *pipelineSyntax
	unnest     *expr
	ordinality bool
}

func (s *subquerySyntax) Parse(tokens *lexer.PeekingLexer) (err error) {
	switch p := (&exprParser{cursor: cursor{tokens}, inSQL: true}); {
	case p.atSubquery():
		s.query, err = p.subquery()
	case p.at("unnest") && p.second().Value == "(":
		if s.unnest, err = p.operand(); err == nil && p.accept("with") {
			s.ordinality, err = true, p.expect("ordinality")
		}
	default:
		err = participle.NextMatch
	}
	return err
}
