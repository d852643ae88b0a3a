package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// decorrelator rewrites a subquery so that it no longer reads the enclosing query's columns, and can run once.
//
// Conditions on those columns are lifted towards the root, where they become the condition of a plain join.
// An equality passes an aggregate, a window or a limit by becoming one of its keys:
//
//	select max(v) from u where u.k = t.k    →    select k, max(v) from u group by k    on u.k = t.k
//
// Where that cannot be done, the rows are joined to the domain: the distinct values of the outer columns. From there
// up the domain's columns stand in for the outer ones, and the only conditions left say that the two are the same.
type decorrelator struct {
	*enclosing
	outer []*plan.Column
	guard guard
	query plan.Node
}

// lifted stands for a part of a subquery. For each outer row, the part's rows are those of node that meet the conditions.
type lifted struct {
	// node has the part's columns, and perhaps more.
	node       plan.Node
	conditions []plan.Expr
	// domain is nil, or has the column of node that stands in for each outer one.
	domain substitution
	// order is that of the part's rows, where a limit needs it. node itself is not sorted.
	order []plan.SortKey
}

func (q *enclosing) dependsOn(query plan.Node) bool {
	return len(among(Outer(query), q.base.Columns())) > 0
}

func (q *enclosing) decorrelator(query plan.Node, g guard) *decorrelator {
	return &decorrelator{q, among(Outer(query), q.base.Columns()), g, query}
}

// detach returns a subquery in a form that a plain join can take. It may change q.node.
func (q *enclosing) detach(query plan.Node, g guard) lifted {
	return q.decorrelator(query, g).lift(query, false)
}

func (d *decorrelator) reads(exprs ...plan.Expr) bool { return readsAny(d.outer, exprs...) }

// lift keeps track of the rows' order if ordered is set.
func (d *decorrelator) lift(n plan.Node, ordered bool) lifted {
	if len(among(d.outer, Outer(n))) == 0 && (!ordered || !isSorted(n)) {
		return lifted{node: n}
	}
	switch op := operatorOf(n).(type) {
	case *plan.Filter:
		return d.restrict(d.lift(n.Inputs()[0], ordered), op.Condition())
	case *plan.Project:
		l := d.supplying(d.lift(n.Inputs()[0], ordered), op.Exprs())
		needed := among(plan.ColumnsOf(slices.Concat(l.conditions, inspect.SortExprs(l.order))...), l.node.Columns())
		l.node = d.project(l.node, append(mapProjections(op.Projections(), l.domain.apply), plan.Keep(without(needed, n.Columns())...)...)...)
		return l
	case *plan.Sort:
		if !ordered {
			return d.lift(n.Inputs()[0], false)
		}
		l := d.supplying(d.lift(n.Inputs()[0], false), exprsOf(n))
		l.order = mapKeys(op.Keys(), l.domain.apply)
		return l
	case *plan.Limit:
		return d.liftLimit(op, d.lift(n.Inputs()[0], true))
	case *plan.Aggregate:
		if len(op.Keys()) == 0 {
			return d.liftTotal(n)
		}
		l, keys := d.keyed(d.lift(n.Inputs()[0], false), exprsOf(n))
		all := append(mapProjections(op.Keys(), l.domain.apply), plan.Keep(without(keys, n.Columns())...)...)
		l.node, l.order = d.aggregate(l.node, all, mapMeasures(op.Measures(), l.domain.apply)...), nil
		return l
	case *plan.Window:
		l, keys := d.keyed(d.lift(n.Inputs()[0], false), exprsOf(n))
		partitionBy := append(inspect.AsExprs(keys), slice.Map(op.PartitionBy(), l.domain.apply)...)
		l.node = d.window(l.node, partitionBy, mapKeys(op.OrderBy(), l.domain.apply), mapMeasures(op.Measures(), l.domain.apply)...)
		return l
	case *plan.Union:
		return d.liftUnion(n)
	case *plan.Join:
		return d.liftJoin(op, d.lift(n.Inputs()[0], false), d.lift(n.Inputs()[1], false))
	}
	// What is left works on each row by itself.
	l := d.supplying(d.lift(n.Inputs()[0], false), exprsOf(n))
	l.node = d.remake(n, []plan.Node{l.node}, l.domain.apply, same)
	return l
}

