package bind

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Constants is the source of a table whose rows are written in the query.
type Constants struct {
	// Rows are as they were written, cast to the table's types.
	Rows    [][]plan.Expr
	columns []arrow.Array
}

// heap holds the rows of such tables, so that a plan needs no closing.
var heap = memory.NewGoAllocator()

// ConstantTable returns a table named "values". Each row has a constant expression for each field.
func ConstantTable(fields []arrow.Field, rows [][]plan.Expr) (_ *plan.Table, err error) {
	defer catch(&err)
	table, source := must(plan.NewTable("values", arrow.NewSchema(fields, nil))), &Constants{}
	source.Rows = slice.Map(rows, func(row []plan.Expr) []plan.Expr {
		row = slices.Clone(row)
		for k, c := range table.Columns() {
			row[k] = must(plan.NewCast(row[k], c.Type()))
		}
		return row
	})
	for k, c := range table.Columns() {
		cells := slice.Map(source.Rows, func(row []plan.Expr) plan.Expr { return row[k] })
		source.columns = append(source.columns, constantColumn(c.Type(), cells))
	}
	return table.WithSource(source).WithRows(int64(len(rows))), nil
}

func constantColumn(t arrow.DataType, cells []plan.Expr) arrow.Array {
	switch {
	case len(cells) == 0 || t.ID() == arrow.NULL:
		return array.MakeArrayOfNull(heap, t, len(cells))
	case arrow.IsNested(t.ID()):
		return must(column.Concat(heap, slice.Map(cells, func(e plan.Expr) arrow.Array { return must(eval.ConstantArray(heap, e)) })))
	}
	return must(eval.ArrayOf(heap, t, slice.Map(cells, func(e plan.Expr) layout.Value { return must(eval.Constant(e)) })))
}

// Open implements [plan.Source].
func (c *Constants) Open(_ context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	fields := slice.Map(request.Columns, request.Table.Schema().Field)
	columns := slice.Map(request.Columns, func(k int) arrow.Array { return c.columns[k] })
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(len(c.Rows)))
	defer batch.Release()
	return array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})
}

var unitTable = must(ConstantTable([]arrow.Field{{Name: "unit", Type: yes.Type()}}, [][]plan.Expr{{yes}}))

// Unit returns one row of no columns, which is what a select without from reads.
func (b *Binder) Unit() plan.Node { return must(plan.NewProject(plan.NewScan(unitTable, ""))) }

func isUnit(n plan.Node) bool {
	p, ok := n.(*plan.Project)
	if !ok || len(p.Columns()) > 0 {
		return false
	}
	scan, ok := p.Input().(*plan.Scan)
	return ok && scan.Table() == unitTable
}

// Values returns rows of any expressions, in columns named column1, column2 and so on, of the types that fit them all.
func (b *Binder) Values(rows [][]plan.Expr) (_ plan.Node, err error) {
	defer catch(&err)
	fields, constant := make([]arrow.Field, len(rows[0])), true
	for k := range fields {
		fields[k] = arrow.Field{Name: "column" + strconv.Itoa(k+1), Type: arrow.Null}
	}
	for i, row := range rows {
		if len(row) != len(fields) {
			fail("row %d has %s; expected %d, as in the first", i+1, text.Count(len(row), "value"), len(fields))
		}
		for k, e := range row {
			t, ok := plan.CommonType(fields[k].Type, e.Type())
			if !ok {
				fail("value %d of row %d is %s, where the rows before have %s", k+1, i+1, plan.TypeName(e.Type()), plan.TypeName(fields[k].Type))
			}
			literal, isLiteral := e.(*plan.Literal)
			fields[k].Type, fields[k].Nullable = t, fields[k].Nullable || !isLiteral || literal.Value().IsNull()
			constant = constant && (isLiteral || plan.ColumnsOf(e) == nil && !plan.IsVolatile(e))
		}
	}
	if constant {
		return plan.NewScan(must(ConstantTable(fields, rows)), ""), nil
	}
	inputs := slice.Map(rows, func(row []plan.Expr) plan.Node {
		projections := make([]plan.Projection, len(row))
		for k, e := range row {
			projections[k] = plan.As(e, fields[k].Name)
		}
		return must(b.Project(b.Unit(), projections...))
	})
	if len(inputs) == 1 {
		return inputs[0], nil
	}
	return b.Union(inputs...)
}
