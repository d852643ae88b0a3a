// Package joingraph takes a tree of joins apart, and says in which other orders they give the same rows.
//
// The inputs of inner joins are the core, and may be joined in any order. The right input of a left, semi, anti or mark
// join is attached: its join keeps or drops each left row, or adds columns to it, by looking at that row alone. So it
// commutes with inner joins, filters and other such joins on its left side, and may run as soon as the inputs that it
// reads are there. In
//
//	(orders join customers) left join notes on notes.customer = customers.id
//
// notes may be joined to customers first, but orders may never be joined to notes alone: that would drop the customers
// who have none. Left joins also associate: (a left join b) left join c is a left join (b left join c), if c's condition
// reads only b and c, and is not true where b is padded. These are the conflict rules of Moerkotte, Fender and Eich
// (2013) for those kinds.
//
// A condition of an inner join or a filter that can fail, such as 10 / a.x > b.y, waits until all the inputs that were
// below it are joined, and comes after the conditions that it followed. It then meets no row that it did not before.
//
// Any other join stays where it is, and is an input here: a full join, a single join, one that is volatile, and one with a
// key that can fail. Its own inputs keep exactly their rows, and so still guard it.
package joingraph

import (
	"cmp"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Region is a tree of joins, with the filters and projections between them, taken apart.
type Region struct {
	Inputs []*Input
	// Output defines the tree's columns over those of the inputs.
	Output []plan.Projection

	conditions []condition
	defined    map[*plan.Column]plan.Expr
	repeats    bool // a column is defined twice
	// Above the node being taken apart, a condition reads these columns, or a projection computes with them.
	read, computed map[*plan.Column]bool
	joins          int // how many more may be taken apart
}

// A condition is one conjunct of an inner join or a filter.
type condition struct {
	plan.Expr
	guards []*Input // nil unless it can fail
}

// An Input is a subplan whose place in the tree may change.
type Input struct {
	Node plan.Node
	// Estimate is for the caller to set, before it builds a [Graph].
	Estimate *estimate.Relation
	// Spec is the join by which an attached input is the right side. Its kind is Inner for an input of the core.
	Spec plan.JoinSpec

	attachment
}

// Flatten takes apart at most so many joins at the top of a plan. It returns nil if there is none that can move.
func Flatten(root plan.Node, joins int) (*Region, error) {
	if !leadsToJoin(root) {
		return nil, nil
	}
	r := &Region{defined: map[*plan.Column]plan.Expr{}, read: map[*plan.Column]bool{}, computed: map[*plan.Column]bool{}, joins: joins}
	if err := r.add(root); err != nil || len(r.Inputs) < 2 || r.sharesColumns() {
		return nil, err
	}
	r.Output = plan.Keep(root.Columns()...)
	for i, c := range root.Columns() {
		r.Output[i].Expr = cmp.Or(r.defined[c], plan.Expr(c))
	}
	return r, nil
}

// add takes apart a node whose rows are never padded within the region.
func (r *Region) add(node plan.Node) error {
	if r.joins > 0 && leadsToJoin(node) {
		switch n := node.(type) {
		case *plan.Filter:
			first := len(r.Inputs)
			r.noteRead(n.Condition())
			if err := r.add(n.Input()); err != nil {
				return err
			}
			return r.addConditions(plan.Conjuncts(n.Condition()), first)
		case *plan.Project:
			if r.canPostpone(n) {
				return r.addProject(n)
			}
		case *plan.HashJoin:
			return r.addJoin(n)
		}
	}
	r.Inputs = append(r.Inputs, &Input{Node: node})
	return nil
}

func (r *Region) noteRead(exprs ...plan.Expr) {
	for _, e := range exprs {
		for part := range plan.WalkExpr(e) {
			if c, ok := part.(*plan.Column); ok {
				r.read[c] = true
			}
		}
	}
}

func (r *Region) addProject(p *plan.Project) error {
	for _, d := range p.Projections() {
		if d.Expr == plan.Expr(d.Column) {
			continue
		}
		_, isCall := d.Expr.(*plan.Call)
		for _, c := range plan.ColumnsOf(d.Expr) {
			r.read[c], r.computed[c] = r.read[c] || r.read[d.Column], r.computed[c] || r.computed[d.Column] || isCall
		}
	}
	if err := r.add(p.Input()); err != nil {
		return err
	}
	return r.define(p)
}

func (r *Region) define(p *plan.Project) (err error) {
	for _, d := range p.Projections() {
		if d.Expr != plan.Expr(d.Column) {
			r.repeats = r.repeats || r.defined[d.Column] != nil
			if r.defined[d.Column], err = r.Inline(d.Expr); err != nil {
				return err
			}
		}
	}
	return nil
}

// Inline restates an expression over the columns of the inputs.
func (r *Region) Inline(e plan.Expr) (plan.Expr, error) {
	for part := range plan.WalkExpr(e) {
		if c, ok := part.(*plan.Column); ok && r.defined[c] != nil {
			return plan.Substitute(e, r.defined)
		}
	}
	return e, nil
}

// addConditions adds conditions that are above the inputs from first on.
func (r *Region) addConditions(conditions []plan.Expr, first int) error {
	for _, e := range conditions {
		inlined, err := r.Inline(e)
		if err != nil {
			return err
		}
		c := condition{Expr: inlined}
		if !harmless(e) {
			c.guards = slices.Clone(r.Inputs[first:])
		}
		r.conditions = append(r.conditions, c)
	}
	return nil
}

// asLeft returns a join's inputs and description, with a right join turned around.
func asLeft(j *plan.HashJoin) (left, right plan.Node, spec plan.JoinSpec) {
	spec = j.Spec()
	spec.Keys, spec.BuildLeft = slices.Clone(spec.Keys), false
	if spec.Kind != plan.Right {
		return j.Left(), j.Right(), spec
	}
	spec.Kind = plan.Left
	for i, k := range spec.Keys {
		spec.Keys[i].Left, spec.Keys[i].Right = k.Right, k.Left
	}
	return j.Right(), j.Left(), spec
}

func (r *Region) addJoin(j *plan.HashJoin) error {
	left, right, spec := asLeft(j)
	first := len(r.Inputs)
	r.joins--
	r.noteRead(inspect.JoinExprs(spec)...)
	if err := r.add(left); err != nil {
		return err
	}
	if spec.Kind != plan.Inner {
		return r.attach(right, spec)
	}
	if err := r.add(right); err != nil {
		return err
	}
	conditions, err := scalar.ConditionsOf(spec)
	if err != nil {
		return err
	}
	return r.addConditions(conditions, first)
}

// attach adds the right side of a join. It reads a left join (b left join c) as (a left join b) left join c where it can.
func (r *Region) attach(node plan.Node, spec plan.JoinSpec) (err error) {
	below := node
	if p, ok := node.(*plan.Project); ok && slices.Equal(p.Projections(), plan.Keep(p.Columns()...)) {
		below = p.Input()
	}
	if j, ok := below.(*plan.HashJoin); ok && spec.Kind == plan.Left && r.joins > 0 && leadsToJoin(j) {
		b, c, inner := asLeft(j)
		readsC := slices.ContainsFunc(plan.ColumnsOf(inspect.JoinExprs(spec)...), func(column *plan.Column) bool { return slices.Contains(c.Columns(), column) })
		if inner.Kind == plan.Left && rejectsPadding(inner) && !readsC {
			r.joins--
			return errors.Join(r.attach(b, spec), r.attach(c, inner))
		}
	}
	for i, k := range spec.Keys {
		if spec.Keys[i].Left, err = r.Inline(k.Left); err != nil {
			return err
		}
	}
	if spec.Residual != nil {
		spec.Residual, err = r.Inline(spec.Residual)
	}
	r.Inputs = append(r.Inputs, &Input{Node: node, Spec: spec})
	return err
}

// columns lists the input's columns, and the one that its join defines.
func (i *Input) columns() []*plan.Column {
	if i.Spec.Mark != nil {
		return append(slices.Clip(i.Node.Columns()), i.Spec.Mark)
	}
	return i.Node.Columns()
}

// KeyColumns lists the columns that the region's equalities read.
func (r *Region) KeyColumns() map[*plan.Column]bool {
	keys := map[*plan.Column]bool{}
	note := func(sides ...plan.Expr) {
		for _, e := range sides {
			if c, ok := e.(*plan.Column); ok {
				keys[c] = true
			}
		}
	}
	for _, c := range r.conditions {
		if k, ok := asEquality(c); ok {
			note(k.Left, k.Right)
		}
	}
	for _, input := range r.Inputs {
		for _, k := range input.Spec.Keys {
			note(k.Left, k.Right)
		}
	}
	return keys
}

// asEquality returns a condition as a key, if a hash join could use it as one.
func asEquality(c condition) (plan.JoinKey, bool) {
	call, ok := c.Expr.(*plan.Call)
	if !ok || c.guards != nil || call.Op() != plan.OpEqual && call.Op() != plan.OpNotDistinct {
		return plan.JoinKey{}, false
	}
	k := plan.JoinKey{Left: call.Args()[0], Right: call.Args()[1], NullsMatch: call.Op() == plan.OpNotDistinct}
	return k, arrow.TypeEqual(k.Left.Type(), k.Right.Type())
}
