package substrait

import (
	"context"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// values is the source of a virtual table, whose rows are written in the plan.
type values struct {
	rows    [][]plan.Expr // kept for an export
	columns []arrow.Array
}

func (im *importer) virtualTable(rel *pb.ReadRel_VirtualTable, schema []arrow.Field) (*plan.Table, error) {
	table, err := plan.NewTable("values", arrow.NewSchema(schema, nil))
	if err != nil {
		return nil, err
	}
	written := rel.GetExpressions()
	if len(written) == 0 {
		for _, row := range rel.GetValues() { //nolint:staticcheck // DataFusion writes rows as literals.
			written = append(written, &pb.Expression_Nested_Struct{Fields: literalExpressions(row.GetFields())})
		}
	}
	source, cells := &values{}, make([][]arrow.Array, len(schema))
	for i, row := range written {
		exprs, err := im.scope(relation{}).expressions("fields", row.GetFields())
		if err == nil && len(exprs) != len(schema) {
			err = fmt.Errorf("the row has %d values for %d columns", len(exprs), len(schema))
		}
		for k := 0; err == nil && k < len(exprs); k++ {
			if exprs[k], err = plan.NewCast(exprs[k], schema[k].Type); err == nil {
				cells[k] = append(cells[k], nil)
				cells[k][i], err = eval.ConstantArray(heap, exprs[k])
			}
		}
		if err != nil {
			return nil, withinItem("rows", i, err)
		}
		source.rows = append(source.rows, exprs)
	}
	for k := 0; k < len(cells) && len(written) > 0; k++ {
		whole, err := column.Concat(heap, cells[k])
		if err != nil {
			return nil, err
		}
		source.columns = append(source.columns, whole)
	}
	return table.WithSource(source).WithRows(int64(len(written))), nil
}

// distinctlyNamed renames, in place, the fields whose name an earlier one has: a table's columns are found by name.
func distinctlyNamed(fields []arrow.Field) []arrow.Field {
	taken := make(map[string]bool, len(fields))
	for i := range fields {
		for taken[fields[i].Name] {
			fields[i].Name += "_" + strconv.Itoa(i)
		}
		taken[fields[i].Name] = true
	}
	return fields
}

// heap holds the rows of virtual tables, so that a plan needs no closing.
var heap = memory.NewGoAllocator()

// Open implements [plan.Source].
func (v *values) Open(_ context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	fields, columns := make([]arrow.Field, len(request.Columns)), make([]arrow.Array, len(request.Columns))
	for i, k := range request.Columns {
		fields[i], columns[i] = request.Table.Schema().Field(k), v.columns[k]
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(len(v.rows)))
	defer batch.Release()
	return array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})
}
