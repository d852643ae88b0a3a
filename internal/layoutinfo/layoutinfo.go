// Package layoutinfo answers what several packages ask of a layout, whatever its kind.
// It treats any layout but a [layout.Product] as a product of one field.
package layoutinfo

import (
	"iter"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Fields yields each field of a layout with its share of keys, which has an item for each key of the layout.
func Fields[K any](l layout.Layout, keys []K) iter.Seq2[layout.Layout, []K] {
	return func(yield func(layout.Layout, []K) bool) {
		product, ok := l.(*layout.Product)
		if !ok {
			yield(l, keys)
			return
		}
		rest := keys
		for _, field := range product.Fields() {
			if !yield(field, slices.Clip(rest[:field.Keys()])) {
				return
			}
			rest = rest[field.Keys():]
		}
	}
}

// FieldOf returns the field that has a layout's key, and the key's position in that field.
func FieldOf(l layout.Layout, key int) (layout.Layout, int) {
	if product, ok := l.(*layout.Product); ok {
		for _, field := range product.Fields() {
			if key < field.Keys() {
				return field, key
			}
			key -= field.Keys()
		}
	}
	return l, key
}

// Coordinate returns the partition of one field in which a partition of the layout lies.
func Coordinate(l layout.Layout, partition, field int) int {
	if product, ok := l.(*layout.Product); ok {
		return product.Coordinate(partition, field)
	}
	return partition
}

// IsRanged reports whether every field of a layout has an [Ordering].
func IsRanged(l layout.Layout) bool {
	if product, ok := l.(*layout.Product); ok {
		return slice.Every(product.Fields(), IsRanged)
	}
	return Ordering(l) != nil
}

// Ordering returns the order in which a layout's partitions follow one another, or nil if they have none.
func Ordering(l layout.Layout) layout.Ordering {
	if ordered, ok := l.(interface{ Ordering() layout.Ordering }); ok {
		return ordered.Ordering()
	}
	return nil
}
