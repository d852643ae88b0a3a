package proof

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Facts is what holds of a node's rows wherever they are, so all the ways to distribute the node share it.
type Facts struct {
	*terms
	values  smallmap.Map[*plan.Column, *term]
	notNull smallmap.Set[*term]
	// merged holds the leaves that this node's conditions made equal to other terms.
	merged smallmap.Map[*term, *term]
	// restated remembers current, or a = b + b and b = c + c and so on would take exponential time.
	restated smallmap.Map[*term, *term]
	// above is the last node that was derived with these facts for its first input.
	above struct {
		node       plan.Node
		right, out *Facts
	}
}

func (ts *terms) newFacts(columns int) *Facts {
	return &Facts{terms: ts, values: smallmap.New[*plan.Column, *term](columns)}
}

// fresh returns facts that say nothing. Leaves are made for each use of a node, so that two uses of one scan stay apart.
func (ts *terms) fresh(columns []*plan.Column) *Facts {
	f := ts.newFacts(len(columns))
	for _, c := range columns {
		f.values.Set(c, ts.leaf(c.Type()))
	}
	return f
}

func (f *Facts) clone() *Facts {
	return &Facts{terms: f.terms, values: f.values.Clone(), notNull: f.notNull.Clone()}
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
		if t := f.values.Get(e); t != nil {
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
	return f.notNull.Has(t) || t.is(plan.OpCoalesce) && slices.ContainsFunc(t.args, f.neverNull) || binned && slice.Every(t.args, f.neverNull)
}

// current returns t with this node's merges applied.
func (f *Facts) current(t *term) *term {
	if f.merged.Len() == 0 {
		return t
	}
	if to := f.merged.Get(t); to != nil {
		return f.current(to)
	}
	if !t.isOpen() {
		return t
	}
	if !f.restated.Has(t) {
		f.restated.Set(t, f.apply(t.call, slice.Map(t.args, f.current)))
	}
	return f.restated.Get(t)
}

// DeriveFacts returns the facts of a node's output. The ways to distribute a node mostly have the same facts below
// them, and come one after another, so the last answer is kept.
func (ts *terms) DeriveFacts(node plan.Node, in []State) *Facts {
	if len(in) == 0 || len(in) > 2 {
		return ts.deriveFacts(node, in)
	}
	last, right := &in[0].above, in[len(in)-1].Facts
	if last.node != node || last.right != right {
		last.node, last.right, last.out = node, right, ts.deriveFacts(node, in)
	}
	return last.out
}

func (ts *terms) deriveFacts(node plan.Node, in []State) *Facts {
	switch n := node.(type) {
	case *plan.Scan:
		return ts.scanFacts(n)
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
			f.values.Set(c, ts.leaf(c.Type()))
		}
		return f
	case *plan.HashJoin:
		return joinFacts(n, in[0].Facts, in[1].Facts)
	case *plan.SendFilter, *plan.ApplyFilter, *plan.Limit, *plan.PartitionLimit, *plan.GroupLimit, *plan.Sort, *plan.PartitionSort, *plan.Repartition, *plan.Exchange:
		return in[0].Facts
	}
	return ts.fresh(node.Columns())
}

// scanFacts names the columns that are read, and those that place or order the rows.
func (ts *terms) scanFacts(s *plan.Scan) *Facts {
	f := ts.newFacts(len(s.Columns()) + 1)
	name := func(ordinal int) {
		if c := s.TableColumns()[ordinal]; !f.values.Has(c) {
			leaf := ts.leaf(c.Type())
			if f.values.Set(c, leaf); !s.Table().Schema().Field(ordinal).Nullable {
				f.notNull.Add(leaf)
			}
		}
	}
	for _, ordinal := range s.Ordinals() {
		name(ordinal)
	}
	for _, c := range declaredColumns(s.Table()) {
		name(slices.Index(s.Table().Columns(), c))
	}
	return f
}

