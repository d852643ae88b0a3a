package hash

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const (
	// fewIntegers is the number of rows below which a plain loop beats the cost of starting a kernel.
	fewIntegers = 8
	// fewStrings is the most rows that do without a walk.
	fewStrings = 48
)

// foldFlat spares the commonest keys the cost of setting up a walk, which is most
// of the cost of a tiny batch. It reports whether it has hashed col.
func (k *kernels[H]) foldFlat(hashes []H, col arrow.Array) bool {
	switch a := col.(type) {
	case *array.Int32:
		values := a.Int32Values()
		if len(values) != len(hashes) || a.Data().NullN() != 0 {
			return false
		}
		k.foldFlatInts(hashes, as[uint32](arrow.GetBytes(values)))
	case *array.Int64:
		values := a.Int64Values()
		if len(values) != len(hashes) || a.Data().NullN() != 0 {
			return false
		}
		k.foldFlatLongs(hashes, as[uint64](arrow.GetBytes(values)))
	case *array.String:
		d, _ := a.Data().(*array.Data)
		return len(hashes) <= fewStrings && d.Len() == len(hashes) && d.NullN() == 0 && k.foldFewStrings(hashes, window{d, d.Offset()})
	case *array.List:
		return len(hashes) <= fewLists && foldFewLists(hashes, a)
	case *array.Map:
		return len(hashes) <= fewLists && foldFewLists(hashes, a.List)
	default:
		return false
	}
	return true
}

func (k *kernels[H]) foldFlatInts(h []H, values []uint32) {
	row := 0
	for ; len(h)-row >= fewIntegers; row += maxLanes {
		k.ints(h[row:min(row+maxLanes, len(h))], values, dense(row), 1)
	}
	for ; row < len(h); row++ {
		h[row] = rowInts(h[row], values[row:row+1])
	}
}

func (k *kernels[H]) foldFlatLongs(h []H, values []uint64) {
	row := 0
	for ; len(h)-row >= fewIntegers; row += maxLanes {
		k.longs(h[row:min(row+maxLanes, len(h))], values, dense(row), 1)
	}
	for ; row < len(h); row++ {
		if v := values[row]; isMurmur3(h[row]) {
			h[row] = H(murmurFinish(murmurMix(murmurMix(uint32(h[row]), uint32(v)), uint32(v>>32)), 8))
		} else {
			h[row] = H(xxFinish(xxMix8(uint64(h[row])+(prime5+8), v)))
		}
	}
}

// foldFewStrings gives up on bad offsets, for the walk to report.
func (k *kernels[H]) foldFewStrings(h []H, w window) bool {
	offsets, data := as[int32](w.buffer(1)), w.buffer(2)
	if w.first < 0 || w.first >= len(offsets)-len(h) {
		return false
	}
	offsets = offsets[w.first:]
	rest := lowBits(len(h))
	if k.someStrings != nil && len(h) >= k.width {
		rest = k.someStrings(h, offsets, data)
	}
	for ; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		b, ok := between(data, int64(offsets[i]), int64(offsets[i+1]))
		if !ok {
			return false
		}
		if isMurmur3(h[i]) {
			h[i] = H(murmurBytes(uint32(h[i]), b))
		} else {
			h[i] = H(xxBytes(uint64(h[i]), b))
		}
	}
	return true
}
