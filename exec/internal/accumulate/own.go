package accumulate

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

type folding = func(mem memory.Allocator, args []arrow.Array, groups []int32, count int) (arrow.Array, error)

// own is a planner's aggregate. As candidates does, it keeps each batch's states, and merges them whenever they have doubled.
type own struct {
	output
	phase             plan.Phase
	stateType         arrow.DataType
	states            []arrow.Array
	ids               []int32 // the group of each row of states
	size, settledSize int64
	place             []int32 // for each group a row plus one, during a fold and in the end; otherwise zero
	final             bool
}

func newOwn(out output, phase plan.Phase) Accumulator {
	t, _ := plan.CanonicalType(out.measure.Function.State) // the measure was checked
	return &own{output: out, phase: phase, stateType: t, states: []arrow.Array{column.Nulls(out.mem, t, 0)}}
}

func (o *own) Add(groups int, ids []int32, args []arrow.Array) error {
	o.place = append(o.place, make([]int32, groups-len(o.place))...)
	fold := o.measure.Function.Partial
	if o.phase == plan.Final {
		fold = o.measure.Function.Merge
	}
	if err := o.fold(fold, args, upTo(len(ids)), ids); err != nil || o.size < 2*o.settledSize+spareCandidates {
		return err
	}
	return o.settle()
}

// fold adds a state for each group that has a row. Row rows[i] of args is in group ids[i].
func (o *own) fold(fold folding, args []arrow.Array, rows, ids []int32) error {
	nulls, first := keys.ValidityOf(args[0]), len(o.ids)
	var kept, dense []int32
	for i, id := range ids {
		if nulls.IsNull(int(rows[i])) {
			continue
		}
		if o.place[id] == 0 {
			o.ids = append(o.ids, id)
			o.place[id] = int32(len(o.ids) - first)
		}
		kept, dense = append(kept, rows[i]), append(dense, o.place[id]-1)
	}
	for _, id := range o.ids[first:] {
		o.place[id] = 0
	}
	if len(kept) == 0 {
		return nil
	}
	var taken []arrow.Array
	defer func() { column.Release(taken) }()
	for _, arg := range args {
		values, err := column.TryTake(o.mem, arg, kept)
		if err != nil {
			return err
		}
		taken = append(taken, values)
	}
	states, err := fold(o.mem, taken, dense, len(o.ids)-first)
	if states, err = eval.Returned(o.measure.Function, states, err, len(o.ids)-first, o.stateType); err != nil {
		return err
	}
	const arrayOverhead = 512
	o.states, o.size = append(o.states, states), o.size+column.ArraySize(states)+4*int64(states.Len())+arrayOverhead
	return nil
}

// refold replaces the states by the merges of some of them, and leaves one array.
func (o *own) refold(rows, ids []int32) error {
	all, err := column.Concat(o.mem, o.states)
	if err != nil {
		return err
	}
	defer all.Release()
	o.Release()
	o.ids, o.size = nil, 0
	if err = o.fold(o.measure.Function.Merge, []arrow.Array{all}, rows, ids); o.states == nil {
		o.states = []arrow.Array{column.Nulls(o.mem, o.stateType, 0)}
	}
	o.settledSize = o.size
	return err
}

func (o *own) settle() error { return o.refold(upTo(len(o.ids)), o.ids) }

// locate points place at each group's state.
func (o *own) locate() {
	for row, id := range o.ids {
		o.place[id] = int32(row + 1)
	}
	o.final = true
}

func (o *own) finish() error {
	if o.final {
		return nil
	}
	err := o.settle()
	o.locate()
	return err
}

// carry is a prefix scan. After the pass with a given reach, each group holds twice that many of the groups up to it.
func (o *own) carry(continues []bool) error {
	before := make([]int, len(continues)) // how many groups precede each in its window
	longest := 0
	for g := range before {
		if continues[g] {
			before[g] = before[g-1] + 1
			longest = max(longest, before[g])
		}
	}
	err := o.finish()
	for reach := 1; reach <= longest && err == nil; reach *= 2 {
		var rows, ids []int32
		for g := range before {
			if before[g] >= reach && o.place[g-reach] != 0 {
				rows, ids = append(rows, o.place[g-reach]-1), append(ids, int32(g))
			}
			if o.place[g] != 0 {
				rows, ids = append(rows, o.place[g]-1), append(ids, int32(g))
			}
		}
		clear(o.place)
		err = o.refold(rows, ids)
		o.locate()
	}
	return err
}

func (o *own) Result(from, to int) (arrow.Array, error) {
	if err := o.finish(); err != nil {
		return nil, err
	}
	var rows []int32
	spread := make([]int32, to-from)
	for i, place := range o.place[from:to] {
		if spread[i] = -1; place != 0 {
			spread[i], rows = int32(len(rows)), append(rows, place-1)
		}
	}
	if len(rows) == 0 {
		return column.Nulls(o.mem, o.measure.Column.Type(), to-from), nil
	}
	values := column.Take(o.mem, o.states[0], rows)
	defer values.Release()
	if o.phase == plan.Partial {
		return column.Take(o.mem, values, spread), nil
	}
	results, err := o.measure.Function.Eval(o.mem, []arrow.Array{values}, len(rows))
	if results, err = eval.Returned(o.measure.Function, results, err, len(rows), o.measure.Column.Type()); err != nil {
		return nil, err
	}
	defer results.Release()
	return column.Take(o.mem, results, spread), nil
}

func (o *own) Bytes() int64 { return o.size + 4*int64(cap(o.place)) }

func (o *own) Release() {
	column.Release(o.states)
	o.states = nil
}
