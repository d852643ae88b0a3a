package dsl

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *scope) exprs(syntax []*expr) ([]plan.Expr, error) {
	return slice.TryMap(syntax, s.expr)
}

func (s *scope) expr(e *expr) (plan.Expr, error) {
	if err := s.grow(e.at, 0, 1); err != nil {
		return nil, err
	}
	// The parser has bounded each expression, but not those that lie in one another's subqueries and windows.
	if s.exprDepth++; s.exprDepth > 10*maxNesting {
		return nil, tooDeep(e.at)
	}
	bound, err := s.exprByKind(e)
	s.exprDepth--
	if err != nil {
		return nil, locate(e.at, err)
	}
	return bound, nil
}

func (s *scope) exprByKind(e *expr) (plan.Expr, error) {
	switch e.kind {
	case nameExpr:
		return s.reference(e.name())
	case fieldExpr:
		return s.field(e)
	case operatorExpr:
		return s.operator(e)
	case callExpr:
		return s.call(e)
	case castExpr:
		operand, err := s.expr(e.args[0])
		if err != nil {
			return nil, err
		}
		return plan.NewCast(operand, e.dataType)
	case caseExpr:
		return s.apply(plan.OpCase, e.args...)
	case listExpr:
		return s.apply(plan.OpList, e.args...)
	case bracesExpr:
		return s.braces(e)
	case scalarExpr, existsExpr, anyExpr, allExpr:
		return s.subqueryValue(e)
	case starExpr:
		return nil, errors.New("unexpected *; it stands alone in select or project, or in count(*)")
	case tupleExpr:
		return nil, errors.New("expected one expression in the parentheses; a struct is written {a: 1, b: 2}")
	}
	return literalOf(e)
}

func (s *scope) condition(e *expr) (plan.Expr, error) {
	bound, err := s.expr(e)
	if err == nil {
		bound, err = plan.And(bound)
	}
	return bound, locate(e.start(), err)
}

func (s *scope) apply(op plan.Op, syntax ...*expr) (plan.Expr, error) {
	args, err := s.exprs(syntax)
	if err != nil {
		return nil, err
	}
	return plan.NewCall(op, args...)
}

// field binds a.k, which is an alias's column before it is a struct's field.
func (s *scope) field(e *expr) (plan.Expr, error) {
	if base := e.args[0]; base.kind == nameExpr {
		if c, err := s.qualifiedReference(base.name(), e.name()); c != nil || err != nil {
			return c, err
		}
	}
	base, err := s.expr(e.args[0])
	if err != nil {
		return nil, err
	}
	field := e.text
	if t, ok := base.Type().(*arrow.StructType); ok {
		if field, err = fieldNamed(t, e.name()); err != nil {
			return nil, err
		}
	}
	return plan.NewCall(plan.OpField, base, plan.LiteralOf(layout.String(field)))
}

// fieldNamed returns the exact name of the field that n names.
func fieldNamed(t *arrow.StructType, n name) (string, error) {
	names := slice.Map(t.Fields(), func(f arrow.Field) string { return f.Name })
	switch found := matching(n, names, func(name string) string { return name }); len(found) {
	case 0:
		return "", errorAt(n.at, "unknown field %s%s", text.Quote(n.text), text.Hint(n.text, names))
	case 1:
		return found[0], nil
	default:
		return "", errorAt(n.at, "field %s is ambiguous; expected %s", text.Quote(n.text), text.Or(found[:2]))
	}
}

// negations are the operators that plans spell as "not" of another.
var negations = map[string]string{
	"is not null": "is null", "is not true": "is true", "is not false": "is false", "is distinct from": "is not distinct from",
}

func (s *scope) operator(e *expr) (plan.Expr, error) {
	restate := func(symbol string, args ...*expr) *expr {
		return &expr{kind: operatorExpr, at: e.at, text: symbol, args: args}
	}
	if positive, ok := negations[e.text]; ok {
		return s.apply(plan.OpNot, restate(positive, e.args...))
	}
	switch e.text {
	case "between":
		return s.apply(plan.OpAnd, restate(">=", e.args[0], e.args[1]), restate("<=", e.args[0], e.args[2]))
	case "is true", "is false":
		return s.apply(plan.OpNotDistinct, e.args[0], &expr{kind: boolExpr, at: e.at, text: strings.TrimPrefix(e.text, "is ")})
	case "||":
		return s.concatenate(e.args)
	case "in":
		if len(e.args) == 1 {
			_, err := s.exprs(e.args[0].parts())
			return plan.LiteralOf(layout.Bool(false)), err
		}
	}
	if e.args[0].kind == tupleExpr && (isComparison(e.text) || e.text == "in" || e.text == "is not distinct from") {
		return s.compareRows(e)
	}
	return s.apply(plan.Op(e.text), e.args...)
}

