// Package inspect reads names and expressions out of nodes and their parts.
package inspect

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Name returns the name of a node's operator.
func Name(n plan.Node) string {
	name, _, _ := strings.Cut(n.String(), " ")
	return name
}

// Exprs lists the expressions of a logical node.
func Exprs(node plan.Node) []plan.Expr {
	switch n := node.(type) {
	case *plan.Filter:
		return []plan.Expr{n.Condition()}
	case *plan.Project:
		return n.Exprs()
	case *plan.Unnest:
		return []plan.Expr{n.List()}
	case *plan.Repartition:
		return n.Target().Keys
	case *plan.Join:
		if n.Condition() != nil {
			return []plan.Expr{n.Condition()}
		}
	case *plan.Sort:
		return SortExprs(n.Keys())
	case *plan.Aggregate:
		return WithArgs(Projected(n.Keys()), n.Measures())
	case *plan.Window:
		return WithArgs(append(SortExprs(n.OrderBy()), n.PartitionBy()...), n.Measures())
	}
	return nil
}

// AsExprs returns columns as expressions.
func AsExprs(columns []*plan.Column) []plan.Expr {
	return slice.Map(columns, func(c *plan.Column) plan.Expr { return c })
}

// Projected returns the expression of each projection.
func Projected(projections []plan.Projection) []plan.Expr {
	return slice.Map(projections, func(p plan.Projection) plan.Expr { return p.Expr })
}

// SortExprs returns the expression of each key.
func SortExprs(keys []plan.SortKey) []plan.Expr {
	return slice.Map(keys, func(k plan.SortKey) plan.Expr { return k.Expr })
}

// WithArgs lists exprs, then each measure's arguments.
func WithArgs(exprs []plan.Expr, measures []plan.Measure) []plan.Expr {
	exprs = slices.Clip(exprs)
	for _, m := range measures {
		exprs = append(exprs, m.Args...)
	}
	return exprs
}

// BareColumns returns the expressions that are columns.
func BareColumns(exprs []plan.Expr) (columns []*plan.Column) {
	for _, e := range exprs {
		if c, ok := e.(*plan.Column); ok {
			columns = append(columns, c)
		}
	}
	return columns
}
