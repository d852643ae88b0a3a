package eval

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A frame is the rows being evaluated: a whole batch, or some rows of another frame.
type frame struct {
	env    Env
	rows   int
	batch  arrow.RecordBatch
	parent *frame
	picked []int32 // the parent's rows that this frame holds
	known  map[*node]arrow.Array
}

func newFrame(env Env, batch arrow.RecordBatch, rows int) *frame {
	if env.Allocator == nil {
		env.Allocator = memory.DefaultAllocator
	}
	return &frame{env: env, rows: rows, batch: batch}
}

func (f *frame) subset(rows []int32) *frame {
	return &frame{env: f.env, rows: len(rows), parent: f, picked: rows}
}

func (f *frame) release() {
	for _, arr := range f.known {
		arr.Release()
	}
}

// remember takes over arr as the value of n.
func (f *frame) remember(n *node, arr arrow.Array) {
	if f.known == nil {
		f.known = map[*node]arrow.Array{}
	}
	f.known[n] = arr
}

// lookup lends the value of n if it needs no computing, and returns nil otherwise.
func (f *frame) lookup(n *node) arrow.Array {
	switch {
	case n.constant != nil:
		return n.constant
	case n.column >= 0 && f.parent == nil:
		return f.batch.Column(n.column)
	case n.column < 0 && n.uses < 2:
		return nil
	}
	if arr, ok := f.known[n]; ok || f.parent == nil {
		return arr
	}
	arr := f.parent.lookup(n)
	if arr != nil && arr.Len() > 1 {
		arr = column.Take(f.env.Allocator, arr, f.picked)
		f.remember(n, arr)
	}
	return arr
}

// value returns n for every row of the frame, or one row that stands for all. The caller releases it.
func (f *frame) value(n *node) (arrow.Array, error) {
	if arr := f.lookup(n); arr != nil {
		return retained(arr), nil
	}
	arr, err := f.compute(n)
	if err == nil && n.uses > 1 {
		f.remember(n, retained(arr))
	}
	return arr, err
}

// valueAt is value for some of the frame's rows, of which there is at least one.
func (f *frame) valueAt(n *node, rows []int32) (arrow.Array, error) {
	if len(rows) == f.rows {
		return f.value(n)
	}
	sub := f.subset(rows)
	defer sub.release()
	return sub.value(n)
}

func (f *frame) values(nodes []*node) ([]arrow.Array, error) {
	arrs := make([]arrow.Array, len(nodes))
	for i, n := range nodes {
		var err error
		if arrs[i], err = f.value(n); err != nil {
			releaseAll(arrs[:i])
			return nil, err
		}
	}
	return arrs, nil
}

func (f *frame) compute(n *node) (arrow.Array, error) {
	if n.steer != nil {
		return n.steer(f, n)
	}
	args, err := f.values(n.args)
	if err != nil {
		return nil, err
	}
	defer releaseAll(args)
	run := n.kernel
	if n.test != nil {
		run = n.test.booleans
	}
	arr, err := apply(f.env.Allocator, run, n.typ, args, n.test != nil || n.op.IsStrict())
	if err != nil {
		return nil, explain(err, n, args)
	}
	return arr, nil
}

// where keeps, in place, those of the ascending rows at which condition n is true.
func (f *frame) where(n *node, rows []int32) (_ []int32, err error) {
	switch {
	case len(rows) == 0:
		return rows, nil
	case f.lookup(n) != nil:
		return keepTrue(f.lookup(n), rows), nil
	case n.op == plan.OpAnd:
		for i := 0; i < len(n.args) && err == nil; i++ {
			rows, err = f.where(n.args[i], rows)
		}
		return rows, err
	case n.op == plan.OpOr:
		return f.whereAny(n.args, rows)
	}
	tested, want := n, true
	if n.op == plan.OpNot && n.args[0].test != nil {
		tested, want = n.args[0], false
	}
	whole := len(rows) == f.rows
	if tested.test != nil && (whole || !slices.ContainsFunc(tested.args, func(arg *node) bool { return f.lookup(arg) == nil })) {
		return f.whereTest(tested, rows, want)
	}
	if !whole {
		return f.whereInSubset(n, rows)
	}
	arr, err := f.value(n)
	if err != nil {
		return nil, err
	}
	defer arr.Release()
	return keepTrue(arr, rows), nil
}

