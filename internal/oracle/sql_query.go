package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// Subqueries are gone before there is a plan to interpret, so they are drawn as SQL. Each piece of a query is its
// text and a function that gives its value, as the standard defines it: a subquery runs afresh for every row around it.

// A variable is a column of a from clause, and holds its value in the row being looked at.
type variable struct {
	text  string
	value value
}

func assign(variables []*variable, r row) {
	for i, v := range variables {
		v.value = r[i]
	}
}

// A query gives its rows for the present values of the variables around it.
type query struct {
	text string
	rows func() []row
}

// A source is a from clause.
type source struct {
	query
	variables []*variable
}

// sqlGenerator draws queries over integers.
type sqlGenerator struct {
	*generator
	aliases, steps int
}

// NewSQLTrial draws the trial of a SQL query that a seed stands for. Its error says that the query was refused.
func NewSQLTrial(seed uint64) (*Trial, error) {
	g := &sqlGenerator{generator: newGenerator(seed, numberTypes[:4])}
	var q query
	var rows []row
	for attempt(func() {
		g.steps, g.scans, g.aliases = 0, 0, 0
		q = g.query(scope{depth: 1 + g.IntN(3)}, 1+g.IntN(3))
		rows = q.rows()
		rejectIf(len(rows) > 4*mostRows || len(rows) == 0 && g.chance(0.9), errUnfit)
	}) != nil {
		continue
	}
	node, err := dsl.ParseSQL(q.text, dsl.Catalog{Tables: mapped(g.tables, func(t *table) *plan.Table { return t.Table })})
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, q.text)
	}
	t := g.trial(&relation{node: node, rows: mapped(rows, unplaced)})
	t.sql = q.text
	return t, nil
}

// each visits the rows of a source, and gives up on a query that would take long.
func (g *sqlGenerator) each(s source, visit func(row)) {
	const mostSteps = 30_000
	for _, r := range s.rows() {
		g.steps++
		rejectIf(g.steps > mostSteps, errUnfit)
		assign(s.variables, r)
		visit(r)
	}
}

func (g *sqlGenerator) aliased(q query, columns ...string) source {
	g.aliases++
	alias := fmt.Sprintf("q%d", g.aliases)
	q.text += " as " + alias
	return source{q, mapped(columns, func(name string) *variable { return &variable{text: alias + "." + name} })}
}

// table's last variable, id, is unique.
func (g *sqlGenerator) table() source {
	const mostScans = 6
	rejectIf(g.scans == mostScans, errUnfit)
	scan := g.scan()
	rows := mapped(scan.rows, func(at placedRow) row { return at.row[:3] })
	return g.aliased(query{scan.node.(*plan.Scan).Table().Name(), func() []row { return rows }}, "k", "k2", "id")
}

func (g *sqlGenerator) derived(around scope) source {
	q := g.query(around.inside(), 2)
	q.text = "(" + q.text + ")"
	return g.aliased(q, "c0", "c1")
}

func (g *sqlGenerator) from(around scope) source {
	item := func() source {
		if around.depth > 0 && g.chance(0.2) {
			return g.derived(around)
		}
		return g.table()
	}
	left := item()
	if g.chance(0.75) {
		return left
	}
	kind, right := pick(g.generator, "inner", "inner", "left", "left", "right", "full"), source{}
	if around.depth > 0 && (kind == "inner" || kind == "left") && g.chance(0.4) {
		right = g.derived(around.with(left.variables))
		right.text = "lateral " + right.text
	} else {
		right = item()
	}
	both := slices.Concat(left.variables, right.variables)
	on := g.comparison("=", g.variableOf(left.variables), g.variableOf(right.variables))
	if g.chance(0.3) {
		in := around.with(both)
		if in.nested = true; kind == "full" {
			in.depth = 0
		}
		on = connected(pick(g.generator, "and", "and", "or"), on, g.truth(in))
	}
	text := fmt.Sprintf("%s %s join %s on %s", left.text, kind, right.text, on.text)
	return source{query{text, func() []row { return g.joinRows(kind, left, right, on) }}, both}
}

