package dsl

import "errors"

var errTooDeep = errors.New("nests deeper than the limit")

// MaxScriptBytes is the size of the longest script that is accepted.
const MaxScriptBytes = 64 << 20

// These keep the parser's stack and the optimizer's work bounded. docs/language.md states them.
const (
	maxTokens          = 4_000_000 // in one statement
	maxNesting         = 1000      // of brackets, of expressions and of pipelines
	maxSubqueryNesting = 100
	maxGroupingSets    = 4096
	maxTypeDepth       = 64
	maxPlanStages      = 5000      // in one pipeline, with every let expanded
	maxPlanTerms       = 1_000_000 // expression terms, split points and each stage's columns, counted likewise
)
