package joingraph

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// A Group is some of a graph's inputs, joined. It is the same whatever the order in which they were.
type Group struct {
	Inputs      Set
	Rows, Width float64
	// Doubtful says that Rows rests on a key of several columns, whose correlation makes estimates err low.
	Doubtful bool
	// Columns are those that the rest of the plan needs.
	Columns []*Column
	// Root is nil if the group has a core input. Otherwise the group is the right side of Root's join, which is yet to run.
	Root *Input

	rows      float64 // not yet rounded up to one
	neighbors Set
	shared    []member     // one for each class that is also used outside the group, by class
	pending   []*Predicate // those that read the group, and that it has not tested
}

// A member stands for all that its class has in a group.
type member struct {
	value     *Value // the one that is kept
	narrowest *Value // the one with the fewest distinct values
}

// A Link is the join of two groups.
type Link struct {
	// Attached is nil for an inner join, and otherwise the input whose join this is.
	Attached *Input
	Keys     []Key
	// Distinct estimates the keys of each side, and Matched the share of its rows whose key the other has.
	Distinct, Matched [2]float64
	// Predicates can be tested from here on: in an inner join, or after any other.
	Predicates []*Predicate

	narrowest []Key
	rows      float64
}

// Kind returns the kind of the join.
func (l *Link) Kind() plan.JoinKind {
	if l.Attached == nil {
		return plan.Inner
	}
	return l.Attached.Spec.Kind
}

// Leaf returns the group of one input.
func (g *Graph) Leaf(i int) *Group {
	input := g.Inputs[i]
	out := &Group{Inputs: g.newSet(), Rows: input.Estimate.Rows, rows: input.Estimate.Rows, neighbors: g.neighbors[i]}
	if out.Inputs.add(i); !g.core.Has(i) {
		out.Root = input
	}
	for _, v := range g.values[i] {
		if len(v.Class.Members) > 1 {
			out.shared = append(out.shared, member{v, v})
		}
	}
	slices.SortFunc(out.shared, func(x, y member) int { return x.value.Class.ID - y.value.Class.ID })
	for _, p := range g.predicates {
		if p.inputs.Has(i) {
			out.pending = append(out.pending, p)
		}
	}
	for _, c := range input.Node.Columns() {
		out.keep(g.columns[c])
	}
	return out
}

func (s *Group) keep(c *Column) {
	if c.output || s.IsJoinedOn(c) {
		s.Columns, s.Width = append(s.Columns, c), s.Width+c.width
	}
}

// IsJoinedOn reports whether a condition that the group has not tested reads one of its columns.
func (s *Group) IsJoinedOn(c *Column) bool {
	if c.until != nil && (s.Root != nil || !c.until.Within(s.Inputs) || s.Inputs.Len() == 1) {
		return true
	}
	if c.value != nil && s.memberOf(c.value.Class).value == c.value {
		return true
	}
	return c.computed && slices.ContainsFunc(s.shared, func(m member) bool { return slices.Contains(m.value.columns, c) })
}

func (s *Group) memberOf(c *Class) member {
	i, ok := slices.BinarySearchFunc(s.shared, c.ID, func(m member, id int) int { return m.value.Class.ID - id })
	if !ok {
		return member{}
	}
	return s.shared[i]
}

// IsNeighbor reports whether some condition reads both groups.
func (s *Group) IsNeighbor(other *Group) bool { return s.neighbors.Meets(other.Inputs) }

// Link fills in the join of two groups that share no input, and reports whether it may run with them on these sides.
func (g *Graph) Link(left, right *Group, link *Link) bool {
	*link = Link{Attached: right.Root, Keys: link.Keys[:0], Predicates: link.Predicates[:0], narrowest: link.narrowest[:0], Distinct: [2]float64{1, 1}}
	if right.Root != nil && !link.attach(left, right) || right.Root == nil && left.Root != nil {
		return false
	}
	if right.Root == nil {
		link.matchClasses(left, right)
	}
	for side, group := range [2]*Group{left, right} {
		for _, p := range group.pending {
			// A predicate is above every join of the inputs that it reads, so it waits while one of those may still pad rows.
			if left.Root == nil && p.inputs.withinBoth(left.Inputs, right.Inputs) && (side == 0 || !p.inputs.Meets(left.Inputs)) {
				link.addPredicate(p, left, right)
			}
		}
	}
	g.size(link, left, right)
	return true
}

func (l *Link) addKey(left, right member, nullsMatch bool) {
	l.Keys = append(l.Keys, Key{left.value, right.value, nullsMatch})
	l.narrowest = append(l.narrowest, Key{left.narrowest, right.narrowest, nullsMatch})
	l.Distinct[0] *= left.narrowest.Distinct
	l.Distinct[1] *= right.narrowest.Distinct
}

