package proof

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Facts is what holds of a node's rows wherever they are, so all the ways to distribute the node share it.
type Facts struct {
	*terms
	values  map[*plan.Column]*term
	notNull map[*term]bool
	// merged holds the leaves that this node's conditions made equal to other terms.
	merged map[*term]*term
	// restated remembers current, or a = b + b and b = c + c and so on would take exponential time.
	restated map[*term]*term
}

// fresh returns facts that say nothing. Leaves are made for each use of a node, so that two uses of one scan stay apart.
func (ts *terms) fresh(columns []*plan.Column) *Facts {
	f := &Facts{terms: ts, values: make(map[*plan.Column]*term, len(columns)), notNull: map[*term]bool{}}
	for _, c := range columns {
		f.values[c] = ts.leaf(c.Type())
	}
	return f
}

func (f *Facts) clone() *Facts {
	return &Facts{terms: f.terms, values: maps.Clone(f.values), notNull: maps.Clone(f.notNull)}
}

func (f *Facts) termOf(e plan.Expr) *term {
	switch e := e.(type) {
	case *plan.Literal:
		return f.constant(e)
	case *plan.Call:
		if !plan.IsVolatile(e) {
			return f.apply(e, f.termsOf(e.Args()))
		}
	case *plan.Column:
		if t := f.values[e]; t != nil {
			return t
		}
	}
	return f.leaf(e.Type())
}

func (f *Facts) termsOf(exprs []plan.Expr) []*term {
	return slice.Map(exprs, f.termOf)
}

func (f *Facts) neverNull(t *term) bool {
	if t = t.core(); t.literal != nil {
		return !t.literal.Value().IsNull()
	}
	_, binned := binArgument(t)
	return f.notNull[t] || t.is(plan.OpCoalesce) && slices.ContainsFunc(t.args, f.neverNull) || binned && slice.Every(t.args, f.neverNull)
}

// current returns t with this node's merges applied.
func (f *Facts) current(t *term) *term {
	if len(f.merged) == 0 {
		return t
	}
	if to := f.merged[t]; to != nil {
		return f.current(to)
	}
	if !t.isOpen() {
		return t
	}
	if f.restated[t] == nil {
		args := slice.Map(t.args, f.current)
		f.restated[t] = f.apply(t.call, args)
	}
	return f.restated[t]
}

// DeriveFacts returns the facts of a node's output.
func (ts *terms) DeriveFacts(node plan.Node, in []*Facts) *Facts {
	switch n := node.(type) {
	case *plan.Scan:
		f := ts.fresh(n.TableColumns())
		for i, field := range n.Table().Schema().Fields() {
			if !field.Nullable {
				f.notNull[f.values[n.TableColumns()[i]]] = true
			}
		}
		return f
	case *plan.Filter:
		f := in[0].clone()
		f.assume(nil, n.Condition(), true)
		return f
	case *plan.Project:
		return in[0].project(n.Projections(), nil)
	case *plan.HashAggregate:
		// A group stands for one of its rows, and has that row's terms. The one group of no keys may have no row.
		if len(n.Keys()) > 0 {
			return in[0].grouped(n)
		}
	case *plan.Window:
		return in[0].project(plan.Keep(n.Input().Columns()...), n.Measures())
	case *plan.Unnest:
		f := in[0].clone()
		for _, c := range n.Columns()[len(n.Input().Columns()):] {
			f.values[c] = ts.leaf(c.Type())
		}
		return f
	case *plan.HashJoin:
		return joinFacts(n, in[0], in[1])
	case *plan.SendFilter, *plan.ApplyFilter:
		return in[0]
	case *plan.Limit, *plan.PartitionLimit, *plan.GroupLimit, *plan.Sort, *plan.PartitionSort, *plan.Repartition, *plan.Exchange:
		return in[0]
	}
	return ts.fresh(node.Columns())
}

func (f *Facts) project(projections []plan.Projection, measures []plan.Measure) *Facts {
	out := &Facts{terms: f.terms, values: make(map[*plan.Column]*term, len(projections)+len(measures)), notNull: map[*term]bool{}}
	for _, p := range projections {
		t := f.termOf(p.Expr)
		if out.values[p.Column] = t; f.neverNull(t) {
			out.notNull[t.core()] = true
		}
		if x, binned := binArgument(t); binned && f.neverNull(x) {
			out.notNull[x.core()] = true
		}
	}
	for _, m := range measures {
		out.values[m.Column] = f.leaf(m.Column.Type())
	}
	return out
}

