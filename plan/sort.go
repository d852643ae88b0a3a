package plan

import (
	"errors"
	"fmt"
	"slices"
)

// sorted is the base of both sorts.
type sorted struct {
	unary
	keys []SortKey
	top  int64 // negative for all rows
}

// Keys returns the order.
func (s *sorted) Keys() []SortKey { return s.keys }

// Top returns how many of the first rows are kept, or false if all are.
func (s *sorted) Top() (int64, bool) { return max(s.top, 0), s.top >= 0 }

func sortedOver(input Node, keys []SortKey, top int64) (sorted, error) {
	if len(keys) == 0 {
		return sorted{}, errors.New("sort needs at least one key")
	}
	u, err := over("sort", input, sortExprs(keys)...)
	if err == nil && slices.ContainsFunc(sortExprs(keys), IsVolatile) {
		err = errors.New("a sort's keys must be fixed by the row: give a volatile one a name with project first")
	}
	return sorted{u, slices.Clone(keys), top}, err
}

func (s *sorted) describe(name string) string {
	if s.top >= 0 {
		return fmt.Sprintf("%s %s, top %d", name, join(s.keys), s.top)
	}
	return name + " " + join(s.keys)
}

// Sort is the logical sort: it orders the whole result, with ties in any order.
// [Filter], [Project] and [Limit] keep the order, and no other node does.
type Sort struct{ sorted }

// NewSort returns a sort of all rows.
func NewSort(input Node, keys ...SortKey) (*Sort, error) {
	s, err := sortedOver(input, keys, -1)
	if err != nil {
		return nil, err
	}
	return &Sort{s}, nil
}

// WithTop returns the sort keeping only its first n rows, or all of them if n is negative.
func (s Sort) WithTop(n int64) *Sort {
	s.top = n
	return &s
}

// WithInputs implements [Node].
func (s *Sort) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(s, inputs, func(input Node) (*Sort, error) {
		next, err := sortedOver(input, s.keys, s.top)
		return &Sort{next}, err
	})
}

func (s *Sort) String() string { return s.describe("Sort") }

// PartitionSort sorts each partition on its own.
type PartitionSort struct{ sorted }

// NewPartitionSort returns a sort that keeps the first top rows of each partition, or all of them if top is negative.
func NewPartitionSort(input Node, top int64, keys ...SortKey) (*PartitionSort, error) {
	s, err := sortedOver(input, keys, top)
	if err != nil {
		return nil, err
	}
	return &PartitionSort{s}, nil
}

// WithInputs implements [Node].
func (s *PartitionSort) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(s, inputs, func(input Node) (*PartitionSort, error) { return NewPartitionSort(input, s.top, s.keys...) })
}

func (s *PartitionSort) String() string { return s.describe("Sort") + s.scope() }

// scope tells a node that works on each of several partitions from its logical namesake.
func (b *base) scope() string {
	if b.partitions > 1 {
		return ", in each partition"
	}
	return ""
}
