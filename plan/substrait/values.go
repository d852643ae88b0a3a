package substrait

import (
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

func (im *importer) virtualTable(rel *pb.ReadRel_VirtualTable, schema []arrow.Field) (_ *plan.Table, err error) {
	written := rel.GetExpressions()
	if len(written) == 0 {
		for _, row := range rel.GetValues() { //nolint:staticcheck // DataFusion writes rows as literals.
			written = append(written, &pb.Expression_Nested_Struct{Fields: literalExpressions(row.GetFields())})
		}
	}
	rows := make([][]plan.Expr, len(written))
	for i, row := range written {
		if rows[i], err = im.scope(relation{}).expressions("fields", row.GetFields()); err == nil && len(rows[i]) != len(schema) {
			err = fmt.Errorf("the row has %d values for %d columns", len(rows[i]), len(schema))
		} else if err == nil && plan.ColumnsOf(rows[i]...) != nil {
			err = unsupported("an outer reference in a virtual table")
		}
		if err != nil {
			return nil, withinItem("rows", i, err)
		}
	}
	return bind.ConstantTable(schema, rows)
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
