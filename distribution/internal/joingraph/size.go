package joingraph

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Joins are estimated between single inputs, and the shares multiplied. So a group's size hardly depends on the order
// of its joins, and most of the work is done once for the whole graph.

// A match is what some keys do to two inputs: the share of all pairs that agree, and of each side's rows that is in one.
type match struct {
	selectivity float64
	matched     [2]float64
}

type matchKey struct {
	left, right *Value
	further     uint64 // a hash of the other keys' classes
}

// Statistics returns the figures that a [Value] holds.
func Statistics(r *estimate.Relation, e plan.Expr) (distinct, hot, span float64) {
	c := r.Column(e)
	return max(c.Distinct, 1), r.HottestShare([]plan.Expr{e}), c.Span()
}

// estimate takes the inputs as they were written, so that each comes after those that its join reads.
func (g *Graph) estimate(written []*Input) {
	for _, input := range written {
		if input.joined = input.Estimate; input.Spec.Kind == plan.Inner {
			continue
		}
		reads := g.InputsOf(g.ColumnsOf(inspect.JoinExprs(input.Spec)...))
		input.joined = estimate.Cross()
		left := g.relationOf(reads)
		input.joined = estimate.Join(left, input.Estimate, input.Spec)
		input.growth, input.match = input.joined.Rows/max(left.Rows, 1), matchOf(left, input.Estimate, input.Spec.Keys)
	}
	for _, p := range g.predicates {
		p.selectivity = g.relationOf(g.InputsOf(g.ColumnsOf(p.Expr))).Selectivity(p.Expr)
	}
}

func (g *Graph) relationOf(inputs Set) *estimate.Relation {
	var relations []*estimate.Relation
	for i := range inputs.All() {
		relations = append(relations, g.Inputs[i].joined)
	}
	if len(relations) == 1 {
		return relations[0]
	}
	return estimate.Cross(relations...)
}

func matchOf(left, right *estimate.Relation, keys []plan.JoinKey) (m match) {
	m.selectivity, m.matched[0], m.matched[1] = estimate.Match(left, right, keys)
	return m
}

// size estimates a link, whose keys are all there.
func (g *Graph) size(l *Link, left, right *Group) {
	m := match{1, [2]float64{1, 1}}
	if l.Attached != nil {
		m = l.Attached.match
		l.rows = left.rows * l.Attached.growth * max(right.rows, 1) / max(l.Attached.Estimate.Rows, 1)
	} else {
		for rest := l.narrowest; len(rest) > 0; {
			var part match
			part, rest = g.matchFirst(rest, left, right)
			m = match{m.selectivity * part.selectivity, [2]float64{m.matched[0] * part.matched[0], m.matched[1] * part.matched[1]}}
		}
		l.rows = left.rows * right.rows * m.selectivity
	}
	for _, p := range l.Predicates {
		l.rows *= p.selectivity
	}
	l.Matched = [2]float64{min(m.matched[0], m.selectivity*right.Rows), min(m.matched[1], m.selectivity*left.Rows)}
	l.Distinct = [2]float64{min(l.Distinct[0], left.Rows), min(l.Distinct[1], right.Rows)}
}

// matchFirst estimates the first key, and with it those that the same two inputs have: a line of an order names a part
// and one of its few suppliers, not any part and any supplier. It returns the other keys.
func (g *Graph) matchFirst(keys []Key, left, right *Group) (match, []Key) {
	first := keys[0]
	var together []Key
	rest := keys[1:]
	if len(rest) > 0 && first.Left.Class == first.Right.Class {
		first, together = compound(keys, left, right)
		rest = slices.DeleteFunc(slices.Clone(rest), func(k Key) bool {
			return slices.ContainsFunc(together, func(t Key) bool { return t.Left.Class == k.Left.Class && t.Right.Class == k.Right.Class })
		})
	}
	id := matchKey{left: first.Left, right: first.Right}
	for _, k := range together {
		id.further = id.further*1_000_003 + uint64(k.Left.Class.ID+1)
	}
	m, ok := g.matches[id]
	if !ok {
		m = matchOf(g.relationOf(first.Left.Inputs), g.relationOf(first.Right.Inputs), joinKeys(append(together, first)))
		g.matches[id] = m
	}
	return m, rest
}

// compound finds the two inputs with the first key that also have the most of the others.
func compound(keys []Key, left, right *Group) (first Key, others []Key) {
	const mostTried = 8
	first = keys[0]
	members := first.Left.Class.Members
	members = members[:min(len(members), mostTried)]
	for _, x := range members {
		for _, y := range members {
			if !x.Inputs.Within(left.Inputs) || !y.Inputs.Within(right.Inputs) {
				continue
			}
			var both []Key
			for _, k := range keys[1:] {
				if l, r := k.Left.Class.memberIn(x.Inputs), k.Right.Class.memberIn(y.Inputs); l != nil && r != nil {
					both = append(both, Key{l, r, k.NullsMatch})
				}
			}
			if len(both) > len(others) {
				first, others = Key{Left: x, Right: y}, both
			}
		}
	}
	return first, others
}

func (c *Class) memberIn(inputs Set) *Value {
	if i := slices.IndexFunc(c.Members, func(v *Value) bool { return v.Inputs.Within(inputs) }); i >= 0 {
		return c.Members[i]
	}
	return nil
}

func joinKeys(keys []Key) []plan.JoinKey {
	return slice.Map(keys, func(k Key) plan.JoinKey {
		return plan.JoinKey{Left: k.Left.Expr, Right: k.Right.Expr, NullsMatch: k.NullsMatch}
	})
}

// Combinations estimates how many values some of a group's columns have together.
func (g *Graph) Combinations(s *Group, columns []*Column) float64 {
	columns = slices.Clone(columns)
	slices.SortFunc(columns, func(x, y *Column) int { return cmp.Or(x.Input-y.Input, x.Position-y.Position) })
	total := 1.0
	for len(columns) > 0 && total < s.Rows {
		n, id := 0, columnsKey{input: columns[0].Input}
		for ; n < len(columns) && columns[n].Input == id.input; n++ {
			id.positions = id.positions*1_000_003 + uint64(columns[n].Position+1)
		}
		groups, ok := g.combinations[id]
		if !ok {
			exprs := make([]plan.Expr, n)
			for i, c := range columns[:n] {
				exprs[i] = c.Column
			}
			groups = KnownGroups(g.Inputs[id.input].joined, exprs)
			g.combinations[id] = groups
		}
		// A join with a filtered input leaves a key only the values that that input has.
		if v := columns[0].value; n == 1 && v != nil {
			if m := s.memberOf(v.Class); m.value != nil {
				groups = min(groups, m.narrowest.Distinct)
			}
		}
		total, columns = total*max(groups, 1), columns[n:]
	}
	return total
}

type columnsKey struct {
	input     int
	positions uint64 // a hash
}

// KnownGroups estimates the groups of some keys, and takes every row for one if there is nothing to go by.
func KnownGroups(r *estimate.Relation, keys []plan.Expr) float64 {
	if slices.ContainsFunc(keys, func(key plan.Expr) bool { return !r.Column(key).Known() }) {
		return r.Rows
	}
	return r.Groups(keys)
}
