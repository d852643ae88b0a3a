package column

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Convert returns arr's values as the type that a plan uses for them. It changes how values
// are stored, and is no cast: beyond that it only widens numbers, and reads nulls as any type.
// Times finer than a microsecond are floored. A value that does not fit is an error.
func Convert(mem memory.Allocator, arr arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(arr.DataType(), to) {
		arr.Retain()
		return arr, nil
	}
	return wrap(convert(mem, arr.Data(), to))
}

// ConvertBatch converts each column to the type of the field of schema at its position.
func ConvertBatch(mem memory.Allocator, batch arrow.RecordBatch, schema *arrow.Schema) (arrow.RecordBatch, error) {
	if batch.Schema() == schema {
		batch.Retain()
		return batch, nil
	}
	if int(batch.NumCols()) != schema.NumFields() {
		return nil, fmt.Errorf("a batch has %d columns, expected %d", batch.NumCols(), schema.NumFields())
	}
	return BuildBatch(schema, int(batch.NumRows()), func(i int) (arrow.Array, error) {
		field := schema.Field(i)
		arr, err := Convert(mem, batch.Column(i), field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		return arr, nil
	})
}

func convert(mem memory.Allocator, d arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	from := Storage(d.DataType())
	switch from := from.(type) {
	case *arrow.NullType:
		return nulls(mem, to, d.Len())
	case *arrow.DictionaryType:
		return takeConverted(mem, d.Dictionary(), selectRows(readInts(d, from.IndexType)), to)
	case *arrow.RunEndEncodedType:
		return takeConverted(mem, d.Children()[1], selection{rows: runsOf(d, selectRange(0, d.Len()))}, to)
	}
	if sameBytes(from, to) {
		return array.NewData(to, d.Len(), d.Buffers(), d.Children(), d.NullN(), d.Offset()), nil
	}

	p := newParts(mem)
	defer p.release()
	p.copyValidity(d)
	var err error
	switch to := to.(type) {
	case *arrow.ListType, *arrow.MapType:
		err = convertLists(&p, d, to.(arrow.ListLikeType))
	case *arrow.StructType:
		err = convertFields(&p, d, to)
	case *arrow.StringType, *arrow.BinaryType:
		err = convertBytes(&p, d, to)
	case *arrow.TimestampType, *arrow.Date32Type, *arrow.MonthDayNanoIntervalType:
		err = convertTimes(&p, d, to)
	case *arrow.Decimal128Type:
		err = convertDecimals(&p, d, to)
	default:
		err = widenNumbers(&p, d, to)
	}
	if err != nil {
		return nil, err
	}
	return p.data(to, d.Len()), nil
}

func mismatch(d arrow.ArrayData, to arrow.DataType) error {
	return fmt.Errorf("found type %s, expected %s", d.DataType(), to)
}

// sameBytes reports whether an array of one type can be relabelled as the other.
func sameBytes(from, to arrow.DataType) bool {
	switch from := from.(type) {
	case *arrow.TimestampType:
		to, ok := to.(*arrow.TimestampType)
		return ok && from.Unit == to.Unit
	case *arrow.Decimal128Type:
		to, ok := to.(*arrow.Decimal128Type)
		return ok && from.Scale == to.Scale && from.Precision <= to.Precision
	case *arrow.DurationType:
		return to.ID() == arrow.INT64 || arrow.TypeEqual(from, to)
	case *arrow.StringType:
		return to.ID() == arrow.STRING || to.ID() == arrow.BINARY
	}
	return arrow.TypeEqual(from, to)
}

// takeConverted takes before it converts, so that a value which no row uses cannot fail.
func takeConverted(mem memory.Allocator, d arrow.ArrayData, sel selection, to arrow.DataType) (arrow.ArrayData, error) {
	taken, err := taker{mem: mem}.take(d, sel)
	if err != nil {
		return nil, err
	}
	defer taken.Release()
	return convert(mem, taken, to)
}

func convertLists(p *parts, d arrow.ArrayData, to arrow.ListLikeType) error {
	from, ok := Storage(d.DataType()).(arrow.ListLikeType)
	if !ok || (from.ID() == arrow.MAP) != (to.ID() == arrow.MAP) {
		return mismatch(d, to)
	}
	packed, elements, err := listElements(d, selectRange(0, d.Len()))
	if err != nil {
		return err
	}
	addInts[int32](p, packed)
	child := d.Children()[0]
	if to.ID() == arrow.MAP {
		// Writers name a map's key and value as they like.
		fields := to.Elem().(*arrow.StructType).Fields()
		for i := range fields {
			fields[i].Type = child.Children()[i].DataType()
		}
		child = array.NewData(arrow.StructOf(fields...), child.Len(), child.Buffers(), child.Children(), child.NullN(), child.Offset())
		defer child.Release()
	}
	if !isRun(elements.rows) {
		return p.child(takeConverted(p.mem, child, elements, to.Elem()))
	}
	var first int64
	if len(elements.rows) > 0 {
		first = int64(elements.rows[0])
	}
	used := array.NewSliceData(child, first, first+int64(len(elements.rows)))
	defer used.Release()
	return p.child(convert(p.mem, used, to.Elem()))
}

// isRun reports whether each row is the one after the last.
func isRun(rows []int32) bool {
	for i, row := range rows {
		if row != rows[0]+int32(i) {
			return false
		}
	}
	return true
}

func convertFields(p *parts, d arrow.ArrayData, to *arrow.StructType) error {
	from, ok := Storage(d.DataType()).(*arrow.StructType)
	if !ok || from.NumFields() != to.NumFields() {
		return mismatch(d, to)
	}
	// What lies under a null struct is arbitrary, and must not fail the conversion.
	var visible selection
	if p.nulls > 0 {
		visible = selection{rows: selectRange(0, d.Len()).rows, padded: true}
		for i, v := 0, validityOf(d); i < d.Len(); i++ {
			if !v.valid(i) {
				visible.rows[i] = -1
			}
		}
	}
	for i, f := range to.Fields() {
		if from.Field(i).Name != f.Name {
			return mismatch(d, to)
		}
		field := array.NewSliceData(d.Children()[i], int64(d.Offset()), int64(d.Offset()+d.Len()))
		var err error
		if visible.padded && !sameBytes(field.DataType(), f.Type) {
			err = p.child(takeConverted(p.mem, field, visible, f.Type))
		} else {
			err = p.child(convert(p.mem, field, f.Type))
		}
		field.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

func convertBytes(p *parts, d arrow.ArrayData, to arrow.DataType) error {
	var value func(row int) []byte
	switch from := Storage(d.DataType()).(type) {
	case *arrow.BinaryType:
		value = bytesAt[int32](d)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		value = bytesAt[int64](d)
	case *arrow.StringViewType, *arrow.BinaryViewType:
		headers := values[arrow.ViewHeader](d, 1)
		value = func(row int) []byte { return viewBytes(d, &headers[row]) }
	case *arrow.FixedSizeBinaryType:
		data := raw(d, 1)
		value = func(row int) []byte { return data[(d.Offset()+row)*from.ByteWidth:][:from.ByteWidth] }
	case *arrow.Time32Type:
		value = clockText(values[int32](d, 1), from.Unit)
	case *arrow.Time64Type:
		value = clockText(values[int64](d, 1), from.Unit)
	default:
		return mismatch(d, to)
	}
	ends, v := add[int32](p, d.Len()+1), validityOf(d)
	ends[0] = 0
	var total int64
	for row := range d.Len() {
		if v.valid(row) {
			total += int64(len(value(row)))
		}
		ends[row+1] = int32(total)
	}
	if !fits[int32](total) {
		return ErrTooLarge
	}
	dst := add[byte](p, int(total))
	for row := range d.Len() {
		if v.valid(row) {
			copy(dst[ends[row]:], value(row))
		}
	}
	return nil
}

func bytesAt[O offset](d arrow.ArrayData) func(int) []byte {
	o, data := offsets[O](d), raw(d, 2)
	return func(row int) []byte { return data[o[row]:o[row+1]] }
}
