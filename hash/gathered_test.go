package hash

// The gathered method, which is Comet's: pass j copies element j of every row that has one into
// a new array, and hashes that array. Lists of int32 and maps have typed loops instead.
// Only the benchmark shapes are supported.

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func gatherBatched(col arrow.Array, hashes []uint32) {
	valid := validityOf(col)
	switch a := col.(type) {
	case *array.Int64:
		scalarInt64(a, hashes)
	case *array.Int32:
		for i, v := range a.Int32Values()[:len(hashes)] {
			if valid.has(i) {
				hashes[i] = murmurFinish(murmurMix(hashes[i], uint32(v)), 4)
			}
		}
	case *array.String:
		if valid.all() {
			scalarString(a, hashes)
			return
		}
		offsets, data := stringParts(a)
		for i, h := range hashes {
			if valid.has(i) {
				hashes[i] = hashBytes(h, data[offsets[i]:offsets[i+1]])
			}
		}
	case *array.Struct:
		eachField(a, hashes, gatherBatched)
	case *array.Map:
		scalarMapStringInt32(a, hashes)
	case *array.List:
		if _, ok := a.ListValues().(*array.Int32); ok {
			scalarListInt32(a, hashes)
			return
		}
		listInPasses(a, hashes, gatherBatched)
	}
}

func gatherBatchedXXH64(col arrow.Array, hashes []uint64) {
	valid := validityOf(col)
	switch a := col.(type) {
	case *array.Int64:
		for i, v := range a.Int64Values()[:len(hashes)] {
			hashes[i] = xxFinish(xxMix8(hashes[i]+(prime5+8), uint64(v)))
		}
	case *array.Int32:
		for i, v := range a.Int32Values()[:len(hashes)] {
			if valid.has(i) {
				hashes[i] = xxFinish(xxMix4(hashes[i]+(prime5+4), uint32(v)))
			}
		}
	case *array.String:
		offsets, data := stringParts(a)
		for i, h := range hashes {
			if valid.has(i) {
				hashes[i] = xxBytes(h, data[offsets[i]:offsets[i+1]])
			}
		}
	case *array.Struct:
		eachField(a, hashes, gatherBatchedXXH64)
	case *array.Map:
		rows, items := listOffsets(a.List), a.Items().(*array.Int32).Int32Values()
		offsets, data := stringParts(a.Keys().(*array.String))
		for i, h := range hashes {
			for e := rows[i]; e < rows[i+1]; e++ {
				h = xxFinish(xxMix4(xxBytes(h, data[offsets[e]:offsets[e+1]])+(prime5+4), uint32(items[e])))
			}
			hashes[i] = h
		}
	case *array.List:
		ints, ok := a.ListValues().(*array.Int32)
		if !ok {
			listInPasses(a, hashes, gatherBatchedXXH64)
			return
		}
		rows, values := listOffsets(a), ints.Int32Values()
		for i, h := range hashes {
			for _, v := range values[rows[i]:rows[i+1]] {
				h = xxFinish(xxMix4(h+(prime5+4), uint32(v)))
			}
			hashes[i] = h
		}
	}
}

func eachField[H state](s *array.Struct, hashes []H, dispatch func(arrow.Array, []H)) {
	valid := validityOf(s)
	var before []H
	if !valid.all() {
		before = slices.Clone(hashes)
	}
	for f := range s.NumField() {
		dispatch(s.Field(f), hashes)
	}
	for i, h := range before {
		if !valid.has(i) {
			hashes[i] = h
		}
	}
}

