package bind

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// open is a node that reads outer columns, or has an input that does.
type open struct {
	// op is the operator over stand-ins for its inputs, the first of which also has the outer columns that op reads.
	op             plan.Node
	inputs         []plan.Node
	columns, outer []*plan.Column
}

func (o *open) Inputs() []plan.Node     { return o.inputs }
func (o *open) Columns() []*plan.Column { return o.columns }
func (o *open) String() string          { return o.op.String() }

func (o *open) WithInputs(...plan.Node) (plan.Node, error) {
	return nil, errors.New("the plan reads column " + o.outer[0].String() + ", which no enclosing query has")
}

// Outer lists the columns that a plan needs of the queries around it. It is nil for a plan that can stand alone.
func Outer(n plan.Node) []*plan.Column {
	if o, ok := n.(*open); ok {
		return o.outer
	}
	return nil
}

// operatorOf returns the node of package plan that says what n does. Its inputs are not to be used: take n's.
func operatorOf(n plan.Node) plan.Node {
	if o, ok := n.(*open); ok {
		return o.op
	}
	return n
}

// build constructs a node, and makes it open if it must be. reads are its expressions, which hold no subquery.
func build[N plan.Node](inputs []plan.Node, reads []plan.Expr, construct func(inputs []plan.Node) (N, error)) plan.Node {
	var supplied, inherited []*plan.Column
	for _, input := range inputs {
		supplied, inherited = append(supplied, input.Columns()...), append(inherited, Outer(input)...)
	}
	own := without(plan.ColumnsOf(reads...), supplied)
	if len(own)+len(inherited) == 0 {
		return must(construct(inputs))
	}
	standIns := slice.Map(inputs, func(input plan.Node) plan.Node { return plan.NewEmpty(input.Columns()...) })
	standIns[0] = plan.NewEmpty(slices.Concat(inputs[0].Columns(), own)...)
	op := must(construct(standIns))
	return &open{op, inputs, without(op.Columns(), own), plan.ColumnsOf(inspect.AsExprs(append(inherited, own...))...)}
}

// The constructors below take outer columns, but no subqueries.

func (b *Binder) filter(input plan.Node, conditions ...plan.Expr) plan.Node {
	if len(conditions) == 0 {
		return input
	}
	return build([]plan.Node{input}, conditions, func(in []plan.Node) (*plan.Filter, error) {
		return plan.NewFilter(in[0], and(conditions...))
	})
}

func (b *Binder) project(input plan.Node, projections ...plan.Projection) plan.Node {
	return build([]plan.Node{input}, inspect.Projected(projections), func(in []plan.Node) (*plan.Project, error) {
		return plan.NewProject(in[0], projections...)
	})
}

// keep returns a node with just these of the input's columns.
func (b *Binder) keep(input plan.Node, columns []*plan.Column) plan.Node {
	if slices.Equal(input.Columns(), columns) {
		return input
	}
	return b.project(input, plan.Keep(columns...)...)
}

// extend appends computed columns to the input's.
func (b *Binder) extend(input plan.Node, added ...plan.Projection) plan.Node {
	if len(added) == 0 {
		return input
	}
	return b.project(input, append(plan.Keep(input.Columns()...), added...)...)
}

func (b *Binder) aggregate(input plan.Node, keys []plan.Projection, measures ...plan.Measure) plan.Node {
	return build([]plan.Node{input}, append(inspect.Projected(keys), inspect.WithArgs(nil, measures)...), func(in []plan.Node) (*plan.Aggregate, error) {
		return plan.NewAggregate(in[0], keys, measures...)
	})
}

func (b *Binder) distinct(input plan.Node) plan.Node {
	return b.aggregate(input, plan.Keep(input.Columns()...))
}

func (b *Binder) window(input plan.Node, partitionBy []plan.Expr, orderBy []plan.SortKey, measures ...plan.Measure) plan.Node {
	return build([]plan.Node{input}, slices.Concat(partitionBy, inspect.SortExprs(orderBy), inspect.WithArgs(nil, measures)), func(in []plan.Node) (*plan.Window, error) {
		return plan.NewWindow(in[0], partitionBy, orderBy, measures...)
	})
}

// numbered appends each row's number among those with the same keys.
func (b *Binder) numbered(input plan.Node, keys []*plan.Column, order []plan.SortKey) (plan.Node, *plan.Column) {
	number := must(plan.NewMeasure("row_number", plan.RowNumber))
	return b.window(input, inspect.AsExprs(keys), order, number), number.Column
}

func (b *Binder) sort(input plan.Node, keys []plan.SortKey) plan.Node {
	if len(keys) == 0 {
		return input
	}
	return build([]plan.Node{input}, inspect.SortExprs(keys), func(in []plan.Node) (*plan.Sort, error) { return plan.NewSort(in[0], keys...) })
}

func (b *Binder) limit(input plan.Node, count, offset int64) plan.Node {
	return build([]plan.Node{input}, nil, func(in []plan.Node) (*plan.Limit, error) { return plan.NewLimit(in[0], count, offset) })
}

func (b *Binder) unnest(input plan.Node, list plan.Expr, element, position *plan.Column) plan.Node {
	return build([]plan.Node{input}, []plan.Expr{list}, func(in []plan.Node) (*plan.Unnest, error) {
		return plan.NewUnnest(in[0], list, element, position)
	})
}

func (b *Binder) union(columns []*plan.Column, inputs ...plan.Node) plan.Node {
	return build(inputs, nil, func(in []plan.Node) (*plan.Union, error) { return plan.NewUnionOf(columns, in...) })
}

// join takes a mark for a mark join, and nil for any other. Neither input may read the other's columns.
func (b *Binder) join(kind plan.JoinKind, mark *plan.Column, left, right plan.Node, conditions ...plan.Expr) plan.Node {
	return build([]plan.Node{left, right}, conditions, func(in []plan.Node) (*plan.Join, error) {
		if kind == plan.Mark {
			return plan.NewMarkJoin(in[0], in[1], and(conditions...), mark)
		}
		return plan.NewJoin(kind, in[0], in[1], and(conditions...))
	})
}
