package accumulate

import (
	"context"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Sliding returns an aggregate's value over the rows from starts[i] up to ends[i], for each i.
func Sliding(ctx context.Context, mem memory.Allocator, m plan.Measure, args []arrow.Array, starts, ends []int32) (arrow.Array, error) {
	m = inWindow(m)
	s, frameOf := slidingOver(output{mem, m}, args, starts, ends)
	values, err := s.compute(ctx)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	return column.TryTake(mem, values, frameOf)
}

// sliding is an aggregate over frames.
type sliding struct {
	output
	args         []arrow.Array
	starts, ends []int32
}

// slidingOver leaves out each frame that repeats the one before it, and says where each of the given frames is.
func slidingOver(out output, args []arrow.Array, starts, ends []int32) (s sliding, frameOf []int32) {
	s, frameOf = sliding{output: out, args: args}, make([]int32, len(starts))
	for i, start := range starts {
		if i == 0 || start != starts[i-1] || ends[i] != ends[i-1] {
			s.starts, s.ends = append(s.starts, start), append(s.ends, ends[i])
		}
		frameOf[i] = int32(len(s.starts) - 1)
	}
	return s, frameOf
}

// narrowFrame is the most rows in an average frame for which adding them afresh is the quickest way.
const narrowFrame = 8

func (s sliding) compute(ctx context.Context) (arrow.Array, error) {
	if len(s.args) == 0 {
		return build(s.output, len(s.starts), nil, func(counts []int64) error {
			for i, start := range s.starts {
				counts[i] = int64(s.ends[i] - start)
			}
			return nil
		})
	}
	if function.MeasureNamed(s.measure.Func).Typing == function.Quantile && !s.measure.Distinct {
		return slidingQuantile(s.output, s.args, s.starts, s.ends)
	}
	var rows int64
	for i, start := range s.starts {
		rows += int64(s.ends[i] - start)
	}
	if rows > narrowFrame*int64(len(s.starts)) {
		partials, final, ok := phasesOf(s.measure)
		if ok && !slices.ContainsFunc(partials, func(m plan.Measure) bool { return Huge(m, s.args) }) {
			total := New(s.mem, final, plan.Final)
			defer total.Release()
			if err := s.addByTree(ctx, partials, total, len(s.starts), upTo(len(s.starts))); err != nil {
				return nil, err
			}
			return total.Result(0, len(s.starts))
		}
	}
	return s.afresh(ctx)
}

// phasesOf splits a measure, as if it were not distinct.
func phasesOf(m plan.Measure) (partials []plan.Measure, final plan.Measure, ok bool) {
	m.Distinct, m.Frame = false, plan.Frame{}
	whole, err := plan.NewAggregate(plan.NewEmpty(plan.ColumnsOf(m.Args...)...), nil, m)
	if err != nil {
		return nil, m, false
	}
	split, err := plan.NewHashAggregate(whole).Split()
	if err != nil {
		return nil, m, false
	}
	return split.Input().(*plan.HashAggregate).Measures(), split.Measures()[0], true
}

// afresh adds up each frame on its own, a few frames at a time.
func (s sliding) afresh(ctx context.Context) (arrow.Array, error) {
	const chunkRows = 1 << 15
	var pieces []arrow.Array
	defer func() { column.Release(pieces) }()
	var ids, rows []int32
	for frame := 0; frame < len(s.starts); {
		groups := int32(0)
		for ids, rows = ids[:0], rows[:0]; frame < len(s.starts) && len(rows) < chunkRows; frame, groups = frame+1, groups+1 {
			if s.starts[frame] == s.ends[frame] {
				ids, rows = append(ids, groups), append(rows, -1)
			}
			for row := s.starts[frame]; row < s.ends[frame]; row++ {
				ids, rows = append(ids, groups), append(rows, row)
			}
		}
		piece, err := s.grouped(s.measure, plan.Complete, int(groups), ids, rows)
		if err != nil {
			return nil, err
		}
		if pieces = append(pieces, piece); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return column.Concat(s.mem, pieces)
}

// grouped aggregates row rows[i] into group ids[i]. Every group needs a row, for which -1, a null, will do.
func (s sliding) grouped(m plan.Measure, phase plan.Phase, groups int, ids, rows []int32) (arrow.Array, error) {
	acc := New(s.mem, m, phase)
	defer acc.Release()
	if err := s.addRows(acc, groups, ids, s.args, rows); err != nil {
		return nil, err
	}
	return acc.Result(0, groups)
}

func (s sliding) addRows(acc Accumulator, groups int, ids []int32, columns []arrow.Array, rows []int32) error {
	var args []arrow.Array
	defer func() { column.Release(args) }()
	for _, values := range columns {
		taken, err := column.TryTake(s.mem, values, rows)
		if err != nil {
			return err
		}
		args = append(args, taken)
	}
	return acc.Add(groups, ids, args)
}

// A reach says that a row counts in the frames from from up to to.
type reach struct{ row, from, to int32 }

// addByTree adds frame i to group groupOf[i] of a final phase.
//
// It uses a segment tree over the frames, a level at a time. A node of level k stands for 2^k frames. The frames
// in which a row counts are consecutive, so at most two nodes of each level cover them. Each node gets the partial
// aggregate of its rows, and each frame merges the nodes above it. That is O(n log width), and as nothing is ever
// subtracted, a huge or infinite float leaves no trace once its row has left the frame.
func (s sliding) addByTree(ctx context.Context, partials []plan.Measure, total Accumulator, groups int, groupOf []int32) error {
	reaches, err := s.reaches()
	if err != nil {
		return err
	}
	frames, nodeOf := upTo(len(s.starts)), upTo(len(s.starts))
	var ids, rows []int32
	for level := 0; level == 0 || len(reaches) > 0; level++ {
		nodes := (len(frames)-1)>>level + 1
		ids, rows = append(ids[:0], frames[:nodes]...), append(rows[:0], slices.Repeat([]int32{-1}, nodes)...)
		for i, r := range reaches {
			if r.from%2 == 1 {
				ids, rows = append(ids, r.from), append(rows, r.row)
			}
			if r.to%2 == 1 {
				ids, rows = append(ids, r.to-1), append(rows, r.row)
			}
			reaches[i] = reach{r.row, (r.from + 1) / 2, r.to / 2}
		}
		reaches = slices.DeleteFunc(reaches, func(r reach) bool { return r.from >= r.to })
		var states []arrow.Array
		for _, m := range partials {
			state, err := s.grouped(m, plan.Partial, nodes, ids, rows)
			if err != nil {
				column.Release(states)
				return err
			}
			states = append(states, state)
		}
		err := s.addRows(total, groups, groupOf, states, nodeOf)
		if column.Release(states); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for i := range nodeOf {
			nodeOf[i] /= 2
		}
	}
	return nil
}

// reaches works through runs of frames whose bounds never move back. They do move back, rarely: a month before
// March 31 at 01:00 is earlier than a month before March 30 at 23:00.
func (s sliding) reaches() ([]reach, error) {
	previous, err := s.previousEqual()
	if err != nil {
		return nil, err
	}
	var all []reach
	for first, last := 0, 0; first < len(s.starts); first = last {
		for last++; last < len(s.starts) && s.starts[last] >= s.starts[last-1] && s.ends[last] >= s.ends[last-1]; {
			last++
		}
		from, to := first, first
		for row := s.starts[first]; row < s.ends[last-1]; row++ {
			for s.ends[from] <= row {
				from++
			}
			for to < last && s.starts[to] <= row {
				to++
			}
			// A distinct aggregate counts a row only in the frames that do not have an equal row before it.
			skipped := 0
			if previous != nil && from < to {
				skipped = sort.Search(to-from, func(i int) bool { return s.starts[from+i] > previous[row] })
			}
			if from+skipped < to {
				all = append(all, reach{row, int32(from + skipped), int32(to)})
			}
		}
	}
	return all, nil
}

// previousEqual gives, for a distinct measure, the latest row before each with the same value, or -1.
func (s sliding) previousEqual() ([]int32, error) {
	if !s.measure.Distinct {
		return nil, nil
	}
	table, previous := keytable.New(), make([]int32, s.args[0].Len())
	defer table.Release()
	if _, err := table.Insert(new(keytable.Scratch), s.args[:1], previous); err != nil {
		return nil, err
	}
	latest := slices.Repeat([]int32{-1}, table.Len())
	for row, id := range previous {
		previous[row], latest[id] = latest[id], int32(row)
	}
	return previous, nil
}

func upTo(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
