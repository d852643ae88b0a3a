package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A match is what a join's keys do to its two inputs.
type match struct {
	in [2]*Relation
	// selectivity is the share of all pairs that agree on the keys, and matched the share of each side's rows that is in one.
	selectivity float64
	matched     [2]float64
	// keys holds the estimates of the bare key columns, and the share of their side's rows that their own key leaves.
	keys     []keyColumn
	columns  [2][]*Column
	measured bool
}

type keyColumn struct {
	key     *plan.Column
	matched float64
	// Its estimate is extreme if that is set, and else one side of an equality.
	extreme  *Column
	equality *equality
	side     int
}

func (k keyColumn) column() *Column {
	if k.extreme != nil {
		return k.extreme
	}
	return k.equality.column(k.side)
}

func (m *match) key(c *plan.Column) (keyColumn, bool) {
	if i := slices.IndexFunc(m.keys, func(k keyColumn) bool { return k.key == c }); i >= 0 {
		return m.keys[i], true
	}
	return keyColumn{}, false
}

func matchOn(left, right *Relation, keys []plan.JoinKey) match {
	m := match{in: [2]*Relation{left, right}, selectivity: 1, matched: [2]float64{1, 1}, measured: len(keys) > 0}
	n := len(keys)
	room := make([]*Column, 2*n)
	columns := [2][]*Column{room[:0:n], room[n:n]}
	m.keys = make([]keyColumn, 0, 2*n)
	strictest := 1.0
	for _, key := range keys {
		a, b := left.Column(key.Left), right.Column(key.Right)
		if sharesOrigin(a, columns[0]) && sharesOrigin(b, columns[1]) || a.groupSize > 0 && a.id == b.id {
			continue // it follows from an earlier key, or a runtime filter has applied it
		}
		if size := max(a.extremeAmong(b), b.extremeAmong(a)); size > 0 { // one row of each group has its least value
			m.selectivity /= size
			for side, expr := range [2]plan.Expr{key.Left, key.Right} {
				if c, bare := scalar.Uncast(expr).(*plan.Column); bare && [2]*Column{a, b}[side].groupSize == 0 {
					m.keys = append(m.keys, keyColumn{key: c, matched: 1 / size, extreme: [2]*Column{b, a}[side]})
				}
			}
			continue
		}
		e := left.equated.of(a, b, key.NullsMatch)
		strictest = min(strictest, e.selectivity)
		m.selectivity, m.measured = m.selectivity*e.selectivity, m.measured && min(a.shape.knowledge, b.shape.knowledge) == measured
		columns[0], columns[1] = append(columns[0], a), append(columns[1], b)
		for side, expr := range [2]plan.Expr{key.Left, key.Right} {
			m.matched[side] *= e.matched[side]
			if c, bare := scalar.Uncast(expr).(*plan.Column); bare {
				m.keys = append(m.keys, keyColumn{key: c, matched: e.matched[side], equality: e, side: side})
			}
		}
	}
	if m.columns = columns; len(columns[0]) > 1 {
		m.selectivity = min(max(m.selectivity*dependence(columns[0], columns[1]), 1/mostRows), strictest)
	}
	// A row cannot match more often than there are pairs. With several keys, only the other side's distinct rows count.
	for side := range 2 {
		others := m.in[1-side].Rows
		if len(columns[0]) > 1 {
			others = min(m.in[1-side].combinations(columns[1-side]), others)
		}
		m.matched[side] = min(m.matched[side], m.selectivity*others)
	}
	return m
}

// sharesOrigin reports whether a column is already known to equal one of the others.
func sharesOrigin(c *Column, others []*Column) bool {
	for _, other := range others {
		for _, o := range c.origins {
			if found, ok := other.originIn(o.source); ok && found.position == o.position {
				return true
			}
		}
	}
	return false
}

// reduced returns one side's column after a share of its rows is kept, all of which have a match.
func (m *match) reduced(side int, c *plan.Column, share float64) *Column {
	in, cause := m.in[side], m.in[1-side].id
	before := in.find(c)
	if key, ok := m.key(c); ok && before != nil {
		return key.column().thinned(in.Rows*key.matched, ratio(share, key.matched), cause)
	}
	if before != nil && share < 1 && len(m.columns[side]) == 1 {
		return before.thinnedInClusters(in.Rows, before.clustering(m.columns[side][0]), share, cause)
	}
	return before.thinned(in.Rows, share, cause)
}

// Match returns the share of all pairs of rows that agree on the keys, which are taken as one compound key,
// and the share of each side's rows that is in such a pair.
func Match(left, right *Relation, keys []plan.JoinKey) (selectivity, matchedLeft, matchedRight float64) {
	l, r := narrowedInputs(left, right, plan.Inner, keys)
	m := matchOn(l, r, keys)
	return m.selectivity * kept(l, left) * kept(r, right), m.matched[0] * kept(l, left), m.matched[1] * kept(r, right)
}

// Matched returns the share of the left rows that agree on the keys with some right row.
func Matched(left, right *Relation, keys []plan.JoinKey) float64 {
	_, matched, _ := Match(left, right, keys)
	return matched
}

