package advice

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A key is something that the workload joins, groups or filters a table by.
type key struct {
	of     *table
	exprs  []plan.Expr // over the table's own columns
	spread spread
	uses   map[*query]use
	// worth sums the uses' rows, by their queries' weights.
	worth    float64
	partners []*key
	family   *family
}

// A use is what one query does with a key.
type use struct {
	roles role
	// rows is a rough bound on what a layout on the key could save. It only says which moves to try first.
	rows float64
}

type role uint8

const (
	joined role = 1 << iota
	grouped
	filtered
)

// keyOf returns the table's key of these expressions, or nil.
func (t *table) keyOf(exprs []plan.Expr) *key {
	same := func(a, b plan.Expr) bool { return plan.Equal(a, scalar.Unwidened(b)) }
	if i := slices.IndexFunc(t.keys, func(k *key) bool { return slices.EqualFunc(k.exprs, exprs, same) }); i >= 0 {
		return t.keys[i]
	}
	return nil
}

// An origin is an expression of one table's own columns that a value in a plan equals.
type origin struct {
	of   *table
	expr plan.Expr
}

// A survey finds the keys of one query in its lowered plan.
type survey struct {
	query     *query
	tables    map[*plan.Table]*table
	workers   int
	estimator *estimate.Estimator
	origins   map[*plan.Column][]origin // several below a union
}

func (s *survey) visit(node plan.Node) {
	for _, input := range node.Inputs() {
		s.visit(input)
	}
	switch n := node.(type) {
	case *plan.Scan:
		if t := s.tables[n.Table()]; t != nil {
			for i, c := range n.TableColumns() {
				s.origins[c] = []origin{{t, t.Columns()[i]}}
			}
		}
	case *plan.Project:
		s.define(n.Projections())
	case *plan.Union:
		for i, c := range n.Columns() {
			var all []origin
			for _, input := range n.Inputs() {
				all = append(all, s.origins[input.Columns()[i]]...)
			}
			const most = 8 // keeps the pairs of a join of unions few
			s.origins[c] = all[:min(len(all), most)]
		}
	case *plan.Filter:
		s.filter(n)
	case *plan.HashJoin:
		s.join(n)
	case *plan.HashAggregate:
		s.group(inspect.Projected(n.Keys()), min(s.rows(n.Input()), float64(s.workers)*s.rows(n)))
		s.define(n.Keys())
	case *plan.Window:
		s.group(n.PartitionBy(), s.rows(n))
	case *plan.Repartition:
		s.group(n.Target().Keys, s.rows(n))
	}
}

func (s *survey) rows(n plan.Node) float64 { return s.estimator.Of(n).Rows }

func (s *survey) define(projections []plan.Projection) {
	for _, p := range projections {
		s.origins[p.Column] = s.trace(p.Expr)
	}
}

// trace gives nothing for an expression that could not be a layout's key: one that can fail would fail the rewrite.
func (s *survey) trace(e plan.Expr) []origin {
	const mostParts = 12
	e = scalar.Unwidened(e)
	if c, ok := e.(*plan.Column); ok {
		return s.origins[c]
	}
	var of *table
	own := map[*plan.Column]plan.Expr{}
	for _, c := range plan.ColumnsOf(e) {
		from := s.origins[c]
		if len(from) != 1 || of != nil && from[0].of != of || !arrow.TypeEqual(from[0].expr.Type(), c.Type()) {
			return nil
		}
		of, own[c] = from[0].of, from[0].expr
	}
	e, err := plan.Substitute(e, own)
	if err != nil || of == nil || plan.IsVolatile(e) {
		return nil
	}
	parts := 0
	for part := range plan.WalkExpr(e) {
		call, isCall := part.(*plan.Call)
		if parts++; parts > mostParts || isCall && trait.CanFail(call) {
			return nil
		}
	}
	return []origin{{of, e}}
}

