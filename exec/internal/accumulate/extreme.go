package accumulate

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

func newExtreme(out output, t arrow.DataType) Accumulator {
	switch t.ID() {
	case arrow.INT8:
		return newNumberExtreme[int8](out)
	case arrow.INT16:
		return newNumberExtreme[int16](out)
	case arrow.INT32, arrow.DATE32:
		return newNumberExtreme[int32](out)
	case arrow.INT64, arrow.TIMESTAMP:
		return newNumberExtreme[int64](out)
	case arrow.UINT8:
		return newNumberExtreme[uint8](out)
	case arrow.UINT16:
		return newNumberExtreme[uint16](out)
	case arrow.UINT32:
		return newNumberExtreme[uint32](out)
	case arrow.UINT64:
		return newNumberExtreme[uint64](out)
	case arrow.FLOAT32:
		return newNumberExtreme[float32](out)
	case arrow.FLOAT64:
		return newNumberExtreme[float64](out)
	case arrow.DECIMAL128:
		return &extreme[decimal128.Num]{output: out, fold: foldDecimals}
	}
	return &candidates{output: out}
}

// extreme is the min or max of a fixed-width type.
type extreme[T arrow.FixedWidthType] struct {
	output
	best []T
	seen []bool
	fold func(e *extreme[T], ids []int32, values []T, nulls keys.Validity)
}

type number interface {
	arrow.IntType | arrow.UintType | float32 | float64
}

func newNumberExtreme[T number](out output) Accumulator {
	return &extreme[T]{output: out, fold: foldNumbers[T]}
}

func foldNumbers[T number](e *extreme[T], ids []int32, values []T, nulls keys.Validity) {
	best, seen, wantMax := e.best, e.seen, e.measure.Func == plan.Max
	for i, id := range ids {
		if nulls.IsNull(i) {
			continue
		}
		low, high := values[i], best[id]
		if wantMax {
			low, high = high, low
		}
		// NaN, which differs from itself, is above every other number.
		if !seen[id] || low < high || high != high {
			best[id], seen[id] = values[i], true
		}
	}
}

func foldDecimals(e *extreme[decimal128.Num], ids []int32, values []decimal128.Num, nulls keys.Validity) {
	best, seen, wantMax := e.best, e.seen, e.measure.Func == plan.Max
	for i, id := range ids {
		if !nulls.IsNull(i) && (!seen[id] || best[id].Less(values[i]) == wantMax) {
			best[id], seen[id] = values[i], true
		}
	}
}

func (e *extreme[T]) Add(groups int, ids []int32, args []arrow.Array) error {
	e.best, e.seen = recycle.Extend(e.best, groups), recycle.Extend(e.seen, groups)
	e.fold(e, ids, keys.Values[T](args[0]), keys.ValidityOf(args[0]))
	return nil
}

func (e *extreme[T]) Result(from, to int) (arrow.Array, error) {
	return copyOf(e.output, e.best[from:to], e.seen[from:to])
}

func (e *extreme[T]) Bytes() int64 { return int64(cap(e.best)) * int64(unsafe.Sizeof(*new(T))+1) }

func (e *extreme[T]) Release() {
	release(&e.best)
	release(&e.seen)
}

func (e *extreme[T]) carry(continues []bool) error {
	id := make([]int32, 1)
	for i := range e.best {
		if continues[i] && e.seen[i-1] {
			id[0] = int32(i)
			e.fold(e, id, e.best[i-1:i], keys.Validity{})
		}
	}
	return nil
}
