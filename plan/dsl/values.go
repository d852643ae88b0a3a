package dsl

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// goMemory is collected like any other, so what is built in it needs no release.
var goMemory = memory.NewGoAllocator()

var null = &expr{kind: nullExpr}

// values builds a table's inline rows, a column at a time.
func (b *binder) values(schema *arrow.Schema, rows []*expr) (arrow.RecordBatch, error) {
	if len(rows) == 1 && len(rows[0].args) == 0 {
		rows = nil
	}
	for i, row := range rows {
		if len(row.args) != schema.NumFields() {
			return nil, errorAt(row.at, "row %d has %s; expected %d, one for each column", i+1, text.Count(len(row.args), "value"), schema.NumFields())
		}
	}
	columns := make([]arrow.Array, schema.NumFields())
	cells := make([]*expr, len(rows))
	for c, field := range schema.Fields() {
		for i, row := range rows {
			cells[i] = row.args[c]
		}
		var err error
		if columns[c], err = b.column(field.Type, cells); err == nil && !field.Nullable {
			err = refuseNulls(columns[c], cells, "the value is null, but the column is declared not null")
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", text.Quote(field.Name), err)
		}
	}
	return array.NewRecordBatch(schema, columns, int64(len(rows))), nil
}

func refuseNulls(values arrow.Array, cells []*expr, message string) error {
	for i, cell := range cells {
		if values.IsNull(i) {
			return locate(cell.at, errors.New(message))
		}
	}
	return nil
}

func (b *binder) column(t arrow.DataType, cells []*expr) (arrow.Array, error) {
	// Fields that are left out count too, or a short text could make a vast struct column.
	if b.cells += len(cells); b.cells > maxTokens {
		return nil, fmt.Errorf("the table has more than the limit of %d inline values; read large tables from files", maxTokens)
	}
	if arrow.IsNested(t.ID()) {
		return b.nestedColumn(t, cells)
	}
	values := make([]layout.Value, len(cells))
	for i, cell := range cells {
		var err error
		if values[i], err = b.value(cell, t); err != nil {
			return nil, locate(cell.start(), err)
		}
	}
	return eval.ArrayOf(goMemory, t, values)
}

// nestedColumn takes each cell apart, and builds the columns of the parts.
func (b *binder) nestedColumn(t arrow.DataType, cells []*expr) (arrow.Array, error) {
	partsType := t.(arrow.NestedType)
	if m, ok := t.(*arrow.MapType); ok {
		partsType = m.Elem().(arrow.NestedType)
	}
	parts := make([][]*expr, partsType.NumFields())
	valid, offsets := array.NewBooleanBuilder(goMemory), make([]int32, 1, len(cells)+1)
	for _, cell := range cells {
		if cell.kind == castExpr && cell.args[0].kind == nullExpr {
			cell = null
		}
		if err := takeApart(t, cell, parts); err != nil {
			return nil, locate(cell.start(), err)
		}
		valid.Append(cell.kind != nullExpr)
		if offsets = append(offsets, int32(len(parts[0]))); len(parts[0])*len(parts) > maxTokens {
			break // column refuses this many
		}
	}
	children := make([]arrow.ArrayData, len(parts))
	for i, field := range partsType.Fields() {
		child, err := b.column(field.Type, parts[i])
		if err == nil && t.ID() == arrow.MAP && i == 0 {
			err = refuseNulls(child, parts[i], "a map's key cannot be null")
		}
		if err != nil {
			return nil, err
		}
		children[i] = child.Data()
	}
	buffers := []*memory.Buffer{valid.NewArray().Data().Buffers()[1]}
	if t.ID() != arrow.STRUCT {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets)))
	}
	if t.ID() == arrow.MAP {
		children = []arrow.ArrayData{array.NewData(partsType, len(parts[0]), []*memory.Buffer{nil}, children, 0, 0)}
	}
	nested := array.MakeFromData(array.NewData(t, len(cells), buffers, children, array.UnknownNullCount, 0))
	nested.NullN() // settles the count now, before the array is shared between goroutines
	return nested, nil
}

// takeApart appends a cell's elements, fields, or keys and values to parts.
func takeApart(t arrow.DataType, cell *expr, parts [][]*expr) error {
	isCall := func(op plan.Op) bool {
		return cell.kind == callExpr && cell.text == string(op) && len(cell.args)%2 == 0
	}
	switch s, isStruct := t.(*arrow.StructType); {
	case isStruct && (cell.kind == bracesExpr || cell.kind == nullExpr || isCall(plan.OpStruct)):
		return takeFields(s, cell, parts)
	case cell.kind == nullExpr:
	case t.ID() == arrow.LIST && cell.kind == listExpr:
		parts[0] = append(parts[0], cell.args...)
	case t.ID() == arrow.MAP && (cell.kind == bracesExpr || isCall(plan.OpMap)):
		for entry := range slices.Chunk(cell.args, 2) {
			parts[0], parts[1] = append(parts[0], keyAsString(entry[0])), append(parts[1], entry[1])
		}
	default:
		example := map[arrow.Type]string{arrow.LIST: "[1, 2]", arrow.STRUCT: "{a: 1}", arrow.MAP: "{'key': 1}"}[t.ID()]
		return fmt.Errorf("expected a value of type %s, written like %s", text.Shorten(plan.TypeName(t), 80), example)
	}
	return nil
}

func keyAsString(key *expr) *expr {
	if key.kind == nameExpr {
		return &expr{kind: stringExpr, at: key.at, text: key.text}
	}
	return key
}

// takeFields matches fields by name. Those left out are null.
func takeFields(t *arrow.StructType, cell *expr, parts [][]*expr) error {
	for i := range parts {
		parts[i] = append(parts[i], null)
	}
	row := len(parts[0]) - 1
	for entry := range slices.Chunk(cell.args, 2) {
		key := entry[0]
		if key.kind != nameExpr && key.kind != stringExpr {
			return errorAt(key.start(), "expected a field name")
		}
		i, exact := t.FieldIdx(key.text)
		if !exact {
			field, err := fieldNamed(t, key.name())
			if err != nil {
				return err
			}
			i, _ = t.FieldIdx(field)
		}
		if parts[i][row] != null {
			return errorAt(key.at, "field %s is given twice", text.Quote(key.text))
		}
		parts[i][row] = entry[1]
	}
	return nil
}
