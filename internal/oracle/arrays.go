package oracle

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/hash"
)

// arrayOf builds one column of the rows. With sortMaps it is the form in which a key is hashed.
func arrayOf(mem memory.Allocator, t arrow.DataType, rows []row, column int, sortMaps bool) arrow.Array {
	b := array.NewBuilder(mem, t)
	defer b.Release()
	for _, r := range rows {
		appendValue(b, r[column], sortMaps)
	}
	return b.NewArray()
}

func appendValue(builder array.Builder, v value, sortMaps bool) {
	if v.isNull() {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(v.isTrue())
	case *array.Decimal128Builder:
		b.Append(v.unscaled(b.Type().(*arrow.Decimal128Type).Scale))
	case *array.Float32Builder:
		b.Append(float32(v.float))
	case *array.Float64Builder:
		b.Append(v.float)
	case *array.StringBuilder:
		b.Append(v.text)
	case *array.Date32Builder:
		b.Append(arrow.Date32(v.whole))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v.whole))
	case *array.MapBuilder:
		b.Append(true)
		if sortMaps {
			v.items = v.sortedItems()
		}
		for _, entry := range v.items {
			appendValue(b.KeyBuilder(), entry.items[0], sortMaps)
			appendValue(b.ItemBuilder(), entry.items[1], sortMaps)
		}
	case *array.ListBuilder:
		b.Append(true)
		for _, item := range v.items {
			appendValue(b.ValueBuilder(), item, sortMaps)
		}
	case *array.StructBuilder:
		b.Append(true)
		for i, item := range v.items {
			appendValue(b.FieldBuilder(i), item, sortMaps)
		}
	default:
		if err := b.AppendValueFromString(v.exact.RatString()); err != nil {
			panic(err)
		}
	}
}

func valueAt(arr arrow.Array, i int) value {
	if arr.DataType().ID() == arrow.NULL || arr.IsNull(i) {
		return value{}
	}
	switch a := arr.(type) {
	case *array.Boolean:
		return boolean(a.Value(i))
	case *array.Decimal128:
		return fromDecimal(a.Value(i), a.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Float32:
		return float(float64(a.Value(i)))
	case *array.Float64:
		return float(a.Value(i))
	case *array.String:
		return text(strings.Clone(a.Value(i)))
	case *array.Date32:
		return whole(int64(a.Value(i)))
	case *array.Timestamp:
		return whole(int64(a.Value(i)))
	case array.ListLike:
		v := value{kind: nestedKind, isMap: a.DataType().ID() == arrow.MAP}
		for at, end := a.ValueOffsets(i); at < end; at++ {
			v.items = append(v.items, valueAt(a.ListValues(), int(at)))
		}
		return v
	case *array.Struct:
		v := nested()
		for f := range a.NumField() {
			v.items = append(v.items, valueAt(a.Field(f), i))
		}
		return v
	}
	number, ok := new(big.Rat).SetString(arr.ValueStr(i))
	if !ok {
		panic(fmt.Sprintf("oracle: cannot read a value of type %v", arr.DataType()))
	}
	return exact(number)
}

// hashesOf gives Spark's hash of each row.
func hashesOf(types []arrow.DataType, rows []row, sortMaps bool) []uint32 {
	hashes := mapped(rows, func(row) uint32 { return hash.Seed })
	for i, t := range types {
		column := arrayOf(memory.DefaultAllocator, t, rows, i, sortMaps)
		check(hash.Murmur3(hashes, column))
		column.Release()
	}
	return hashes
}