func (g *sqlGenerator) joinRows(kind string, left, right source, on term) (rows []row) {
	matchedRight := map[string]bool{}
	g.each(left, func(l row) {
		before := len(rows)
		g.each(right, func(r row) {
			if on.value().isTrue() {
				rows, matchedRight[r.key()] = append(rows, slices.Concat(l, r)), true
			}
		})
		if len(rows) == before && (kind == "left" || kind == "full") {
			rows = append(rows, slices.Concat(l, make(row, len(right.variables))))
		}
	})
	if kind == "right" || kind == "full" {
		g.each(right, func(r row) {
			if !matchedRight[r.key()] {
				rows = append(rows, slices.Concat(make(row, len(left.variables)), r))
			}
		})
	}
	return rows
}

func (g *sqlGenerator) where(s source, keyword string, condition term) source {
	return source{query{s.text + " " + keyword + " " + condition.text, func() (rows []row) {
		g.each(s, func(r row) {
			if condition.value().isTrue() {
				rows = append(rows, r)
			}
		})
		return rows
	}}, s.variables}
}

// query's columns are named c0, c1 and so on.
func (g *sqlGenerator) query(around scope, width int) query {
	q := g.selection(around, width)
	if g.chance(0.15) {
		around.nested = true
		q = setOperation(pick(g.generator, "union", "intersect", "except"), g.chance(0.5), q, g.selection(around, width))
	}
	if g.chance(0.15) {
		return g.firstRows(q, width, 1+g.IntN(3))
	}
	return q
}

func (g *sqlGenerator) selection(around scope, width int) query {
	s := g.from(around)
	in := around.with(s.variables)
	var conditions []term
	if len(in.outer) > 0 && g.chance(0.7) {
		op := pick(g.generator, "=", "=", "=", "=", "is not distinct from", "<", "<>")
		conditions = append(conditions, g.comparison(op, g.variableOf(s.variables), g.variableOf(in.outer)))
	}
	if g.chance(0.6) {
		conditions = slices.Insert(conditions, g.IntN(len(conditions)+1), g.truth(in))
	}
	if len(conditions) > 0 {
		s = g.where(s, "where", connected("and", conditions...))
	}
	switch g.IntN(10) {
	case 0, 1, 2:
		s, in = g.grouped(s, in)
		if g.chance(0.3) {
			s = g.where(s, "having", g.truth(in))
		}
	case 3:
		s, in = g.windowed(s, in)
	}
	items := mapped(make([]int, width), func(int) term { return g.number(in) })
	var list []string
	for i, item := range items {
		list = append(list, fmt.Sprintf("%s as c%d", item.text, i))
	}
	distinct := pick(g.generator, "", "", "", "", "distinct ")
	return query{"select " + distinct + strings.Join(list, ", ") + " from " + s.text, func() (rows []row) {
		g.each(s, func(row) { rows = append(rows, valuesOf(items)) })
		if distinct != "" {
			return withoutDuplicates(rows)
		}
		return rows
	}}
}

// firstRows orders by every column, so that rows which tie are the same.
func (g *sqlGenerator) firstRows(q query, width, count int) query {
	var keys []string
	var ordering layout.Ordering
	for i := range width {
		order := g.order()
		keys = append(keys, fmt.Sprintf("%d %s nulls %s", i+1, map[bool]string{false: "asc", true: "desc"}[order.Descending], map[bool]string{false: "last", true: "first"}[order.NullsFirst]))
		ordering = append(ordering, order)
	}
	offset := pick(g.generator, 0, 0, 1)
	return query{fmt.Sprintf("(%s) order by %s limit %d offset %d", q.text, strings.Join(keys, ", "), count, offset), func() []row {
		rows := slices.SortedFunc(slices.Values(q.rows()), func(a, b row) int { return compareKeys(a, b, ordering) })
		return rows[min(offset, len(rows)):min(offset+count, len(rows))]
	}}
}

func withoutDuplicates(rows []row) []row {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		repeated := seen[r.key()]
		seen[r.key()] = true
		return repeated
	})
}

func setOperation(op string, all bool, left, right query) query {
	return query{fmt.Sprintf("(%s) %s%s (%s)", left.text, op, map[bool]string{true: " all"}[all], right.text), func() []row {
		rows, others := slices.Clone(left.rows()), right.rows()
		if op == "union" {
			rows = append(rows, others...)
		}
		if !all {
			rows = withoutDuplicates(rows)
		}
		unused := map[string]int{}
		for _, r := range others {
			unused[r.key()]++
		}
		return slices.DeleteFunc(rows, func(r row) bool {
			unused[r.key()]--
			return op != "union" && (unused[r.key()] >= 0) == (op == "except")
		})
	}}
}
