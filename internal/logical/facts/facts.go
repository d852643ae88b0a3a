// Package facts proves what holds of a subplan's rows, whatever its physical form. A fact may justify a rewrite,
// and so never rests on statistics: guesses are in package estimate.
package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Prover remembers what it has proven. Nodes are immutable, so that holds for as long as it lives.
type Prover struct {
	domains    map[exprAt]domain.Set
	predicates map[plan.Expr]domain.Predicate
	keys       map[plan.Node][]Key
	joins      map[plan.Node]*join
}

type exprAt struct {
	node plan.Node
	expr plan.Expr
}

// New returns a prover that knows nothing yet.
func New() *Prover {
	return &Prover{domains: map[exprAt]domain.Set{}, predicates: map[plan.Expr]domain.Predicate{}, keys: map[plan.Node][]Key{}, joins: map[plan.Node]*join{}}
}

// Domain returns a set that holds the value of e in every row of a node.
func (p *Prover) Domain(node plan.Node, e plan.Expr) domain.Set {
	at := exprAt{node, scalar.Uncast(e)}
	values, ok := p.domains[at]
	if !ok {
		values = p.findDomain(node, at.expr)
		values.Null = values.Null && !p.derivesNoNull(node, at.expr)
		p.domains[at] = values
	}
	return values
}

// Allowed returns a set that holds the value of some equal expressions wherever a condition is true.
// A nil condition allows anything.
func (p *Prover) Allowed(condition plan.Expr, equal ...plan.Expr) domain.Set {
	if condition == nil {
		return domain.Any
	}
	predicate, ok := p.predicates[condition]
	if !ok {
		// Leaving out a conjunct is sound. Those that relate columns bound none, and a large join has thousands.
		if predicate = domain.Parse(condition); !predicate.Or && len(predicate.Parts) > 1 {
			predicate.Parts = append(predicate.Parts[:1], slices.DeleteFunc(predicate.Parts[1:], func(part domain.Predicate) bool {
				call, ok := part.Subject.(*plan.Call)
				return ok && scalar.Compares(call.Op())
			})...)
		}
		p.predicates[condition] = predicate
	}
	return predicate.Of(equal...)
}

// NeverNull reports whether e has a value in every row of a node.
func (p *Prover) NeverNull(node plan.Node, e plan.Expr) bool { return !p.Domain(node, e).Null }

// Constant reports whether e is equal in all rows of a node, or null in all. Equal floats may still be 0.0 and -0.0.
func (p *Prover) Constant(node plan.Node, e plan.Expr) bool {
	set := p.Domain(node, e)
	if len(set.Intervals) > 1 {
		return false
	}
	n, listed := set.Count()
	return listed && n <= 1
}

// derivesNoNull looks into a call. Only operations that are known to give a value for values count.
func (p *Prover) derivesNoNull(node plan.Node, e plan.Expr) bool {
	c, ok := e.(*plan.Call)
	if !ok {
		return false
	}
	hasValue := func(arg plan.Expr) bool { return p.NeverNull(node, arg) }
	switch c.Op() {
	case plan.OpIsNull, plan.OpNotDistinct:
		return true
	case plan.OpCoalesce:
		return slices.ContainsFunc(c.Args(), hasValue)
	case plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpNegate, plan.OpYear, plan.OpMonth, plan.OpDateTrunc:
		return !slices.ContainsFunc(c.Args(), func(arg plan.Expr) bool { return !hasValue(arg) })
	}
	return false
}

func (p *Prover) findDomain(node plan.Node, e plan.Expr) domain.Set {
	if l, ok := e.(*plan.Literal); ok {
		if l.Value().IsNull() {
			return domain.Set{Null: true}
		}
		return domain.Between(l.Value(), l.Value())
	}
	if plan.IsVolatile(e) || !scalar.ReadsOnly(e, node.Columns()) {
		return domain.Any
	}
	column, bare := e.(*plan.Column)
	position := slices.Index(node.Columns(), column)
	switch n := node.(type) {
	case *plan.Scan:
		if bare && !n.Table().Schema().Field(n.Ordinals()[position]).Nullable {
			return domain.NotNull
		}
	case *plan.Filter:
		return p.Allowed(n.Condition(), e).Intersect(p.Domain(n.Input(), e))
	case *plan.Project:
		if bare {
			return p.Domain(n.Input(), n.Exprs()[position])
		}
	case grouping:
		if bare && position < len(n.Keys()) {
			return p.Domain(n.Input(), n.Keys()[position].Expr)
		}
		if bare && n.Measures()[position-len(n.Keys())].Func == plan.Count {
			return domain.NotNull
		}
	case *plan.Union:
		if bare {
			sets := slice.Map(n.Inputs(), func(input plan.Node) domain.Set { return p.Domain(input, input.Columns()[position]) })
			return domain.Union(sets...)
		}
	case *plan.Join, *plan.HashJoin:
		return p.joinDomain(p.joinOf(n), n.Inputs(), e)
	}
	if _, repeats := node.(*plan.Unnest); repeats || passesRows(node) {
		return p.Domain(node.Inputs()[0], e)
	}
	return domain.Any
}

// grouping is a logical or a physical aggregate.
type grouping interface {
	Input() plan.Node
	Keys() []plan.Projection
	Measures() []plan.Measure
}

// passesRows reports whether a node gives some of its input's rows, each at most once, perhaps with more columns.
// A broadcast does, as seen from any one partition.
func passesRows(node plan.Node) bool {
	switch node.(type) {
	case *plan.Sort, *plan.PartitionSort, *plan.Limit, *plan.PartitionLimit, *plan.GroupLimit, *plan.Repartition, *plan.Exchange, *plan.Window,
		*plan.SendFilter, *plan.ApplyFilter:
		return true
	}
	return false
}

// join describes a logical or a physical join.
type join struct {
	plan.JoinSpec
	// notNull holds the keys whose nulls the join drops.
	notNull smallmap.Set[plan.Expr]
}

func (p *Prover) joinOf(node plan.Node) *join {
	if p.joins[node] != nil {
		return p.joins[node]
	}
	j := &join{}
	if logical, ok := node.(*plan.Join); ok {
		j.JoinSpec = scalar.SpecOf(logical)
	} else {
		j.JoinSpec = node.(*plan.HashJoin).Spec()
	}
	for _, k := range j.Keys {
		if !k.NullsMatch && (j.Kind == plan.Inner || j.Kind == plan.Semi) {
			j.notNull.Add(scalar.Uncast(k.Left))
			j.notNull.Add(scalar.Uncast(k.Right))
		}
	}
	p.joins[node] = j
	return j
}

func (p *Prover) joinDomain(spec *join, inputs []plan.Node, e plan.Expr) domain.Set {
	side := 0
	if scalar.ReadsOnly(e, inputs[1].Columns()) {
		side = 1
	}
	values := p.Domain(inputs[side], e)
	values.Null = values.Null && !spec.notNull.Has(e)
	if !joinkind.Pads(spec.Kind, side) {
		return values
	}
	// Padding adds only nulls to a column's values, but coalesce makes values of those.
	if _, bare := e.(*plan.Column); !bare {
		return domain.Any
	}
	return domain.Set{Intervals: values.Intervals, Null: true}
}
