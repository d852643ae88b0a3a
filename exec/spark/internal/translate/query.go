package translate

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// query is one SELECT. Its methods add to it where SQL's order of evaluation allows, and otherwise nest it.
type query struct {
	hint  string
	items []string // nil for *
	from  string
	where []string
	tail  string // GROUP BY, ORDER BY, LIMIT and the like
}

func (q query) String() string {
	text := "SELECT "
	if q.hint != "" {
		text += "/*+ " + q.hint + " */ "
	}
	if q.items == nil {
		text += "*"
	}
	text += strings.Join(q.items, ", ")
	if q.from != "" {
		text += " FROM " + q.from
	}
	if len(q.where) > 0 {
		text += "\nWHERE " + strings.Join(q.where, " AND ")
	}
	if q.tail != "" {
		text += "\n" + q.tail
	}
	return text
}

// parenthesized indents by lines, which is safe because no quoted text holds a line break.
func parenthesized(text string) string {
	if !strings.Contains(text, "\n") && len(text) < 100 {
		return "(" + text + ")"
	}
	return "(\n  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n)"
}

func (q query) nested() query { return query{from: parenthesized(q.String())} }

// open returns q with a free select list and nothing after its WHERE.
func (q query) open() query {
	if q.items != nil || q.tail != "" {
		return q.nested()
	}
	return q
}

// selecting takes a placeholder for no columns, as SQL has no empty select list.
func (q query) selecting(items ...string) query {
	q = q.open()
	if q.items = items; len(items) == 0 {
		q.items = []string{"true AS present"}
	}
	return q
}

func (q query) adding(items ...string) query {
	if len(items) == 0 {
		return q
	}
	return q.selecting(append([]string{"*"}, items...)...)
}

func (q query) filtered(condition string) query {
	q = q.open()
	q.where = append(slices.Clip(q.where), condition)
	return q
}

// hinted applies a hint to q's result.
func (q query) hinted(hint string) query {
	if q.hint != "" || q.tail != "" {
		q = q.nested()
	}
	q.hint = hint
	return q
}

// inOneTask tells Spark that all the rows are together, which satisfies any join, aggregate or window.
func (q query) inOneTask() query { return q.hinted("COALESCE(1)").nested() }

func unionAll(parts []query) query {
	if len(parts) == 1 {
		return parts[0]
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.String(); part.tail != "" {
			texts[i] = parenthesized(texts[i])
		}
	}
	return query{from: parenthesized(strings.Join(texts, "\nUNION ALL\n"))}
}

// relation is a query that has a node's columns, and the further ones that a request asked for.
type relation struct {
	query
	order []orderColumn
	id    string // the column of partition ids
}

type orderColumn struct{ name, direction string }

// hidden lists the columns that a projection must keep beside its own.
func (r relation) hidden() []string {
	names := slice.Map(r.order, func(o orderColumn) string { return o.name })
	if r.id != "" {
		names = append(names, r.id)
	}
	return names
}

func (r relation) orderTerms() []string {
	return slice.Map(r.order, func(o orderColumn) string { return o.name + o.direction })
}

// clause is empty when there are no terms.
func clause(keyword string, terms []string) string {
	if len(terms) == 0 {
		return ""
	}
	return keyword + " " + strings.Join(terms, ", ")
}

func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}
