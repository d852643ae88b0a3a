package translate

import (
	"fmt"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// rowWise writes the input of a filter or projection, and then its expressions, which may ask for the partition id.
func (t *translator) rowWise(input plan.Node, r request, exprs ...plan.Expr) (relation, []string) {
	below := r
	below.id = r.id || slices.ContainsFunc(exprs, plan.IsVolatile)
	rel := t.emit(input, below)
	t.PartitionID = rel.id
	texts := slice.Map(exprs, t.Expr)
	if !r.id {
		rel.id = ""
	}
	return rel, texts
}

func (t *translator) filter(f *plan.Filter, r request) relation {
	r.limit = 0
	rel, condition := t.rowWise(f.Input(), r, f.Condition())
	rel.query = rel.filtered(condition[0])
	return rel
}

func (t *translator) project(p *plan.Project, r request) relation {
	rel, items := t.rowWise(p.Input(), r, p.Exprs()...)
	for i, c := range p.Columns() {
		items[i] = named(items[i], t.Column(c))
	}
	rel.query = rel.selecting(append(items, rel.hidden()...)...)
	return rel
}

func (t *translator) unnest(u *plan.Unnest, r request) relation {
	r.limit = 0
	rel, position := t.emit(u.Input(), r), t.Fresh("position")
	rel.query = rel.adding(fmt.Sprintf("posexplode(%s) AS (%s, %s)", t.Expr(u.List()), position, t.Column(u.Element())))
	if u.Position() != nil {
		rel.query = rel.adding(position + " + 1L AS " + t.Column(u.Position()))
	}
	return rel
}

func named(sql, name string) string {
	if sql == name {
		return name
	}
	return sql + " AS " + name
}

func (t *translator) limit(l *plan.Limit, r request) relation {
	below := r.rows()
	below.order, below.limit = true, l.End()
	if len(r.parts) == 0 && r.cut {
		below.limit = 0
	}
	rel := t.emit(l.Input(), below)
	if r.cut {
		rel.query = rel.inOneTask()
	}
	if l.End() <= math.MaxInt32 && !r.cut {
		rel.query = rel.open()
		rel.tail = words(clause("ORDER BY", rel.orderTerms()), fmt.Sprintf("LIMIT %d", l.Count()))
		if l.Offset() > 0 {
			rel.tail += fmt.Sprintf(" OFFSET %d", l.Offset())
		}
	} else {
		// Spark's LIMIT takes 32 bits, and shuffles.
		rel.query = t.ranked(rel, "", l.Offset(), l.End())
	}
	if !r.order {
		rel.order = nil
	}
	return rel
}

// ranked keeps the rows whose place, among those that share an id, is after from and at most to.
func (t *translator) ranked(rel relation, id string, from, to int64) query {
	place, over := t.Fresh("place"), clause("ORDER BY", append(rel.orderTerms(), "0"))
	if id != "" {
		over = "PARTITION BY " + id + " " + over
	}
	counter := "row_number() OVER (" + over + ")"
	if to > math.MaxInt32 {
		counter = "count(*) OVER (" + over + " ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
	}
	return rel.adding(counter + " AS " + place).filtered(fmt.Sprintf("%s > %d AND %s <= %d", place, from, place, to))
}

// firstOfEach keeps the first rows of each partition.
func (t *translator) firstOfEach(n plan.Node, count int64, r request) relation {
	input := n.Inputs()[0]
	sort, sorts := n.(*plan.PartitionSort)
	if r.limit > 0 && r.limit <= count {
		// The limit above drops at least these rows, and Spark applies that one to each task by itself.
		if sorts {
			r.limit = 0
		}
		return t.emit(input, r)
	}
	below := r
	below.order, below.byPartition, below.limit = !sorts, false, 0
	alone := plan.Partitions(n) == 1
	below.id = r.id || !alone
	if !alone && !t.canNumber(input) {
		t.Refuse("%q over partitions that no key places, other than under a Limit,", n.String())
		return relation{}
	}
	if alone {
		below.limit = count
		if sorts && !coversOrder(input, sort.Keys()) {
			below.limit = 0
		}
	}
	rel := t.emit(input, below)
	ranking := rel
	if sorts {
		ranking.order = append(ranking.order, slice.Map(sort.Keys(), t.orderBy)...)
	}
	switch {
	case r.cut:
		ranking.query = rel.inOneTask()
		rel.query = t.ranked(ranking, rel.id, 0, count)
	case alone && count <= math.MaxInt32:
		rel.query = rel.open()
		rel.tail = words(clause("ORDER BY", ranking.orderTerms()), fmt.Sprintf("LIMIT %d", count))
	default:
		rel.query = t.ranked(ranking, rel.id, 0, count)
	}
	if !r.id {
		rel.id = ""
	}
	if !r.order {
		rel.order = nil
	}
	return rel
}

// coversOrder reports whether a top-k by keys directly gathers the same top-k of each partition.
func coversOrder(input plan.Node, keys []plan.SortKey) bool {
	e, ok := input.(*plan.Exchange)
	if !ok {
		return false
	}
	inner, ok := e.Input().(*plan.PartitionSort)
	return ok && len(inner.Keys()) == len(keys) && leads(keys, inner.Keys())
}

func (t *translator) union(u *plan.Union, r request) query {
	var pieces []query
	first := 0
	for _, input := range u.Inputs() {
		below := r
		if r.cut && !u.Interleaved() {
			below.parts = nil
			for _, p := range r.parts {
				if p >= first && p < first+plan.Partitions(input) {
					below.parts = append(below.parts, p-first)
				}
			}
			if first += plan.Partitions(input); len(below.parts) == 0 {
				continue
			}
		}
		items := t.Columns(input.Columns())
		for i, c := range u.Columns() {
			items[i] = named(items[i], t.Column(c))
		}
		pieces = append(pieces, t.emit(input, below).selecting(items...))
	}
	if len(pieces) == 0 {
		return t.empty(u.Columns())
	}
	return unionAll(pieces)
}
