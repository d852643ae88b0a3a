package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// copyable reports whether a subplan is repeatable, and has no physical node, which a copier cannot make.
func copyable(root plan.Node) bool {
	return facts.Repeatable(root) && !inspect.Has(root, func(node plan.Node) bool {
		return inspect.IsPlaced(node) || inspect.Is[*plan.HashJoin](node) || inspect.Is[*plan.HashAggregate](node)
	})
}

// copier copies repeatable subplans with new columns. It maps each column to its latest copy.
type copier map[*plan.Column]plan.Expr

func (c copier) latest(old *plan.Column) *plan.Column { return c[old].(*plan.Column) }

func (c copier) fresh(old *plan.Column) *plan.Column {
	if old == nil {
		return nil
	}
	column := plan.NewColumn(old.Qualifier(), old.Name(), old.Type())
	c[old] = column
	return column
}

// output returns the copy of a column that a node passes on, and a fresh one for a column that it defines.
func (c copier) output(old *plan.Column) *plan.Column {
	if passed, ok := c[old].(*plan.Column); ok {
		return passed
	}
	return c.fresh(old)
}

// copyOf returns a copy of a copyable subplan, and what its columns have become.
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
	exprs, err := slice.TryMap(inspect.Exprs(node), func(e plan.Expr) (plan.Expr, error) { return plan.Substitute(e, c) })
	if err != nil {
		return nil, nil, err
	}
	copied, err := c.rebuild(node, inputs, exprs)
	return copied, c, err
}

// rebuild makes a node over copied inputs, with their expressions in the order of inspect.Exprs.
func (c copier) rebuild(node plan.Node, inputs []plan.Node, exprs []plan.Expr) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.Scan:
		scan := plan.NewScan(n.Table(), n.Alias())
		for i, column := range n.TableColumns() {
			c[column] = scan.TableColumns()[i]
		}
		return scan.WithColumns(slice.Map(n.Columns(), c.latest)...)
	case *plan.Empty:
		return plan.NewEmpty(slice.Map(n.Columns(), c.fresh)...), nil
	case *plan.Union:
		return plan.NewUnionOf(slice.Map(n.Columns(), c.fresh), inputs...)
	case *plan.Join:
		condition := append(exprs, nil)[0]
		if n.Kind() == plan.Mark {
			return plan.NewMarkJoin(inputs[left], inputs[right], condition, c.fresh(n.Mark()))
		}
		return plan.NewJoin(n.Kind(), inputs[left], inputs[right], condition)
	}
	return remake(node, inputs, exprs, c.output)
}
