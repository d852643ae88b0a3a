package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// ExchangeSpec says how [NewExchange] moves rows.
type ExchangeSpec struct {
	// Keys are the positions of the key columns, one for each key of the layouts.
	Keys []int
	// From is the layout that the inputs have, or nil if that is unknown. Rows move only between the
	// partitions that [layout.Relate] pairs. From is trusted, not checked.
	From layout.Layout
	// To is the layout of the outputs.
	To layout.Layout
}

// An Exchange repartitions Arrow streams whose columns may have any type.
type Exchange struct {
	query    *query
	exchange *exchange.Exchange
	spill    *stream.Spill
	inputs   []stream.Stream
	outputs  []array.RecordReader
}

// NewExchange returns an exchange with a partition of spec.From in each input. It retains the inputs, and
// reads each when an output first needs it, until ctx ends. The caller closes the exchange.
// Of the options, CheckLayouts and Sink are not used, and a Parallelism of 0 puts no bound on the inputs read at once.
func NewExchange(ctx context.Context, inputs []array.RecordReader, spec ExchangeSpec, opts Options) (*Exchange, error) {
	schema, err := commonSchema(inputs)
	if err != nil {
		return nil, err
	}
	mapping, err := spec.mapping(len(inputs))
	if err != nil {
		return nil, err
	}
	if opts.Parallelism == 0 {
		opts.Parallelism = len(inputs) // they are open already, and one writer may feed them in any order
	}
	q, err := newQuery(ctx, opts)
	if err != nil {
		return nil, err
	}
	routing, err := spec.routing(q, schema, len(inputs))
	if err != nil {
		q.close()
		return nil, err
	}
	x := &Exchange{query: q, spill: q.newSpill()}
	for i, in := range inputs {
		in.Retain()
		x.inputs = append(x.inputs, &guarded{stream.FromReader(in), fmt.Sprint("input ", i), schema})
	}
	x.exchange = q.newExchange(x.spill, exchange.Config{Schema: schema, Inputs: streams(x.inputs), Mapping: mapping, Routing: routing, Pull: true})
	for p := range mapping.Targets() {
		x.outputs = append(x.outputs, stream.ToReader(q.ctx, schema, x.exchange.Open(p)))
	}
	return x, nil
}

// Outputs returns a reader for each partition of the target layout. They may be read in any order, or
// from a goroutine each. Rows wait, in memory and then on disk, for an output that is not being read:
// Release it to have them dropped.
//
// The rows that one input sends to one output keep their order. An output that shares none of its
// inputs with another reads them one after another, and hands on their batches as they are.
func (x *Exchange) Outputs() []array.RecordReader { return slices.Clone(x.outputs) }

// Close releases the inputs, the outputs and any rows that were not read. No output may be in use.
// It waits for the calls to the inputs' Next that are under way.
func (x *Exchange) Close() {
	x.query.cancel()
	for _, out := range x.outputs {
		stream.CloseReader(out)
	}
	x.query.close()
	for _, in := range x.inputs {
		in.Close()
	}
}

func commonSchema(inputs []array.RecordReader) (*arrow.Schema, error) {
	if len(inputs) == 0 || slices.Contains(inputs, nil) {
		return nil, errors.New("an exchange needs at least one input, and none may be nil")
	}
	for i, in := range inputs {
		if err := sameTypes(in.Schema(), inputs[0].Schema()); err != nil {
			return nil, fmt.Errorf("input %d differs from input 0: %w", i, err)
		}
	}
	return inputs[0].Schema(), nil
}

func sameTypes(found, want *arrow.Schema) error {
	if found == want {
		return nil
	}
	if found.NumFields() != want.NumFields() {
		return fmt.Errorf("it has %d columns, not %d", found.NumFields(), want.NumFields())
	}
	for i := range want.NumFields() {
		if a, b := found.Field(i), want.Field(i); !arrow.TypeEqual(a.Type, b.Type) {
			return fmt.Errorf("column %q is %s, not %s", a.Name, a.Type, b.Type)
		}
	}
	return nil
}

func (s ExchangeSpec) mapping(inputs int) (layout.Mapping, error) {
	switch {
	case s.To == nil:
		return layout.Mapping{}, errors.New("an exchange needs a target layout")
	case s.To.Keys() > 0 && s.To.Keys() != len(s.Keys):
		return layout.Mapping{}, fmt.Errorf("the target layout has %d keys, but %d key columns were given", s.To.Keys(), len(s.Keys))
	case s.From == nil:
		return layout.AllToAll(inputs, s.To.Partitions()), nil
	case s.From.Partitions() != inputs:
		return layout.Mapping{}, fmt.Errorf("the source layout has %d partitions, but there are %d inputs", s.From.Partitions(), inputs)
	}
	return layout.Relate(s.From, s.To).Mapping, nil
}

func (s ExchangeSpec) routing(q *query, schema *arrow.Schema, inputs int) (exchange.Routing, error) {
	if s.To.Keys() == 0 {
		return exchange.RoundRobin{Inputs: inputs}, nil
	}
	types := make([]arrow.DataType, len(s.Keys))
	for k, position := range s.Keys {
		if position < 0 || position >= schema.NumFields() {
			return nil, fmt.Errorf("key column %d is not among the %d columns", position, schema.NumFields())
		}
		field := schema.Field(position)
		var err error
		if types[k], err = s.keyType(k, field.Type); err != nil {
			return nil, fmt.Errorf("key column %q: %w", field.Name, err)
		}
	}
	positions := slices.Clone(s.Keys)
	return routingTo(s.To, types, func(batch arrow.RecordBatch) ([]arrow.Array, error) {
		var keys []arrow.Array
		for k, position := range positions {
			key, err := column.Convert(q.Allocator, batch.Column(position), types[k])
			if err != nil {
				column.Release(keys)
				return nil, fmt.Errorf("key column %q: %w", schema.Field(position).Name, err)
			}
			keys = append(keys, key)
		}
		return keys, nil
	})
}

// keyType returns the type in which a key is routed. A key of the very type that a layout hashes is hashed as it is.
func (s ExchangeSpec) keyType(key int, found arrow.DataType) (arrow.DataType, error) {
	field := s.To
	if product, ok := field.(*layout.Product); ok {
		for _, field = range product.Fields() {
			if key < field.Keys() {
				break
			}
			key -= field.Keys()
		}
	}
	h, hashed := field.(layout.Hashed)
	if !hashed {
		return plan.CanonicalType(found)
	}
	want := h.KeyTypes()[key]
	if arrow.TypeEqual(found, want) {
		return found, nil
	}
	a, errA := plan.CanonicalType(found)
	b, errB := plan.CanonicalType(want)
	if errA != nil || errB != nil || !h.Alike(a, b) {
		return nil, fmt.Errorf("it is %s, but the layout hashes %s", found, want)
	}
	return a, nil
}

// streams is partitions that are already open.
type streams []stream.Stream

func (s streams) Open(p int) stream.Stream { return s[p] }

// Skip leaves the stream to Exchange.Close: releasing a caller's reader might block.
func (streams) Skip(int) {}

// guarded is a caller's stream, whose panics become errors and whose batches must have the schema's types.
type guarded struct {
	stream.Stream
	name   string
	schema *arrow.Schema
}

func (g *guarded) Read(ctx context.Context) (_ arrow.RecordBatch, err error) {
	defer stream.Recover(&err, g.name)
	batch, err := g.Stream.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := sameTypes(batch.Schema(), g.schema); err != nil {
		batch.Release()
		return nil, fmt.Errorf("a batch of %s differs from its schema: %w", g.name, err)
	}
	return batch, nil
}
