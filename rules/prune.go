package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// pruneColumns is sound because a column that nothing reads decides no row. Grouping keys do decide rows, and stay.
var pruneColumns = define("PruneColumns", "reads, computes and moves only the columns that are used", func(r *run, root plan.Node) (plan.Node, error) {
	return newPruner(r, root).prune(root, false)
})

// pruner counts the uses of each column by the nodes above the one being pruned.
type pruner struct {
	run  *run
	uses *smallmap.Map[*plan.Column, int]
	// onJoin, if set, may replace a join by a node that has at least the columns that are used.
	onJoin func(j *plan.Join, asSet bool) (plan.Node, error)
}

func newPruner(r *run, root plan.Node) pruner {
	p := pruner{run: r, uses: new(smallmap.New[*plan.Column, int](32))}
	p.count(root.Columns(), 1)
	return p
}

func (p pruner) isUsed(c *plan.Column) bool { return p.uses.Get(c) > 0 }

func (p pruner) count(columns []*plan.Column, by int) {
	for _, c := range columns {
		p.uses.Set(c, p.uses.Get(c)+by)
	}
}

func (p pruner) used(columns []*plan.Column) []*plan.Column {
	return keepUsed(p, columns, func(c *plan.Column) *plan.Column { return c })
}

func (p pruner) usedMeasures(measures []plan.Measure) []plan.Measure {
	return keepUsed(p, measures, func(m plan.Measure) *plan.Column { return m.Column })
}

func keepUsed[T any](p pruner, items []T, columnOf func(T) *plan.Column) []T {
	unused := func(item T) bool { return !p.isUsed(columnOf(item)) }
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
	read := p.columnsRead(make([]*plan.Column, 0, 16), node)
	p.count(read, 1)
	inputs := inspect.InputsOf(node)
	for i, input := range inputs {
		next, err := p.prune(input, p.run.takesAsSet(node, i, asSet))
		if err == nil && p.mayMoveInputs(node) && !p.leaves(next == input) {
			next, err = selected(next, p.used(next.Columns()))
		}
		if inputs[i] = next; err != nil {
			return nil, err
		}
	}
	if p.count(read, -1); p.leaves(slices.Equal(inputs, node.Inputs())) {
		return node, nil
	}
	return p.withUsedOutputs(node, inputs)
}

// leaves reports whether a subplan stays as it is. A pruner of joins rebuilds only what lies above one that it replaced.
func (p pruner) leaves(unchanged bool) bool { return unchanged && p.onJoin != nil }

// withUsedOutputs puts a node over its pruned inputs, and stops it from making the columns that are not used.
func (p pruner) withUsedOutputs(node plan.Node, inputs []plan.Node) (plan.Node, error) {
	if slice.Every(node.Columns(), p.isUsed) {
		return inspect.WithInputs(node, inputs...)
	}
	switch n := node.(type) {
	case *plan.Scan:
		return n.WithColumns(p.used(n.Columns())...)
	case *plan.Empty:
		return plan.NewEmpty(p.used(n.Columns())...), nil
	case *plan.Project:
		return plan.NewProject(inputs[0], keepUsed(p, n.Projections(), func(p plan.Projection) *plan.Column { return p.Column })...)
	case *plan.Aggregate:
		if used := p.usedMeasures(n.Measures()); len(used) < len(n.Measures()) {
			return plan.NewAggregate(inputs[0], n.Keys(), used...)
		}
	case *plan.Window:
		if used := p.usedMeasures(n.Measures()); len(used) == 0 {
			return plan.NewProject(inputs[0], plan.Keep(p.used(inputs[0].Columns())...)...)
		} else if len(used) < len(n.Measures()) {
			return plan.NewWindow(inputs[0], n.PartitionBy(), n.OrderBy(), used...)
		}
	}
	return inspect.WithInputs(node, inputs...)
}

// columnsRead appends the input columns that a node needs to make the columns that are used. One that does not say needs them all.
func (p pruner) columnsRead(read []*plan.Column, node plan.Node) []*plan.Column {
	switch n := node.(type) {
	case *plan.Project:
		for _, projection := range n.Projections() {
			if p.isUsed(projection.Column) {
				read = append(read, plan.ColumnsOf(projection.Expr)...)
			}
		}
		return read
	case *plan.Aggregate:
		return append(read, plan.ColumnsOf(inspect.WithArgs(inspect.Projected(n.Keys()), p.usedMeasures(n.Measures()))...)...)
	case *plan.Window:
		if used := p.usedMeasures(n.Measures()); len(used) > 0 {
			return plan.ColumnsOf(inspect.WithArgs(append(inspect.SortExprs(n.OrderBy()), n.PartitionBy()...), used)...)
		}
		return nil
	case *plan.Filter, *plan.Join, *plan.Unnest, *plan.Sort, *plan.Limit, *plan.Repartition:
		return append(read, plan.ColumnsOf(inspect.Exprs(n)...)...)
	case plan.ColumnUser:
		return slices.Concat(n.UsedColumns(), n.Columns())
	}
	for _, input := range node.Inputs() {
		read = append(read, input.Columns()...)
	}
	return read
}

// mayMoveInputs reports whether a node's inputs may be exchanged or held, so that a spare column has a cost.
func (p pruner) mayMoveInputs(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Filter, *plan.Project, *plan.Unnest:
		return false
	case *plan.Window:
		return len(p.usedMeasures(n.Measures())) > 0
	case *plan.Aggregate:
		return len(n.Keys()) > 0 || slices.ContainsFunc(p.usedMeasures(n.Measures()), func(m plan.Measure) bool { return m.Distinct })
	}
	return true
}

func (p pruner) pruneUnion(u *plan.Union, asSet bool) (_ plan.Node, err error) {
	inputs, unchanged := slices.Clone(u.Inputs()), true
	for i, input := range inputs {
		var wanted []*plan.Column
		for k, c := range u.Columns() {
			if p.isUsed(c) {
				wanted = append(wanted, input.Columns()[k])
			}
		}
		p.count(wanted, 1)
		if input, err = p.prune(input, asSet); err == nil {
			unchanged = unchanged && input == inputs[i]
			inputs[i], err = selected(input, wanted)
		}
		if p.count(wanted, -1); err != nil {
			return nil, err
		}
	}
	if p.leaves(unchanged) || slices.Equal(inputs, u.Inputs()) {
		return u, nil
	}
	return plan.NewUnionOf(p.used(u.Columns()), inputs...)
}
