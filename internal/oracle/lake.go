package oracle

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// lakePartitioning draws a layout with a field for k, for k2, or for both. A plan keeps to one kind for each, so that they relate.
func (g *generator) lakePartitioning(r *relation) plan.Partitioning {
	var fields []plan.Partitioning
	for _, name := range pick(g, []string{"k", "k2"}, []string{"k", "k2"}, []string{"k2", "k"}, []string{"k"}, []string{"k2"}) {
		key, n, kind := g.columnNamed(r, name), pick(g, 1, 2, 2, 3, 4), g.style%3
		if name == "k2" {
			kind = g.style / 3 % 3
		}
		field, err := plan.ByBucket(layout.IcebergBucket(), n, key)
		if keys := []plan.SortKey{{Expr: key, Order: g.usualOrder[0]}}; kind == 0 && isScalar(key) {
			field = must(plan.ByRange(keys, g.splitPoints(keys, r)...))
		} else if kind == 1 || err != nil {
			field = must(plan.ByHash(n, key))
		}
		fields = append(fields, field)
	}
	return must(plan.ByProduct(fields...))
}

func (g *generator) withFieldBounds(p plan.Partitioning, all *relation) plan.Partitioning {
	fields := p.Fields()
	for i, field := range fields {
		if r, ok := field.Layout.(*layout.Range); ok {
			keys := all.evaluate(field.Keys)
			along := mapped(place(r, field.Keys, keys), func(partition int) placedRow { return placedRow{partition: partition} })
			fields[i].Layout = must(r.WithBounds(g.bounds(r, field.Keys, keys, along)))
		}
	}
	return must(plan.ByProduct(fields...))
}

func icebergBuckets(n int, t arrow.DataType, keys []row) []int {
	column, hashes := arrayOf(memory.DefaultAllocator, t, keys, 0, false), make([]uint32, len(keys))
	defer column.Release()
	check(hash.Iceberg(hashes, column))
	return mapped(hashes, func(h uint32) int { return int(h&math.MaxInt32) % n })
}

func placeByFields(p *layout.Product, exprs []plan.Expr, keys []row) []int {
	partitions, first := make([]int, len(keys)), 0
	for _, field := range p.Fields() {
		end := first + field.Keys()
		for i, along := range place(field, exprs[first:end], mapped(keys, func(key row) row { return key[first:end] })) {
			partitions[i] = partitions[i]*field.Partitions() + along
		}
		first = end
	}
	return partitions
}
