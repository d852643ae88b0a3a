package operator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A joinShape restates a join in terms of the side that is built and the side that probes it.
type joinShape struct {
	node         *plan.HashJoin
	build, probe joinSide
	// pairs says that matching rows are output side by side, as they are by all but semi, anti and mark joins.
	pairs      bool
	buildsLeft bool
}

type joinSide struct {
	columns []*plan.Column
	keys    []plan.Expr
	// A row is output alone, with nulls for the other side, if it has a match or if it has none.
	keepsMatched, keepsUnmatched bool
}

func (s joinSide) keepsLoneRows() bool { return s.keepsMatched || s.keepsUnmatched }

func (s joinSide) keeps(matched bool) bool {
	return matched && s.keepsMatched || !matched && s.keepsUnmatched
}

func shapeOf(node *plan.HashJoin) joinShape { return shapeBuilding(node, node.Spec().BuildLeft) }

func shapeBuilding(node *plan.HashJoin, buildsLeft bool) joinShape {
	kind := node.Kind()
	left := joinSide{
		columns:        node.Left().Columns(),
		keepsMatched:   kind == plan.Semi || kind == plan.Mark,
		keepsUnmatched: joinkind.KeepsUnmatched(kind, 0),
	}
	right := joinSide{columns: node.Right().Columns(), keepsUnmatched: joinkind.KeepsUnmatched(kind, 1)}
	for _, key := range node.Spec().Keys {
		left.keys, right.keys = append(left.keys, key.Left), append(right.keys, key.Right)
	}
	shape := joinShape{node: node, build: right, probe: left, pairs: !joinkind.TestsExistence(kind)}
	if shape.buildsLeft = buildsLeft; buildsLeft {
		shape.build, shape.probe = left, right
	}
	return shape
}

// visitsPairs reports whether the join needs more than to know which keys occur.
func (s joinShape) visitsPairs() bool { return s.pairs || s.node.Spec().Residual != nil }

// A joinTable is the build side, indexed by key. Once built it is only read.
type joinTable struct {
	rows     int
	columns  []arrow.Array   // nil where nothing reads a column
	widest   int64           // at least the bytes of any row
	keys     *keytable.Table // nil for a nested loop, where every row has key 0
	keyCount int
	// sortedKeys stands for keys in a merge join, and has each key once, in order.
	sortedKeys []arrow.Array
	// The rows of key k are byKey[starts[k]:starts[k+1]]. Nil starts means that each key has one row,
	// and nil byKey that the rows are already in key order.
	starts, byKey []int32
	memory        pin
	overflow      *buckets // set, in place of all the above, if the rows did not fit
}

// build reads and closes input. The caller releases the table even after an error.
func (t *joinTable) build(ctx context.Context, shape joinShape, input stream.Stream, env Env) error {
	defer input.Close()
	keys, err := t.load(ctx, shape, input, env)
	defer column.Release(keys)
	if err != nil || t.rows == 0 {
		return err
	}
	for _, col := range t.columns {
		if col != nil {
			t.widest += widestRow(col)
		}
	}
	if len(keys) == 0 {
		t.keyCount, t.starts = 1, []int32{0, int32(t.rows)}
		return nil
	}
	loaded, ids := sizeOf(t.columns)+sizeOf(keys), recycle.Dirty[int32](t.rows)
	defer recycle.Free(ids)
	t.keys, err = keytable.Build(ctx, keys, ids, func(bytes int64) error {
		t.memory.grow(loaded + 4*int64(t.rows) + bytes)
		return nil
	})
	if err != nil {
		return err
	}
	t.keyCount = t.keys.Len()
	if shape.visitsPairs() || shape.build.keepsLoneRows() {
		t.groupByKey(ids)
	}
	t.memory.grow(sizeOf(t.columns) + t.keys.Bytes() + 4*int64(len(t.starts)+len(t.byKey)))
	return nil
}

