package operator

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// windows divides sorted rows into windows, which share their partition keys, and those into peer groups, which tie in order.
type windows struct {
	env       Env
	orderKeys []arrow.Array
	order     layout.Ordering
	peers     []int32 // each row's peer group
	firstPeer []int32 // each group's first row, and then the number of rows
	continues []bool  // whether a group is in the same window as the one before it
}

func findWindows(env Env, rows int, partitionKeys, orderKeys []arrow.Array, order layout.Ordering) (windows, error) {
	byPartition, err := keys.NewComparator(partitionKeys, partitionKeys, nil)
	if err != nil {
		return windows{}, err
	}
	byOrder, err := keys.NewComparator(orderKeys, orderKeys, nil)
	if err != nil {
		return windows{}, err
	}
	w := windows{env: env, orderKeys: orderKeys, order: order, peers: make([]int32, rows), firstPeer: []int32{0}, continues: []bool{false}}
	for i := 1; i < rows; i++ {
		if sameWindow := byPartition(i-1, i) == 0; !sameWindow || byOrder(i-1, i) != 0 {
			w.firstPeer, w.continues = append(w.firstPeer, int32(i)), append(w.continues, sameWindow)
		}
		w.peers[i] = int32(len(w.continues) - 1)
	}
	w.firstPeer = append(w.firstPeer, int32(rows))
	return w, nil
}

// each calls visit with the rows of every window.
func (w windows) each(visit func(from, to int)) {
	from := 0
	for group := 1; group <= len(w.continues); group++ {
		if to := int(w.firstPeer[group]); group == len(w.continues) || !w.continues[group] {
			visit(from, to)
			from = to
		}
	}
}

// perRow computes a value for each row from its place in its window.
func perRow[T any](w windows, value func(row, from, to int) T) []T {
	values := make([]T, len(w.peers))
	w.each(func(from, to int) {
		for row := from; row < to; row++ {
			values[row] = value(row, from, to)
		}
	})
	return values
}

func (w windows) measure(ctx context.Context, m plan.Measure, args []arrow.Array) (arrow.Array, error) {
	constant := func(i int) int64 { return m.Args[i].(*plan.Literal).Value().Int() }
	before := func(row, from int) int { return int(w.firstPeer[w.peers[row]]) - from }
	switch m.Func {
	case plan.RowNumber:
		return w.numbers(func(row, from, _ int) int64 { return int64(row - from + 1) }), nil
	case plan.Rank:
		return w.numbers(func(row, from, _ int) int64 { return int64(before(row, from) + 1) }), nil
	case plan.DenseRank:
		return w.numbers(func(row, from, _ int) int64 { return int64(w.peers[row] - w.peers[from] + 1) }), nil
	case plan.Ntile:
		buckets := constant(0)
		return w.numbers(func(row, from, to int) int64 { return bucketOf(int64(row-from), int64(to-from), buckets) }), nil
	case plan.PercentRank:
		return w.shares(func(row, from, to int) float64 { return float64(before(row, from)) / float64(max(to-from-1, 1)) }), nil
	case plan.CumeDist:
		return w.shares(func(row, from, to int) float64 {
			return float64(int(w.firstPeer[w.peers[row]+1])-from) / float64(to-from)
		}), nil
	case plan.Lag:
		return w.shift(args[0], args[2], -constant(1))
	case plan.Lead:
		return w.shift(args[0], args[2], constant(1))
	case plan.FirstValue:
		return w.valueInFrame(m.Frame, args[0], func(start, _ int64) int64 { return start })
	case plan.LastValue:
		return w.valueInFrame(m.Frame, args[0], func(_, end int64) int64 { return end - 1 })
	case plan.NthValue:
		n := min(constant(1), int64(len(w.peers)+1))
		return w.valueInFrame(m.Frame, args[0], func(start, _ int64) int64 { return start + n - 1 })
	}
	return w.aggregate(ctx, m, args)
}

// bucketOf deals rows into buckets whose sizes differ by at most one, the larger first.
func bucketOf(row, rows, buckets int64) int64 {
	size, larger := rows/buckets, rows%buckets
	if row < larger*(size+1) {
		return row/(size+1) + 1
	}
	return (row-larger)/size + 1
}

func (w windows) numbers(value func(row, from, to int) int64) arrow.Array {
	return int64Array(w.env.Allocator, perRow(w, value))
}

func (w windows) shares(value func(row, from, to int) float64) arrow.Array {
	b := array.NewFloat64Builder(w.env.Allocator)
	defer b.Release()
	b.AppendValues(perRow(w, value), nil)
	return b.NewArray()
}

// shift gives each row the value of the row at a distance within its window, or else its own default.
func (w windows) shift(values, defaults arrow.Array, distance int64) (arrow.Array, error) {
	picks := perRow(w, func(row, from, to int) int32 {
		if at := int64(row) + distance; at >= int64(from) && at < int64(to) {
			return int32(at)
		}
		return int32(len(w.peers) + row)
	})
	both, err := column.Concat(w.env.Allocator, []arrow.Array{values, defaults})
	if err != nil {
		return nil, err
	}
	defer both.Release()
	return column.TryTake(w.env.Allocator, both, picks)
}

// valueInFrame gives each row the value of one row of its frame, or null if the frame does not have that row.
func (w windows) valueInFrame(frame plan.Frame, values arrow.Array, choose func(start, end int64) int64) (arrow.Array, error) {
	picks, ends, err := w.bounds(frame)
	if err != nil {
		return nil, err
	}
	for i, end := range ends {
		start := int64(picks[i])
		if at := choose(start, int64(end)); at >= start && at < int64(end) {
			picks[i] = int32(at)
		} else {
			picks[i] = -1
		}
	}
	return column.TryTake(w.env.Allocator, values, picks)
}

// aggregate takes one pass for the frames that only grow from the first row of their window.
func (w windows) aggregate(ctx context.Context, m plan.Measure, args []arrow.Array) (arrow.Array, error) {
	mem, frame := w.env.Allocator, m.Frame.OrDefault()
	switch {
	case frame.Start.Kind != plan.UnboundedPreceding:
	case frame.End.Kind == plan.CurrentRow && frame.Unit == plan.FrameRange:
		return accumulate.Running(mem, m, args, w.peers, w.continues)
	case frame.End.Kind == plan.CurrentRow:
		continues := perRow(w, func(row, from, _ int) bool { return row > from })
		return accumulate.Running(mem, m, args, countFrom(0, make([]int32, len(w.peers))), continues)
	case frame.End.Kind == plan.UnboundedFollowing:
		count := int32(0)
		windowOf := perRow(w, func(row, from, _ int) int32 {
			if row == from {
				count++
			}
			return count - 1
		})
		return accumulate.Running(mem, m, args, windowOf, make([]bool, count))
	}
	starts, ends, err := w.bounds(frame)
	if err != nil {
		return nil, err
	}
	return accumulate.Sliding(ctx, mem, m, args, starts, ends)
}
