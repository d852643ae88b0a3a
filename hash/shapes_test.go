package hash

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A shape is a kind of benchmark input, with the best plain loop for it.
type shape struct {
	name  string
	build func(r *shapeRand, rows int) arrow.Array
	plain func(arrow.Array, []uint32)
}

var shapes = []shape{
	{"int64", buildInt64, scalarInt64},
	{"string", buildString, scalarString},
	{"listInt32", buildListInt32, scalarListInt32},
	{"listStruct", buildListStruct, scalarListStruct},
	{"listStructRagged", buildListStructRagged, scalarListStructNulls},
	{"listStructSkewed", buildListStructSkewed, scalarListStruct},
	{"listListInt32", buildListListInt32, scalarListListInt32},
	{"mapStringInt32", buildMapStringInt32, scalarMapStringInt32},
	{"listStructShort", buildListStructShort, scalarListStruct},
}

// awkwardShapes would leave most lanes idle in a naive vector loop.
var awkwardShapes = []shape{
	{"rareLongStrings", stringsOfLength(func(r *shapeRand) int { return r.rarely(256, 1024, r.between(8, 24)) }), scalarString},
	{"someLongStrings", stringsOfLength(func(r *shapeRand) int { return r.rarely(8, 200, r.between(8, 24)) }), scalarString},
	{"mediumStrings", stringsOfLength(func(r *shapeRand) int { return r.between(10, 120) }), scalarString},
	{"longStrings", stringsOfLength(func(r *shapeRand) int { return r.between(200, 1000) }), scalarString},
	{"heavyTailStrings", stringsOfLength(func(r *shapeRand) int { return r.heavyTail(20_000) }), scalarString},
	{"heavyTailListInt32", func(r *shapeRand, rows int) arrow.Array {
		return listOfInts(r, rows, func() int { return r.heavyTail(5000) })
	}, scalarListInt32},
	{"heavyTailListStruct", func(r *shapeRand, rows int) arrow.Array {
		return listOfStructs(r, rows, 0, func(int) int { return r.heavyTail(5000) }, r.text)
	}, scalarListStruct},
	{"rareLongListStruct", func(r *shapeRand, rows int) arrow.Array {
		return listOfStructs(r, rows, 0, func(int) int { return r.rarely(512, 4000, r.between(0, 2)) }, r.text)
	}, scalarListStruct},
	{"rareLongListInt32", func(r *shapeRand, rows int) arrow.Array {
		return listOfInts(r, rows, func() int { return r.rarely(512, 4000, r.between(0, 2)) })
	}, scalarListInt32},
}

var elemStruct = arrow.StructOf(
	arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	arrow.Field{Name: "b", Type: arrow.BinaryTypes.String, Nullable: true},
)

// shapeRand is SplitMix64, so the data does not depend on the Go release.
type shapeRand struct{ state uint64 }

func (r *shapeRand) next() uint64 {
	r.state += 0x9e3779b97f4a7c15
	z := r.state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// between returns a number in [lo, hi].
func (r *shapeRand) between(lo, hi int) int { return lo + int(r.next()%uint64(hi-lo+1)) }

func (r *shapeRand) percent(p int) bool { return r.between(0, 99) < p }

// rarely returns rare one time in oneIn, and otherwise usual.
func (r *shapeRand) rarely(oneIn, rare, usual int) int {
	if r.between(1, oneIn) == 1 {
		return rare
	}
	return usual
}

// heavyTail is n or more one time in n.
func (r *shapeRand) heavyTail(limit int) int { return limit / r.between(1, limit) }

// text returns 8 to 24 bytes of UTF-8. One string in eight ends in a two-byte
// character, which exercises Spark's sign extension of trailing bytes.
func (r *shapeRand) text() string {
	b := make([]byte, r.between(8, 24))
	for i := range b {
		b[i] = byte(r.between('a', 'z'))
	}
	if r.between(0, 7) == 0 {
		copy(b[len(b)-2:], "é")
	}
	return string(b)
}

func buildInt64(r *shapeRand, rows int) arrow.Array {
	b := array.NewInt64Builder(memory.DefaultAllocator)
	defer b.Release()
	for range rows {
		b.Append(int64(r.next()))
	}
	return b.NewArray()
}

func buildString(r *shapeRand, rows int) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	defer b.Release()
	for range rows {
		b.Append(r.text())
	}
	return b.NewArray()
}

