package column

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// A Span is rows From up to To of a batch. Unlike a slice, it costs no allocation.
type Span struct {
	Batch    arrow.RecordBatch
	From, To int
}

// Whole returns the span of all of a batch's rows.
func Whole(batch arrow.RecordBatch) Span { return Span{batch, 0, int(batch.NumRows())} }

// Slice returns the span's rows as a batch, without copying them.
func (s Span) Slice() arrow.RecordBatch {
	if s.To-s.From == int(s.Batch.NumRows()) {
		s.Batch.Retain()
		return s.Batch
	}
	return s.Batch.NewSlice(int64(s.From), int64(s.To))
}

// Concat joins one or more arrays of one type.
func Concat(mem memory.Allocator, arrs []arrow.Array) (arrow.Array, error) {
	if len(arrs) == 1 {
		arrs[0].Retain()
		return arrs[0], nil
	}
	pieces := make([]piece, len(arrs))
	for i, a := range arrs {
		if !arrow.TypeEqual(a.DataType(), arrs[0].DataType()) {
			return nil, fmt.Errorf("cannot join arrays of types %s and %s", arrs[0].DataType(), a.DataType())
		}
		pieces[i] = piece{a.Data().(*array.Data), 0, a.Len()}
	}
	return wrap(concat(mem, pieces))
}

// ConcatBatches joins any number of batches whose columns have the types of schema.
func ConcatBatches(mem memory.Allocator, schema *arrow.Schema, batches []arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(batches) == 1 {
		return array.NewRecordBatch(schema, batches[0].Columns(), batches[0].NumRows()), nil
	}
	spans := slice.Map(batches, Whole)
	return ConcatSpans(mem, schema, spans)
}

// ConcatSpans copies the rows of spans, whose columns have the types of schema, into one batch.
func ConcatSpans(mem memory.Allocator, schema *arrow.Schema, spans []Span) (arrow.RecordBatch, error) {
	rows := 0
	for _, s := range spans {
		rows += s.To - s.From
	}
	pieces := make([]piece, len(spans))
	return BuildBatch(schema, rows, func(col int) (arrow.Array, error) {
		if rows == 0 {
			return Nulls(mem, schema.Field(col).Type, 0), nil
		}
		for i, s := range spans {
			pieces[i] = piece{s.Batch.Column(col).Data().(*array.Data), s.From, s.To - s.From}
		}
		return wrap(concat(mem, pieces))
	})
}

// Compact returns a batch with the same rows whose buffers hold nothing else, as those of a
// slice, a dictionary or a view may.
func Compact(mem memory.Allocator, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	rows := int(batch.NumRows())
	return BuildBatch(batch.Schema(), rows, func(col int) (arrow.Array, error) {
		arr := batch.Column(col)
		switch d := arr.Data().(*array.Data); {
		case !IsPlain(d.DataType()):
			return wrap(taker{mem: mem, compact: true}.take(d, selectRange(0, rows)))
		case d.Offset() == 0 && int64(d.SizeInBytes()) <= size(d, 0, rows)*9/8+64:
			arr.Retain()
			return arr, nil
		default:
			return wrap(concat(mem, []piece{{d, 0, rows}}))
		}
	})
}

// IsPlain reports whether dt has no dictionary, view, run or union at any depth. Plain arrays
// can always be joined, size permitting, and the result shares nothing with them.
func IsPlain(dt arrow.DataType) bool {
	switch dt := Storage(dt).(type) {
	case *arrow.DictionaryType, *arrow.RunEndEncodedType, arrow.UnionType,
		*arrow.StringViewType, *arrow.BinaryViewType, *arrow.ListViewType, *arrow.LargeListViewType:
		return false
	case arrow.NestedType:
		for _, f := range dt.Fields() {
			if !IsPlain(f.Type) {
				return false
			}
		}
	}
	return true
}

// piece is n rows of an array, from a row counted from the array's offset.
type piece struct {
	data    *array.Data
	from, n int
}

// start is the piece's first position in its array's buffers.
func (s piece) start() int { return s.data.Offset() + s.from }

func concat(mem memory.Allocator, pieces []piece) (arrow.ArrayData, error) {
	dataType := pieces[0].data.DataType()
	if !IsPlain(dataType) {
		return concatEncoded(mem, pieces)
	}
	rows, hasNulls := 0, false
	for _, s := range pieces {
		rows += s.n
		hasNulls = hasNulls || s.data.NullN() != 0
	}
	p := newParts(mem)
	defer p.release()
	if Storage(dataType).ID() == arrow.NULL {
		p.nulls = rows
		return p.data(dataType, rows), nil
	}
	if hasNulls && rows > 0 {
		bits := p.bitmap(rows)
		concatBits(bits, pieces, 0)
		p.nulls = rows - bitutil.CountSetBits(bits, 0, rows)
	}

	var err error
	switch dt := Storage(dataType).(type) {
	case *arrow.BooleanType:
		bits := add[byte](&p, (rows+7)/8)
		clear(bits)
		concatBits(bits, pieces, 1)
	case *arrow.StringType, *arrow.BinaryType:
		err = concatBytes[int32](&p, pieces, rows)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		err = concatBytes[int64](&p, pieces, rows)
	case arrow.FixedWidthDataType:
		width := dt.BitWidth() / 8
		dst := add[byte](&p, rows*width)
		for _, s := range pieces {
			if s.n > 0 {
				dst = dst[copy(dst, raw(s.data, 1)[s.start()*width:][:s.n*width]):]
			}
		}
	case *arrow.ListType, *arrow.MapType:
		err = concatLists[int32](&p, pieces, rows)
	case *arrow.LargeListType:
		err = concatLists[int64](&p, pieces, rows)
	case *arrow.FixedSizeListType:
		err = concatChildren(&p, pieces, int(dt.Len()))
	case *arrow.StructType:
		err = concatChildren(&p, pieces, 1)
	default:
		err = fmt.Errorf("type %s is not supported", dt)
	}
	if err != nil {
		return nil, err
	}
	return p.data(dataType, rows), nil
}

