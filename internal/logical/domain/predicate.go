package domain

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Predicate is a condition with its nots pushed down: an "and" or an "or" of parts, or else a test of one subject.
type Predicate struct {
	Parts []Predicate
	Or    bool

	// Subject has one of Values in every row that passes the test. It has no cast that keeps values around it.
	Subject plan.Expr
	Values  Set
	// Loose is set when rows with one of the values may still fail, as with like 'a%z'.
	Loose bool
}

// Parse analyzes a condition. What it cannot look into, such as a < b, becomes a subject with the value true.
func Parse(condition plan.Expr) Predicate { return parse(condition, true) }

var onlyFalse, onlyTrue = Between(layout.Bool(false), layout.Bool(false)), Between(layout.Bool(true), layout.Bool(true))

// parse describes the rows for which a condition has the given value, and so is not null.
func parse(condition plan.Expr, is bool) Predicate {
	whole := Predicate{Subject: condition, Values: onlyFalse}
	if is {
		whole.Values = onlyTrue
	}
	c, ok := condition.(*plan.Call)
	if !ok || len(c.Args()) == 0 {
		return whole
	}
	op, subject, others := scalar.Oriented(c)
	switch op {
	case plan.OpNot:
		return parse(subject, !is)
	case plan.OpAnd, plan.OpOr:
		p := Predicate{Parts: make([]Predicate, 0, len(c.Args())), Or: is == (op == plan.OpOr)}
		for _, arg := range c.Args() {
			p.Parts = append(p.Parts, parse(arg, is))
		}
		return p
	}
	constants := make([]layout.Value, 0, 2)
	for _, other := range others {
		l, ok := other.(*plan.Literal)
		if !ok {
			return whole
		}
		constants = append(constants, l.Value())
	}
	p := Predicate{Subject: scalar.Uncast(subject)}
	switch {
	case op == plan.OpIsNull, op == plan.OpNotDistinct && constants[0].IsNull():
		if p.Values = NotNull; is {
			p.Values = Set{Null: true}
		}
	case scalar.Compares(op) && is:
		p.Values = compared(op, constants)
	case scalar.Compares(op):
		if !slices.ContainsFunc(constants, layout.Value.IsNull) { // k in (1, null) is never false
			p.Values = compared(op, constants).Others()
			p.Values.Null = op == plan.OpNotDistinct
		}
	case is && (op == plan.OpStartsWith || op == plan.OpLike):
		p.Values, p.Loose = prefixed(op, constants)
	default:
		return whole
	}
	return p
}

// compared returns the values for which a comparison with constants is true.
func compared(op plan.Op, constants []layout.Value) Set {
	pieces := make([]Interval, 0, len(constants))
	for _, v := range constants {
		switch at := (Edge{v, op == plan.OpLess || op == plan.OpGreater || op == plan.OpNotEqual}); {
		case v.IsNull():
		case op == plan.OpLess || op == plan.OpLessEqual:
			pieces = append(pieces, Interval{High: at})
		case op == plan.OpGreater || op == plan.OpGreaterEqual:
			pieces = append(pieces, Interval{Low: at})
		case op == plan.OpNotEqual:
			return Set{Intervals: []Interval{{High: at}, {Low: at}}}
		default:
			pieces = append(pieces, Interval{at, at})
		}
	}
	return Set{Intervals: merged(pieces)}
}

// prefixed encloses the strings that start with a prefix, or with the part of a pattern before any wildcard or escape.
func prefixed(op plan.Op, constants []layout.Value) (_ Set, loose bool) {
	prefix, rest := constants[0].Text(), "%"
	if op == plan.OpLike {
		special := "%_"
		if len(constants) > 1 {
			special += constants[1].Text()
		}
		end := strings.IndexAny(prefix, special)
		if end < 0 {
			return compared(plan.OpEqual, constants[:1]), false
		}
		prefix, rest = prefix[:end], prefix[end:]
	}
	if prefix == "" {
		return NotNull, rest != "%"
	}
	low := layout.String(prefix)
	return Set{Intervals: []Interval{{Edge{Value: low}, Edge{AfterPrefix(low), true}}}}, rest != "%"
}

// Of returns a set that holds the key's value in every row that passes. Several keys must be equal in those rows.
func (p Predicate) Of(keys ...plan.Expr) Set {
	if p.Parts == nil {
		if plan.IsVolatile(p.Subject) || !slices.ContainsFunc(keys, func(key plan.Expr) bool { return plan.Equal(p.Subject, scalar.Uncast(key)) }) {
			return Any
		}
		return p.Values
	}
	sets := make([]Set, 0, 4)
	for _, part := range p.Parts {
		if set := part.Of(keys...); !set.Null || !set.IsUnbounded() {
			sets = append(sets, set)
		} else if p.Or {
			return Any
		}
	}
	switch {
	case p.Or:
		return Union(sets...)
	case len(sets) == 0:
		return Any
	}
	return intersection(sets)
}

// Possible reports whether a row may pass, given a set that holds the values of each subject.
func (p Predicate) Possible(known func(subject plan.Expr) Set) bool {
	if p.Parts == nil {
		return !p.Values.Intersect(known(p.Subject)).IsEmpty()
	}
	return p.Or == slices.ContainsFunc(p.Parts, func(part Predicate) bool { return part.Possible(known) == p.Or })
}

// Conditions returns conjuncts that every value of s passes, as tests of a key. Null passes none of them.
// What the key's type cannot state is left out.
func (s Set) Conditions(key plan.Expr) []plan.Expr {
	if s.IsUnbounded() || len(s.Intervals) == 0 {
		return nil
	}
	var all []plan.Expr
	add := func(negated bool, op plan.Op, values ...layout.Value) {
		if len(values) == 0 {
			return
		}
		args := append(make([]plan.Expr, 0, 2), key)
		for _, v := range values {
			l, err := plan.NewLiteral(v, key.Type())
			if err != nil || v.IsNull() {
				return
			}
			args = append(args, l)
		}
		test, err := plan.NewCall(op, args...)
		if negated && err == nil {
			test, err = plan.NewCall(plan.OpNot, test)
		}
		if err == nil {
			all = append(all, test)
		}
	}
	s.Null = false
	if values, listed := s.Values(); listed {
		add(false, plan.OpIn, values...)
		return all
	}
	first, last := s.Intervals[0].Low, s.Intervals[len(s.Intervals)-1].High
	add(false, map[bool]plan.Op{false: plan.OpGreaterEqual, true: plan.OpGreater}[first.Open], first.Value)
	add(false, map[bool]plan.Op{false: plan.OpLessEqual, true: plan.OpLess}[last.Open], last.Value)
	if holes, listed := s.Others().Intersect(Set{Intervals: []Interval{{first, last}}}).Values(); listed {
		add(true, plan.OpIn, holes...)
		return all
	}
	var branches []plan.Expr
	for _, i := range s.Intervals {
		branch, _ := plan.And(Set{Intervals: []Interval{i}}.Conditions(key)...) // comparisons are conditions
		branches = append(branches, branch)
	}
	if either, err := plan.NewCall(plan.OpOr, branches...); err == nil {
		return []plan.Expr{either}
	}
	return all
}
