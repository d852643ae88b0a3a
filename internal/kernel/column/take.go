package column

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Take returns the rows of arr at the given indices; -1 gives a null.
// Only repeated indices can make a result too large, and Take then panics with ErrTooLarge:
// a caller that repeats rows uses TryTake.
func Take(mem memory.Allocator, arr arrow.Array, indices []int32) arrow.Array {
	return must(TryTake(mem, arr, indices))
}

// TryTake is Take, returning ErrTooLarge in place of a panic.
func TryTake(mem memory.Allocator, arr arrow.Array, indices []int32) (arrow.Array, error) {
	return wrap(taker{mem: mem}.take(arr.Data(), selectRows(indices)))
}

// TakeBatch applies Take to every column.
func TakeBatch(mem memory.Allocator, batch arrow.RecordBatch, indices []int32) arrow.RecordBatch {
	return must(TryTakeBatch(mem, batch, indices))
}

// TryTakeBatch applies TryTake to every column.
func TryTakeBatch(mem memory.Allocator, batch arrow.RecordBatch, indices []int32) (arrow.RecordBatch, error) {
	return takeBatch(mem, batch, selectRows(indices))
}

// Permute is TakeBatch for an order that names each of the batch's rows once, which saves a pass.
func Permute(mem memory.Allocator, batch arrow.RecordBatch, order []int32) (arrow.RecordBatch, error) {
	return takeBatch(mem, batch, selection{rows: order, each: true})
}

func takeBatch(mem memory.Allocator, batch arrow.RecordBatch, rows selection) (arrow.RecordBatch, error) {
	return BuildBatch(batch.Schema(), len(rows.rows), func(i int) (arrow.Array, error) {
		return wrap(taker{mem: mem}.take(batch.Column(i).Data(), rows))
	})
}

// Nulls returns an array of n nulls.
func Nulls(mem memory.Allocator, dt arrow.DataType, n int) arrow.Array {
	return must(wrap(nulls(mem, dt, n)))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// selection is the rows to take. Loops skip the test for -1 unless it is padded.
type selection struct {
	rows   []int32
	padded bool
	each   bool // the rows are those of the array, each once
}

func selectRows(rows []int32) selection {
	var signs int32
	rest := rows
	for ; len(rest) >= 4; rest = rest[4:] {
		signs |= rest[0] | rest[1] | rest[2] | rest[3]
	}
	for _, r := range rest {
		signs |= r
	}
	return selection{rows: rows, padded: signs < 0}
}

func selectRange(from, to int) selection {
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return selection{rows: rows}
}

type taker struct {
	mem memory.Allocator
	// compact copies the used part of dictionaries and view data, which are otherwise shared.
	compact bool
}

func (t taker) take(d arrow.ArrayData, sel selection) (arrow.ArrayData, error) {
	p := newParts(t.mem)
	defer p.release()
	takeValidity(&p, d, sel)

	var err error
	switch dt := Storage(d.DataType()).(type) {
	case *arrow.NullType:
		p.nulls = len(sel.rows)
	case *arrow.BooleanType:
		gatherBits(add[byte](&p, (len(sel.rows)+7)/8), validity{raw(d, 1), d.Offset()}, sel)
	case *arrow.DictionaryType:
		return t.takeDictionary(&p, d, dt, sel)
	case *arrow.StringType, *arrow.BinaryType:
		err = takeBytes[int32](&p, d, sel)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		err = takeBytes[int64](&p, d, sel)
	case *arrow.StringViewType, *arrow.BinaryViewType:
		t.takeViews(&p, d, sel)
	case arrow.FixedWidthDataType:
		takeFixed(&p, d, dt.BitWidth()/8, sel)
	case *arrow.StructType:
		err = t.takeFields(&p, d, sel)
	case *arrow.ListType, *arrow.MapType, *arrow.LargeListType, *arrow.ListViewType, *arrow.LargeListViewType:
		err = t.takeLists(&p, d, sel)
	case *arrow.FixedSizeListType:
		err = t.takeFixedLists(&p, d, int(dt.Len()), sel)
	case *arrow.RunEndEncodedType:
		err = t.takeRuns(&p, d, dt, sel)
	case arrow.UnionType:
		err = t.takeUnion(&p, d, dt, sel)
	default:
		err = fmt.Errorf("type %s is not supported", dt)
	}
	if err != nil {
		return nil, err
	}
	return p.data(d.DataType(), len(sel.rows)), nil
}

func takeValidity(p *parts, d arrow.ArrayData, sel selection) {
	switch Storage(d.DataType()).ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED, arrow.SPARSE_UNION, arrow.DENSE_UNION:
		return // these have no bitmap
	}
	if v := validityOf(d); v.bits != nil || sel.padded {
		n := len(sel.rows)
		bits := p.bitmap(n)
		gatherBits(bits, v, sel)
		p.nulls = n - bitutil.CountSetBits(bits, 0, n)
	}
}