// concatBits joins bitmaps. A missing one is all ones.
func concatBits(dst []byte, pieces []piece, buffer int) {
	at := 0
	for _, s := range pieces {
		if src := raw(s.data, buffer); len(src) > 0 {
			bitutil.CopyBitmap(src, s.start(), s.n, dst, at)
		} else {
			bitutil.SetBitsTo(dst, int64(at), int64(s.n), true)
		}
		at += s.n
	}
}

// concatOffsets appends the joined offsets, and returns what each piece's own offsets cover.
func concatOffsets[O offset](p *parts, pieces []piece, rows int) (covered []piece, total int64, err error) {
	dst := add[O](p, rows+1)
	dst[0], dst = 0, dst[1:]
	covered = make([]piece, len(pieces))
	for i, s := range pieces {
		covered[i].data = s.data
		if s.n == 0 {
			continue
		}
		src := cast[O](raw(s.data, 1))[s.start():][:s.n+1]
		shift := O(total) - src[0]
		covered[i].from, covered[i].n = int(src[0]), int(src[s.n]-src[0])
		if total += int64(covered[i].n); !fits[O](total) {
			return nil, 0, ErrTooLarge
		}
		shiftOffsets(dst, src[1:], shift)
		dst = dst[s.n:]
	}
	return covered, total, nil
}

func shiftOffsets[O offset](dst, src []O, shift O) {
	dst = dst[:len(src)]
	i := 0
	for ; i+4 <= len(src); i += 4 {
		d, s := (*[4]O)(dst[i:i+4]), (*[4]O)(src[i:i+4])
		d[0], d[1], d[2], d[3] = s[0]+shift, s[1]+shift, s[2]+shift, s[3]+shift
	}
	for ; i < len(src); i++ {
		dst[i] = src[i] + shift
	}
}

func concatBytes[O offset](p *parts, pieces []piece, rows int) error {
	covered, total, err := concatOffsets[O](p, pieces, rows)
	if err != nil {
		return err
	}
	dst := add[byte](p, int(total))
	for _, s := range covered {
		if s.n > 0 {
			dst = dst[copy(dst, raw(s.data, 2)[s.from:][:s.n]):]
		}
	}
	return nil
}

func concatLists[O offset](p *parts, pieces []piece, rows int) error {
	covered, _, err := concatOffsets[O](p, pieces, rows)
	if err != nil {
		return err
	}
	for i, s := range covered {
		covered[i].data = s.data.Children()[0].(*array.Data)
	}
	return p.child(concat(p.mem, covered))
}

// concatChildren joins children that hold perRow values for each row of their parent.
func concatChildren(p *parts, pieces []piece, perRow int) error {
	children := make([]piece, len(pieces))
	for c := range pieces[0].data.Children() {
		for i, s := range pieces {
			children[i] = piece{s.data.Children()[c].(*array.Data), s.start() * perRow, s.n * perRow}
		}
		if err := p.child(concat(p.mem, children)); err != nil {
			return err
		}
	}
	return nil
}

// concatEncoded leaves dictionaries, views and runs to Arrow, which refuses unions, and
// dictionaries whose merged entries outgrow their index type.
func concatEncoded(mem memory.Allocator, pieces []piece) (arrow.ArrayData, error) {
	if isOrderedDictionary(pieces[0].data.DataType()) {
		return nil, errors.New("ordered dictionaries cannot be merged")
	}
	var arrs []arrow.Array
	for _, s := range pieces {
		if s.n == 0 {
			continue
		}
		arr, err := wrap(taker{mem: mem, compact: true}.take(s.data, selectRange(s.from, s.from+s.n)))
		if err != nil {
			return nil, err
		}
		defer arr.Release()
		arrs = append(arrs, arr)
	}
	if len(arrs) == 0 {
		return nulls(mem, pieces[0].data.DataType(), 0)
	}
	joined, err := array.Concatenate(arrs, mem)
	if err != nil {
		return nil, err
	}
	defer joined.Release()
	joined.Data().Retain()
	return joined.Data(), nil
}

// isOrderedDictionary reports whether dt is, or holds, a dictionary whose order has a meaning.
func isOrderedDictionary(dt arrow.DataType) bool {
	switch dt := Storage(dt).(type) {
	case *arrow.DictionaryType:
		return dt.Ordered
	case arrow.NestedType:
		return slices.ContainsFunc(dt.Fields(), func(f arrow.Field) bool { return isOrderedDictionary(f.Type) })
	}
	return false
}
