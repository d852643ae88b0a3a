package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

// repeatable reports whether a subplan is sure to give the same rows each time that it runs, and is small enough
// to copy. A limit may choose other rows, row_number may break ties another way, and a sum of floats may round another way.
func repeatable(root plan.Node) bool {
	const mostNodes = 100 // keeps copies of copies from doubling a plan at each level
	nodes := 0
	for node := range plan.Walk(root) {
		if nodes++; nodes > mostNodes || slices.ContainsFunc(exprsOf(node), plan.IsVolatile) {
			return false
		}
		switch n := node.(type) {
		case *plan.Scan, *plan.Empty, *plan.Filter, *plan.Project, *plan.Join, *plan.Union, *plan.Unnest, *plan.Repartition:
		case *plan.Aggregate:
			if !every(n.Measures(), ignoresOrder) {
				return false
			}
		case *plan.Window:
			if !every(n.Measures(), ignoresOrder) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func ignoresOrder(m plan.Measure) bool {
	varies := function.MeasureNamed(m.Func).Varies
	return m.Frame == plan.Frame{} && (varies == function.Exact || varies == function.InRounding && !isFloat(m.Args[0].Type()) && !isFloat(m.Column.Type()))
}

// copier copies repeatable subplans with new columns. It maps each column to its latest copy.
type copier map[*plan.Column]plan.Expr

func (c copier) fresh(old *plan.Column) *plan.Column {
	if old == nil {
		return nil
	}
	column := plan.NewColumn(old.Qualifier(), old.Name(), old.Type())
	c[old] = column
	return column
}

func (c copier) latest(old *plan.Column) *plan.Column { return c[old].(*plan.Column) }

// copyOf returns a copy of a repeatable subplan, and what its columns have become.
func copyOf(node plan.Node) (plan.Node, copier, error) {
	c := copier{}
	inputs := slices.Clone(node.Inputs())
	for i, input := range inputs {
		copied, renamed, err := copyOf(input)
		if err != nil {
			return nil, nil, err
		}
		inputs[i] = copied
		for _, column := range input.Columns() {
			c[column] = renamed[column]
		}
	}
	exprs := slices.Clone(exprsOf(node))
	for i, e := range exprs {
		var err error
		if exprs[i], err = plan.Substitute(e, c); err != nil {
			return nil, nil, err
		}
	}
	copied, err := c.rebuild(node, inputs, exprs)
	return copied, c, err
}

// rebuild makes a node over copied inputs, with their expressions in the order of exprsOf.
func (c copier) rebuild(node plan.Node, inputs []plan.Node, exprs []plan.Expr) (plan.Node, error) {
	take := func(n int) []plan.Expr {
		taken := exprs[:n:n]
		exprs = exprs[n:]
		return taken
	}
	projection := func(p plan.Projection) plan.Projection {
		if e := take(1)[0]; p.Expr != plan.Expr(p.Column) {
			return plan.Projection{Column: c.fresh(p.Column), Expr: e}
		}
		return plan.Keep(c.latest(p.Column))[0]
	}
	measure := func(m plan.Measure) plan.Measure {
		m.Column, m.Args = c.fresh(m.Column), take(len(m.Args))
		return m
	}
	switch n := node.(type) {
	case *plan.Scan:
		scan := plan.NewScan(n.Table(), n.Alias())
		for i, column := range n.TableColumns() {
			c[column] = scan.TableColumns()[i]
		}
		return scan.WithColumns(mapped(n.Columns(), c.latest)...)
	case *plan.Empty:
		return plan.NewEmpty(mapped(n.Columns(), c.fresh)...), nil
	case *plan.Filter:
		return plan.NewFilter(inputs[0], exprs[0])
	case *plan.Project:
		return plan.NewProject(inputs[0], mapped(n.Projections(), projection)...)
	case *plan.Aggregate:
		keys := mapped(n.Keys(), projection)
		return plan.NewAggregate(inputs[0], keys, mapped(n.Measures(), measure)...)
	case *plan.Window:
		orderBy := mapped(n.OrderBy(), func(k plan.SortKey) plan.SortKey { return plan.SortKey{Expr: take(1)[0], Order: k.Order} })
		partitionBy := take(len(n.PartitionBy()))
		return plan.NewWindow(inputs[0], partitionBy, orderBy, mapped(n.Measures(), measure)...)
	case *plan.Unnest:
		return plan.NewUnnest(inputs[0], exprs[0], c.fresh(n.Element()), c.fresh(n.Position()))
	case *plan.Repartition:
		return plan.NewRepartition(inputs[0], plan.Partitioning{Layout: n.Target().Layout, Keys: exprs})
	case *plan.Join:
		condition := append(exprs, nil)[0]
		if n.Kind() == plan.Mark {
			return plan.NewMarkJoin(inputs[left], inputs[right], condition, c.fresh(n.Mark()))
		}
		return plan.NewJoin(n.Kind(), inputs[left], inputs[right], condition)
	}
	return plan.NewUnionOf(mapped(node.Columns(), c.fresh), inputs...)
}