// load joins the batches of input into t.columns, and returns the keys of all rows.
func (t *joinTable) load(ctx context.Context, shape joinShape, input stream.Stream, env Env) ([]arrow.Array, error) {
	side := shape.build
	extender, err := newExtender(env, side.columns, side.keys)
	if err != nil {
		return nil, err
	}
	read := plan.ColumnsOf(shape.node.Spec().Residual)
	for _, c := range shape.node.Columns() {
		if !env.Unread[c] {
			read = append(read, c)
		}
	}
	unread, wanted := allBut(side.columns, read), make([]bool, extender.schema.NumFields())
	for i, c := range side.columns {
		wanted[i] = !unread[c]
	}
	for _, at := range extender.positions {
		wanted[at] = true
	}

	chunks := make([][]arrow.Array, len(wanted))
	defer func() {
		for _, arrs := range chunks {
			column.Release(arrs)
		}
	}()
	var bytes int64
	err = stream.Each(ctx, input, func(batch arrow.RecordBatch) error {
		extended, err := extender.extend(env, batch)
		if err != nil {
			return err
		}
		defer extended.Release()
		for i, col := range extended.Columns() {
			if wanted[i] {
				chunks[i], bytes = append(chunks[i], retained(col)), bytes+column.ArraySize(col)
			}
		}
		if t.rows += int(batch.NumRows()); t.rows >= math.MaxInt32 {
			return tooLarge(shape.node, errors.New("it has over 2,147,483,646 rows"))
		}
		t.memory.grow(max(bytes, t.memory.bytes))
		return nil
	})
	if err != nil || t.rows == 0 {
		return nil, err
	}

	// One column at a time, so that only one is ever held twice.
	whole := make([]arrow.Array, len(chunks))
	defer column.Release(whole)
	for i := range chunks {
		if !wanted[i] {
			continue
		}
		if whole[i], err = column.Concat(env.Allocator, chunks[i]); err != nil {
			return nil, tooLarge(shape.node, err)
		}
		column.Release(chunks[i])
		chunks[i] = nil
	}
	t.columns = make([]arrow.Array, len(side.columns))
	for i, c := range side.columns {
		if !unread[c] {
			t.columns[i] = retained(whole[i])
		}
	}
	keys := make([]arrow.Array, len(side.keys))
	for i, at := range extender.positions {
		keys[i] = retained(whole[at])
	}
	return keys, nil
}

func tooLarge(node plan.Node, cause error) error {
	return fmt.Errorf("%s cannot hold one partition of its input; use more partitions: %w", describe(node), cause)
}

// groupByKey sets starts and byKey from the key of each row.
func (t *joinTable) groupByKey(ids []int32) {
	inOrder := slices.IsSorted(ids)
	if !inOrder {
		t.byKey = recycle.Dirty[int32](len(ids))
	}
	if t.keyCount == len(ids) {
		for row := range t.byKey {
			t.byKey[ids[row]] = int32(row)
		}
		return
	}
	// Each entry first marks the end of its key's rows, and moves back to their start as they are placed.
	starts := recycle.Make[int32](t.keyCount + 1)
	for _, id := range ids {
		starts[id]++
	}
	for k := 1; k < len(starts); k++ {
		starts[k] += starts[k-1]
	}
	if t.starts = starts; inOrder {
		copy(starts[1:], starts)
		starts[0] = 0
		return
	}
	for row, id := range slices.Backward(ids) {
		starts[id]--
		t.byKey[starts[id]] = int32(row)
	}
}

// span returns where the rows of a key lie in key order.
func (t *joinTable) span(id int32) (from, to int32) {
	if t.starts == nil {
		return id, id + 1
	}
	return t.starts[id], t.starts[id+1]
}

// rowAt returns the row at a place in key order.
func (t *joinTable) rowAt(place int32) int {
	if t.byKey == nil {
		return int(place)
	}
	return int(t.byKey[place])
}

// toRows turns places in key order into rows, keeping -1.
func (t *joinTable) toRows(places []int32) {
	if byKey := t.byKey; byKey != nil {
		for i, at := range places {
			if at >= 0 {
				places[i] = byKey[at]
			}
		}
	}
}

func (t *joinTable) release() {
	column.Release(t.columns)
	column.Release(t.sortedKeys)
	if t.keys != nil {
		t.keys.Release()
	}
	recycle.Free(t.starts)
	recycle.Free(t.byKey)
	t.memory.release()
	*t = joinTable{}
}
