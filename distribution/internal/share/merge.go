package share

import (
	"errors"
	"reflect"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var errDiffer = errors.New("the subplans differ")

// A renaming gives the column of a merged plan that has the values of each column of another plan.
type renaming map[*plan.Column]plan.Expr

// merge returns a plan that has a's columns and the values of b's, if it can prove that a and b give the same rows.
// They do if they are the same operators with the same conditions and keys, apart from projections and measures:
// those decide no row. Where rows are left open, as by a limit with no order, the same choice serves both.
func merge(a, b plan.Node) (plan.Node, renaming, error) {
	if inspect.Is[*plan.SendFilter](a) || inspect.Is[*plan.SendFilter](b) {
		return mergeSenders(a, b)
	}
	_, projectsA := a.(*plan.Project)
	_, projectsB := b.(*plan.Project)
	if projectsA || projectsB {
		return mergeProjections(a, b)
	}
	if len(a.Inputs()) != len(b.Inputs()) {
		return nil, nil, errDiffer
	}
	m := &merger{inputs: make([]plan.Node, len(a.Inputs())), names: renaming{}}
	for i := range m.inputs {
		input, names, err := merge(a.Inputs()[i], b.Inputs()[i])
		if err != nil {
			return nil, nil, err
		}
		m.inputs[i], m.each = input, append(m.each, names)
		if i == 0 {
			m.names = names
		} else if _, unites := a.(*plan.Union); !unites {
			// A node may stand on both sides of a join, so a column hidden in the right may be one that the left gives.
			for _, c := range b.Inputs()[i].Columns() {
				m.names[c] = names[c]
			}
		}
	}
	node, err := m.node(a, b)
	return node, m.names, errors.Join(err, m.err)
}

type merger struct {
	inputs []plan.Node
	each   []renaming // of each input
	names  renaming
	err    error
}

// mergeSenders keeps the runtime filters of both plans. A sender passes every row on.
func mergeSenders(a, b plan.Node) (plan.Node, renaming, error) {
	send, ok := b.(*plan.SendFilter)
	if !ok {
		input, names, err := merge(a.Inputs()[0], b)
		if err != nil {
			return nil, nil, err
		}
		node, err := a.WithInputs(input)
		return node, names, err
	}
	input, names, err := merge(a, send.Input())
	if err != nil {
		return nil, nil, err
	}
	m, spec := &merger{names: names}, send.Spec()
	if spec.Keys = slice.Map(spec.Keys, m.restated); m.err != nil {
		return nil, nil, m.err
	}
	node, err := plan.NewSendFilter(input, spec)
	return node, names, err
}

func mergeProjections(a, b plan.Node) (plan.Node, renaming, error) {
	split := func(node plan.Node) (plan.Node, []plan.Projection) {
		if p, ok := node.(*plan.Project); ok {
			return p.Input(), slices.Clone(p.Projections())
		}
		return node, plan.Keep(node.Columns()...)
	}
	a, projections := split(a)
	b, others := split(b)
	input, below, err := merge(a, b)
	if err != nil {
		return nil, nil, err
	}
	m, names, places := &merger{names: below}, renaming{}, map[string][]int{}
	for i, p := range projections {
		places[p.Expr.String()] = append(places[p.Expr.String()], i)
	}
	for _, p := range others {
		e := m.restated(p.Expr)
		if m.err != nil {
			return nil, nil, m.err
		}
		alike := places[e.String()]
		if at := slices.IndexFunc(alike, func(i int) bool { return plan.Equal(projections[i].Expr, e) }); at >= 0 {
			names[p.Column] = projections[alike[at]].Column
			continue
		}
		added := plan.As(e, p.Column.Name())
		if c, ok := e.(*plan.Column); ok {
			added.Column = c
		}
		places[e.String()] = append(alike, len(projections))
		projections, names[p.Column] = append(projections, added), added.Column
	}
	node, err := plan.NewProject(input, projections...)
	return node, names, err
}

// restated writes an expression of b's over the merged inputs.
func (m *merger) restated(e plan.Expr) plan.Expr {
	if e == nil {
		return nil
	}
	restated, err := plan.Substitute(e, m.names)
	if err != nil || plan.IsVolatile(e) {
		m.err = errDiffer
	}
	return restated
}

func (m *merger) same(a, b plan.Expr) bool { return plan.Equal(a, m.restated(b)) }

func (m *merger) sameOrder(a, b []plan.SortKey) bool {
	return slices.EqualFunc(a, b, func(a, b plan.SortKey) bool { return a.Order == b.Order && m.same(a.Expr, b.Expr) })
}

func (m *merger) node(first, second plan.Node) (plan.Node, error) {
	equal := false
	switch a := first.(type) {
	case *plan.Scan:
		if b, ok := second.(*plan.Scan); ok {
			return m.scan(a, b)
		}
	case *plan.HashAggregate:
		if b, ok := second.(*plan.HashAggregate); ok {
			return m.aggregate(a, b)
		}
	case *plan.Union:
		if b, ok := second.(*plan.Union); ok {
			return m.union(a, b)
		}
	case *plan.Window:
		if b, ok := second.(*plan.Window); ok && slices.EqualFunc(a.PartitionBy(), b.PartitionBy(), m.same) && m.sameOrder(a.OrderBy(), b.OrderBy()) {
			return plan.NewWindow(m.inputs[0], a.PartitionBy(), a.OrderBy(), m.measures(a.Measures(), b.Measures())...)
		}
	case *plan.Unnest:
		if b, ok := second.(*plan.Unnest); ok && m.same(a.List(), b.List()) && (a.Position() == nil) == (b.Position() == nil) {
			m.names[b.Element()], m.names[b.Position()], equal = a.Element(), a.Position(), true
		}
	case *plan.HashJoin:
		if b, ok := second.(*plan.HashJoin); ok {
			equal = a.Kind() == b.Kind() && m.same(a.Spec().Residual, b.Spec().Residual) &&
				slices.EqualFunc(a.Spec().Keys, b.Spec().Keys, func(a, b plan.JoinKey) bool {
					return a.NullsMatch == b.NullsMatch && m.same(a.Left, b.Left) && m.same(a.Right, b.Right)
				})
			m.names[b.Mark()] = a.Mark()
		}
	case *plan.Filter:
		b, ok := second.(*plan.Filter)
		equal = ok && m.same(a.Condition(), b.Condition())
	case *plan.Limit:
		b, ok := second.(*plan.Limit)
		equal = ok && a.Count() == b.Count() && a.Offset() == b.Offset()
	case *plan.Sort:
		if b, ok := second.(*plan.Sort); ok {
			topA, limitedA := a.Top()
			topB, limitedB := b.Top()
			equal = topA == topB && limitedA == limitedB && m.sameOrder(a.Keys(), b.Keys())
		}
	case *plan.Repartition:
		if b, ok := second.(*plan.Repartition); ok {
			x, y := a.Target(), b.Target()
			equal = slices.EqualFunc(x.Keys, y.Keys, m.same) && (x.Layout == y.Layout || layout.Relate(x.Layout, y.Layout).Kind == layout.Equal)
		}
	}
	if !equal {
		return nil, errDiffer
	}
	return first.WithInputs(m.inputs...)
}

func (m *merger) scan(a, b *plan.Scan) (plan.Node, error) {
	if a.Table() != b.Table() || !plan.Equal(a.Filter(), b.Filter()) {
		return nil, errDiffer
	}
	for p := range plan.Partitions(a) {
		if a.Reads(p) != b.Reads(p) {
			return nil, errDiffer
		}
	}
	ordinals := slices.Concat(a.Ordinals(), b.Ordinals())
	slices.Sort(ordinals)
	var columns []*plan.Column
	for _, at := range slices.Compact(ordinals) {
		columns, m.names[b.TableColumns()[at]] = append(columns, a.TableColumns()[at]), a.TableColumns()[at]
	}
	return a.WithColumns(columns...)
}

func (m *merger) aggregate(a, b *plan.HashAggregate) (plan.Node, error) {
	if a.Phase() != plan.Complete || b.Phase() != plan.Complete ||
		!slices.EqualFunc(a.Keys(), b.Keys(), func(a, b plan.Projection) bool { return m.same(a.Expr, b.Expr) }) {
		return nil, errDiffer
	}
	whole, err := plan.NewAggregate(m.inputs[0], a.Keys(), m.measures(a.Measures(), b.Measures())...)
	if err != nil {
		return nil, err
	}
	for i, key := range b.Keys() {
		m.names[key.Column] = a.Keys()[i].Column
	}
	return plan.NewHashAggregate(whole), nil
}

func (m *merger) measures(a, b []plan.Measure) []plan.Measure {
	merged := slices.Clone(a)
	for _, measure := range b {
		own := measure.Column
		measure.Args = slice.Map(measure.Args, m.restated)
		at := slices.IndexFunc(merged, func(other plan.Measure) bool { return sameMeasure(other, measure) })
		if at < 0 {
			measure.Column = plan.NewColumn(own.Qualifier(), own.Name(), own.Type())
			at, merged = len(merged), append(merged, measure)
		}
		m.names[own] = merged[at].Column
	}
	return merged
}

func sameMeasure(a, b plan.Measure) bool {
	if !slices.EqualFunc(a.Args, b.Args, plan.Equal) {
		return false
	}
	a.Column, a.Args = b.Column, b.Args
	return reflect.DeepEqual(a, b) // whatever else a measure says
}

// union keeps a's columns, and adds each of b's that takes other columns from the inputs.
func (m *merger) union(a, b *plan.Union) (plan.Node, error) {
	columns, taken := slices.Clone(a.Columns()), make([][]plan.Projection, len(m.inputs))
	for i, input := range a.Inputs() {
		taken[i] = plan.Keep(input.Columns()...)
	}
	m.names = renaming{}
	for k, c := range b.Columns() {
		source := func(i int) plan.Expr { return m.each[i][b.Inputs()[i].Columns()[k]] }
		takes := func(at int) bool {
			for i := range taken {
				if taken[i][at].Expr != source(i) {
					return false
				}
			}
			return true
		}
		at := 0
		for at < len(columns) && !takes(at) {
			at++
		}
		if at == len(columns) {
			columns = append(columns, plan.NewColumn(c.Qualifier(), c.Name(), c.Type()))
			for i := range taken {
				taken[i] = append(taken[i], plan.As(source(i), c.Name()))
			}
		}
		m.names[c] = columns[at]
	}
	for i, input := range m.inputs {
		if slices.Equal(taken[i], plan.Keep(input.Columns()...)) {
			continue
		}
		var err error
		if m.inputs[i], err = plan.NewProject(input, taken[i]...); err != nil {
			return nil, err
		}
	}
	return plan.NewUnionOf(columns, m.inputs...)
}