// declaredColumns lists the columns that a table's layout and order read.
func declaredColumns(t *plan.Table) []*plan.Column {
	if len(t.Order()) == 0 {
		return plan.ColumnsOf(t.Partitioning().Keys...)
	}
	return plan.ColumnsOf(append(inspect.SortExprs(t.Order()), t.Partitioning().Keys...)...)
}

func (f *Facts) project(projections []plan.Projection, measures []plan.Measure) *Facts {
	out := f.newFacts(len(projections) + len(measures))
	for _, p := range projections {
		t := f.termOf(p.Expr)
		if out.values.Set(p.Column, t); f.neverNull(t) {
			out.notNull.Add(t.core())
		}
		if x, binned := binArgument(t); binned && f.neverNull(x) {
			out.notNull.Add(x.core())
		}
	}
	for _, m := range measures {
		out.values.Set(m.Column, f.leaf(m.Column.Type()))
	}
	return out
}

// grouped gives a key that has twins a new term: a group's key equals its rows' keys, but may be 0.0 where they have -0.0.
func (f *Facts) grouped(a *plan.HashAggregate) *Facts {
	const largestNamedTwin = 16
	out := f.project(a.Keys(), a.Measures())
	for _, k := range a.Keys() {
		if t := out.values.Get(k.Column); scalar.HasEqualVariants(t.core().typ) {
			leaf := f.leaf(t.typ)
			if t.isOpen() && t.size <= largestNamedTwin {
				leaf.twinOf, leaf.size = t, t.size
			}
			if out.values.Set(k.Column, leaf); out.neverNull(t) {
				out.notNull.Add(leaf)
			}
		}
	}
	return out
}

func joinFacts(join *plan.HashJoin, left, right *Facts) *Facts {
	spec := join.Spec()
	f := left.newFacts(len(join.Left().Columns()) + len(join.Right().Columns()))
	f.notNull = smallmap.New[*term, struct{}](left.notNull.Len() + right.notNull.Len() + 2*len(spec.Keys))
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
		f.values.Set(spec.Mark, f.leaf(spec.Mark.Type()))
	}
	return f
}

// forgetRight drops what is known of a side that is not output, which a chain of joins would otherwise pile up.
func (f *Facts) forgetRight(join *plan.HashJoin, left *Facts) {
	columns := join.Left().Columns()
	values, notNull, output := f.values, f.notNull, smallmap.New[*term, struct{}](len(columns))
	f.values, f.notNull = smallmap.New[*plan.Column, *term](len(join.Columns())), smallmap.New[*term, struct{}](notNull.Len())
	for _, c := range columns {
		f.values.Set(c, values.Get(c))
		output.Add(values.Get(c).core())
	}
	for t := range notNull.All() {
		if left.notNull.Has(t) || output.Has(t) || t.isLeaf() && f.mentions(t) {
			f.notNull.Add(t)
		}
	}
}

func (f *Facts) absorb(side *Facts, columns []*plan.Column, padded bool) {
	for _, c := range columns {
		t := side.values.Get(c)
		// Padding makes a column null, but not a constant or a coalesce(x, 0) that it was equal to.
		if padded && !t.nullWhenPadded() {
			t = f.leaf(t.typ)
		}
		f.values.Set(c, t)
	}
	if !padded {
		for t := range side.notNull.All() {
			f.notNull.Add(t)
		}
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
				if !scalar.IsLiteral(arg) {
					f.assumeNotNull(f.termOf(arg))
				}
			}
		}
	}
	if f.merged.Len() == 0 {
		return
	}
	f.values.Update(f.current)
	notNull := smallmap.New[*term, struct{}](f.notNull.Len())
	for t := range f.notNull.All() {
		notNull.Add(f.current(t).core())
	}
	f.notNull = notNull
}

func (f *Facts) assumeNotNull(t *term) {
	if t.literal != nil {
		return
	}
	f.notNull.Add(t)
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
		f.merged.Set(a, b)
		f.restated = smallmap.Map[*term, *term]{}
	}
}
