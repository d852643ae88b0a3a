package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *stage) wireExchange(node *plan.Exchange) error {
	q, spec := s.query, node.Spec()
	// A gather keeps its inputs' order even unasked, so that a limit above it is repeatable.
	config := exchange.Config{Schema: plan.Schema(node), Mapping: spec.Mapping, InOrder: spec.InTurn || s.partitions == 1}
	var err error
	if config.Inputs, err = q.build(node.Input(), s); err != nil {
		return err
	}
	if config.Routing, err = q.routing(node); err != nil {
		return err
	}
	if len(spec.Order) > 0 && !spec.InTurn {
		if config.Merge, err = q.merger(node, spec.Order); err != nil {
			return err
		}
	}
	s.runExchange(config)
	return nil
}

func (s *stage) runExchange(config exchange.Config) {
	s.exchange = s.query.newExchange(s.spill, config)
	s.open = func(_ context.Context, p int) (stream.Stream, error) { return s.exchange.Open(p), nil }
	s.skip = s.exchange.Skip
}

func (q *query) routing(node *plan.Exchange) (exchange.Routing, error) {
	spec := node.Spec()
	switch {
	case spec.Kind == plan.ExchangeBroadcast:
		return exchange.Broadcast{}, nil
	case len(spec.Target.Keys) == 0:
		return exchange.RoundRobin{Inputs: spec.Mapping.Sources()}, nil
	}
	routing, err := q.routingBy(spec.Target.Layout, spec.Target.Keys, node.Columns())
	switch r := routing.(type) {
	case *exchange.Range:
		r.Sorted = node.RoutedInputs() > 0 && q.isSorted(node.Input(), spec.Target.SortKeys())
	case *exchange.Sampled:
		key := sampledKeyOf(spec.Target)
		if q.sampled[key] == nil {
			q.sampled[key] = new(exchange.SharedPoints)
		}
		r.Shared = q.sampled[key]
	}
	return routing, err
}

func (q *query) routingBy(target layout.Layout, exprs []plan.Expr, columns []*plan.Column) (exchange.Routing, error) {
	keys, err := q.keysOf(exprs, columns)
	if err != nil {
		return nil, err
	}
	return routingTo(target, check.TypesOf(exprs), keys)
}

func (q *query) keysOf(exprs []plan.Expr, columns []*plan.Column) (exchange.KeyFunc, error) {
	program, err := eval.Compile(exprs, columns)
	return func(batch arrow.RecordBatch) ([]arrow.Array, error) {
		return program.Eval(eval.Env{Allocator: q.Allocator}, batch)
	}, err
}

// routingTo returns the routing to a layout that has keys.
func routingTo(target layout.Layout, types []arrow.DataType, keys exchange.KeyFunc) (exchange.Routing, error) {
	switch l := target.(type) {
	case *layout.Range:
		points, err := check.PointArrays(types, l.Points())
		return &exchange.Range{Keys: keys, Ordering: l.Ordering(), Points: points}, err
	case *layout.Sampled:
		return &exchange.Sampled{Keys: keys, Ordering: l.Ordering()}, nil
	case layout.Hashed:
		return exchange.Hash{Keys: keys, Layout: l}, nil
	case *layout.Product:
		product := exchange.Product{Keys: keys, Layout: l}
		for _, field := range l.Fields() {
			routing, err := routingTo(field, types[:field.Keys()], nil)
			if err != nil {
				return nil, err
			}
			product.Fields, types = append(product.Fields, routing.(exchange.Field)), types[field.Keys():]
		}
		return product, nil
	}
	return nil, fmt.Errorf("rows cannot be routed to %v", target)
}

// isSorted reports whether each partition of a node is proven to be in the order of keys.
func (q *query) isSorted(node plan.Node, keys []plan.SortKey) bool {
	claims, err := q.derive()
	order := claims[node].Order
	return err == nil && len(order) >= len(keys) && slices.EqualFunc(order[:len(keys)], keys, func(a, b plan.SortKey) bool {
		return a.Order == b.Order && plan.Equal(a.Expr, b.Expr)
	})
}

// A sampled layout is equal to itself wherever it stands in a plan, so it must have one set of points.
type sampledKey struct {
	layout layout.Layout
	types  string
}

func sampledKeyOf(p plan.Partitioning) sampledKey {
	return sampledKey{p.Layout, fmt.Sprint(check.TypesOf(p.Keys))}
}

func (q *query) sampledPoints(p plan.Partitioning) []arrow.Array {
	if shared := q.sampled[sampledKeyOf(p)]; shared != nil {
		return shared.Points()
	}
	return nil
}

// merger merges streams of a node's columns. It appends the keys that are not columns, and drops them afterwards.
func (q *query) merger(node plan.Node, order []plan.SortKey) (func([]stream.Stream) stream.Stream, error) {
	exprs, ordering := plan.SplitSortKeys(order)
	schema := plan.Schema(node)
	fields, positions := schema.Fields(), make([]int, len(exprs))
	var computed []plan.Expr
	for i, e := range exprs {
		if positions[i] = slices.IndexFunc(node.Columns(), func(c *plan.Column) bool { return e == c }); positions[i] < 0 {
			positions[i], computed = len(fields), append(computed, e)
			fields = append(fields, arrow.Field{Type: e.Type(), Nullable: true})
		}
	}
	keysOf, err := q.keysOf(computed, node.Columns())
	wide := arrow.NewSchema(fields, nil)
	widen := func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		keys, err := keysOf(batch)
		if err != nil {
			return nil, err
		}
		defer column.Release(keys)
		return array.NewRecordBatch(wide, slices.Concat(batch.Columns(), keys), batch.NumRows()), nil
	}
	narrow := func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		return array.NewRecordBatch(schema, batch.Columns()[:schema.NumFields()], batch.NumRows()), nil
	}
	return func(inputs []stream.Stream) stream.Stream {
		for i, in := range inputs {
			inputs[i] = stream.Map(in, widen)
		}
		return stream.Map(operator.Merge(inputs, positions, ordering, q.Allocator), narrow)
	}, err
}
