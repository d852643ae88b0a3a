package share

import (
	"hash/maphash"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A shape is a fingerprint of which rows a subplan gives, whatever columns it keeps or computes from them.
// It only suggests which subplans are equal: merge proves it.
type shape uint64

var seed = maphash.MakeSeed()

func shapeOf[T comparable](value T) shape { return shape(maphash.Comparable(seed, value)) }

func (s shape) with(others ...shape) shape {
	for _, other := range others {
		s = shapeOf([2]shape{s, other})
	}
	return s
}

// A form is a node with its shape.
type form struct {
	node   plan.Node
	parent *form
	inputs []*form
	shape  shape
	// size counts the nodes other than projections, so it is equal for equal shapes, and less for a part.
	size int
	// unique says that it is like no other, as where it calls a volatile function.
	unique bool
	values map[*plan.Column]shape
}

// formOf does not look below a node that is placed.
func formOf(node plan.Node) *form {
	f := &form{node: node, size: 1, values: map[*plan.Column]shape{}}
	if f.unique = inspect.IsPlaced(node); f.unique {
		return f
	}
	for i, input := range node.Inputs() {
		in := formOf(input)
		in.parent = f
		f.inputs, f.size, f.shape, f.unique = append(f.inputs, in), f.size+in.size, f.shape.with(in.shape), f.unique || in.unique
		if i == 0 && in.values != nil {
			f.values = in.values
		} else {
			for c, value := range in.values {
				f.values[c] = value.with(shape(i))
			}
		}
		in.values = nil
	}
	if !f.unique {
		f.describe()
	}
	if f.unique {
		f.values = nil
	}
	return f
}

func (f *form) describe() {
	switch n := f.node.(type) {
	case *plan.Scan:
		f.shape = shapeOf(n.Table())
		for i, c := range n.Columns() {
			f.values[c] = shapeOf(n.Ordinals()[i])
		}
	case *plan.Project:
		f.shape, f.size = f.inputs[0].shape, f.inputs[0].size
		f.define(n.Projections())
	case *plan.Filter:
		f.add("filter", n.Condition())
	case *plan.HashJoin:
		f.add("join"+n.Kind().String(), n.Spec().Residual)
		for _, key := range n.Spec().Keys {
			f.add("key", key.Left, key.Right)
		}
	case *plan.HashAggregate:
		f.add("aggregate")
		for _, key := range n.Keys() {
			f.add("key", key.Expr)
		}
		f.measure(n.Measures())
		f.define(n.Keys())
	case *plan.Window:
		f.add("window", n.PartitionBy()...)
		f.order(n.OrderBy())
		f.measure(n.Measures())
	case *plan.Sort:
		top, _ := n.Top()
		f.shape = f.shape.with(shapeOf(top))
		f.order(n.Keys())
	case *plan.Limit:
		f.shape = f.shape.with(shapeOf([2]int64{n.Count(), n.Offset()}))
	case *plan.Repartition:
		f.shape = f.shape.with(shapeOf(plan.Partitions(n)))
		f.add("repartition", n.Target().Keys...)
	case *plan.Unnest:
		f.add("unnest", n.List())
	case *plan.Union:
		f.add("union")
		for k, c := range n.Columns() {
			f.values[c] = f.values[n.Inputs()[0].Columns()[k]]
		}
	default:
		f.unique = true
	}
	if len(f.values) > 2*len(f.node.Columns()) {
		kept := make(map[*plan.Column]shape, len(f.node.Columns()))
		for _, c := range f.node.Columns() {
			kept[c] = f.values[c]
		}
		f.values = kept
	}
}

func (f *form) add(what string, exprs ...plan.Expr) {
	f.shape = f.shape.with(shapeOf(what))
	for _, e := range exprs {
		f.shape = f.shape.with(f.valueOf(e))
	}
}

func (f *form) order(keys []plan.SortKey) {
	exprs, ordering := plan.SplitSortKeys(keys)
	f.add("order", exprs...)
	for _, order := range ordering {
		f.shape = f.shape.with(shapeOf(order))
	}
}

func (f *form) define(projections []plan.Projection) {
	for _, p := range projections {
		f.values[p.Column] = f.valueOf(p.Expr)
	}
}

func (f *form) measure(measures []plan.Measure) {
	for _, m := range measures {
		value := shapeOf(m.Func).with(shapeOf(m.Distinct))
		for _, arg := range m.Args {
			value = value.with(f.valueOf(arg))
		}
		f.values[m.Column] = value
	}
}

func (f *form) valueOf(e plan.Expr) shape {
	switch e := e.(type) {
	case *plan.Column:
		return f.values[e]
	case *plan.Literal:
		return shapeOf(e.Value())
	case *plan.Call:
		// Each use of a volatile function must call it anew.
		f.unique = f.unique || plan.IsVolatile(e)
		value := shapeOf(e.Op())
		for _, arg := range e.Args() {
			value = value.with(f.valueOf(arg))
		}
		return value
	}
	return 0
}

// scansOnly reports whether a subplan does no more than read and filter one table.
func (f *form) scansOnly() bool {
	switch f.node.(type) {
	case *plan.Scan, *plan.Filter, *plan.Project:
		return !slices.ContainsFunc(f.inputs, func(input *form) bool { return !input.scansOnly() })
	}
	return false
}