func kept(part, whole *Relation) float64 {
	if part == whole {
		return 1
	}
	return ratio(part.Rows, whole.Rows)
}

// Reduce returns the rows that agree on the keys with some row of other, as a runtime filter leaves them.
// To join them with other afterwards gives as many rows as without it.
func (r *Relation) Reduce(other *Relation, keys []plan.JoinKey) *Relation {
	return Join(r, other, plan.JoinSpec{Kind: plan.Semi, Keys: keys})
}

// Cross returns every combination of the inputs' rows.
func Cross(inputs ...*Relation) *Relation {
	rows, id := 1.0, fingerprint(0)
	for _, input := range inputs {
		rows, id = min(rows*input.Rows, mostRows), id+input.id
	}
	out := newRelation(rows, id, func(c *plan.Column) *Column {
		for i := range inputs {
			if found := inputs[len(inputs)-1-i].find(c); found != nil {
				return found
			}
		}
		return nil
	})
	if len(inputs) <= len(out.widths) {
		copy(out.widths[:], inputs)
	}
	return out
}

// Join returns the output of a join of any kind.
func Join(left, right *Relation, spec plan.JoinSpec) *Relation {
	before := left
	left, right = narrowedInputs(left, right, spec.Kind, spec.Keys)
	out := joined(left, right, spec)
	if spec.Kind == plan.Semi && before.dimension && before.depth() < mostReductions {
		out.dimension, out.reduction = true, &reduction{before, right, spec}
	}
	return out
}

func joined(left, right *Relation, spec plan.JoinSpec) *Relation {
	m := matchOn(left, right, spec.Keys)
	pairs, matched := left.Rows*right.Rows*m.selectivity, m.matched
	id := left.id + right.id + fingerprint(spec.Kind)
	if len(plan.Conjuncts(spec.Residual)) > 0 {
		share := Cross(left, right).Selectivity(spec.Residual)
		for side, in := range m.in {
			matched[side] *= surviving(max(in.Rows*matched[side], 1), pairs, share)
		}
		pairs, id = pairs*share, id.with(formOf(spec.Residual))
	}
	var keeps, padding [2]float64 // the share of each side's unmatched rows that is output, and the rows that pad each side
	switch spec.Kind {
	case plan.Inner:
	case plan.Left:
		keeps[0] = 1
	case plan.Right:
		keeps[1] = 1
	case plan.Full:
		keeps = [2]float64{1, 1}
	case plan.Single:
		keeps[0], pairs = 1, left.Rows*matched[0]
	case plan.Semi, plan.Anti, plan.Mark:
		return m.leftOnly(spec, matched[0], id)
	}
	for side, in := range m.in {
		padding[1-side] = keeps[side] * in.Rows * (1 - matched[side])
	}
	rows := pairs + padding[0] + padding[1]
	out := newRelation(rows, id, func(c *plan.Column) *Column {
		side := 1 // the narrow one in a chain of joins
		if right.find(c) == nil {
			side = 0
		}
		found := m.in[side].find(c)
		if keeps[side] == 0 {
			found = m.reduced(side, c, matched[side])
		}
		if found == nil || keeps[1-side] == 0 {
			return found
		}
		padded := *found
		padded.NullShare += (1 - padded.NullShare) * max(ratio(padding[side], rows), m.leastUnmatched())
		return &padded
	})
	out.widths = m.in
	return out
}

// leastUnmatched is a floor on the share of rows without a match. Counts cannot show a few, and nobody asks for none.
func (m *match) leastUnmatched() float64 {
	if m.measured {
		return 0.02
	}
	return equalityShare
}

// leftOnly is for the joins that output no right column.
func (m *match) leftOnly(spec plan.JoinSpec, matched float64, id fingerprint) *Relation {
	left, unmatched := m.in[0], max(1-matched, m.leastUnmatched())
	var out *Relation
	switch spec.Kind {
	case plan.Semi:
		if m.in[1].Rows > 0 {
			matched = max(matched, 1/max(left.Rows, 1))
		}
		out = newRelation(left.Rows*matched, id, func(c *plan.Column) *Column { return m.reduced(0, c, matched) })
	case plan.Anti:
		out = newRelation(left.Rows*unmatched, id, func(c *plan.Column) *Column {
			if _, isKey := m.key(c); isKey && left.find(c) != nil {
				return left.find(c).withCut(id, unmatched)
			}
			return left.find(c).thinned(left.Rows, unmatched, id)
		})
	default:
		out = newRelation(left.Rows, left.id, func(c *plan.Column) *Column {
			if c == spec.Mark {
				return markColumn(c, 1-unmatched)
			}
			return left.find(c)
		})
	}
	out.widths, out.sample = [2]*Relation{left}, left.sample.thin()
	return out
}

func markColumn(c *plan.Column, matched float64) *Column {
	mark := unknownColumn(c, 2)
	mark.shape.frequent = []plan.FrequentValue{{Value: mark.Max, Share: matched}, {Value: mark.Min, Share: 1 - matched}}
	return mark
}
