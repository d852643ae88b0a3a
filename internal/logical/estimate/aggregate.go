package estimate

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// rowsPerGroup is taken for keys of which nothing is known.
const rowsPerGroup = 10

// fewKeys is how many keys a list has room for on the stack.
const fewKeys = 16

// Groups returns the number of distinct values that expressions have together, null among them.
func (r *Relation) Groups(keys []plan.Expr) float64 {
	all, known := make([]*Column, 0, fewKeys), make([]*Column, 0, fewKeys)
	for _, key := range keys {
		c := r.Column(key)
		if all = append(all, c); c.Known() {
			known = append(known, c)
		}
	}
	groups := r.combinations(all)
	if len(known) < len(all) {
		groups = min(groups, max(r.combinations(known), r.Rows/rowsPerGroup))
	}
	return groups
}

// combinations takes columns to be independent, except that those of one table have no more combinations than it has rows.
// Nor have the keys of an earlier grouping more than it had groups.
func (r *Relation) combinations(columns []*Column) float64 {
	count := r.combinationsBy(columns, false)
	if from := commonOrigin(columns, true); from.source != nil && from.source.table == nil {
		count = min(count, r.combinationsBy(columns, true))
	}
	return count
}

func (r *Relation) combinationsBy(columns []*Column, groupings bool) float64 {
	possible, largest, factors := 1.0, 1.0, 0
	for columns = append(make([]*Column, 0, fewKeys), columns...); len(columns) > 0; factors++ {
		from := commonOrigin(columns, groupings)
		together, most := 1.0, 1.0
		positions, rest := make([]int, 0, fewKeys), columns[:0]
		for i, c := range columns {
			o, ok := c.originIn(from.source)
			if i > 0 && from.source == nil || !ok && from.source != nil {
				rest = append(rest, c)
				continue
			}
			values := c.Distinct
			if c.NullShare > 0 && c.NullShare < 1 {
				values++
			}
			together, most, positions = min(together*values, mostRows), max(most, values), append(positions, o.position)
		}
		if from.source != nil {
			together = max(from.combinations(positions, together, most), most)
		}
		possible, largest, columns = min(possible*together, mostRows), max(largest, together), rest
	}
	if factors > 1 {
		possible = max(occupied(possible, r.Rows), largest)
	}
	return max(min(possible, r.Rows), 1)
}

// combinations counts what some columns of a source have together, from the product and the largest of their own counts.
func (o origin) combinations(positions []int, product, most float64) float64 {
	t := o.source.table
	if t == nil || t.Statistics().Sample == nil || most > 0.9*o.rows {
		return occupied(product, o.rows)
	}
	all := max(t.combinations(positions), 1)
	product = occupied(product, o.rows)
	return min(all*surviving(all, t.rows, o.rows/max(t.rows, 1)), product)
}

// occupied returns how many of the possible values occur among so many random rows.
func occupied(possible, rows float64) float64 { return -possible * math.Expm1(-rows/possible) }

// commonOrigin returns the table, or perhaps the grouping, that the most columns come from, if two do.
func commonOrigin(columns []*Column, groupings bool) (best origin) {
	if len(columns) < 2 {
		return best
	}
	type counted struct {
		source  *source
		columns int
	}
	counts, most := make([]counted, 0, 2*fewKeys), 1
	for _, c := range columns {
		for _, o := range c.origins {
			if o.source.table == nil && !groupings {
				continue
			}
			i := slices.IndexFunc(counts, func(c counted) bool { return c.source == o.source })
			if i < 0 {
				i, counts = len(counts), append(counts, counted{source: o.source})
			}
			if counts[i].columns++; counts[i].columns > most || counts[i].columns == most && o.rows < best.rows {
				best, most = o, counts[i].columns
			}
		}
	}
	return best
}

func (c *Column) originIn(s *source) (origin, bool) {
	if i := slices.IndexFunc(c.origins, func(o origin) bool { return o.source == s }); i >= 0 {
		return c.origins[i], true
	}
	return origin{}, false
}

// PartialGroups returns the rows that aggregating each of so many partitions leaves in all.
func (r *Relation) PartialGroups(keys []plan.Expr, partitions int) float64 {
	if len(keys) == 0 {
		return float64(partitions)
	}
	if r.keepsTogether(keys) {
		return r.Groups(keys)
	}
	return PartialGroups(r.Rows, r.Groups(keys), partitions)
}

// PartialGroups returns the groups of each of so many partitions, added up, when rows are spread over them at random.
func PartialGroups(rows, groups float64, partitions int) float64 {
	n := float64(partitions)
	return min(n*groups*surviving(groups, rows, 1/n), rows)
}

// HottestShare returns the share of the rows that have the most common value of keys, which may be null.
func (r *Relation) HottestShare(keys []plan.Expr) float64 {
	share := 1.0
	for _, key := range keys {
		share = min(share, r.Column(key).hottest())
	}
	if len(keys) > 1 {
		product := 1.0
		for _, key := range keys {
			product *= r.Column(key).hottest()
		}
		share = min(share, max(product, 1/r.Groups(keys)))
	}
	return share
}

