package oracle

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// A term is an integer or a condition. Only a case leaves a part of itself unevaluated.
type term struct {
	text  string
	value func() value
}

func valuesOf(terms []term) row { return mapped(terms, func(t term) value { return t.value() }) }

func textOf(terms []term, separator string) string {
	return strings.Join(mapped(terms, func(t term) string { return t.text }), separator)
}

// A scope is what a term may read.
type scope struct {
	own, outer []*variable
	// computed holds aggregates and window functions, which a subquery does not see.
	computed []*variable
	depth    int // how many more subqueries may nest
	// nested says that a plan may evaluate this place for more rows than the standard does.
	nested bool
}

func (s scope) inside() scope {
	return scope{outer: slices.Concat(s.outer, s.own), depth: s.depth - 1, nested: true}
}

func (s scope) with(own []*variable) scope {
	s.own = own
	return s
}

func (v *variable) term() term { return term{v.text, func() value { return v.value }} }

// variableOf leans to k, by which tables are laid out.
func (g *sqlGenerator) variableOf(variables []*variable) term {
	v := pick(g.generator, variables...)
	if other := pick(g.generator, variables...); strings.HasSuffix(other.text, ".k") {
		v = other
	}
	return v.term()
}

func constant(n int) term { return term{fmt.Sprint(n), func() value { return integer(int64(n)) }} }

func remainder(t term) term {
	return term{"(" + t.text + " % 3)", func() value {
		if v := t.value(); !v.isNull() {
			return exact(big.NewRat(v.exact.Num().Int64()%3, 1))
		}
		return value{}
	}}
}

func firstKnown(terms ...term) term {
	return term{"coalesce(" + textOf(terms, ", ") + ")", func() value {
		return append(slices.DeleteFunc(valuesOf(terms), value.isNull), value{})[0]
	}}
}

func (g *sqlGenerator) number(s scope) term {
	switch choice := g.IntN(24); {
	case choice < 4 && s.depth > 0:
		return g.scalarSubquery(s)
	case choice == 4:
		return remainder(g.number(s))
	case choice == 5:
		return firstKnown(g.number(s), g.number(s))
	case choice == 6 || choice == 7 && s.depth > 0:
		test, yes, no := g.truth(s), g.number(s), g.number(s)
		return term{fmt.Sprintf("case when %s then %s else %s end", test.text, yes.text, no.text), func() value {
			if test.value().isTrue() {
				return yes.value()
			}
			return no.value()
		}}
	case choice == 8:
		return constant(g.IntN(4))
	case choice < 12 && len(s.outer) > 0:
		return g.variableOf(s.outer)
	case choice < 19 && len(s.computed) > 0 || len(s.own) == 0:
		return g.variableOf(s.computed)
	}
	return g.variableOf(s.own)
}

// scalarSubquery draws one that could have two rows only where a plan must run it for just the rows that the standard does.
func (g *sqlGenerator) scalarSubquery(s scope) term {
	var q query
	switch in, choice := s.inside(), g.IntN(6); {
	case choice == 0:
		q = g.firstRows(g.selection(in, 1), 1, 1)
	case choice == 1:
		t := g.table()
		t = g.where(t, "where", g.comparison("=", t.variables[2].term(), g.variableOf(in.outer)))
		q = g.single(t, g.number(in.with(t.variables)))
	case choice < 4 && !s.nested:
		q = g.query(in, 1)
	default:
		from := g.from(in)
		if in = in.with(from.variables); len(in.outer) > 0 && g.chance(0.8) {
			from = g.where(from, "where", g.comparison(pick(g.generator, "=", "=", "<"), g.variableOf(in.own), g.variableOf(in.outer)))
		}
		from, in = g.groupedBy(from, in, nil, [][]int{nil}, "")
		q = g.single(from, g.number(in))
	}
	return term{"(" + q.text + ")", func() value {
		rows := q.rows()
		rejectIf(len(rows) > 1, errFails)
		return append(rows, row{{}})[0][0]
	}}
}

func (g *sqlGenerator) single(s source, item term) query {
	return query{"select " + item.text + " from " + s.text, func() (rows []row) {
		g.each(s, func(row) { rows = append(rows, row{item.value()}) })
		return rows
	}}
}

var comparisons = []string{"=", "=", "<>", "<", "<=", ">", ">="}

func compared(op string, a, b value) value {
	c := compare(a, b)
	switch {
	case op == "is not distinct from":
		return boolean(c == 0)
	case a.isNull() || b.isNull():
		return value{}
	}
	return boolean(strings.Contains(op, string("<=>"[c+1])))
}

func (g *sqlGenerator) comparison(op string, a, b term) term {
	if g.chance(0.5) {
		a, b = b, a
	}
	return term{"(" + a.text + " " + op + " " + b.text + ")", func() value { return compared(op, a.value(), b.value()) }}
}

// decided is an or of the values if decisive is true, and otherwise an and.
func decided(decisive bool, values []value) value {
	switch {
	case slices.ContainsFunc(values, func(v value) bool { return !v.isNull() && v.isTrue() == decisive }):
		return boolean(decisive)
	case slices.ContainsFunc(values, value.isNull):
		return value{}
	}
	return boolean(!decisive)
}

func connected(op string, terms ...term) term {
	return term{"(" + textOf(terms, " "+op+" ") + ")", func() value { return decided(op == "or", valuesOf(terms)) }}
}

func negated(text string, t term) term {
	return term{text, func() value {
		if v := t.value(); !v.isNull() {
			return boolean(!v.isTrue())
		}
		return value{}
	}}
}

func (g *sqlGenerator) truth(s scope) term {
	switch choice := g.IntN(16); {
	case choice < 8 && s.depth > 0:
		return g.subqueryTest(s)
	case choice == 8:
		t := g.truth(s)
		return negated("(not "+t.text+")", t)
	case choice == 9 || choice == 10:
		return connected(pick(g.generator, "and", "or"), g.truth(s), g.truth(s))
	case choice == 11 || choice == 12 && s.depth > 0:
		t := pick(g.generator, g.number, g.truth)(s)
		return term{"(" + t.text + " is null)", func() value { return boolean(t.value().isNull()) }}
	}
	return g.comparison(pick(g.generator, comparisons...), g.number(s), g.number(s))
}

func (g *sqlGenerator) subqueryTest(s scope) term {
	operands := mapped(make([]int, pick(g.generator, 1, 1, 1, 2)), func(int) term { return g.number(s) })
	q := g.query(s.inside(), len(operands))
	quantified := func(op, quantifier string) func() value {
		return func() value {
			left := valuesOf(operands)
			return decided(quantifier == "any", mapped(q.rows(), func(r row) value {
				for i := range left {
					r = slices.Replace(slices.Clone(r), i, i+1, compared(op, left[i], r[i]))
				}
				return decided(false, r)
			}))
		}
	}
	tuple := "(" + textOf(operands, ", ") + ")"
	in := term{"(" + tuple + " in (" + q.text + "))", quantified("=", "any")}
	exists := term{"exists (" + q.text + ")", func() value { return boolean(len(q.rows()) > 0) }}
	switch choice := g.IntN(6); {
	case choice == 0:
		return exists
	case choice == 1:
		return negated("(not "+exists.text+")", exists)
	case choice == 2:
		return negated("("+tuple+" not in ("+q.text+"))", in)
	case choice == 3 || len(operands) > 1:
		return in
	}
	op, quantifier := pick(g.generator, comparisons...), pick(g.generator, "any", "all")
	return term{fmt.Sprintf("(%s %s %s (%s))", tuple, op, quantifier, q.text), quantified(op, quantifier)}
}
