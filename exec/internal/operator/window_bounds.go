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

// bounds returns the frame of each row: the rows from starts[i] up to ends[i], counted as take counts them.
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
		return w.rangeBound(b, past)
	}
	return perRow(w, func(row, from, to int) int32 { return w.base + int32(find(row, from, to)) }), nil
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

// rangeBound searches the order key for each row's limit. A null key has a null limit, which finds the rows that tie with it.
func (w windows) rangeBound(b plan.FrameBound, past int) ([]int32, error) {
	limits, err := w.limits(b, past > 0)
	if err != nil {
		return nil, err
	}
	defer limits.Release()
	// search calls use with a function that finds, among some of the keys, the first that reaches a row's limit.
	search := func(orderKey arrow.Array, use func(find func(row, from, to int) int32) []int32) ([]int32, error) {
		values, err := w.compute(orderKey, func(key plan.Expr) (plan.Expr, error) { return plan.NewCast(key, limits.DataType()) })
		if err != nil {
			return nil, err
		}
		defer values.Release()
		compare, err := keys.NewColumnComparator(values, limits, w.order[0])
		if err != nil {
			return nil, err
		}
		return use(func(row, from, to int) int32 {
			return int32(from + sort.Search(to-from, func(i int) bool { return compare(from+i, row) >= past }))
		}), nil
	}
	if w.large == nil {
		return search(w.batch.Column(w.orderAt[0]), func(find func(row, from, to int) int32) []int32 { return perRow(w, find) })
	}
	return w.large.search(func(orderKey arrow.Array, rows []int32) ([]int32, error) {
		return search(orderKey, func(find func(row, from, to int) int32) (found []int32) {
			for _, row := range rows {
				found = append(found, find(int(row), 0, orderKey.Len()))
			}
			return found
		})
	}, limits.Len())
}

// limits returns, for each row, the order key at which a range bound lies, in a type that also holds the keys.
func (w windows) limits(b plan.FrameBound, isEnd bool) (arrow.Array, error) {
	orderKey, offset, op := w.batch.Column(w.orderAt[0]), b.Offset, plan.OpAdd
	if (b.Kind == plan.Preceding) != w.order[0].Descending {
		op = plan.OpSubtract
	}
	limits, err := w.compute(orderKey, func(key plan.Expr) (_ plan.Expr, err error) {
		switch id := key.Type().ID(); {
		case id == arrow.DECIMAL128:
			return key, nil
		case arrow.IsInteger(id):
			return plan.NewCast(key, &arrow.Decimal128Type{Precision: 20})
		case arrow.IsFloating(id):
			if key, err = plan.NewCast(key, arrow.PrimitiveTypes.Float64); err != nil {
				return nil, err
			}
		case offset.Kind() == layout.KindExact:
			const mostDays = 1 << 30
			days, _ := offset.As(arrow.PrimitiveTypes.Int64)
			offset = layout.Int(min(days.Int(), mostDays))
		}
		return plan.NewCall(op, key, plan.LiteralOf(offset))
	})
	exact, ok := limits.(*array.Decimal128)
	if !ok {
		return limits, err
	}
	defer exact.Release()
	return shifted(w.env.Allocator, exact, offset, op == plan.OpSubtract, isEnd != w.order[0].Descending), nil
}

// compute evaluates an expression of one column.
func (w windows) compute(values arrow.Array, of func(plan.Expr) (plan.Expr, error)) (arrow.Array, error) {
	columns := []*plan.Column{plan.NewColumn("", "the window's order key", values.DataType())}
	e, err := of(columns[0])
	if err != nil {
		return nil, err
	}
	program, err := eval.Compile([]plan.Expr{e}, columns)
	if err != nil {
		return nil, err
	}
	batch := array.NewRecordBatch(schemaOf(columns), []arrow.Array{values}, int64(values.Len()))
	defer batch.Release()
	results, err := program.Eval(w.env.forEval(), batch)
	if err != nil {
		return nil, err
	}
	return results[0], nil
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
