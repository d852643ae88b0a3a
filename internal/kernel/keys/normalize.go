package keys

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Locate sets ids[i] to the partition of row i. It sorts maps first, so that equal keys reach one partition.
func Locate(l layout.Hashed, ids []int32, cols ...arrow.Array) error {
	sorted := make([]arrow.Array, len(cols))
	for i, col := range cols {
		var err error
		if sorted[i], err = SortMaps(memory.DefaultAllocator, col); err != nil {
			return err
		}
		defer sorted[i].Release()
	}
	return l.Locate(ids, sorted)
}

// SortMaps returns arr with the entries of every map, at any depth, in key order. It copies nothing
// that is already in order. The caller releases the result.
func SortMaps(mem memory.Allocator, arr arrow.Array) (arrow.Array, error) {
	return rewrite(arr, arrow.MAP, func(maps arrow.Array) (arrow.Array, error) { return sortEntries(mem, maps) })
}

// Normalize returns arr with maps sorted and -0.0 made 0.0, so that a group's key does not depend on
// which of its rows came first. The caller releases the result.
func Normalize(mem memory.Allocator, arr arrow.Array) (arrow.Array, error) {
	sorted, err := SortMaps(mem, arr)
	if err != nil {
		return nil, err
	}
	defer sorted.Release()
	narrow, err := rewrite(sorted, arrow.FLOAT32, withoutNegativeZero[float32])
	if err != nil {
		return nil, err
	}
	defer narrow.Release()
	return rewrite(narrow, arrow.FLOAT64, withoutNegativeZero[float64])
}

func withoutNegativeZero[T float32 | float64](floats arrow.Array) (arrow.Array, error) {
	data := floats.Data()
	if !slices.ContainsFunc(Values[T](floats), func(v T) bool { return v == 0 && math.Signbit(float64(v)) }) {
		floats.Retain()
		return floats, nil
	}
	values := make([]T, data.Offset()+data.Len())
	for i, v := range Values[T](floats) {
		if v != 0 {
			values[data.Offset()+i] = v
		}
	}
	return rebuild(data, []*memory.Buffer{data.Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(values))}), nil
}

// rewrite puts change's result in place of every array of the given type within arr, innermost first.
func rewrite(arr arrow.Array, id arrow.Type, change func(arrow.Array) (arrow.Array, error)) (arrow.Array, error) {
	if !holds(arr.DataType(), id) {
		arr.Retain()
		return arr, nil
	}
	rewriteData := func(data arrow.ArrayData) (arrow.Array, error) {
		inner := array.MakeFromData(data)
		defer inner.Release()
		return rewrite(inner, id, change)
	}
	data := arr.Data()
	if dictionary, ok := arr.(*array.Dictionary); ok {
		values, err := rewriteData(data.Dictionary())
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return array.NewDictionaryArray(arr.DataType(), dictionary.Indices(), values), nil
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		changed, err := rewriteData(child)
		if err != nil {
			return nil, err
		}
		defer changed.Release()
		children[i] = changed.Data()
	}
	rebuilt := rebuild(data, data.Buffers(), children...)
	if arr.DataType().ID() != id {
		return rebuilt, nil
	}
	defer rebuilt.Release()
	return change(rebuilt)
}

// sortEntries sorts the entries of the outermost map alone.
func sortEntries(mem memory.Allocator, maps arrow.Array) (arrow.Array, error) {
	s, err := sequencesOf(maps)
	if err != nil {
		return nil, err
	}
	if s.sorted == nil {
		maps.Retain()
		return maps, nil
	}
	entries := column.Take(mem, s.elements, s.sorted)
	defer entries.Release()
	// Only this slice's entries were taken, so its offsets start again from zero.
	data := maps.Data()
	offsets := make([]int32, data.Offset()+len(s.offsets))
	for i, offset := range s.offsets {
		offsets[data.Offset()+i] = offset - s.offsets[0]
	}
	buffers := []*memory.Buffer{data.Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(offsets))}
	return rebuild(data, buffers, entries.Data()), nil
}

func rebuild(data arrow.ArrayData, buffers []*memory.Buffer, children ...arrow.ArrayData) arrow.Array {
	rebuilt := array.NewData(data.DataType(), data.Len(), buffers, children, data.NullN(), data.Offset())
	defer rebuilt.Release()
	return array.MakeFromData(rebuilt)
}

func holds(t arrow.DataType, id arrow.Type) bool {
	if t.ID() == id {
		return true
	}
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return holds(t.ValueType, id)
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return holds(f.Type, id) })
	}
	return false
}
