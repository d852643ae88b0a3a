package operator

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// windows divides sorted rows into windows, which share their partition keys, and those into peer groups, which tie in order.
//
// The rows may instead be one chunk of a large window. Rows are counted from the chunk's first, so earlier ones are negative.
type windows struct {
	env       Env
	batch     arrow.RecordBatch
	orderAt   []int // the columns of the order keys
	order     layout.Ordering
	peers     []int32 // each row's peer group
	firstPeer []int32 // each group's first row, and then the end of the last group
	continues []bool  // whether a group is in the same window as the one before it

	large              *largeWindow
	base, groupsBefore int32 // the rows and peer groups of the large window that come before the chunk
}

func findWindows(env Env, batch arrow.RecordBatch, partitionAt, orderAt []int, order layout.Ordering) (windows, error) {
	rows, partitionKeys, orderKeys := int(batch.NumRows()), columnsAt(batch, partitionAt), columnsAt(batch, orderAt)
	byPartition, err := keys.NewComparator(partitionKeys, partitionKeys, nil)
	if err != nil {
		return windows{}, err
	}
	byOrder, err := keys.NewComparator(orderKeys, orderKeys, nil)
	if err != nil {
		return windows{}, err
	}
	w := windows{env: env, batch: batch, orderAt: orderAt, order: order, peers: make([]int32, rows), firstPeer: []int32{0}, continues: []bool{false}}
	for i := 1; i < rows; i++ {
		if sameWindow := byPartition(i-1, i) == 0; !sameWindow || byOrder(i-1, i) != 0 {
			w.firstPeer, w.continues = append(w.firstPeer, int32(i)), append(w.continues, sameWindow)
		}
		w.peers[i] = int32(len(w.continues) - 1)
	}
	w.firstPeer = append(w.firstPeer, int32(rows))
	return w, nil
}

// perRow computes a value for each row from its place in its window.
func perRow[T any](w windows, value func(row, from, to int) T) []T {
	values := make([]T, len(w.peers))
	if w.large != nil {
		for row := range values {
			values[row] = value(row, -int(w.base), int(w.large.rows()-w.base))
		}
		return values
	}
	for group, from := 1, 0; group <= len(w.continues); group++ {
		if to := int(w.firstPeer[group]); group == len(w.continues) || !w.continues[group] {
			for row := from; row < to; row++ {
				values[row] = value(row, from, to)
			}
			from = to
		}
	}
	return values
}

// measure takes the columns of its arguments.
func (w windows) measure(ctx context.Context, m plan.Measure, args []int) (arrow.Array, error) {
	constant := func(i int) int64 { return m.Args[i].(*plan.Literal).Value().Int() }
	before := func(row, from int) int { return int(w.firstPeer[w.peers[row]]) - from }
	switch m.Func {
	case plan.RowNumber:
		return w.numbers(func(row, from, _ int) int64 { return int64(row - from + 1) }), nil
	case plan.Rank:
		return w.numbers(func(row, from, _ int) int64 { return int64(before(row, from) + 1) }), nil
	case plan.DenseRank:
		return w.numbers(func(row, from, _ int) int64 { return int64(w.groupsBefore + w.peers[row] - w.peers[max(from, 0)] + 1) }), nil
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
		n := min(constant(1), math.MaxInt32)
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

// take gives the values of a column in some rows, which count from the first that a window may have, with null for -1.
func (w windows) take(col int, rows []int32) (arrow.Array, error) {
	if w.large != nil {
		return w.large.take(col, rows)
	}
	return column.TryTake(w.env.Allocator, w.batch.Column(col), rows)
}

// shift gives each row the value of the row at a distance within its window, or else its own default.
func (w windows) shift(values, defaults int, distance int64) (arrow.Array, error) {
	picks := perRow(w, func(row, from, to int) int32 {
		if at := int64(row) + distance; at >= int64(from) && at < int64(to) {
			return w.base + int32(at)
		}
		return -1
	})
	shifted, err := w.take(values, picks)
	if err != nil || w.batch.Column(defaults).NullN() == len(picks) {
		return shifted, err
	}
	defer shifted.Release()
	both, err := column.Concat(w.env.Allocator, []arrow.Array{shifted, w.batch.Column(defaults)})
	if err != nil {
		return nil, err
	}
	defer both.Release()
	for row, pick := range picks {
		if picks[row] = int32(row); pick < 0 {
			picks[row] += int32(len(picks))
		}
	}
	return column.TryTake(w.env.Allocator, both, picks)
}

// valueInFrame gives each row the value of one row of its frame, or null if the frame does not have that row.
func (w windows) valueInFrame(frame plan.Frame, values int, choose func(start, end int64) int64) (arrow.Array, error) {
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
	return w.take(values, picks)
}

// aggregate takes one pass for the frames that only grow from the first row of their window.
func (w windows) aggregate(ctx context.Context, m plan.Measure, argAt []int) (arrow.Array, error) {
	mem, frame, args := w.env.Allocator, m.Frame.OrDefault(), columnsAt(w.batch, argAt)
	switch {
	case w.large != nil || frame.Start.Kind != plan.UnboundedPreceding:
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
	if w.large != nil {
		return w.large.aggregate(ctx, m, argAt, starts, ends)
	}
	return accumulate.Sliding(ctx, mem, m, args, starts, ends)
}