func isSorted(n plan.Node) bool {
	switch operatorOf(n).(type) {
	case *plan.Sort:
		return true
	case *plan.Filter, *plan.Project, *plan.Limit:
		return isSorted(n.Inputs()[0])
	}
	return false
}

// restrict applies a filter's condition. A part that can fail is lifted along with the conditions that guard it.
func (d *decorrelator) restrict(l lifted, condition plan.Expr) lifted {
	if l.domain != nil {
		l.node = d.filter(l.node, l.domain.apply(condition))
		return l
	}
	var local []plan.Expr
	for _, c := range plan.Conjuncts(condition) {
		for _, c := range d.factored(c) {
			if d.reads(c) || l.conditions != nil && needsGuards(c) && !plan.IsVolatile(c) {
				l.conditions = append(slices.Clip(l.conditions), c)
			} else {
				local = append(local, c)
			}
		}
	}
	l.node = d.filter(l.node, local...)
	return l
}

// factored splits "(k = o and a) or (k = o and b)" into "k = o" and "a or b", so that the equality can be a key.
func (d *decorrelator) factored(condition plan.Expr) []plan.Expr {
	branches := slice.Map(argsOf(condition, plan.OpOr), plan.Conjuncts)
	if len(branches) == 0 || plan.IsVolatile(condition) {
		return []plan.Expr{condition}
	}
	has := func(conditions []plan.Expr, c plan.Expr) bool {
		return slices.ContainsFunc(conditions, func(other plan.Expr) bool { return plan.Equal(c, other) })
	}
	common := slices.DeleteFunc(slices.Clone(branches[0]), func(c plan.Expr) bool {
		return !d.reads(c) || needsGuards(c) || slices.ContainsFunc(branches, func(branch []plan.Expr) bool { return !has(branch, c) })
	})
	if len(common) == 0 {
		return []plan.Expr{condition}
	}
	return append(common, or(slice.Map(branches, func(branch []plan.Expr) plan.Expr {
		return and(slices.DeleteFunc(branch, func(c plan.Expr) bool { return has(common, c) })...)
	})...))
}

// supplying makes sure that l.domain can restate the expressions over l.node.
func (d *decorrelator) supplying(l lifted, exprs []plan.Expr) lifted {
	if d.reads(exprs...) {
		return d.withDomain(l)
	}
	return l
}

// keyed prepares for an operator that works on many rows at once. It returns columns on whose values the conditions
// alone depend, so that the rows of one outer row are all of those with one value of the keys.
func (d *decorrelator) keyed(l lifted, exprs []plan.Expr) (lifted, []*plan.Column) {
	if d.needsDomain(l, exprs) {
		l = d.withDomain(l)
	}
	var local, conditions []plan.Expr
	var computed []plan.Projection
	for _, c := range l.conditions {
		switch side := d.innerSide(c, l.node); {
		case !d.reads(c):
			local = append(local, c)
		case !readsAny(l.node.Columns(), c):
			conditions = append(conditions, c)
		default:
			sides := slices.Clone(c.(*plan.Call).Args())
			if _, bare := sides[side].(*plan.Column); !bare {
				key := plan.As(sides[side], "key")
				computed, sides[side] = append(computed, key), key.Column
			}
			conditions = append(conditions, must(c.(*plan.Call).WithArgs(sides...)))
		}
	}
	l.node, l.conditions = d.extend(d.filter(l.node, local...), computed...), conditions
	return l, among(plan.ColumnsOf(conditions...), l.node.Columns())
}

// needsDomain reports whether equalities are not enough to key an operator with these expressions.
func (d *decorrelator) needsDomain(l lifted, exprs []plan.Expr) bool {
	return d.reads(exprs...) || slices.ContainsFunc(l.conditions, func(c plan.Expr) bool {
		return d.reads(c) && readsAny(l.node.Columns(), c) && d.innerSide(c, l.node) < 0
	})
}

// innerSide returns which side of an equality reads only the node, where the other does not read it. Otherwise it is -1.
func (d *decorrelator) innerSide(condition plan.Expr, node plan.Node) int {
	sides := argsOf(condition, plan.OpEqual, plan.OpNotDistinct)
	for i := range sides {
		if !d.reads(sides[i]) && !readsAny(node.Columns(), sides[1-i]) && !plan.IsVolatile(condition) {
			return i
		}
	}
	return -1
}