func listInPasses[H state](l *array.List, hashes []H, dispatch func(arrow.Array, []H)) {
	offsets, valid, elems := listOffsets(l), validityOf(l), l.ListValues()
	rows := make([]int32, 0, len(hashes))      // rows that have elements left
	positions := make([]int32, 0, len(hashes)) // the next element of each
	uniform, firstLen := true, offsets[min(1, len(hashes))]-offsets[0]
	for i := range hashes {
		n := offsets[i+1] - offsets[i]
		live := n > 0 && valid.has(i)
		uniform = uniform && live && n == firstLen
		if live {
			rows, positions = append(rows, int32(i)), append(positions, offsets[i])
		}
	}
	pass := func(seeds []H) {
		batch := gather(elems, positions)
		dispatch(batch, seeds)
		batch.Release()
	}

	if uniform { // no row drops out early, so slot i is always row i
		for range firstLen {
			pass(hashes)
			for i := range positions {
				positions[i]++
			}
		}
		return
	}

	seeds := make([]H, len(rows))
	for slot, row := range rows {
		seeds[slot] = hashes[row]
	}
	for len(rows) > 0 {
		pass(seeds)
		kept := 0
		for slot, row := range rows {
			if next := positions[slot] + 1; next < offsets[row+1] {
				rows[kept], positions[kept], seeds[kept] = row, next, seeds[slot]
				kept++
			} else {
				hashes[row] = seeds[slot]
			}
		}
		rows, positions, seeds = rows[:kept], positions[:kept], seeds[:kept]
	}
}

// gather copies the given positions of src into a new array with exactly sized buffers.
func gather(src arrow.Array, positions []int32) arrow.Array {
	n, nulls := len(positions), 0
	var bitmap []byte
	if valid := validityOf(src); !valid.all() {
		bitmap, nulls = make([]byte, (n+7)/8), n
		for i, p := range positions {
			at := uint(p) + valid.offset
			bit := valid.bitmap[at/8] >> (at % 8) & 1
			bitmap[uint(i)/8] |= bit << (uint(i) % 8)
			nulls -= int(bit)
		}
	}
	switch a := src.(type) {
	case *array.Int32:
		values, out := a.Int32Values(), make([]int32, n)
		for i, p := range positions {
			out[i] = values[p]
		}
		return newArray(a.DataType(), n, nulls, [][]byte{bitmap, arrow.GetBytes(out)})
	case *array.String:
		offsets, data := stringParts(a)
		outOffsets := gatherOffsets(offsets, positions)
		out := make([]byte, outOffsets[n])
		for i, p := range positions {
			copy(out[outOffsets[i]:], data[offsets[p]:offsets[p+1]])
		}
		return newArray(a.DataType(), n, nulls, [][]byte{bitmap, arrow.GetBytes(outOffsets), out})
	case *array.Struct:
		fields := make([]arrow.Array, a.NumField())
		for f := range fields {
			fields[f] = gather(a.Field(f), positions)
		}
		return newArray(a.DataType(), n, nulls, [][]byte{bitmap}, fields...)
	case *array.List:
		offsets := listOffsets(a)
		outOffsets := gatherOffsets(offsets, positions)
		inner := make([]int32, 0, outOffsets[n])
		for _, p := range positions {
			for e, end := offsets[p], offsets[p+1]; e < end; e++ {
				inner = append(inner, e)
			}
		}
		return newArray(a.DataType(), n, nulls, [][]byte{bitmap, arrow.GetBytes(outOffsets)}, gather(a.ListValues(), inner))
	}
	panic("no gather for " + src.DataType().String())
}

func gatherOffsets(offsets, positions []int32) []int32 {
	out, total := make([]int32, len(positions)+1), int32(0)
	for i, p := range positions {
		total += offsets[p+1] - offsets[p]
		out[i+1] = total
	}
	return out
}

// newArray wraps buffers without copying them, and takes over the children.
func newArray(t arrow.DataType, n, nulls int, buffers [][]byte, children ...arrow.Array) arrow.Array {
	wrapped := make([]*memory.Buffer, len(buffers))
	for i, b := range buffers {
		if b != nil {
			wrapped[i] = memory.NewBufferBytes(b)
		}
	}
	childData := make([]arrow.ArrayData, len(children))
	for i, c := range children {
		childData[i] = c.Data()
	}
	data := array.NewData(t, n, wrapped, childData, nulls, 0)
	defer data.Release()
	for _, c := range children {
		c.Release()
	}
	return array.MakeFromData(data)
}
