package keys

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// sequences reads a list, or a map as the list of its entries in key order.
type sequences struct {
	offsets  []int32
	elements arrow.Array
	sorted   []int32 // the entry at each position from offsets[0] on; nil when that is the stored order
}

func sequencesOf(arr arrow.Array) (sequences, error) {
	s := sequences{offsets: offsetsOf(arr), elements: arr.(array.ListLike).ListValues()}
	if arr.DataType().ID() != arrow.MAP || arr.Len() == 0 {
		return s, nil
	}
	entryKeys := s.elements.(*array.Struct).Field(0)
	compare, err := NewColumnComparator(entryKeys, entryKeys, elementOrder)
	if err != nil {
		return s, err
	}
	base := s.offsets[0]
	for row := range arr.Len() {
		start, end := s.offsets[row], s.offsets[row+1]
		at := start + 1
		for at < end && compare(int(at-1), int(at)) <= 0 {
			at++
		}
		if at >= end {
			continue
		}
		if s.sorted == nil {
			s.sorted = make([]int32, s.offsets[arr.Len()]-base)
			for i := range s.sorted {
				s.sorted[i] = base + int32(i)
			}
		}
		slices.SortStableFunc(s.sorted[start-base:end-base], func(a, b int32) int { return compare(int(a), int(b)) })
	}
	return s, nil
}

func (s *sequences) element(position int32) int {
	if s.sorted == nil {
		return int(position)
	}
	return int(s.sorted[position-s.offsets[0]])
}