// gatherBits writes the bits of src at rows, and 0 for -1.
func gatherBits(dst []byte, src validity, sel selection) {
	rows := sel.rows
	if from, offset := src.bits, uint(src.offset); from != nil && !sel.padded {
		bit := func(row int32) byte { return from[(offset+uint(row))/8] >> ((offset + uint(row)) % 8) & 1 }
		for ; len(rows) >= 8; dst, rows = dst[1:], rows[8:] {
			dst[0] = bit(rows[0]) | bit(rows[1])<<1 | bit(rows[2])<<2 | bit(rows[3])<<3 | bit(rows[4])<<4 | bit(rows[5])<<5 | bit(rows[6])<<6 | bit(rows[7])<<7
		}
	}
	for i := range dst {
		var packed byte
		for bit, row := range rows[i*8 : min(i*8+8, len(rows))] {
			value := byte(^uint32(row) >> 31)
			if src.bits != nil && row >= 0 {
				at := uint(src.offset + int(row))
				value = src.bits[at/8] >> (at % 8) & 1
			}
			packed |= value << (bit & 7)
		}
		dst[i] = packed
	}
}

func takeFixed(p *parts, d arrow.ArrayData, width int, sel selection) {
	switch width {
	case 1:
		takeValues[uint8](p, d, sel)
	case 2:
		takeValues[uint16](p, d, sel)
	case 4:
		takeValues[uint32](p, d, sel)
	case 8:
		takeValues[uint64](p, d, sel)
	case 16:
		takeValues[[2]uint64](p, d, sel)
	default:
		dst, src := add[byte](p, len(sel.rows)*width), raw(d, 1)
		for i, row := range sel.rows {
			if slot := dst[i*width:][:width]; row < 0 {
				clear(slot)
			} else {
				copy(slot, src[(d.Offset()+int(row))*width:])
			}
		}
	}
}

func takeValues[T any](p *parts, d arrow.ArrayData, sel selection) {
	dst, src := add[T](p, len(sel.rows))[:len(sel.rows)], values[T](d, 1)
	if sel.each {
		warm(src)
	}
	if !sel.padded {
		gather(dst, src, sel.rows)
		return
	}
	for i, row := range sel.rows {
		var v T
		if row >= 0 {
			v = src[row]
		}
		dst[i] = v
	}
}

func gather[T any](dst, src []T, rows []int32) {
	dst = dst[:len(rows)]
	i := 0
	for ; i+4 <= len(rows); i += 4 {
		d, r := (*[4]T)(dst[i:i+4]), (*[4]int32)(rows[i:i+4])
		d[0], d[1], d[2], d[3] = src[r[0]], src[r[1]], src[r[2]], src[r[3]]
	}
	for ; i < len(rows); i++ {
		dst[i] = src[rows[i]]
	}
}

// takeViews copies the 16-byte headers, and shares the data that they point into.
func (t taker) takeViews(p *parts, d arrow.ArrayData, sel selection) {
	takeValues[[2]uint64](p, d, sel)
	headers := cast[arrow.ViewHeader](p.buffers[1].Bytes())
	var total int64
	for i := range headers {
		if p.nulls > 0 && !bitutil.BitIsSet(p.buffers[0].Bytes(), i) {
			headers[i] = arrow.ViewHeader{} // a null's header may point anywhere
		}
		if !headers[i].IsInline() {
			total += int64(headers[i].Len())
		}
	}
	if !t.compact || !fits[int32](total) {
		for _, b := range d.Buffers()[2:] {
			p.share(b)
		}
		return
	}
	dst, at := add[byte](p, int(total)), 0
	for i := range headers {
		if h := &headers[i]; !h.IsInline() {
			n := copy(dst[at:], viewBytes(d, h))
			h.SetIndexOffset(0, int32(at))
			at += n
		}
	}
}

func viewBytes(d arrow.ArrayData, h *arrow.ViewHeader) []byte {
	if h.IsInline() {
		return h.InlineBytes()
	}
	return raw(d, 2+int(h.BufferIndex()))[h.BufferOffset():][:h.Len()]
}
