package translate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

func (t *translator) aggregate(a *plan.HashAggregate, r request) query {
	if r.cut && len(r.parts) == 0 {
		return t.empty(a.Columns())
	}
	q := t.together(a.Input(), r).query
	var keys, computed, items []string
	for _, key := range a.Keys() {
		// GROUP BY takes names, since it would read a constant as a position.
		name := t.Key(key.Expr)
		if c, bare := key.Expr.(*plan.Column); !bare || name != t.Column(c) {
			sql := name
			name = t.Fresh("key")
			computed = append(computed, sql+" AS "+name)
		}
		keys, items = append(keys, name), append(items, named(name, t.Column(key.Column)))
	}
	q = q.adding(computed...)

	measures, firsts := a.Measures(), make([]string, len(a.Measures()))
	if distinct := slices.DeleteFunc(slices.Clone(measures), func(m plan.Measure) bool { return !m.Distinct }); r.cut && len(distinct) > 1 {
		// Spark would copy the rows for each, and then forget that they are in one task.
		q, firsts = t.markFirsts(q, measures, keys, nil)
	}
	for i, m := range measures {
		items = append(items, t.Measure(m, a.Phase(), firsts[i], "")+" AS "+t.Column(m.Column))
	}
	if len(items) == 0 {
		items = []string{"count(*) AS present"}
	}
	q = q.selecting(items...)
	q.tail = clause("GROUP BY", keys)
	return q
}

// markFirsts adds, for each distinct measure, a column that is true on the first row of a group with each value.
func (t *translator) markFirsts(q query, measures []plan.Measure, group, order []string) (query, []string) {
	var items []string
	firsts := make([]string, len(measures))
	for i, m := range measures {
		if m.Distinct {
			firsts[i] = t.Fresh("first")
			over := words(clause("PARTITION BY", append(slices.Clip(group), t.Key(m.Args[0]))), clause("ORDER BY", append(slices.Clip(order), "0")))
			items = append(items, "row_number() OVER ("+over+") = 1 AS "+firsts[i])
		}
	}
	return q.adding(items...), firsts
}