func alone(v *Value) member { return member{v, v} }

func (l *Link) attach(left, right *Group) bool {
	input := right.Root
	if !input.needs.withinBoth(left.Inputs, right.Inputs) ||
		left.Root != nil && (left.Root.Spec.Kind != plan.Left || input.Spec.Kind != plan.Left || !rejectsPadding(input.Spec)) {
		return false
	}
	for _, k := range input.keys {
		from := alone(k.Left)
		if len(k.Left.Class.Members) > 1 {
			if from = left.memberOf(k.Left.Class); from.value == nil {
				return false
			}
		}
		l.addKey(from, alone(k.Right), k.NullsMatch)
	}
	return true
}

func (l *Link) matchClasses(left, right *Group) {
	if len(left.shared) <= len(right.shared) {
		for _, m := range left.shared {
			if other := right.memberOf(m.value.Class); other.value != nil {
				l.addKey(m, other, false)
			}
		}
		return
	}
	for _, m := range right.shared {
		if other := left.memberOf(m.value.Class); other.value != nil {
			l.addKey(other, m, false)
		}
	}
}

func (l *Link) addPredicate(p *Predicate, left, right *Group) {
	if x, y := p.key.Left, p.key.Right; x != nil && l.Attached == nil {
		if !x.Inputs.Within(left.Inputs) {
			x, y = y, x
		}
		if x.Inputs.Within(left.Inputs) && y.Inputs.Within(right.Inputs) {
			l.addKey(alone(x), alone(y), p.key.NullsMatch)
			return
		}
	}
	l.Predicates = append(l.Predicates, p)
}

// Join returns the group of two that a link joins.
func (g *Graph) Join(left, right *Group, link *Link) *Group {
	words := len(left.Inputs)
	sets := slices.Concat(left.Inputs, left.neighbors)
	out := &Group{Inputs: sets[:words], neighbors: sets[words:], Root: left.Root, Columns: make([]*Column, 0, len(left.Columns)+len(right.Columns))}
	out.Doubtful = left.Doubtful || right.Doubtful || len(link.Keys) > 1
	out.Inputs.addAll(right.Inputs)
	out.neighbors.addAll(right.neighbors)
	out.shared = mergeMembers(left.shared, right.shared, out.Inputs)
	for side, group := range [2]*Group{left, right} {
		for _, p := range group.pending {
			if (out.Root != nil || !p.inputs.Within(out.Inputs)) && (side == 0 || !p.inputs.Meets(left.Inputs)) {
				out.pending = append(out.pending, p)
			}
		}
	}
	added := right.Columns
	if input := right.Root; input != nil && input.Spec.Kind != plan.Left {
		if added = nil; input.Spec.Mark != nil {
			added = []*Column{g.columns[input.Spec.Mark]}
		}
	}
	for _, columns := range [2][]*Column{left.Columns, added} {
		for _, c := range columns {
			out.keep(c)
		}
	}
	const mostRows = 1e30
	out.rows = min(link.rows, mostRows)
	out.Rows = max(out.rows, 1)
	return out
}

func mergeMembers(x, y []member, inputs Set) []member {
	merged := make([]member, 0, len(x)+len(y))
	for len(x)+len(y) > 0 {
		if len(x) == 0 || len(y) > 0 && y[0].value.Class.ID < x[0].value.Class.ID {
			x, y = y, x
		}
		m := x[0]
		if x = x[1:]; len(y) > 0 && y[0].value.Class == m.value.Class {
			if y[0].value.rank < m.value.rank {
				m.value = y[0].value
			}
			if other := y[0].narrowest; cmp.Or(cmp.Compare(other.Distinct, m.narrowest.Distinct), other.rank-m.narrowest.rank) < 0 {
				m.narrowest = other
			}
			y = y[1:]
		}
		if !m.value.Class.Inputs.Within(inputs) {
			merged = append(merged, m)
		}
	}
	return merged
}

// Spec describes the link as a hash join, and returns the condition, if any, of a filter that must follow it.
func (l *Link) Spec() (spec plan.JoinSpec, after plan.Expr, err error) {
	var conditions []plan.Expr
	for _, p := range slices.SortedFunc(slices.Values(l.Predicates), func(p, q *Predicate) int { return p.order - q.order }) {
		conditions = append(conditions, p.Expr)
	}
	if conditions != nil {
		after, err = plan.And(conditions...)
	}
	if l.Attached == nil {
		spec.Residual, after = after, nil
	} else {
		spec = l.Attached.Spec
	}
	spec.Keys = joinKeys(l.Keys)
	return spec, after, err
}
