package exchange

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A Routing decides which of an input's targets each row goes to. A row whose key belongs to
// none of them, as the null keys of an outer join may, goes to one of them all the same.
type Routing interface {
	// router is called by an input's producer, once it has a batch.
	router(input int, targets span) router
}

// A router fills in the routes of a batch that has rows.
type router func(batch arrow.RecordBatch, r *routes) error

// A KeyFunc returns a batch's keys, which the caller releases. It is called from several goroutines.
type KeyFunc func(arrow.RecordBatch) ([]arrow.Array, error)

// routeByKeys returns a router that computes each batch's keys for place.
func routeByKeys(keysOf KeyFunc, place func(cols []arrow.Array, r *routes) error) router {
	return func(batch arrow.RecordBatch, r *routes) error {
		cols, err := keysOf(batch)
		if err != nil {
			return err
		}
		defer column.Release(cols)
		r.byKey = true
		return place(cols, r)
	}
}

// Hash routes a row by the hash of its keys.
type Hash struct {
	Keys   KeyFunc
	Layout layout.Hashed
}

func (h Hash) router(_ int, targets span) router {
	return routeByPartition(h.Keys, h.Layout.Partitions(), targets, h.locate)
}

func (h Hash) locate(ids []int32, cols []arrow.Array) error {
	return keys.Locate(h.Layout, ids, cols...)
}

func (g *Range) locate(ids []int32, cols []arrow.Array) error {
	return g.locatorFor(span{stride: 1, count: g.Points[0].Len() + 1}).locate(ids, cols)
}

// A Field is the routing to one field of a product: a [Hash] or a [*Range].
type Field interface {
	locate(ids []int32, cols []arrow.Array) error
}

// Product routes a row by its partition in each field.
type Product struct {
	Keys   KeyFunc
	Layout *layout.Product
	Fields []Field
}

func (p Product) router(_ int, targets span) router {
	var along []int32
	return routeByPartition(p.Keys, p.Layout.Partitions(), targets, func(ids []int32, cols []arrow.Array) error {
		clear(ids)
		for f, field := range p.Layout.Fields() {
			if err := p.Fields[f].locate(sized(&along, len(ids)), cols[:field.Keys()]); err != nil {
				return err
			}
			n := int32(field.Partitions())
			for i, id := range along {
				ids[i] = ids[i]*n + id
			}
			cols = cols[field.Keys():]
		}
		return nil
	})
}

// routeByPartition returns a router that has locate find each row's partition among all that the layout has.
func routeByPartition(keysOf KeyFunc, partitions int, targets span, locate func(ids []int32, cols []arrow.Array) error) router {
	// Dividing by the stride is a multiplication: exact, since partitions and strides are below 2^21.
	const fraction = 42
	inverse := (1<<fraction + uint64(targets.stride) - 1) / uint64(targets.stride)
	return routeByKeys(keysOf, func(cols []arrow.Array, r *routes) error {
		ids := sized(&r.targets, cols[0].Len())
		if err := locate(ids, cols); err != nil {
			return err
		}
		if targets.count < partitions {
			for i, id := range ids {
				ids[i] = min(int32(uint64(max(int(id)-targets.first, 0))*inverse>>fraction), int32(targets.count-1))
			}
		}
		r.group(ids, targets.count)
		return nil
	})
}

// RoundRobin gives each target as many rows as dealing them one by one would, but as slices.
type RoundRobin struct{ Inputs int }

func (rr RoundRobin) router(input int, targets span) router {
	n := targets.count
	// Inputs start at different targets, so that many small ones spread too.
	next := input * max(n/rr.Inputs, 1) % n
	return func(batch arrow.RecordBatch, r *routes) error {
		rows, at := int(batch.NumRows()), 0
		for i := range min(rows, n) {
			share := (rows - i + n - 1) / n
			r.cuts = append(r.cuts, cut{int32((next + i) % n), int32(at), int32(at + share)})
			at += share
		}
		next = (next + rows) % n
		return nil
	}
}

// Broadcast gives every row to every target.
type Broadcast struct{}

func (Broadcast) router(_ int, targets span) router {
	return func(batch arrow.RecordBatch, r *routes) error {
		for t := range targets.count {
			r.cuts = append(r.cuts, cut{int32(t), 0, int32(batch.NumRows())})
		}
		return nil
	}
}
