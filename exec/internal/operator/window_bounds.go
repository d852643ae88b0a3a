package operator

import (
	"math"
	"math/big"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// bounds returns the frame of each row: the rows from starts[i] up to ends[i].
func (w windows) bounds(frame plan.Frame) (starts, ends []int32, err error) {
	frame = frame.OrDefault()
	if starts, err = w.bound(frame.Unit, frame.Start, false); err != nil {
		return nil, nil, err
	}
	if ends, err = w.bound(frame.Unit, frame.End, true); err != nil {
		return nil, nil, err
	}
	for i, start := range starts {
		ends[i] = max(start, ends[i])
	}
	return starts, ends, nil
}

// bound returns for each row the first row at a bound, or for an end the first row past it.
func (w windows) bound(unit plan.FrameUnit, b plan.FrameBound, isEnd bool) ([]int32, error) {
	past := 0
	if isEnd {
		past = 1
	}
	var find func(row, from, to int) int
	switch {
	case b.Kind == plan.UnboundedPreceding:
		find = func(_, from, _ int) int { return from }
	case b.Kind == plan.UnboundedFollowing:
		find = func(_, _, to int) int { return to }
	case unit == plan.FrameRows:
		distance := rowDistance(b)
		find = func(row, from, to int) int { return int(min(max(int64(row+past)+distance, int64(from)), int64(to))) }
	case b.Kind == plan.CurrentRow:
		find = func(row, _, _ int) int { return int(w.firstPeer[int(w.peers[row])+past]) }
	default:
		values, limits, err := w.limits(b, isEnd)
		if err != nil {
			return nil, err
		}
		defer values.Release()
		defer limits.Release()
		compare, err := keys.NewColumnComparator(values, limits, w.order[0])
		if err != nil {
			return nil, err
		}
		// A null key has a null limit, which finds the rows that tie with it.
		find = func(row, from, to int) int {
			return from + sort.Search(to-from, func(i int) bool { return compare(from+i, row) >= past })
		}
	}
	return perRow(w, func(row, from, to int) int32 { return int32(find(row, from, to)) }), nil
}

func rowDistance(b plan.FrameBound) int64 {
	if b.Kind == plan.CurrentRow {
		return 0
	}
	rows, _ := b.Offset.As(arrow.PrimitiveTypes.Int64) // the window has checked it
	if b.Kind == plan.Preceding {
		return -min(rows.Int(), math.MaxInt32)
	}
	return min(rows.Int(), math.MaxInt32)
}

// limits returns, in one type, each row's order key and the key at which a range bound lies for it.
func (w windows) limits(b plan.FrameBound, isEnd bool) (values, limits arrow.Array, err error) {
	t, down := w.orderKeys[0].DataType(), (b.Kind == plan.Preceding) != w.order[0].Descending
	key, offset := plan.NewColumn("", "key", t), b.Offset
	var limit plan.Expr = key
	switch {
	case arrow.IsInteger(t.ID()):
		limit, err = plan.NewCast(key, &arrow.Decimal128Type{Precision: 20})
	case arrow.IsFloating(t.ID()):
		limit, err = plan.NewCast(key, arrow.PrimitiveTypes.Float64)
	case t.ID() == arrow.DATE32 && offset.Kind() == layout.KindExact:
		const mostDays = 1 << 30
		days, _ := offset.As(arrow.PrimitiveTypes.Int64)
		offset = layout.Int(min(days.Int(), mostDays))
	}
	if err != nil {
		return nil, nil, err
	}
	exact := limit.Type().ID() == arrow.DECIMAL128
	if !exact {
		op := plan.OpAdd
		if down {
			op = plan.OpSubtract
		}
		if limit, err = plan.NewCall(op, limit, plan.LiteralOf(offset)); err != nil {
			return nil, nil, err
		}
	}
	value, err := plan.NewCast(key, limit.Type())
	if err != nil {
		return nil, nil, err
	}
	both, err := w.compute(key, value, limit)
	if err != nil {
		return nil, nil, err
	}
	if !exact {
		return both[0], both[1], nil
	}
	defer both[1].Release()
	return both[0], shifted(w.env.Allocator, both[1].(*array.Decimal128), offset, down, isEnd != w.order[0].Descending), nil
}

// compute evaluates expressions of the order key.
func (w windows) compute(key *plan.Column, exprs ...plan.Expr) ([]arrow.Array, error) {
	program, err := eval.Compile(exprs, []*plan.Column{key})
	if err != nil {
		return nil, err
	}
	batch := array.NewRecordBatch(schemaOf([]*plan.Column{key}), w.orderKeys, int64(len(w.peers)))
	defer batch.Release()
	return program.Eval(w.env.forEval(), batch)
}

// shifted moves exact numbers up or down, and saturates where arithmetic would overflow. An offset that is finer than
// the numbers is rounded into the frame: 2.5 as an upper limit on integers is 2.
func shifted(mem memory.Allocator, numbers *array.Decimal128, offset layout.Value, down, isUpper bool) arrow.Array {
	t := numbers.DataType().(*arrow.Decimal128Type)
	unscaled, scale := offset.Decimal()
	step := new(big.Int).Mul(unscaled.BigInt(), decimal128.GetScaleMultiplier(int(t.Scale)).BigInt())
	step, rest := step.QuoRem(step, decimal128.GetScaleMultiplier(int(scale)).BigInt(), new(big.Int))
	if rest.Sign() != 0 && down == isUpper {
		step.Add(step, big.NewInt(1))
	}
	far := decimal128.New(math.MaxInt64, math.MaxUint64)
	delta := far
	if step.BitLen() < 128 {
		delta = decimal128.FromBigInt(step)
	}
	if down {
		delta, far = delta.Negate(), far.Negate()
	}
	out := array.NewDecimal128Builder(mem, t)
	defer out.Release()
	out.Reserve(numbers.Len())
	for i, n := range numbers.Values() {
		switch moved := n.Add(delta); {
		case numbers.IsNull(i):
			out.AppendNull()
		case down && n.Less(moved) || !down && moved.Less(n):
			out.Append(far)
		default:
			out.Append(moved)
		}
	}
	return out.NewArray()
}