func (f *frame) whereTest(n *node, rows []int32, want bool) ([]int32, error) {
	args, err := f.values(n.args)
	if err != nil {
		return nil, err
	}
	defer releaseAll(args)
	for _, arg := range args {
		rows = keepValid(arg, rows)
	}
	if len(rows) == 0 {
		return rows, nil
	}
	if rows, err = n.test(args, rows, want); err != nil {
		return nil, explain(err, n, args)
	}
	return rows, nil
}

func (f *frame) whereInSubset(n *node, rows []int32) ([]int32, error) {
	sub := f.subset(rows)
	defer sub.release()
	kept, err := sub.where(n, allRows(len(rows)))
	for i, k := range kept {
		rows[i] = rows[k]
	}
	return rows[:len(kept)], err
}

func (f *frame) whereAny(conditions []*node, rows []int32) ([]int32, error) {
	undecided, scratch := append(recycle.Dirty[int32](len(rows))[:0], rows...), recycle.Dirty[int32](len(rows))
	defer recycle.Free(undecided)
	defer recycle.Free(scratch)
	for _, condition := range conditions {
		met, err := f.where(condition, append(scratch[:0], undecided...))
		if err != nil {
			return nil, err
		}
		undecided = without(undecided, met)
	}
	return without(rows, undecided), nil
}

func allRows(n int) []int32 { return countUp(make([]int32, n)) }

func countUp(rows []int32) []int32 {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// without removes, in place, an ascending subset from ascending rows.
func without(rows, subset []int32) []int32 {
	kept, next := 0, 0
	for i, r := range rows {
		if next == len(subset) {
			return append(rows[:kept], rows[i:]...)
		}
		hit := bit(subset[next] == r)
		rows[kept] = r
		kept, next = kept+1-hit, next+hit
	}
	return rows[:kept]
}

// bit compiles to no branch, so that a filter's speed does not depend on how well its rows can be predicted.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// keepBits keeps the rows whose bit, counted from the start of arr, is want.
func keepBits(arr arrow.Array, bits []byte, rows []int32, want bool) []int32 {
	offset, mask, kept := arr.Data().Offset(), maskOf(arr), 0
	for _, r := range rows {
		rows[kept] = r
		at := uint(offset + int(r)&mask)
		kept += int(bits[at>>3]>>(at&7)&1) ^ bit(!want)
	}
	return rows[:kept]
}

func keepValid(arr arrow.Array, rows []int32) []int32 {
	switch {
	case !keys.ValidityOf(arr).HasNulls():
		return rows
	case isAllNull(arr):
		return rows[:0]
	}
	return keepBits(arr, arr.NullBitmapBytes(), rows, true)
}

func keepTrue(arr arrow.Array, rows []int32) []int32 {
	if rows = keepValid(arr, rows); len(rows) == 0 {
		return rows
	}
	return keepBits(arr, arr.Data().Buffers()[1].Bytes(), rows, true)
}

// booleans makes a kernel of a test.
func (t test) booleans(c *call) (arrow.Array, error) {
	rows := allRows(c.rows)
	for _, arg := range c.args {
		rows = keepValid(arg, rows)
	}
	rows, err := t(c.args, rows, true)
	if err != nil {
		return nil, err
	}
	return c.trueAt(rows), nil
}

// trueAt returns the call's result as booleans that are true at the given rows.
func (c *call) trueAt(rows []int32) *array.Boolean {
	buf := newBitmap(c.mem, c.rows)
	bits := buf.Bytes()
	for _, r := range rows {
		bitutil.SetBit(bits, int(r))
	}
	return c.result(buf).(*array.Boolean)
}
