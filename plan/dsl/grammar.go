package dsl

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/unshuffle-go/unshuffle/plan"
)

// The grammar needs no backtracking, so an error is reported at the token that
// causes it. Names, types and expressions parse themselves: see terminals.go.
var grammar = sync.OnceValue(func() *participle.Parser[statementSyntax] {
	return participle.MustBuild[statementSyntax](
		participle.Lexer(lexerDefinition{}),
		participle.CaseInsensitive("Word"),
		participle.UseLookahead(0),
	)
})

type statementSyntax struct {
	Table   *tableSyntax    `parser:"  'table' @@"`
	Let     *letSyntax      `parser:"| 'let' @@"`
	Set     *setSyntax      `parser:"| 'set' @@"`
	Explain *explainSyntax  `parser:"| @@"`
	Analyze *analyzeSyntax  `parser:"| @@"`
	Advise  *adviseSyntax   `parser:"| @@"`
	Relate  *relateSyntax   `parser:"| 'relate' @@"`
	Export  *exportSyntax   `parser:"| 'export' @@"`
	Query   *pipelineSyntax `parser:"| @@"`
}

type tableSyntax struct {
	Name    name            `parser:"@@"`
	Columns []*columnSyntax `parser:"('(' @@ (',' @@)* ')')?"`
	Clauses []*clauseSyntax `parser:"@@*"`
}

type columnSyntax struct {
	Name    name       `parser:"@@"`
	Type    typeSyntax `parser:"@@"`
	NotNull bool       `parser:"(@'not' 'null')?"`
}

type clauseSyntax struct {
	Pos        lexer.Position
	From       *pathsSyntax    `parser:"  'from' @@"`
	Values     *rowsSyntax     `parser:"| 'values' @@"`
	Layout     *layoutSyntax   `parser:"| 'partitioned' 'by' @@"`
	Order      []*keySyntax    `parser:"| 'sorted' 'by' '(' @@ (',' @@)* ')'"`
	Rows       *count          `parser:"| 'rows' @@"`
	Options    []*setSyntax    `parser:"| 'with' '(' @@ (',' @@)* ')'"`
	Unique     []*name         `parser:"| 'unique' '(' @@ (',' @@)* ')'"`
	Statistics []*statedSyntax `parser:"| 'statistics' '(' @@ (',' @@)* ')'"`
	Replicated bool            `parser:"| @'replicated'"`

	keys [][]*name // every Unique, once the clauses are merged
}

type pathsSyntax struct {
	All          *path   `parser:"  @@"`
	PerPartition []*path `parser:"| '(' @@ (',' @@)* ')'"`
}

type letSyntax struct {
	Name     name            `parser:"@@ '='"`
	Pipeline *pipelineSyntax `parser:"@@"`
}

type setSyntax struct {
	Name  settingName  `parser:"@@ '='"`
	Value settingValue `parser:"@@"`
}

type explainSyntax struct {
	Mode     string          `parser:"'explain' @('logical' | 'analyze' | 'trace' | 'stages')?"`
	Pipeline *pipelineSyntax `parser:"@@"`
}

type relateSyntax struct {
	Source *sideSyntax `parser:"@@ 'to'"`
	Target *sideSyntax `parser:"@@"`
}

type sideSyntax struct {
	Layout *layoutSyntax `parser:"  (?= ('range' | 'hash' | 'bucket') '(' | 'round_robin' 'into' | 'single') @@"`
	Table  *name         `parser:"| @@"`
}

type exportSyntax struct {
	Portable bool            `parser:"@'portable'?"`
	Path     path            `parser:"'substrait' @@"`
	Pipeline *pipelineSyntax `parser:"@@"`
}

type layoutSyntax struct {
	fieldSyntax
	Times []*fieldSyntax `parser:"('*' @@)*"`
}

type fieldSyntax struct {
	Pos        lexer.Position
	Range      *rangeSyntax `parser:"( 'range' @@"`
	Hash       *hashSyntax  `parser:"| 'hash' @@"`
	Bucket     *hashSyntax  `parser:"| 'bucket' @@"`
	Using      *name        `parser:"  ('using' @@)?"`
	RoundRobin *count       `parser:"| 'round_robin' 'into' @@"`
	Single     bool         `parser:"| @'single' )"`
}

