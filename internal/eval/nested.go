package eval

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// interleave returns row 0 of every part, then row 1 of every part, and so on.
func interleave(c *call, t arrow.DataType, parts []arrow.Array) (arrow.Array, error) {
	if len(parts) == 0 {
		return column.Nulls(c.mem, t, 0), nil
	}
	sizes := make([]int64, len(parts))
	for k, part := range parts {
		sizes[k] = max(column.ArraySize(part), int64(part.Len())) * int64(c.rows/part.Len())
	}
	if _, err := combinedSize(sizes, c.rows); err != nil {
		return nil, err
	}
	all, err := column.Concat(c.mem, parts)
	if err != nil {
		return nil, err
	}
	defer all.Release()
	source, start := make([]int32, len(parts)*c.rows), 0
	for k, part := range parts {
		mask := maskOf(part)
		for i := range c.rows {
			source[i*len(parts)+k] = int32(start + i&mask)
		}
		start += part.Len()
	}
	return column.TryTake(c.mem, all, source)
}

// evenLists cuts elements into the call's rows, each of the same length.
func evenLists(c *call, elements arrow.Array) arrow.Array {
	buf, offsets := newValues[int32](c.mem, c.rows+1)
	defer buf.Release()
	each := elements.Len() / c.rows
	for i := range offsets {
		offsets[i] = int32(i * each)
	}
	return c.nested([]*memory.Buffer{buf}, elements)
}

func makeList(c *call) (arrow.Array, error) {
	elements, err := interleave(c, c.typ.(*arrow.ListType).Elem(), c.args)
	if err != nil {
		return nil, err
	}
	defer elements.Release()
	return evenLists(c, elements), nil
}

func unzip(pairs []arrow.Array) (firsts, seconds []arrow.Array) {
	for pair := range slices.Chunk(pairs, 2) {
		firsts, seconds = append(firsts, pair[0]), append(seconds, pair[1])
	}
	return firsts, seconds
}

func makeStruct(c *call) (arrow.Array, error) {
	_, values := unzip(c.args)
	fields, err := broadcastAll(c.mem, values, c.rows)
	if err != nil {
		return nil, err
	}
	defer releaseAll(fields)
	return c.nested(nil, fields...), nil
}

func makeMap(c *call) (arrow.Array, error) {
	t := c.typ.(*arrow.MapType)
	keyParts, valueParts := unzip(c.args)
	mapKeys, err := interleave(c, t.KeyType(), keyParts)
	if err != nil {
		return nil, err
	}
	defer mapKeys.Release()
	if keys.ValidityOf(mapKeys).HasNulls() && mapKeys.Len() > 0 {
		return nil, errors.New("a map's key cannot be null")
	}
	values, err := interleave(c, t.ItemType(), valueParts)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	entries := (&call{typ: t.Elem(), rows: mapKeys.Len()}).nested(nil, mapKeys, values)
	defer entries.Release()
	return withDistinctKeys(evenLists(c, entries).(*array.Map))
}

// withDistinctKeys returns maps, or releases it if one of them has a key twice.
func withDistinctKeys(maps *array.Map) (arrow.Array, error) {
	encode, err := keys.NewEncoder([]arrow.Array{maps.Keys()}, nil)
	seen := map[string]int{} // the last row that has each key, from 1
	var key []byte
	for row := 0; row < maps.Len() && err == nil; row++ {
		from, to := maps.ValueOffsets(row)
		for i := int(from); i < int(to) && to-from > 1 && err == nil; i++ {
			if key = encode(key[:0], i); seen[string(key)] == row+1 {
				err = fmt.Errorf("a map has the key %s twice", quoted(maps.Keys(), i))
			}
			seen[string(key)] = row + 1
		}
	}
	if err != nil {
		maps.Release()
		return nil, err
	}
	return maps, nil
}

// validRows returns indices that take each row as itself, and nothing of what a null row hides.
func (c *call) validRows() []int32 {
	rows := allRows(c.rows)
	for i := range rows {
		if c.isNull(i) {
			rows[i] = -1
		}
	}
	return rows
}

func field(c *call) (arrow.Array, error) {
	s := c.args[0].(*array.Struct)
	index, _ := s.DataType().(*arrow.StructType).FieldIdx(ValueAt(c.args[1], 0).Text())
	if c.valid == nil {
		return retained(s.Field(index)), nil
	}
	return column.TryTake(c.mem, s.Field(index), c.validRows())
}

func castNested(c *call) (arrow.Array, error) {
	// Taking the rows drops the elements that no row shows, on which a cast must not fail.
	shown, err := column.TryTake(c.mem, c.args[0], c.validRows())
	if err != nil {
		return nil, err
	}
	defer shown.Release()
	var children []arrow.Array
	defer func() { releaseAll(children) }()
	for i, data := range shown.Data().Children() {
		child := array.MakeFromData(data)
		converted, err := Cast(c.mem, child, c.typ.(arrow.NestedType).Fields()[i].Type)
		child.Release()
		if err != nil {
			return nil, err
		}
		children = append(children, converted)
	}
	result := c.nested(shown.Data().Buffers()[1:], children...)
	if maps, ok := result.(*array.Map); ok && !arrow.TypeEqual(maps.Keys().DataType(), shown.(*array.Map).Keys().DataType()) {
		return withDistinctKeys(maps)
	}
	return result, nil
}
