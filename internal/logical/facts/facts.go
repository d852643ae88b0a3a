// Package facts proves what holds of a subplan's rows, whatever its physical form. A fact may justify a rewrite,
// and so never rests on statistics: guesses are in package estimate.
package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Prover remembers what it has proven. Nodes are immutable, so that holds for as long as it lives.
type Prover struct {
	domains    map[exprAt]domain.Set
	predicates map[plan.Expr]domain.Predicate
}

type exprAt struct {
	node plan.Node
	expr plan.Expr
}

// New returns a prover that knows nothing yet.
func New() *Prover {
	return &Prover{domains: map[exprAt]domain.Set{}, predicates: map[plan.Expr]domain.Predicate{}}
}

// Domain returns a set that holds the value of e in every row of a node.
func (p *Prover) Domain(node plan.Node, e plan.Expr) domain.Set {
	at := exprAt{node, scalar.Uncast(e)}
	values, ok := p.domains[at]
	if !ok {
		values = p.findDomain(node, at.expr)
		p.domains[at] = values
	}
	return values
}

// Allowed returns a set that holds the value of e wherever a condition is true. A nil condition allows anything.
func (p *Prover) Allowed(condition, e plan.Expr) domain.Set {
	if condition == nil {
		return domain.Any
	}
	if _, ok := p.predicates[condition]; !ok {
		p.predicates[condition] = domain.Parse(condition)
	}
	return p.predicates[condition].Of(e)
}

func (p *Prover) findDomain(node plan.Node, e plan.Expr) domain.Set {
	if plan.IsVolatile(e) || !scalar.ReadsOnly(e, node.Columns()) {
		return domain.Any
	}
	column, bare := e.(*plan.Column)
	position := slices.Index(node.Columns(), column)
	switch n := node.(type) {
	case *plan.Filter:
		return p.Allowed(n.Condition(), e).Intersect(p.Domain(n.Input(), e))
	case *plan.Project:
		if bare {
			return p.Domain(n.Input(), n.Exprs()[position])
		}
	case *plan.Aggregate:
		if bare && position < len(n.Keys()) {
			return p.Domain(n.Input(), n.Keys()[position].Expr)
		}
	case *plan.Sort, *plan.Limit, *plan.Repartition, *plan.Window:
		return p.Domain(n.Inputs()[0], e)
	case *plan.Union:
		if bare {
			var sets []domain.Set
			for _, input := range n.Inputs() {
				sets = append(sets, p.Domain(input, input.Columns()[position]))
			}
			return domain.Union(sets...)
		}
	case *plan.Join:
		return p.joinDomain(n.Kind(), n.Inputs(), e)
	}
	return domain.Any
}

func (p *Prover) joinDomain(kind plan.JoinKind, inputs []plan.Node, e plan.Expr) domain.Set {
	side := 0
	if scalar.ReadsOnly(e, inputs[1].Columns()) {
		side = 1
	}
	values := p.Domain(inputs[side], e)
	if kind == plan.Inner || side == 0 && kind != plan.Right && kind != plan.Full || side == 1 && kind == plan.Right {
		return values
	}
	// Padding adds only nulls to a column's values, but coalesce makes values of those.
	if _, bare := e.(*plan.Column); !bare {
		return domain.Any
	}
	return domain.Set{Intervals: values.Intervals, Null: true}
}