func stringsOfLength(length func(*shapeRand) int) func(*shapeRand, int) arrow.Array {
	return func(r *shapeRand, rows int) arrow.Array {
		b := array.NewStringBuilder(memory.DefaultAllocator)
		defer b.Release()
		for range rows {
			n := length(r)
			b.Append(strings.Repeat(r.text(), n/8+1)[:n])
		}
		return b.NewArray()
	}
}

// buildListInt32 has 10 elements in every row.
func buildListInt32(r *shapeRand, rows int) arrow.Array {
	return listOfInts(r, rows, func() int { return 10 })
}

func listOfInts(r *shapeRand, rows int, length func() int) arrow.Array {
	b := array.NewListBuilder(memory.DefaultAllocator, arrow.PrimitiveTypes.Int32)
	defer b.Release()
	values := b.ValueBuilder().(*array.Int32Builder)
	for range rows {
		b.Append(true)
		for range length() {
			values.Append(int32(r.next()))
		}
	}
	return b.NewArray()
}

// buildListListInt32 has 5 lists of 5 elements in every row.
func buildListListInt32(r *shapeRand, rows int) arrow.Array {
	b := array.NewListBuilder(memory.DefaultAllocator, arrow.ListOf(arrow.PrimitiveTypes.Int32))
	defer b.Release()
	inner := b.ValueBuilder().(*array.ListBuilder)
	values := inner.ValueBuilder().(*array.Int32Builder)
	for range rows {
		b.Append(true)
		for range 5 {
			inner.Append(true)
			for range 5 {
				values.Append(int32(r.next()))
			}
		}
	}
	return b.NewArray()
}

// buildMapStringInt32 has 10 entries in every row.
func buildMapStringInt32(r *shapeRand, rows int) arrow.Array {
	b := array.NewMapBuilder(memory.DefaultAllocator, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32, false)
	defer b.Release()
	keys, items := b.KeyBuilder().(*array.StringBuilder), b.ItemBuilder().(*array.Int32Builder)
	for range rows {
		b.Append(true)
		for range 10 {
			keys.Append(r.text())
			items.Append(int32(r.next()))
		}
	}
	return b.NewArray()
}

// buildListStruct has 10 elements in every row and no nulls.
func buildListStruct(r *shapeRand, rows int) arrow.Array {
	return listOfStructs(r, rows, 0, func(int) int { return 10 }, r.text)
}

// buildListStructRagged has 0 to 20 elements a row and 10% nulls at each level.
func buildListStructRagged(r *shapeRand, rows int) arrow.Array {
	return listOfStructs(r, rows, 10, func(int) int { return r.between(0, 20) }, r.text)
}

// buildListStructSkewed has 1024 elements in the first row and 1 in the rest.
func buildListStructSkewed(r *shapeRand, rows int) arrow.Array {
	return listOfStructs(r, rows, 0, func(row int) int {
		if row == 0 {
			return 1024
		}
		return 1
	}, r.text)
}

// buildListStructShort is buildListStruct with periodic strings of 2 or 3 bytes.
func buildListStructShort(r *shapeRand, rows int) arrow.Array {
	n := r.between(0, 96)
	return listOfStructs(r, rows, 0, func(int) int { return 10 }, func() string {
		n++
		return "v" + strconv.Itoa(n%97)
	})
}

// listOfStructs builds a list<elemStruct>. A null struct keeps live values in
// its fields, so a kernel that ignores struct validity gets a different hash.
func listOfStructs(r *shapeRand, rows, nullPercent int, length func(row int) int, text func() string) arrow.Array {
	b := array.NewListBuilder(memory.DefaultAllocator, elemStruct)
	defer b.Release()
	elems := b.ValueBuilder().(*array.StructBuilder)
	ints, strs := elems.FieldBuilder(0).(*array.Int32Builder), elems.FieldBuilder(1).(*array.StringBuilder)
	for row := range rows {
		if r.percent(nullPercent) {
			b.AppendNull()
			continue
		}
		b.Append(true)
		for range length(row) {
			elems.AppendValues([]bool{!r.percent(nullPercent)}) // leaves the fields alone
			if r.percent(nullPercent) {
				ints.AppendNull()
			} else {
				ints.Append(int32(r.next()))
			}
			if r.percent(nullPercent) {
				strs.AppendNull()
			} else {
				strs.Append(text())
			}
		}
	}
	return b.NewArray()
}