// grouped gives a key that has twins a new term: a group's key equals its rows' keys, but may be 0.0 where they have -0.0.
func (f *Facts) grouped(a *plan.HashAggregate) *Facts {
	const largestNamedTwin = 16
	out := f.project(a.Keys(), a.Measures())
	for _, k := range a.Keys() {
		if t := out.values[k.Column]; scalar.HasEqualVariants(t.core().typ) {
			leaf := f.leaf(t.typ)
			if t.isOpen() && t.size <= largestNamedTwin {
				leaf.twinOf, leaf.size = t, t.size
			}
			out.values[k.Column], out.notNull[leaf] = leaf, out.neverNull(t)
		}
	}
	return out
}

func joinFacts(join *plan.HashJoin, left, right *Facts) *Facts {
	spec := join.Spec()
	f := &Facts{terms: left.terms, values: make(map[*plan.Column]*term, len(left.values)+len(right.values)), notNull: map[*term]bool{}}
	padsLeft, padsRight := joinkind.Pads(spec.Kind, 0), joinkind.Pads(spec.Kind, 1)
	f.absorb(left, join.Left().Columns(), padsLeft)
	f.absorb(right, join.Right().Columns(), padsRight)
	if spec.Kind == plan.Inner || spec.Kind == plan.Semi {
		f.assume(spec.Keys, spec.Residual, spec.Kind == plan.Inner)
	}
	if joinkind.TestsExistence(spec.Kind) {
		f.forgetRight(join, left)
	}
	if spec.Mark != nil {
		f.values[spec.Mark] = f.leaf(spec.Mark.Type())
	}
	return f
}

// forgetRight drops what is known of a side that is not output, which a chain of joins would otherwise pile up.
func (f *Facts) forgetRight(join *plan.HashJoin, left *Facts) {
	for _, c := range join.Right().Columns() {
		delete(f.values, c)
	}
	output := make(map[*term]bool, len(f.values))
	for _, t := range f.values {
		output[t.core()] = true
	}
	maps.DeleteFunc(f.notNull, func(t *term, _ bool) bool { return !left.notNull[t] && !output[t] && (!t.isLeaf() || !f.mentions(t)) })
}

func (f *Facts) absorb(side *Facts, columns []*plan.Column, padded bool) {
	for _, c := range columns {
		t := side.values[c]
		// Padding makes a column null, but not a constant or a coalesce(x, 0) that it was equal to.
		if padded && !t.nullWhenPadded() {
			t = f.leaf(t.typ)
		}
		f.values[c] = t
	}
	if !padded {
		maps.Copy(f.notNull, side.notNull)
	}
}

// assume records what follows from the keys matching and the condition being true.
func (f *Facts) assume(keys []plan.JoinKey, condition plan.Expr, equate bool) {
	for _, k := range keys {
		f.assumeEqual(f.termOf(k.Left), f.termOf(k.Right), k.NullsMatch, equate)
	}
	for _, conjunct := range plan.Conjuncts(condition) {
		c, ok := conjunct.(*plan.Call)
		if !ok || plan.IsVolatile(c) {
			continue
		}
		switch op, args := c.Op(), c.Args(); {
		case op == plan.OpEqual || op == plan.OpNotDistinct || op == plan.OpIn && len(args) == 2:
			f.assumeEqual(f.termOf(args[0]), f.termOf(args[1]), op == plan.OpNotDistinct, equate)
		case op == plan.OpIn:
			f.assumeNotNull(f.termOf(args[0]))
		case op == plan.OpNot && f.termOf(args[0]).is(plan.OpIsNull):
			f.assumeNotNull(f.termOf(args[0]).args[0])
		case op.IsStrict():
			// The condition itself is left out: it is seldom a key, and every later node would copy it.
			for _, arg := range args {
				f.assumeNotNull(f.termOf(arg))
			}
		}
	}
	if len(f.merged) == 0 {
		return
	}
	for c, t := range f.values {
		f.values[c] = f.current(t)
	}
	for _, t := range slices.Collect(maps.Keys(f.notNull)) {
		delete(f.notNull, t)
		f.notNull[f.current(t).core()] = true
	}
}

func (f *Facts) assumeNotNull(t *term) {
	if t.literal != nil {
		return
	}
	f.notNull[t] = true
	if t.isOpen() && t.call.Op().IsStrict() {
		for _, arg := range t.args {
			f.assumeNotNull(arg)
		}
	}
}

func (f *Facts) assumeEqual(a, b *term, nullsMatch, equate bool) {
	if !nullsMatch {
		f.assumeNotNull(a)
		f.assumeNotNull(b)
	}
	a, b = f.current(a), f.current(b)
	if !equate || scalar.HasEqualVariants(a.typ) || !arrow.TypeEqual(a.typ, b.typ) {
		return
	}
	if !a.isLeaf() || b.isLeaf() && b.id > a.id {
		a, b = b, a
	}
	if a.isLeaf() && !b.mayContain(a) {
		if f.merged == nil {
			f.merged = map[*term]*term{}
		}
		f.merged[a], f.restated = b, map[*term]*term{}
	}
}
