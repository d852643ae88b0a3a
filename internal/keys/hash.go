package keys

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/column"
)

// Hash folds cols into the seeded hashes as [hash.Murmur3] does, with maps sorted first so that equal
// keys reach one partition.
func Hash(hashes []uint32, cols ...arrow.Array) error {
	sorted := make([]arrow.Array, len(cols))
	for i, col := range cols {
		var err error
		if sorted[i], err = SortMaps(memory.DefaultAllocator, col); err != nil {
			return err
		}
		defer sorted[i].Release()
	}
	return hash.Murmur3(hashes, sorted...)
}

// SortMaps returns arr with the entries of every map, at any depth, in key order. It copies nothing
// that is already in order. The caller releases the result.
func SortMaps(mem memory.Allocator, arr arrow.Array) (arrow.Array, error) {
	if !holdsMap(arr.DataType()) {
		arr.Retain()
		return arr, nil
	}
	data := arr.Data()
	if dictionary, ok := arr.(*array.Dictionary); ok {
		values, err := sortMapsIn(mem, data.Dictionary())
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return array.NewDictionaryArray(arr.DataType(), dictionary.Indices(), values), nil
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		sorted, err := sortMapsIn(mem, child)
		if err != nil {
			return nil, err
		}
		defer sorted.Release()
		children[i] = sorted.Data()
	}
	rebuilt := rebuild(data, data.Buffers(), children...)
	if arr.DataType().ID() != arrow.MAP {
		return rebuilt, nil
	}
	defer rebuilt.Release()
	return sortEntries(mem, rebuilt)
}

func sortMapsIn(mem memory.Allocator, data arrow.ArrayData) (arrow.Array, error) {
	arr := array.MakeFromData(data)
	defer arr.Release()
	return SortMaps(mem, arr)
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

func holdsMap(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.MapType:
		return true
	case *arrow.DictionaryType:
		return holdsMap(t.ValueType)
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return holdsMap(f.Type) })
	}
	return false
}
