// Package inspect finds nodes in a plan, reads names and expressions out of them, and replaces their inputs.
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
	return exprsIn(make([]plan.Expr, 0, 4), node) // this is inlined, so a short list stays on the caller's stack
}

func exprsIn(room []plan.Expr, node plan.Node) []plan.Expr {
	switch n := node.(type) {
	case *plan.Filter:
		return append(room, n.Condition())
	case *plan.Project:
		return n.Exprs()
	case *plan.Unnest:
		return append(room, n.List())
	case *plan.Repartition:
		return n.Target().Keys
	case *plan.Join:
		if n.Condition() != nil {
			return append(room, n.Condition())
		}
	case *plan.Sort:
		for _, key := range n.Keys() {
			room = append(room, key.Expr)
		}
		return room
	case *plan.Aggregate:
		room = slices.Grow(room, len(n.Columns()))
		for _, key := range n.Keys() {
			room = append(room, key.Expr)
		}
		return appendArgs(room, n.Measures())
	case *plan.Window:
		return WithArgs(append(SortExprs(n.OrderBy()), n.PartitionBy()...), n.Measures())
	}
	return nil
}

// JoinExprs lists a join's other conditions, then both sides of each key.
func JoinExprs(spec plan.JoinSpec) []plan.Expr {
	exprs := plan.Conjuncts(spec.Residual)
	for _, k := range spec.Keys {
		exprs = append(exprs, k.Left, k.Right)
	}
	return exprs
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
	return appendArgs(slices.Clip(exprs), measures)
}

func appendArgs(exprs []plan.Expr, measures []plan.Measure) []plan.Expr {
	for _, m := range measures {
		exprs = append(exprs, m.Args...)
	}
	return exprs
}

// BareColumns returns the expressions that are columns.
func BareColumns(exprs []plan.Expr) (columns []*plan.Column) {
	for i, e := range exprs {
		if c, ok := e.(*plan.Column); ok {
			columns = append(slices.Grow(columns, len(exprs)-i), c)
		}
	}
	return columns
}

// Side returns the expression of a join key that an input computes. Input 0 is the left.
func Side(key plan.JoinKey, input int) plan.Expr { return [...]plan.Expr{key.Left, key.Right}[input] }

// MeasureColumns returns the column of each measure.
func MeasureColumns(measures []plan.Measure) []*plan.Column {
	return slice.Map(measures, func(m plan.Measure) *plan.Column { return m.Column })
}

// ScanColumn returns the column of a scan that stands for a column of its table.
func ScanColumn(scan *plan.Scan, c *plan.Column) *plan.Column {
	return scan.TableColumns()[slices.Index(scan.Table().Columns(), c)]
}

// InScan restates expressions of a table's columns over those of a scan of it.
func InScan(scan *plan.Scan, exprs ...plan.Expr) []plan.Expr {
	own := map[*plan.Column]plan.Expr{}
	for i, c := range scan.Table().Columns() {
		own[c] = scan.TableColumns()[i]
	}
	return slice.Map(exprs, func(e plan.Expr) plan.Expr {
		restated, _ := plan.Substitute(e, own) // the types are the same
		return restated
	})
}
