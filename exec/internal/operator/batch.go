package operator

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Unread returns the input columns that consumer neither reads nor passes on, for its input's [Env].
func Unread(consumer plan.Node) map[*plan.Column]bool {
	var exprs []plan.Expr
	switch n := consumer.(type) {
	case *plan.Project:
		exprs = n.Exprs()
	case *plan.HashAggregate:
		exprs = aggregateExprs(n)
	default:
		return nil
	}
	return allBut(consumer.Inputs()[0].Columns(), plan.ColumnsOf(exprs...))
}

func allBut(all, except []*plan.Column) map[*plan.Column]bool {
	set := slice.Set(all)
	for _, c := range except {
		delete(set, c)
	}
	return set
}

// schemaWithout returns the schema of columns, with the null type for those that are unread.
func schemaWithout(schema *arrow.Schema, columns []*plan.Column, unread map[*plan.Column]bool) *arrow.Schema {
	fields := schema.Fields()
	for i, c := range columns {
		if unread[c] {
			fields[i].Type = arrow.Null
		}
	}
	return arrow.NewSchema(fields, nil)
}

// SchemaWithout returns a node's schema, with the null type for the columns that are unread.
func SchemaWithout(node plan.Node, unread map[*plan.Column]bool) *arrow.Schema {
	return schemaWithout(plan.Schema(node), node.Columns(), unread)
}

func schemaOf(columns []*plan.Column) *arrow.Schema { return plan.Schema(plan.NewEmpty(columns...)) }

// assemble makes a batch from a function that makes each column, except those of the null type.
func assemble(schema *arrow.Schema, rows int, build func(col int) (arrow.Array, error)) (arrow.RecordBatch, error) {
	return column.BuildBatch(schema, rows, func(col int) (arrow.Array, error) {
		if schema.Field(col).Type.ID() == arrow.NULL {
			return array.NewNull(rows), nil
		}
		return build(col)
	})
}

func int64Array(mem memory.Allocator, values []int64) arrow.Array {
	b := array.NewInt64Builder(mem)
	defer b.Release()
	b.AppendValues(values, nil)
	return b.NewArray()
}

func retained(arr arrow.Array) arrow.Array {
	arr.Retain()
	return arr
}

// drop releases a batch that a field may hold.
func drop(batch *arrow.RecordBatch) {
	if *batch != nil {
		(*batch).Release()
		*batch = nil
	}
}

func sizeOf(arrs []arrow.Array) (bytes int64) {
	for _, arr := range arrs {
		if arr != nil {
			bytes += column.ArraySize(arr)
		}
	}
	return bytes
}

func columnsAt(batch arrow.RecordBatch, positions []int) []arrow.Array {
	return slice.Map(positions, batch.Column)
}

// takeAscending takes rows that ascend strictly, and copies nothing when they are all of arr.
func takeAscending(mem memory.Allocator, arr arrow.Array, rows []int32) (arrow.Array, error) {
	if len(rows) == arr.Len() {
		return retained(arr), nil
	}
	return column.TryTake(mem, arr, rows)
}

// resize returns a slice of n elements with undefined content, in s if it has room. Otherwise s is freed.
func resize(s []int32, n int) []int32 { return recycle.Reserve(s[:0], n)[:n] }

// countFrom fills s with consecutive numbers.
func countFrom(first int32, s []int32) []int32 {
	for i := range s {
		s[i] = first + int32(i)
	}
	return s
}

// An extender appends computed columns to batches, so that each expression is evaluated once and
// travels with its row.
type extender struct {
	schema    *arrow.Schema
	positions []int // of each expression, in the extended batch
	program   *eval.Program
}

func newExtender(env Env, input []*plan.Column, exprs []plan.Expr) (*extender, error) {
	x, columns := new(extender), slices.Clone(input)
	var computed []plan.Expr
	for _, e := range exprs {
		c, _ := e.(*plan.Column)
		at := slices.Index(input, c)
		if at < 0 {
			at, computed = len(columns), append(computed, e)
			columns = append(columns, plan.NewColumn("", "", e.Type()))
		}
		x.positions = append(x.positions, at)
	}
	var err error
	x.schema = schemaOf(columns)
	x.program, err = env.Programs.compile(computed, input)
	return x, err
}

func (x *extender) extend(env Env, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	computed, err := x.program.Eval(env.forEval(), batch)
	if err != nil {
		return nil, err
	}
	defer column.Release(computed)
	return array.NewRecordBatch(x.schema, slices.Concat(batch.Columns(), computed), batch.NumRows()), nil
}

// widestRow returns at least the bytes that any one row of arr takes outside fixed-width values.
func widestRow(arr arrow.Array) (bytes int64) {
	longest := func() (n int32) {
		offsets := arrow.GetOffsets[int32](arr.Data(), 1)
		for i, end := range offsets[1:] {
			n = max(n, end-offsets[i])
		}
		return n
	}
	if arr.Len() == 0 {
		return 0
	}
	switch arr := arr.(type) {
	case *array.String, *array.Binary:
		return int64(longest())
	case array.ListLike:
		const widestFixed = 16
		return min(int64(longest())*(widestFixed+widestRow(arr.ListValues())), column.ArraySize(arr))
	case *array.Struct:
		for i := range arr.NumField() {
			bytes += widestRow(arr.Field(i))
		}
	}
	return bytes
}
