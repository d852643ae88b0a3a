package spark

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// rewireBatch converts a batch's leading columns between a plan's types and those in which Spark holds them, in either direction.
func rewireBatch(mem memory.Allocator, batch arrow.RecordBatch, to *arrow.Schema) (arrow.RecordBatch, error) {
	if int(batch.NumCols()) < to.NumFields() {
		return nil, fmt.Errorf("a batch has %d columns, where %d are expected", batch.NumCols(), to.NumFields())
	}
	columns := make([]arrow.Array, to.NumFields())
	for i := range columns {
		var err error
		if columns[i], err = rewire(mem, batch.Column(i), to.Field(i).Type); err != nil {
			return nil, fmt.Errorf("column %s: %w", to.Field(i).Name, err)
		}
		defer columns[i].Release()
	}
	return array.NewRecordBatch(to, columns, batch.NumRows()), nil
}

func rewire(mem memory.Allocator, arr arrow.Array, to arrow.DataType) (arrow.Array, error) {
	from := arr.DataType()
	if arrow.TypeEqual(from, to) {
		arr.Retain()
		return arr, nil
	}
	if arrow.IsLargeBinaryLike(from.ID()) { // as a server with useLargeVarTypes sends
		small, err := column.Convert(mem, arr, withSmallOffsets(from))
		if err != nil {
			return nil, err
		}
		defer small.Release()
		return rewire(mem, small, to)
	}
	if !sameWire(dialect.Wire(from), dialect.Wire(to)) {
		return nil, fmt.Errorf("found %v, where %v is expected", from, to)
	}
	switch {
	case from.ID() == arrow.INTERVAL_MONTH_DAY_NANO:
		return intervalsToWire(mem, arr.(*array.MonthDayNanoInterval), to.(*arrow.StructType)), nil
	case to.ID() == arrow.INTERVAL_MONTH_DAY_NANO:
		return intervalsFromWire(mem, arr.(*array.Struct)), nil
	case !arrow.IsNested(to.ID()):
		return eval.Cast(mem, arr, to)
	}
	// A list and a map have the same buffers, so only the children change.
	old := arr.Data()
	children := make([]arrow.ArrayData, len(old.Children()))
	for i, data := range old.Children() {
		child := array.MakeFromData(data)
		defer child.Release()
		converted, err := rewire(mem, child, to.(arrow.NestedType).Fields()[i].Type)
		if err != nil {
			return nil, err
		}
		defer converted.Release()
		children[i] = converted.Data()
	}
	data := array.NewData(to, old.Len(), old.Buffers(), children, old.NullN(), old.Offset())
	defer data.Release()
	return array.MakeFromData(data), nil
}

func withSmallOffsets(t arrow.DataType) arrow.DataType {
	switch t.ID() {
	case arrow.LARGE_STRING:
		return arrow.BinaryTypes.String
	case arrow.LARGE_BINARY:
		return arrow.BinaryTypes.Binary
	}
	return t
}

// sameWire ignores the names of fields, and the width of offsets.
func sameWire(a, b arrow.DataType) bool {
	x, nested := a.(arrow.NestedType)
	if !nested || a.ID() != b.ID() {
		return arrow.TypeEqual(withSmallOffsets(a), b)
	}
	return slices.EqualFunc(x.Fields(), b.(arrow.NestedType).Fields(), func(f, g arrow.Field) bool { return sameWire(f.Type, g.Type) })
}

func intervalsToWire(mem memory.Allocator, arr *array.MonthDayNanoInterval, to *arrow.StructType) arrow.Array {
	b := array.NewStructBuilder(mem, to)
	defer b.Release()
	for i := range arr.Len() {
		if b.Append(arr.IsValid(i)); arr.IsValid(i) {
			b.FieldBuilder(0).(*array.Int32Builder).Append(arr.Value(i).Months)
			b.FieldBuilder(1).(*array.Int32Builder).Append(arr.Value(i).Days)
			b.FieldBuilder(2).(*array.Int64Builder).Append(arr.Value(i).Nanoseconds / 1000)
		}
	}
	return b.NewArray()
}

func intervalsFromWire(mem memory.Allocator, arr *array.Struct) arrow.Array {
	b := array.NewMonthDayNanoIntervalBuilder(mem)
	defer b.Release()
	months, days, micros := arr.Field(0).(*array.Int32), arr.Field(1).(*array.Int32), arr.Field(2).(*array.Int64)
	for i := range arr.Len() {
		if arr.IsNull(i) {
			b.AppendNull()
		} else {
			b.Append(arrow.MonthDayNanoInterval{Months: months.Value(i), Days: days.Value(i), Nanoseconds: micros.Value(i) * 1000})
		}
	}
	return b.NewArray()
}