// concatenate spells out a number, a time or a bool that is joined to a string.
func (s *scope) concatenate(syntax []*expr) (plan.Expr, error) {
	args, err := s.exprs(syntax)
	for i, arg := range args {
		if t := arg.Type().ID(); err == nil && args[1-i].Type().ID() == arrow.STRING && t != arrow.BINARY && !arrow.IsNested(t) {
			args[i], err = plan.NewCast(arg, arrow.BinaryTypes.String)
		}
	}
	if err != nil {
		return nil, err
	}
	return plan.NewCall(plan.OpConcat, args...)
}

// compareRows compares tuples member by member. For an order, the first members that differ decide.
func (s *scope) compareRows(e *expr) (plan.Expr, error) {
	combine := func(symbol string, args ...*expr) *expr {
		if len(args) == 1 {
			return args[0]
		}
		return &expr{kind: operatorExpr, at: e.at, text: symbol, args: args}
	}
	left := e.args[0].args
	var tests []*expr
	for _, other := range e.args[1:] {
		if other.kind == scalarExpr {
			return nil, errorAt(other.at, "comparing a row with a subquery is not supported; expected in (select …)")
		}
		if len(left) == 0 || len(other.parts()) != len(left) {
			return nil, errorAt(other.start(), "expected a row of %s, as on the left", text.Count(len(left), "value"))
		}
		pairs := func(symbol string) (all []*expr) {
			for i := range left {
				all = append(all, combine(symbol, left[i], other.args[i]))
			}
			return all
		}
		switch e.text {
		case "in":
			tests = append(tests, combine("and", pairs("=")...))
		case "=", "is not distinct from":
			tests = append(tests, combine("and", pairs(e.text)...))
		case "<>":
			tests = pairs(e.text)
		default:
			decides, ties, test := pairs(e.text[:1]), pairs("="), pairs(e.text)[len(left)-1]
			for i := len(left) - 2; i >= 0; i-- {
				test = combine("or", decides[i], combine("and", ties[i], test))
			}
			tests = append(tests, test)
		}
	}
	return s.expr(combine("or", tests...))
}

var builtIns = plan.Functions()

func (s *scope) call(e *expr) (plan.Expr, error) {
	if s.isMeasure(e) {
		return s.measure(e, s.measureName(e.text))
	}
	own, op := s.ownFunction(e.text), plan.Op(e.text)
	switch {
	case own < 0 && s.selection != nil && (e.text == "grouping" || e.text == "grouping_id"):
		return s.selection.grouping(e)
	case own < 0 && s.selection != nil && e.text == "unnest":
		return s.selection.unnest(e)
	case own < 0 && !slices.Contains(builtIns, op):
		if best, ok := text.Closest(e.text, s.catalog.FunctionNames()); ok {
			return nil, errorAt(e.at, "unknown function %s; did you mean %s?", text.Quote(e.text), text.Quote(best))
		}
		return nil, errorAt(e.at, "unknown function %s", text.Quote(e.text))
	case e.distinct:
		return nil, errorAt(e.at, "distinct needs an aggregate, and %s is not one", e.text)
	case e.clauses != nil:
		return nil, errorAt(e.at, "order by, filter and over need an aggregate or a window function, and %s is neither", e.text)
	case own >= 0:
		args, err := s.exprs(e.args)
		if err != nil {
			return nil, err
		}
		return s.catalog.Functions[own].Call(args...)
	}
	call, err := s.apply(op, e.args...)
	if err != nil || op != plan.OpPartitionID || !s.hoistsPartitionID {
		return call, err
	}
	if s.partitionID == nil {
		s.partitionID = plan.NewColumn("", string(op), call.Type())
	}
	return s.mention(s.partitionID, e.name()), nil
}

// ownFunction returns the position of a planner's own function in the catalog, or -1.
func (b *binder) ownFunction(name string) int {
	return slices.IndexFunc(b.catalog.Functions, func(f *plan.Function) bool { return strings.EqualFold(f.Name, name) })
}

// FunctionNames lists, in order, every function that a script can call: scalar, aggregate and window.
func (c Catalog) FunctionNames() []string {
	names := slices.Concat(
		slice.Map(builtIns, func(op plan.Op) string { return string(op) }),
		function.MeasureNames(),
		slice.Map(c.Functions, func(f *plan.Function) string { return f.Name }),
		[]string{"cast"})
	slices.Sort(names)
	return slices.Compact(names)
}

// braces binds a struct, whose keys are names, or a map, whose keys are other expressions.
func (s *scope) braces(e *expr) (plan.Expr, error) {
	if len(e.args) == 0 || e.args[0].kind != nameExpr {
		return s.apply(plan.OpMap, e.args...)
	}
	args := slices.Clone(e.args)
	for i := 0; i < len(args); i += 2 {
		if args[i].kind != nameExpr {
			return nil, errorAt(args[i].start(), "expected a field name, as the struct's first key is one")
		}
		args[i] = keyAsString(args[i])
	}
	return s.apply(plan.OpStruct, args...)
}