// Aggregate returns a row for each group.
func (r *Relation) Aggregate(keys []plan.Projection, measures []plan.Measure) *Relation {
	groups, id := 1.0, r.id
	if len(keys) > 0 {
		groups = min(r.Groups(inspect.Projected(keys)), r.Rows)
	}
	for _, key := range keys {
		id = id.with(formOf(key.Expr))
	}
	from := &source{id: id, rows: groups}
	return newRelation(groups, id, func(c *plan.Column) *Column {
		if i := slices.IndexFunc(keys, func(k plan.Projection) bool { return k.Column == c }); i >= 0 {
			return r.Column(keys[i].Expr).grouped(origin{from, i, max(groups, 1)}, len(keys) == 1)
		}
		if i := slices.IndexFunc(measures, func(m plan.Measure) bool { return m.Column == c }); i >= 0 {
			return r.measure(measures[i], max(groups, 1))
		}
		return nil
	})
}

// grouped returns a column as the key of groups. However many rows a value had, it now has as many as any other.
func (c Column) grouped(o origin, alone bool) *Column {
	if c.origins = append(slices.Clip(c.origins), o); alone {
		c.NullShare = min(c.NullShare, 1/o.rows)
	}
	even := *c.shape
	if even.frequent = nil; len(even.histogram) > 2 && unit(even.min) > 0 {
		even.histogram = []layout.Value{even.min, even.max}
	}
	if alone && even.knowledge == unknown { // the guess has been made, and must not be made again of the groups
		even.knowledge = spanned
	}
	c.shape = &even
	return &c
}

// measure takes the sizes of groups to vary as a Poisson count does, which gives a "having" something to go by.
func (r *Relation) measure(m plan.Measure, groups float64) *Column {
	out, size := unknownColumn(m.Column, groups), max(r.Rows/groups, 1)
	if m.Func == plan.Count {
		if len(m.Args) > 0 {
			size *= 1 - r.Column(m.Args[0]).NullShare
		}
		out.shape.mean, out.shape.deviation = size, math.Sqrt(max(size-1, 0.1))
		return out
	}
	if len(m.Args) == 0 {
		return out
	}
	argument := r.Column(m.Args[0])
	mean, variance, ok := argument.shape.moments()
	switch {
	case m.Func == plan.Min || m.Func == plan.Max:
		out = newColumn(out.id, argument.shape, 0, argument.Width)
		out.extremeOf, out.groupSize = argument.id, size
	case m.Func == plan.Sum && ok:
		out.shape.mean, out.shape.deviation = size*mean, math.Sqrt(size*variance+(size-1)*mean*mean)
	case m.Func == plan.Avg && ok:
		out.shape.mean, out.shape.deviation = mean, math.Sqrt(variance/size)
	}
	return out
}

func (r *Relation) hashAggregate(a *plan.HashAggregate) *Relation {
	if a.Phase() == plan.Final && r.merged != nil && r.mergedKeys == len(a.Keys()) {
		return r.merged.final(a)
	}
	complete := r.Aggregate(a.Keys(), a.Measures())
	if a.Phase() != plan.Partial {
		return complete
	}
	rows := float64(plan.Partitions(a))
	if r.keepsTogether(inspect.Projected(a.Keys())) {
		rows = complete.Rows
	} else if len(a.Keys()) > 0 {
		rows = PartialGroups(r.Rows, max(complete.Rows, 1), plan.Partitions(a))
	}
	partial := newRelation(rows, complete.id, complete.find)
	partial.merged, partial.mergedKeys = complete, len(a.Keys())
	return partial
}

// final returns the groups of a partial aggregate under the names that the final one gives them.
func (r *Relation) final(a *plan.HashAggregate) *Relation {
	projections := slices.Clone(a.Keys())
	for _, m := range a.Measures() {
		if len(m.Args) == 1 {
			projections = append(projections, plan.Projection{Column: m.Column, Expr: m.Args[0]})
		}
	}
	return r.Project(projections).appended(r.Rows, a.Columns())
}

func (r *Relation) window(w *plan.Window) *Relation {
	return newRelation(r.Rows, r.id, func(c *plan.Column) *Column {
		i := slices.IndexFunc(w.Measures(), func(m plan.Measure) bool { return m.Column == c })
		if i < 0 {
			return r.find(c)
		}
		out := unknownColumn(c, r.Rows)
		if f := w.Measures()[i].Func; f == plan.RowNumber || f == plan.Rank || f == plan.DenseRank {
			size := math.Ceil(min(max(r.Rows/r.Groups(w.PartitionBy()), 1), 1<<62))
			return newColumn(out.id, evenShape(c.Type(), layout.Int(1), layout.Int(int64(size)), size, measured), 0, out.Width)
		}
		return out
	})
}
