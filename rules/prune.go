package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// pruneColumns is sound because a column that nothing reads decides no row. Grouping keys do decide rows, and stay.
var pruneColumns = define("PruneColumns", "reads, computes and moves only the columns that are used", func(r *run, root plan.Node) (plan.Node, error) {
	p := pruner{run: r, uses: map[*plan.Column]int{}}
	p.count(root.Columns(), 1)
	return p.prune(root, false)
})

// pruner counts the uses of each column by the nodes above the one being pruned.
type pruner struct {
	run  *run
	uses map[*plan.Column]int
	// onJoin, if set, may replace a join by a node that has at least the columns that are used.
	onJoin func(j *plan.Join, asSet bool) (plan.Node, error)
}

func (p pruner) count(columns []*plan.Column, by int) {
	for _, c := range columns {
		p.uses[c] += by
	}
}

func (p pruner) used(columns []*plan.Column) []*plan.Column {
	return keepUsed(p, columns, func(c *plan.Column) *plan.Column { return c })
}

func (p pruner) usedMeasures(measures []plan.Measure) []plan.Measure {
	return keepUsed(p, measures, func(m plan.Measure) *plan.Column { return m.Column })
}

func keepUsed[T any](p pruner, items []T, columnOf func(T) *plan.Column) []T {
	unused := func(item T) bool { return p.uses[columnOf(item)] == 0 }
	if !slices.ContainsFunc(items, unused) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), unused)
}

// prune returns a node with the columns that are used, in their order, and perhaps some of the others.
// asSet says that the nodes above give the same result however often each row comes.
func (p pruner) prune(node plan.Node, asSet bool) (plan.Node, error) {
	if err := p.run.ctx.Err(); err != nil {
		return nil, err
	}
	if u, ok := node.(*plan.Union); ok {
		return p.pruneUnion(u, asSet)
	}
	if j, ok := node.(*plan.Join); ok && p.onJoin != nil {
		if next, err := p.onJoin(j, asSet); err != nil {
			return nil, err
		} else if next != node {
			return p.prune(next, asSet)
		}
	}
	node, err := p.dropOutputs(node)
	if err != nil {
		return nil, err
	}
	read := columnsRead(node)
	p.count(read, 1)
	defer p.count(read, -1)
	inputs := slices.Clone(node.Inputs())
	for i := range inputs {
		if inputs[i], err = p.prune(inputs[i], p.run.takesAsSet(node, i, asSet)); err == nil && mayMoveInputs(node) {
			inputs[i], err = selected(inputs[i], p.used(inputs[i].Columns()))
		}
		if err != nil {
			return nil, err
		}
	}
	return inspect.WithInputs(node, inputs...)
}

// dropOutputs stops a node from making the columns that are not used.
func (p pruner) dropOutputs(node plan.Node) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.Scan:
		if used := p.used(n.Columns()); len(used) < len(n.Columns()) {
			return n.WithColumns(used...)
		}
	case *plan.Empty:
		if used := p.used(n.Columns()); len(used) < len(n.Columns()) {
			return plan.NewEmpty(used...), nil
		}
	case *plan.Project:
		if used := keepUsed(p, n.Projections(), func(p plan.Projection) *plan.Column { return p.Column }); len(used) < len(n.Projections()) {
			return plan.NewProject(n.Input(), used...)
		}
	case *plan.Aggregate:
		if used := p.usedMeasures(n.Measures()); len(used) < len(n.Measures()) {
			return plan.NewAggregate(n.Input(), n.Keys(), used...)
		}
	case *plan.Window:
		if used := p.usedMeasures(n.Measures()); len(used) == 0 {
			return plan.NewProject(n.Input(), plan.Keep(p.used(n.Input().Columns())...)...)
		} else if len(used) < len(n.Measures()) {
			return plan.NewWindow(n.Input(), n.PartitionBy(), n.OrderBy(), used...)
		}
	}
	return node, nil
}

// columnsRead lists the input columns that a node needs for itself. One that does not say needs them all.
func columnsRead(node plan.Node) (read []*plan.Column) {
	switch n := node.(type) {
	case *plan.Filter, *plan.Project, *plan.Join, *plan.Aggregate, *plan.Window, *plan.Unnest, *plan.Sort, *plan.Limit, *plan.Repartition:
		return plan.ColumnsOf(inspect.Exprs(n)...)
	case plan.ColumnUser:
		return slices.Concat(n.UsedColumns(), n.Columns())
	}
	for _, input := range node.Inputs() {
		read = append(read, input.Columns()...)
	}
	return read
}

// mayMoveInputs reports whether a node's inputs may be exchanged or held, so that a spare column has a cost.
func mayMoveInputs(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Filter, *plan.Project, *plan.Unnest:
		return false
	case *plan.Aggregate:
		return len(n.Keys()) > 0 || slices.ContainsFunc(n.Measures(), func(m plan.Measure) bool { return m.Distinct })
	}
	return true
}

func (p pruner) pruneUnion(u *plan.Union, asSet bool) (_ plan.Node, err error) {
	inputs := slices.Clone(u.Inputs())
	for i, input := range inputs {
		var wanted []*plan.Column
		for k, c := range u.Columns() {
			if p.uses[c] > 0 {
				wanted = append(wanted, input.Columns()[k])
			}
		}
		p.count(wanted, 1)
		if input, err = p.prune(input, asSet); err == nil {
			inputs[i], err = selected(input, wanted)
		}
		if p.count(wanted, -1); err != nil {
			return nil, err
		}
	}
	if slices.Equal(inputs, u.Inputs()) {
		return u, nil
	}
	return plan.NewUnionOf(p.used(u.Columns()), inputs...)
}