// use records a use, and returns the key or nil.
func (s *survey) use(t *table, exprs []plan.Expr, r role, rows float64) *key {
	if slices.ContainsFunc(exprs, func(e plan.Expr) bool { return arrow.IsNested(e.Type().ID()) }) {
		return nil
	}
	k := t.keyOf(exprs)
	if k == nil {
		k = &key{of: t, exprs: exprs, spread: t.spreadOf(exprs), uses: map[*query]use{}}
		t.keys = append(t.keys, k)
	}
	before := k.uses[s.query]
	k.uses[s.query], k.worth = use{before.roles | r, before.rows + rows}, k.worth+s.query.weight*rows
	return k
}

// keys returns the keys for each of the expressions. Where a table's are all too skewed alone, the last list has them together.
func (s *survey) keys(exprs []plan.Expr, r role, rows float64) [][]*key {
	found := make([][]*key, len(exprs)+1)
	together := map[*table][]plan.Expr{}
	var tables []*table
	for i, e := range exprs {
		for _, o := range s.trace(e) {
			k := s.use(o.of, []plan.Expr{o.expr}, r, min(rows, float64(s.workers)*o.of.size.Rows))
			if k == nil {
				continue
			}
			if found[i] = append(found[i], k); together[o.of] == nil {
				tables = append(tables, o.of)
			}
			together[o.of] = append(together[o.of], o.expr)
		}
	}
	for _, t := range tables {
		serves := func(e plan.Expr) bool {
			return t.keyOf([]plan.Expr{e}).spread.largest(s.workers) <= mostShare(s.workers)
		}
		if all := together[t]; len(all) > 1 && !slices.ContainsFunc(all, serves) {
			found[len(exprs)] = append(found[len(exprs)], s.use(t, all, r, min(rows, t.size.Rows)))
		}
	}
	return found
}

func (s *survey) group(exprs []plan.Expr, rows float64) { s.keys(s.ordered(exprs, nil), grouped, rows) }

// ordered sorts expressions, and their counterparts with them, so that a compound key is the same however it was written.
func (s *survey) ordered(exprs, counterparts []plan.Expr) []plan.Expr {
	name := func(e plan.Expr) string {
		if from := s.trace(e); len(from) > 0 {
			return from[0].of.Name() + "." + from[0].expr.String()
		}
		return ""
	}
	names, order := make([]string, len(exprs)), make([]int, len(exprs))
	for i, e := range exprs {
		if names[i], order[i] = name(e), i; counterparts != nil {
			names[i] = min(names[i], name(counterparts[i]))
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(names[a], names[b]) })
	return slice.Pick(exprs, order)
}

func (s *survey) join(j *plan.HashJoin) {
	var left, right []plan.Expr
	for _, k := range j.Spec().Keys {
		left, right = append(left, k.Left), append(right, k.Right)
	}
	l, r := s.rows(j.Left()), s.rows(j.Right())
	rows := min(l+r, float64(s.workers)*min(l, r)) // both sides are routed, or the smaller is broadcast
	lefts, rights := s.keys(s.ordered(left, right), joined, rows), s.keys(s.ordered(right, left), joined, rows)
	for i := range lefts {
		for _, a := range lefts[i] {
			for _, b := range rights[i] {
				if a != b && len(a.exprs) == len(b.exprs) && !slices.Contains(a.partners, b) {
					a.partners, b.partners = append(a.partners, b), append(b.partners, a)
				}
			}
		}
	}
}

// filter finds the comparisons with constants, by which a layout could prune partitions.
func (s *survey) filter(f *plan.Filter) {
	for _, condition := range plan.Conjuncts(f.Condition()) {
		call, ok := condition.(*plan.Call)
		if !ok || !scalar.Compares(call.Op()) {
			continue
		}
		_, subject, others := scalar.Oriented(call)
		if len(plan.ColumnsOf(others...)) > 0 {
			continue
		}
		for _, o := range s.trace(subject) {
			if o.of.isLarge() {
				s.use(o.of, []plan.Expr{o.expr}, filtered, scanPrice*o.of.size.Rows)
			}
		}
	}
}
