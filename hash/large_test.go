package hash

import (
	"math/bits"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// beyond32Bits returns 2^33, or skips the test where an int cannot hold that.
func beyond32Bits(t *testing.T) int {
	if bits.UintSize < 64 {
		t.Skip("Arrow lengths are ints")
	}
	return 1 << (bits.UintSize/2 + 1)
}

func largeList(offsets []int, child arrow.ArrayData) arrow.Array {
	d := draft{arrow.LargeListOf(child.DataType()), [][]byte{integers(8, offsets)}, []arrow.ArrayData{child}}
	return array.MakeFromData(rawData(d, len(offsets)-1))
}

// runsOf has a run for each end. The values are 0, 1, 2 and so on, except that 0 is null.
func runsOf(ends []int) *array.Data {
	values := array.NewInt32Builder(memory.DefaultAllocator)
	for i := range ends {
		values.AppendValues([]int32{int32(i)}, []bool{i > 0})
	}
	i32, i64 := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	children := []arrow.ArrayData{rawData(draft{typ: i64, buffers: [][]byte{integers(8, ends)}}, len(ends)), values.NewArray().Data()}
	return rawData(draft{arrow.RunEndEncodedOf(i64, i32), nil, children}, ends[len(ends)-1])
}

// A position that wrapped would land in the first run, which is null.
func TestPositionsBeyond32Bits(t *testing.T) {
	far := beyond32Bits(t)
	ends := make([]int, 400)
	for i := range ends {
		ends[i] = far + 2*i
	}
	runs := runsOf(ends)
	field := arrow.Field{Name: "a", Type: runs.DataType(), Nullable: true}
	pairs := rawData(draft{arrow.StructOf(field, field), nil, []arrow.ArrayData{runs, runs}}, runs.Len())
	for _, child := range []*array.Data{runs, pairs} { // by rows, and in passes
		for _, length := range []func(row int) int{func(int) int { return 5 }, func(row int) int { return row % 13 }} {
			offsets := []int{far - 7}
			for row := range 64 {
				offsets = append(offsets, offsets[row]+length(row))
			}
			checkAgainstReference(t, newGenerator(0), largeList(offsets, child))
		}
	}
}

func TestRowsOfBillionsOfNullsAreSkipped(t *testing.T) {
	far := beyond32Bits(t)
	const rows = 16
	offsets := new(positions).spaced(rows+1, far)[:rows+1]
	murmur3, xxh64 := seeded[uint32](rows), seeded[uint64](rows)
	check := func(child arrow.ArrayData) {
		cols := []arrow.Array{largeList(offsets, child)}
		checkPaths(t, murmur3Paths, seeded[uint32](rows), murmur3, cols)
		checkPaths(t, xxh64Paths, seeded[uint64](rows), xxh64, cols)
	}
	check(array.NewNull(rows * far).Data())

	murmur3[rows-1], xxh64[rows-1] = referenceMurmur3(Seed, le32(1)), referenceXXH64(Seed, le32(1))
	check(runsOf([]int{rows*far - 1, rows * far}))
}

func TestDeepNesting(t *testing.T) {
	const rows = 16
	data := buildString(&shapeRand{1}, rows).Data()
	offsets := integers(4, slices.Concat([]int{0}, consecutive[:rows]))
	for depth := range 300 {
		// One null at every level keeps the levels from being merged.
		buffers := []*memory.Buffer{memory.NewBufferBytes([]byte{0xfe, 0xff}), memory.NewBufferBytes(offsets)}
		if depth > 3 {
			buffers[1] = memory.NewBufferBytes(integers(4, consecutive[:rows+1]))
		}
		data = array.NewData(arrow.ListOf(data.DataType()), rows, buffers, []arrow.ArrayData{data}, 1, 0)
	}
	checkAgainstReference(t, newGenerator(0), array.MakeFromData(data))
}
