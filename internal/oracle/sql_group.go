package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/layout"
)

// An aggregation is an aggregate's text, the argument that it reads from each row, and what it makes of those that are not null.
type aggregation struct {
	text     string
	argument func() value
	of       func(known []value) value
}

// aggregation always reads a column of its own query. One of outer columns alone would belong to the outer query.
func (g *sqlGenerator) aggregation(in scope) aggregation {
	argument := g.variableOf(in.own)
	if in.nested = true; g.chance(0.25) {
		argument = firstKnown(argument, g.number(in))
	}
	count := func(known []value) value { return integer(int64(len(known))) }
	first := func(known []value) value { return append(known, value{})[0] }
	a := aggregation{argument: argument.value}
	switch g.IntN(6) {
	case 0:
		a = aggregation{"count(*)", constant(1).value, count}
	case 1:
		a.text, a.of = "count("+argument.text+")", count
	case 2:
		a.text, a.of = "count(distinct "+argument.text+")", func(known []value) value {
			return count(slices.CompactFunc(known, func(a, b value) bool { return compare(a, b) == 0 }))
		}
	case 3:
		a.text, a.of = "min("+argument.text+")", first
	case 4:
		a.text, a.of = "max("+argument.text+")", func(known []value) value { return first(known[max(len(known)-1, 0):]) }
	default:
		small := remainder(argument)
		a = aggregation{"sum(" + small.text + ")", small.value, func(known []value) value {
			if len(known) == 0 {
				return value{}
			}
			return total(known, false, int64Type)
		}}
	}
	if g.chance(0.15) {
		condition, unfiltered := g.comparison(pick(g.generator, comparisons...), g.variableOf(in.own), constant(1)), a.argument
		a.text, a.argument = a.text+" filter (where "+condition.text+")", func() value {
			if v := unfiltered(); condition.value().isTrue() {
				return v
			}
			return value{}
		}
	}
	return a
}

func (a aggregation) over(arguments []value) value {
	return a.of(slices.SortedFunc(slices.Values(slices.DeleteFunc(arguments, value.isNull)), compare))
}

func (g *sqlGenerator) grouped(s source, in scope) (source, scope) {
	keys := mapped(g.Perm(len(in.own))[:2], func(i int) *variable { return in.own[i] })
	a, b := keys[0].text, keys[1].text
	switch g.IntN(8) {
	case 0, 1:
		return g.groupedBy(s, in, nil, [][]int{nil}, "")
	case 2, 3:
		return g.groupedBy(s, in, keys[:1], [][]int{{0}}, a)
	case 4:
		return g.groupedBy(s, in, keys, [][]int{{0, 1}}, a+", "+b)
	case 5:
		return g.groupedBy(s, in, keys, [][]int{{0, 1}, {0}, nil}, "rollup("+a+", "+b+")")
	case 6:
		return g.groupedBy(s, in, keys, [][]int{{0, 1}, {0}, {1}, nil}, "cube("+a+", "+b+")")
	}
	return g.groupedBy(s, in, keys, [][]int{{0}, {1}, {0}}, fmt.Sprintf("grouping sets ((%s), (%s), (%[1]s))", a, b))
}

// groupedBy gives rows of the keys, two aggregates, and the grouping() of the keys if there are any.
func (g *sqlGenerator) groupedBy(s source, in scope, keys []*variable, sets [][]int, clause string) (source, scope) {
	aggregations := []aggregation{g.aggregation(in), g.aggregation(in)}
	in.own, in.computed = keys, mapped(aggregations, func(a aggregation) *variable { return &variable{text: a.text} })
	keyTerms, text := mapped(keys, (*variable).term), s.text+" group by ()"
	if len(keys) > 0 {
		text = s.text + " group by " + clause
		in.computed = append(in.computed, &variable{text: "grouping(" + textOf(keyTerms, ", ") + ")"})
	}
	rows := func() (rows []row) {
		var inputs []row
		g.each(s, func(row) {
			inputs = append(inputs, append(valuesOf(keyTerms), aggregations[0].argument(), aggregations[1].argument()))
		})
		for _, set := range sets {
			var absent int64
			keyOf := func(input row) row {
				key := make(row, len(keys))
				for _, k := range set {
					key[k] = input[k]
				}
				return key
			}
			for k := range keys {
				if absent *= 2; !slices.Contains(set, k) {
					absent++
				}
			}
			groups := withoutDuplicates(mapped(inputs, keyOf))
			if len(set) == 0 {
				groups = []row{keyOf(nil)}
			}
			for _, group := range groups {
				members := slices.DeleteFunc(slices.Clone(inputs), func(input row) bool { return !identical(keyOf(input), group) })
				for i, a := range aggregations {
					group = append(group, a.over(mapped(members, func(input row) value { return input[len(keys)+i] })))
				}
				rows = append(rows, append(group, integer(absent)))
			}
		}
		return rows
	}
	return source{query{text, rows}, slices.Concat(keys, in.computed)}, in
}

// windowed appends an aggregate over the rows up to the current one, or their rank.
func (g *sqlGenerator) windowed(s source, in scope) (source, scope) {
	a, partition, order := g.aggregation(in), g.variableOf(slices.Concat(in.own, in.outer)), g.variableOf(in.own)
	ranks := g.chance(0.3)
	if ranks {
		a = aggregation{"rank()", constant(1).value, func(before []value) value { return integer(int64(len(before) + 1)) }}
	}
	in.computed = []*variable{{text: strings.Join([]string{a.text, "over (partition by", partition.text, "order by", order.text + ")"}, " ")}}
	rows := func() (rows []row) {
		var inputs []row
		g.each(s, func(r row) {
			rows, inputs = append(rows, r), append(inputs, row{partition.value(), order.value(), a.argument()})
		})
		for i, current := range inputs {
			frame := slices.DeleteFunc(slices.Clone(inputs), func(other row) bool {
				side := compareKeys(other[1:], current[1:], layout.Ordering{{}})
				return compare(other[0], current[0]) != 0 || side > 0 || ranks && side == 0
			})
			rows[i] = append(slices.Clip(rows[i]), a.over(mapped(frame, func(r row) value { return r[2] })))
		}
		return rows
	}
	return source{query{s.text, rows}, slices.Concat(s.variables, in.computed)}, in
}
