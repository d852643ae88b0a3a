package column

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A Flat is a batch of fixed-width values and strings with no nulls, laid open so that many small
// gathers from it cost little. It is valid while the batch is.
type Flat struct {
	rows    int
	columns []flatColumn
}

type flatColumn struct {
	width   int // 0 for strings
	data    []byte
	offsets []int32
}

// Load lays a batch open, and reports false if it is not flat.
func (f *Flat) Load(batch arrow.RecordBatch) bool {
	f.rows, f.columns = int(batch.NumRows()), f.columns[:0]
	for _, arr := range batch.Columns() {
		d := arr.Data()
		if validityOf(d).bits != nil {
			return false
		}
		switch dt := Storage(d.DataType()).(type) {
		case *arrow.StringType, *arrow.BinaryType:
			f.columns = append(f.columns, flatColumn{data: raw(d, 2), offsets: offsets[int32](d)})
		case *arrow.DictionaryType:
			return false
		case arrow.FixedWidthDataType:
			width := dt.BitWidth() / 8
			if width == 0 || width > 16 || width&(width-1) != 0 {
				return false
			}
			f.columns = append(f.columns, flatColumn{width: width, data: raw(d, 1)[d.Offset()*width:][:d.Len()*width]})
		default:
			return false
		}
	}
	return true
}

// A Filler gathers rows of flat batches straight into one new batch, whose size is fixed at the start.
type Filler struct {
	rows, capacity int
	columns        []parts
}

// NewFiller makes room for capacity rows like those of src, and at least for its row first.
func NewFiller(mem memory.Allocator, src *Flat, first int32, capacity int) *Filler {
	f := &Filler{capacity: capacity, columns: make([]parts, len(src.columns))}
	for i, c := range src.columns {
		p := &f.columns[i]
		*p = newParts(mem)
		if c.width > 0 {
			add[byte](p, capacity*c.width)
			continue
		}
		add[int32](p, capacity+1)[0] = 0
		expected := int64(c.offsets[src.rows]-c.offsets[0]) * int64(capacity) / int64(src.rows)
		add[byte](p, int(min(expected*33/32+int64(c.offsets[first+1]-c.offsets[first])+64, math.MaxInt32)))
	}
	return f
}

// Append adds as many of the given rows of src as fit, and returns how many that is.
func (f *Filler) Append(src *Flat, rows []int32) int {
	rows = rows[:min(len(rows), f.capacity-f.rows)]
	for i, c := range src.columns {
		buffers := f.columns[i].buffers
		switch dst := buffers[1].Bytes(); c.width {
		case 0:
			rows = rows[:gatherBytes(buffers[2].Bytes(), cast[int32](dst)[f.rows:], c.data, c.offsets, rows)]
		case 1:
			gather(dst[f.rows:], c.data, rows)
		case 2:
			gather(cast[uint16](dst)[f.rows:], cast[uint16](c.data), rows)
		case 4:
			gather(cast[uint32](dst)[f.rows:], cast[uint32](c.data), rows)
		case 8:
			gather(cast[uint64](dst)[f.rows:], cast[uint64](c.data), rows)
		default:
			gather(cast[[2]uint64](dst)[f.rows:], cast[[2]uint64](c.data), rows)
		}
	}
	f.rows += len(rows)
	return len(rows)
}

// Full reports whether there is no room for another row.
func (f *Filler) Full() bool { return f.rows == f.capacity }

// Finish returns the rows as a batch, and releases the filler.
func (f *Filler) Finish(schema *arrow.Schema) arrow.RecordBatch {
	defer f.Release()
	return must(BuildBatch(schema, f.rows, func(i int) (arrow.Array, error) {
		p := &f.columns[i]
		if len(p.buffers) == 2 {
			p.trim(1, p.buffers[1].Len()/f.capacity*f.rows)
		} else {
			p.trim(2, int(cast[int32](p.buffers[1].Bytes())[f.rows]))
			p.trim(1, (f.rows+1)*arrow.Int32SizeBytes)
		}
		return wrap(p.data(schema.Field(i).Type, f.rows), nil)
	}))
}

// trim shortens a buffer. One that is mostly unused is replaced, or it would hold memory that Size does not see.
func (p *parts) trim(i, size int) {
	old := p.buffers[i]
	if size >= old.Len()/4*3 {
		old.ResizeNoShrink(size)
		return
	}
	p.buffers[i] = newBuffer(p.mem, size)
	copy(p.buffers[i].Bytes(), old.Bytes())
	old.Release()
}

// Release discards the rows.
func (f *Filler) Release() {
	for i := range f.columns {
		f.columns[i].release()
	}
	f.columns = nil
}
