package accumulate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// distinct passes on only the first row with each value in each scope.
type distinct struct {
	Accumulator
	mem     memory.Allocator
	scopes  []int32 // of each group; nil makes every group its own
	seen    *keytable.Table
	scratch keytable.Scratch
	buffer  []int32
}

func newDistinct(mem memory.Allocator, inner Accumulator, scopes []int32) Accumulator {
	return &distinct{Accumulator: inner, mem: mem, scopes: scopes, seen: keytable.New()}
}

func (d *distinct) Add(groups int, ids []int32, args []arrow.Array) error {
	rowScopes := ids
	if d.scopes != nil {
		rowScopes = make([]int32, len(ids))
		for i, id := range ids {
			rowScopes[i] = d.scopes[id]
		}
	}
	data := array.NewData(arrow.PrimitiveTypes.Int32, len(ids), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(rowScopes))}, nil, 0, 0)
	defer data.Release()
	scopes := array.MakeFromData(data)
	defer scopes.Release()

	d.buffer = slices.Grow(d.buffer[:0], len(ids))[:len(ids)]
	fresh, err := d.seen.Insert(&d.scratch, []arrow.Array{scopes, args[0]}, d.buffer)
	if err != nil {
		return err
	}
	values := make([]arrow.Array, len(args))
	for i, arg := range args {
		values[i] = column.Take(d.mem, arg, fresh)
	}
	defer column.Release(values)
	for i, row := range fresh {
		d.buffer[i] = ids[row]
	}
	return d.Accumulator.Add(groups, d.buffer[:len(fresh)], values)
}

func (d *distinct) Release() {
	d.Accumulator.Release()
	d.seen.Release()
}

func (d *distinct) Bytes() int64 { return d.Accumulator.Bytes() + d.seen.Bytes() }
