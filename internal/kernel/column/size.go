package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Size returns the bytes that a batch's rows take. A slice counts only its own rows, and data
// shared by many rows, as in a dictionary or a view, counts in full.
func Size(batch arrow.RecordBatch) int64 {
	var total int64
	for _, c := range batch.Columns() {
		total += ArraySize(c)
	}
	return total
}

// ArraySize is Size for one array.
func ArraySize(arr arrow.Array) int64 { return size(arr.Data(), 0, arr.Len()) }

func size(d arrow.ArrayData, from, n int) int64 {
	if n == 0 {
		return 0
	}
	var total int64
	if raw(d, 0) != nil {
		total = int64(n+7) / 8
	}
	switch dt := Storage(d.DataType()).(type) {
	case *arrow.DictionaryType:
		return total + int64(n)*int64(dt.BitWidth()/8) + size(d.Dictionary(), 0, d.Dictionary().Len())
	case *arrow.StringType, *arrow.BinaryType:
		return total + offsetsSize[int32](d, from, n, 4)
	case *arrow.LargeStringType, *arrow.LargeBinaryType, *arrow.LargeListType:
		return total + offsetsSize[int64](d, from, n, 8)
	case *arrow.ListType, *arrow.MapType:
		return total + offsetsSize[int32](d, from, n, 4)
	case arrow.FixedWidthDataType:
		return total + (int64(n)*int64(dt.BitWidth())+7)/8
	case *arrow.FixedSizeListType:
		return total + size(d.Children()[0], (d.Offset()+from)*int(dt.Len()), n*int(dt.Len()))
	case *arrow.StructType:
		for _, c := range d.Children() {
			total += size(c, d.Offset()+from, n)
		}
		return total
	}
	return int64(d.SizeInBytes())
}

func offsetsSize[O offset](d arrow.ArrayData, from, n int, width int64) int64 {
	o := offsets[O](d)
	start, covered := int(o[from]), int(o[from+n]-o[from])
	if children := d.Children(); len(children) > 0 {
		return int64(n)*width + size(children[0], start, covered)
	}
	return int64(n)*width + int64(covered)
}

// CountNulls fills in the null counts that Arrow would otherwise cache on first use, without a
// lock. It is the one function here that writes to its input: call it before sharing a batch.
func CountNulls(batch arrow.RecordBatch) {
	for _, c := range batch.Columns() {
		countNulls(c.Data().(*array.Data))
	}
}

func countNulls(d *array.Data) {
	if d.NullN() < 0 {
		switch bits := raw(d, 0); {
		case d.DataType().ID() == arrow.NULL:
			d.SetNullN(d.Len())
		case len(bits) == 0:
			d.SetNullN(0)
		default:
			d.SetNullN(d.Len() - bitutil.CountSetBits(bits, d.Offset(), d.Len()))
		}
	}
	for _, c := range d.Children() {
		countNulls(c.(*array.Data))
	}
	if dictionary := d.Dictionary().(*array.Data); dictionary != nil {
		countNulls(dictionary)
	}
}
