// Package slice has what the standard package slices lacks.
package slice

import "slices"

// Map returns f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// TryMap is Map, but stops at the first error.
func TryMap[T, U any](items []T, f func(T) (U, error)) (_ []U, err error) {
	results := make([]U, len(items))
	for i, item := range items {
		if results[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Every reports whether all the items pass a test.
func Every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// Set returns a map that is true for the items.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Pick returns the items at some positions, in the order of the positions.
func Pick[T any, I int | int32](items []T, positions []I) []T {
	return Map(positions, func(i I) T { return items[i] })
}

// Indices returns 0 to n-1.
func Indices[I int | int32](n int) []I { return CountFrom(0, make([]I, n)) }

// CountFrom fills s with first and the numbers after it, and returns s.
func CountFrom[I int | int32](first I, s []I) []I {
	for i := range s {
		s[i] = first + I(i)
	}
	return s
}

// Sum adds up the items, in order.
func Sum[N int | int64 | float64](items []N) N { return SumOf(items, func(n N) N { return n }) }

// SumOf adds up f of each item, in order.
func SumOf[T any, N int | int64 | float64](items []T, f func(T) N) (total N) {
	for _, item := range items {
		total += f(item)
	}
	return total
}

// Count returns how many items pass a test.
func Count[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}

// CountTrue returns how many marks are set.
func CountTrue(marks []bool) int { return Count(marks, func(mark bool) bool { return mark }) }
