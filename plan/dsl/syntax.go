package dsl

import (
	"github.com/apache/arrow-go/v18/arrow"
)

type exprKind uint8

const (
	nullExpr     exprKind = iota
	boolExpr              // text
	numberExpr            // text, with its sign
	stringExpr            // text
	typedExpr             // text, as a value of dataType
	nameExpr              // text, quoted
	fieldExpr             // args[0].text
	starExpr              // * or args[0].*
	operatorExpr          // text, args
	callExpr              // text(distinct args)
	castExpr              // args[0] as dataType
	caseExpr              // args are conditions and results in turn, then the default if there is one
	listExpr              // [args]
	bracesExpr            // {args}, keys and values in turn
	tupleExpr             // (args)
	scalarExpr            // (query), with its tokens as text
	existsExpr            // exists (query)
	anyExpr               // args[0] text any (query)
	allExpr               // args[0] text all (query)
)

// expr is an expression's syntax. It is parsed by precedence climbing, which
// costs one call for a literal where a production for each level costs ten.
type expr struct {
	kind     exprKind
	quoted   bool
	distinct bool
	height   int32
	at       int
	text     string
	dataType arrow.DataType
	args     []*expr
	query    *pipelineSyntax
	clauses  *callClauses
}

// parts returns the members of a tuple, or else e alone.
func (e *expr) parts() []*expr {
	if e.kind == tupleExpr {
		return e.args
	}
	return []*expr{e}
}

func (e *expr) name() name { return name{e.at, e.text, e.quoted} }

// start is the offset of the expression's first token, where at is that of its operator.
func (e *expr) start() int {
	if len(e.args) > 0 {
		return min(e.at, e.args[0].start())
	}
	return e.at
}