// liftLimit numbers the rows of each outer row.
func (d *decorrelator) liftLimit(limit *plan.Limit, l lifted) lifted {
	l, keys := d.keyed(l, nil)
	if len(keys) == 0 {
		l.node = d.limit(d.sort(l.node, l.order), limit.Count(), limit.Offset())
		return l
	}
	node, number := d.numbered(l.node, keys, l.order)
	bounds := []plan.Expr{call(plan.OpLessEqual, number, integer(limit.End()))}
	if limit.Offset() > 0 {
		bounds = append(bounds, call(plan.OpGreater, number, integer(limit.Offset())))
	}
	l.node = d.filter(node, bounds...)
	return l
}

// groups lifts an aggregate with no keys. An outer row that matches no group still has the aggregate's row, so the
// groups are for a left join, and the substitution gives the aggregate's columns after it: a count is 0, not null.
func (d *decorrelator) groups(n plan.Node, input lifted) (lifted, substitution) {
	l, keys := d.keyed(input, exprsOf(n))
	measures, values := mapMeasures(operatorOf(n).(*plan.Aggregate).Measures(), l.domain.apply), substitution{}
	for i, m := range measures {
		values[m.Column] = m.Column
		if function.MeasureNamed(m.Func).Counts {
			measures[i].Column = twin(m.Column)
			values[m.Column] = call(plan.OpCoalesce, measures[i].Column, integer(0))
		}
	}
	l.node = d.aggregate(l.node, plan.Keep(keys...), measures...)
	return l, values
}

// liftTotal gives an aggregate with no keys one row for each value of the domain.
func (d *decorrelator) liftTotal(n plan.Node) lifted {
	groups, values := d.groups(n, d.lift(n.Inputs()[0], false))
	l := d.newDomain()
	projections := plan.Keep(l.node.Columns()...)
	for _, c := range n.Columns() {
		projections = append(projections, plan.Projection{Column: c, Expr: values[c]})
	}
	l.node = d.project(d.join(plan.Left, nil, l.node, groups.node, slice.Map(groups.conditions, l.domain.apply)...), projections...)
	return l
}

func (d *decorrelator) liftUnion(n plan.Node) lifted {
	inputs := slice.Map(n.Inputs(), func(input plan.Node) plan.Node {
		l := d.withDomain(d.lift(input, false))
		return d.keep(l.node, slices.Concat(input.Columns(), d.domainColumns(l)))
	})
	domain := slice.Map(d.outer, twin)
	return d.standingIn(d.union(slices.Concat(n.Columns(), domain), inputs...), domain)
}

func (d *decorrelator) liftJoin(j *plan.Join, left, right lifted) lifted {
	own, kind := plan.Conjuncts(j.Condition()), j.Kind()
	if kind == plan.Full {
		return d.liftFullJoin(d.withDomain(left), d.withDomain(right), own)
	}
	if kind == plan.Inner && left.domain == nil && right.domain == nil {
		both := lifted{node: d.join(kind, nil, left.node, right.node), conditions: slices.Concat(left.conditions, right.conditions)}
		return d.restrict(both, j.Condition())
	}
	// The conditions of the side whose rows are kept can wait until after the join. Those of the other side decide
	// what matches, so they go into the join's own, for which the kept side must have the outer values.
	kept, other := &left, &right
	if kind == plan.Right || kind == plan.Inner && left.domain == nil {
		kept, other = other, kept
	}
	conditions := slices.Concat(other.conditions, own)
	*kept = d.supplying(*kept, conditions)
	if kind == plan.Single && kept.conditions != nil {
		*kept = d.withDomain(*kept) // it must not fail for a row that no outer row wants
	}
	node := d.join(kind, j.Mark(), left.node, right.node, slice.Map(conditions, kept.domain.apply)...)
	return lifted{node: node, conditions: kept.conditions, domain: kept.domain}
}

// liftFullJoin matches rows only within one value of the domain, which either side may then be the one to have.
func (d *decorrelator) liftFullJoin(left, right lifted, own []plan.Expr) lifted {
	joined := d.join(plan.Full, nil, left.node, right.node, slice.Map(slices.Concat(right.conditions, own), left.domain.apply)...)
	merged := slice.Map(d.outer, func(c *plan.Column) plan.Projection {
		return plan.Projection{Column: twin(c), Expr: call(plan.OpCoalesce, left.domain[c], right.domain[c])}
	})
	node := d.extend(joined, merged...)
	return d.standingIn(node, node.Columns()[len(joined.Columns()):])
}
