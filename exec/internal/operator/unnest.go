package operator

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Unnest repeats each row for each element of its list.
func Unnest(node *plan.Unnest, input stream.Stream, env Env) stream.Stream {
	return drive(&unnest{node: node, input: input, env: env})
}

type unnest struct {
	constants arrow.Array // the one list of every row, if the rows may come in any order
	node      *plan.Unnest
	input     stream.Stream
	env       Env
	schema    *arrow.Schema
	extender  *extender // adds the list

	batch    arrow.RecordBatch
	rowLimit int
	row      int
	emitted  int64 // of that row's elements
}

func (u *unnest) start(context.Context) (err error) {
	u.schema = schemaWithout(plan.Schema(u.node), u.node.Columns(), u.env.Unread)
	if list, ok := u.node.List().(*plan.Call); ok && u.env.AnyOrder && list.Op() == plan.OpList && len(list.Args()) > 0 &&
		!slices.ContainsFunc(list.Args(), func(e plan.Expr) bool { _, ok := e.(*plan.Literal); return !ok }) {
		u.constants, err = eval.ConstantArray(u.env.Allocator, list)
		return err
	}
	u.extender, err = newExtender(u.env, u.node.Input().Columns(), []plan.Expr{u.node.List()})
	return err
}

// repeat gives each whole batch once for each constant, and so copies none of its columns.
func (u *unnest) repeat(ctx context.Context) (_ arrow.RecordBatch, err error) {
	elements := u.constants.(array.ListLike).ListValues()
	if u.batch == nil || u.emitted == int64(elements.Len()) {
		drop(&u.batch)
		u.emitted = 0
		u.batch, err = u.input.Read(ctx)
		return nil, err
	}
	rows := int(u.batch.NumRows())
	u.emitted++
	return assemble(u.schema, rows, func(col int) (arrow.Array, error) {
		switch u.node.Columns()[col] {
		case u.node.Element():
			return column.TryTake(u.env.Allocator, elements, slices.Repeat([]int32{int32(u.emitted - 1)}, rows))
		case u.node.Position():
			return int64Array(u.env.Allocator, slices.Repeat([]int64{u.emitted}, rows)), nil
		}
		return retained(u.batch.Column(col)), nil
	})
}

func (u *unnest) next(ctx context.Context) (arrow.RecordBatch, error) {
	if u.constants != nil {
		return u.repeat(ctx)
	}
	if u.batch == nil || u.row == int(u.batch.NumRows()) {
		return nil, u.read(ctx)
	}
	lists := u.batch.Column(u.extender.positions[0]).(array.ListLike)
	var rows, elements []int32
	var positions []int64
	for u.row < lists.Len() && len(rows) < u.rowLimit {
		from, to := lists.ValueOffsets(u.row)
		if lists.IsNull(u.row) || from+u.emitted == to {
			u.row, u.emitted = u.row+1, 0
			continue
		}
		rows, elements = append(rows, int32(u.row)), append(elements, int32(from+u.emitted))
		u.emitted++
		positions = append(positions, u.emitted)
	}
	return assemble(u.schema, len(rows), func(col int) (arrow.Array, error) {
		switch u.node.Columns()[col] {
		case u.node.Element():
			return column.TryTake(u.env.Allocator, lists.ListValues(), elements)
		case u.node.Position():
			return int64Array(u.env.Allocator, positions), nil
		}
		return column.TryTake(u.env.Allocator, u.batch.Column(col), rows)
	})
}

func (u *unnest) read(ctx context.Context) error {
	drop(&u.batch)
	batch, err := u.input.Read(ctx)
	if err != nil {
		return err
	}
	defer batch.Release()
	var widest int64
	for i, c := range u.node.Input().Columns() {
		if !u.env.Unread[c] {
			widest += widestRow(batch.Column(i))
		}
	}
	u.row, u.rowLimit = 0, int(min(pairBytes/(widest+1)+1, stream.BatchRows))
	u.batch, err = u.extender.extend(u.env, batch)
	return err
}

func (u *unnest) release() {
	u.input.Close()
	drop(&u.batch)
	column.Release([]arrow.Array{u.constants})
}