type rangeSyntax struct {
	Keys      []*keySyntax `parser:"'(' @@ (',' @@)* ')'"`
	HasSplits bool         `parser:"( @'splits' '('"`
	Splits    exprList     `parser:"  @@? ')'"`
	Into      *count       `parser:"| 'into' @@ )?"`
}

type hashSyntax struct {
	Keys exprList `parser:"'(' @@ ')'"`
	Into count    `parser:"'into' @@"`
}

type keySyntax struct {
	Expr      *expr           `parser:"@@"`
	Direction directionSyntax `parser:"@@"`
}

type pipelineSyntax struct {
	Pos       lexer.Position
	Scan      *name          `parser:"( ( 'scan' @@"`
	Substrait *path          `parser:"  | 'substrait' @@ )"`
	Alias     *name          `parser:"  ('as' @@)?"`
	SQL       *querySyntax   `parser:"| @@ )"`
	Stages    []*stageSyntax `parser:"('|' @@)*"`

	resolved resolved
}

// resolved is what a name meant when it was first bound, so that a let keeps its meaning when the name is declared again.
type resolved struct {
	table *plan.Table
	let   *Let
}

type stageSyntax struct {
	Pos         lexer.Position
	Filter      *expr            `parser:"  'filter' @@"`
	Project     []*itemSyntax    `parser:"| 'project' @@ (',' @@)*"`
	Join        *joinSyntax      `parser:"| @@"`
	Aggregate   *aggregateSyntax `parser:"| @@"`
	Distinct    bool             `parser:"| @'distinct'"`
	Window      *windowSyntax    `parser:"| 'window' @@"`
	Union       []*inputSyntax   `parser:"| 'union' 'all'? @@ (',' @@)*"`
	Compare     *compareSyntax   `parser:"| @@"`
	Unnest      *unnestSyntax    `parser:"| 'unnest' @@"`
	Sort        []*keySyntax     `parser:"| 'sort' @@ (',' @@)*"`
	Limit       *limitSyntax     `parser:"| 'limit' @@"`
	Repartition *layoutSyntax    `parser:"| 'repartition' @@"`
	Write       *writeSyntax     `parser:"| 'write' @@"`
}

type itemSyntax struct {
	Expr   *expr `parser:"@@"`
	Name   *name `parser:"('as' @@)?"`
	Tokens []lexer.Token
}

type inputSyntax struct {
	Pipeline *pipelineSyntax `parser:"'(' @@ ')'"`
}

type compareSyntax struct {
	Intersect bool        `parser:"(@'intersect' | 'except')"`
	All       bool        `parser:"@'all'?"`
	Right     inputSyntax `parser:"@@"`
}

type unnestSyntax struct {
	List     itemSyntax `parser:"@@"`
	Position *name      `parser:"('at' @@)?"`
}

type joinSyntax struct {
	Kind   string      `parser:"( 'join' | @('inner' | 'semi' | 'anti' | 'cross') 'join' | @('left' | 'right' | 'full') 'outer'? 'join' )"`
	Right  inputSyntax `parser:"@@"`
	Alias  *name       `parser:"('as' @@)?"`
	On     *expr       `parser:"('on' @@)?"`
	EndPos lexer.Position
}

type aggregateSyntax struct {
	Measures []*itemSyntax `parser:"'aggregate' (@@ (',' @@)*)?"`
	Keys     []*itemSyntax `parser:"('by' @@ (',' @@)*)?"`
}

type windowSyntax struct {
	Functions   []*itemSyntax `parser:"@@ (',' @@)*"`
	PartitionBy exprList      `parser:"('partition' 'by' @@)?"`
	OrderBy     []*keySyntax  `parser:"('order' 'by' @@ (',' @@)*)?"`
	Frame       *frameSyntax  `parser:"@@?"`
}

type limitSyntax struct {
	Count  count  `parser:"@@"`
	Offset *count `parser:"('offset' @@)?"`
}

type writeSyntax struct {
	Folder    path `parser:"@@"`
	Overwrite bool `parser:"@'overwrite'?"`
}
