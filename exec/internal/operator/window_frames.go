package operator

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// frames divides whole windows into runs of rows that tie in order, and so share a frame.
type frames struct {
	of        []int32 // each row's frame
	continues []bool  // whether a frame is in the same window as the one before it
}

func findFrames(rows int, partitionKeys, orderKeys []arrow.Array) (frames, error) {
	byPartition, err := keys.NewComparator(partitionKeys, partitionKeys, nil)
	if err != nil {
		return frames{}, err
	}
	byOrder, err := keys.NewComparator(orderKeys, orderKeys, nil)
	if err != nil {
		return frames{}, err
	}
	f := frames{of: make([]int32, rows), continues: []bool{false}}
	for i := 1; i < rows; i++ {
		if sameWindow := byPartition(i-1, i) == 0; !sameWindow || byOrder(i-1, i) != 0 {
			f.continues = append(f.continues, sameWindow)
		}
		f.of[i] = int32(len(f.continues) - 1)
	}
	return f, nil
}

// eachWindow calls visit with the rows of every window.
func (f frames) eachWindow(visit func(from, to int)) {
	from := 0
	for i := 1; i <= len(f.of); i++ {
		if i == len(f.of) || f.of[i] != f.of[i-1] && !f.continues[f.of[i]] {
			visit(from, i)
			from = i
		}
	}
}

func (f frames) measure(mem memory.Allocator, m plan.Measure, args []arrow.Array) (arrow.Array, error) {
	switch m.Func {
	case plan.RowNumber, plan.Rank, plan.DenseRank:
		return f.ranks(mem, m.Func), nil
	case plan.Lag:
		return f.shift(mem, args[0], args[2], -m.Args[1].(*plan.Literal).Value().Int())
	case plan.Lead:
		return f.shift(mem, args[0], args[2], m.Args[1].(*plan.Literal).Value().Int())
	}
	return accumulate.Running(mem, m, args, f.of, f.continues)
}

func (f frames) ranks(mem memory.Allocator, kind plan.MeasureFunc) arrow.Array {
	ranks := array.NewInt64Builder(mem)
	defer ranks.Release()
	ranks.Reserve(len(f.of))
	countsRows, dense := kind == plan.RowNumber, kind == plan.DenseRank
	f.eachWindow(func(from, to int) {
		rank := 1
		for i := from; i < to; i++ {
			if dense {
				rank = int(f.of[i]-f.of[from]) + 1
			} else if countsRows || i > from && f.of[i] != f.of[i-1] {
				rank = i - from + 1
			}
			ranks.UnsafeAppend(int64(rank))
		}
	})
	return ranks.NewArray()
}

// shift gives each row the value of the row at a distance within its window, or else its own default.
func (f frames) shift(mem memory.Allocator, values, defaults arrow.Array, distance int64) (arrow.Array, error) {
	picks := make([]int32, len(f.of))
	f.eachWindow(func(from, to int) {
		for i := from; i < to; i++ {
			if at := int64(i) + distance; at >= int64(from) && at < int64(to) {
				picks[i] = int32(at)
			} else {
				picks[i] = int32(len(picks) + i)
			}
		}
	})
	both, err := column.Concat(mem, []arrow.Array{values, defaults})
	if err != nil {
		return nil, err
	}
	defer both.Release()
	return column.TryTake(mem, both, picks)
}
