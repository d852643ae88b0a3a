package column

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// nulls takes n times -1 from an empty array.
func nulls(mem memory.Allocator, dt arrow.DataType, n int) (arrow.ArrayData, error) {
	d := empty(dt)
	defer d.Release()
	return taker{mem: mem}.take(d, selection{rows: slices.Repeat([]int32{-1}, n), padded: n > 0})
}

// empty returns an array with no rows and no buffers, fit only to take from.
func empty(dt arrow.DataType) *array.Data {
	var children []arrow.ArrayData
	switch dt := Storage(dt).(type) {
	case *arrow.DictionaryType:
		return array.NewDataWithDictionary(dt, 0, make([]*memory.Buffer, 2), 0, 0, must(nulls(memory.DefaultAllocator, dt.ValueType, 0)).(*array.Data))
	case arrow.NestedType:
		for _, f := range dt.Fields() {
			children = append(children, empty(f.Type))
		}
	}
	return array.NewData(dt, 0, make([]*memory.Buffer, 2), children, 0, 0)
}

// takeFields takes from the children of a struct or a sparse union, which ignore its offset.
func (t taker) takeFields(p *parts, d arrow.ArrayData, sel selection) error {
	for _, c := range d.Children() {
		field := array.NewSliceData(c, int64(d.Offset()), int64(d.Offset()+d.Len()))
		err := p.child(t.take(field, sel))
		field.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// listBounds returns a function that gives a row's elements, for every kind of list.
func listBounds(d arrow.ArrayData) func(row int) (start, end int64) {
	switch dt := Storage(d.DataType()).(type) {
	case *arrow.LargeListType:
		return offsetBounds(offsets[int64](d))
	case *arrow.ListViewType:
		return viewBounds(values[int32](d, 1), values[int32](d, 2))
	case *arrow.LargeListViewType:
		return viewBounds(values[int64](d, 1), values[int64](d, 2))
	case *arrow.FixedSizeListType:
		size, first := int64(dt.Len()), d.Offset()
		return func(row int) (int64, int64) { return int64(first+row) * size, int64(first+row+1) * size }
	}
	return offsetBounds(offsets[int32](d))
}

func offsetBounds[O offset](offsets []O) func(int) (int64, int64) {
	return func(row int) (int64, int64) { return int64(offsets[row]), int64(offsets[row+1]) }
}

func viewBounds[O offset](starts, sizes []O) func(int) (int64, int64) {
	return func(row int) (int64, int64) { return int64(starts[row]), int64(starts[row]) + int64(sizes[row]) }
}

// listElements returns the offsets of the selected lists once packed, and their elements.
// A null list keeps no element.
func listElements(d arrow.ArrayData, sel selection) ([]int32, selection, error) {
	bounds, v := listBounds(d), validityOf(d)
	packed := make([]int32, len(sel.rows)+1)
	var total int64
	for i, row := range sel.rows {
		if row >= 0 && v.valid(int(row)) {
			start, end := bounds(int(row))
			if total += end - start; !fits[int32](total) || !fits[int32](end) {
				return nil, selection{}, ErrTooLarge
			}
		}
		packed[i+1] = int32(total)
	}
	elements := make([]int32, total)
	for i, row := range sel.rows {
		if list := elements[packed[i]:packed[i+1]]; len(list) > 0 {
			start, _ := bounds(int(row))
			for j := range list {
				list[j] = int32(start) + int32(j)
			}
		}
	}
	return packed, selection{rows: elements}, nil
}

func (t taker) takeLists(p *parts, d arrow.ArrayData, sel selection) error {
	packed, elements, err := listElements(d, sel)
	if err != nil {
		return err
	}
	switch Storage(d.DataType()).ID() {
	case arrow.LARGE_LIST:
		addInts[int64](p, packed)
	case arrow.LIST_VIEW:
		addListViews[int32](p, packed)
	case arrow.LARGE_LIST_VIEW:
		addListViews[int64](p, packed)
	default:
		addInts[int32](p, packed)
	}
	return p.child(t.take(d.Children()[0], elements))
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func addInts[T integer](p *parts, ints []int32) {
	dst := add[T](p, len(ints))
	for i, v := range ints {
		dst[i] = T(v)
	}
}

// addIntsOf appends a buffer of integers of the given type.
func addIntsOf(p *parts, dt arrow.DataType, ints []int32) {
	switch dt.(arrow.FixedWidthDataType).BitWidth() {
	case 8:
		addInts[int8](p, ints)
	case 16:
		addInts[int16](p, ints)
	case 32:
		addInts[int32](p, ints)
	default:
		addInts[int64](p, ints)
	}
}

func addListViews[O offset](p *parts, packed []int32) {
	n := len(packed) - 1
	addInts[O](p, packed[:n])
	sizes := add[O](p, n)
	for i := range sizes {
		sizes[i] = O(packed[i+1] - packed[i])
	}
}

func (t taker) takeFixedLists(p *parts, d arrow.ArrayData, size int, sel selection) error {
	if !fits[int32](int64(max(len(sel.rows), d.Offset()+d.Len())) * int64(size)) {
		return ErrTooLarge
	}
	elements := make([]int32, 0, len(sel.rows)*size)
	for _, row := range sel.rows {
		for j := range size {
			if row < 0 {
				elements = append(elements, -1)
			} else {
				elements = append(elements, int32((d.Offset()+int(row))*size+j))
			}
		}
	}
	return p.child(t.take(d.Children()[0], selection{rows: elements, padded: sel.padded}))
}

// readInts returns the values of d, whose type is dt, with -1 for null.
func readInts(d arrow.ArrayData, dt arrow.DataType) []int32 {
	switch dt.ID() {
	case arrow.INT8:
		return readIntsAs[int8](d)
	case arrow.UINT8:
		return readIntsAs[uint8](d)
	case arrow.INT16:
		return readIntsAs[int16](d)
	case arrow.UINT16:
		return readIntsAs[uint16](d)
	case arrow.INT32, arrow.UINT32:
		return readIntsAs[int32](d)
	}
	return readIntsAs[int64](d)
}

func readIntsAs[T integer](d arrow.ArrayData) []int32 {
	ints, v := make([]int32, d.Len()), validityOf(d)
	for i, x := range values[T](d, 1) {
		ints[i] = -1
		if v.valid(i) {
			ints[i] = int32(x)
		}
	}
	return ints
}

func (t taker) takeDictionary(p *parts, d arrow.ArrayData, dt *arrow.DictionaryType, sel selection) (arrow.ArrayData, error) {
	takeFixed(p, d, dt.IndexType.(arrow.FixedWidthDataType).BitWidth()/8, sel)
	taken := array.NewDataWithDictionary(d.DataType(), len(sel.rows), p.buffers, p.nulls, 0, d.Dictionary().(*array.Data))
	if !t.compact {
		return taken, nil
	}
	defer taken.Release()

	// The entries that remain keep their order, which an ordered dictionary depends on.
	codes := readInts(taken, dt.IndexType)
	used := slices.Compact(slices.Sorted(slices.Values(codes)))
	if len(used) > 0 && used[0] < 0 {
		used = used[1:]
	}
	for i, code := range codes {
		at, _ := slices.BinarySearch(used, code)
		codes[i] = int32(at)
	}
	entries, err := t.take(d.Dictionary(), selection{rows: used})
	if err != nil {
		return nil, err
	}
	defer entries.Release()
	addIntsOf(p, dt.IndexType, codes)
	buffers := []*memory.Buffer{p.buffers[0], p.buffers[2]}
	return array.NewDataWithDictionary(d.DataType(), len(codes), buffers, p.nulls, 0, entries.(*array.Data)), nil
}

// runsOf returns the run that holds each selected row of a run-end encoded array.
func runsOf(d arrow.ArrayData, sel selection) []int32 {
	switch ends := d.Children()[0]; ends.DataType().ID() {
	case arrow.INT16:
		return findRuns(values[int16](ends, 1), d.Offset(), sel.rows)
	case arrow.INT32:
		return findRuns(values[int32](ends, 1), d.Offset(), sel.rows)
	default:
		return findRuns(values[int64](ends, 1), d.Offset(), sel.rows)
	}
}

func findRuns[T integer](ends []T, offset int, rows []int32) []int32 {
	runs := make([]int32, len(rows))
	run := 0
	for i, row := range rows {
		if row < 0 {
			runs[i] = -1
			continue
		}
		if at := T(offset + int(row)); at >= ends[run] || run > 0 && at < ends[run-1] {
			run, _ = slices.BinarySearch(ends, at+1)
		}
		runs[i] = int32(run)
	}
	return runs
}

func (t taker) takeRuns(p *parts, d arrow.ArrayData, dt *arrow.RunEndEncodedType, sel selection) error {
	if dt.RunEnds().ID() == arrow.INT16 && len(sel.rows) != int(int16(len(sel.rows))) {
		return fmt.Errorf("%d rows do not fit one batch of type %s", len(sel.rows), dt)
	}
	runs := runsOf(d, sel)
	var ends []int32
	for i := range runs {
		if i+1 == len(runs) || runs[i] != runs[i+1] {
			ends = append(ends, int32(i+1))
		}
	}
	endParts := newParts(t.mem)
	defer endParts.release()
	addIntsOf(&endParts, dt.RunEnds(), ends)
	p.children = append(p.children, endParts.data(dt.RunEnds(), len(ends)))
	return p.child(t.take(d.Children()[1], selection{rows: slices.Compact(runs), padded: sel.padded}))
}

// takeUnion writes -1 as a null of the first member, since a union has no nulls of its own.
func (t taker) takeUnion(p *parts, d arrow.ArrayData, dt arrow.UnionType, sel selection) error {
	from, codes := values[int8](d, 1), add[int8](p, len(sel.rows))
	for i, row := range sel.rows {
		if row < 0 {
			codes[i] = dt.TypeCodes()[0]
		} else {
			codes[i] = from[row]
		}
	}
	if dt.Mode() == arrow.SparseMode {
		return t.takeFields(p, d, sel)
	}
	places, newPlaces := values[int32](d, 2), add[int32](p, len(sel.rows))
	members, memberOf := make([][]int32, dt.NumFields()), dt.ChildIDs()
	for i, row := range sel.rows {
		if row >= 0 {
			row = places[row]
		}
		m := memberOf[codes[i]]
		newPlaces[i] = int32(len(members[m]))
		members[m] = append(members[m], row)
	}
	for m, rows := range members {
		if err := p.child(t.take(d.Children()[m], selectRows(rows))); err != nil {
			return err
		}
	}
	return nil
}
