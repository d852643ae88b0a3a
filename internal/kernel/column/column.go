// Package column copies and converts Arrow arrays of every type: gathers by index,
// concatenation, and conversion to the types that plans use.
//
// No function releases its arguments, and the caller releases every result. Inputs may be
// slices. No function writes to an input, so a batch may be shared between goroutines.
package column

import (
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// ErrTooLarge reports a result that the offsets of its Arrow type cannot address.
var ErrTooLarge = errors.New("a column is too large for one batch: the limit is 2 GiB of strings, or 2,147,483,647 list elements")

// offset is the type of the offsets of a string or a list.
type offset interface{ int32 | int64 }

// Storage returns the type that decides how values of dt lie in memory.
func Storage(dt arrow.DataType) arrow.DataType {
	for dt.ID() == arrow.EXTENSION {
		dt = dt.(arrow.ExtensionType).StorageType()
	}
	return dt
}

// cast views bytes as values of type T.
func cast[T any](b []byte) []T {
	var v T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(v)))
}

// raw returns buffer i of d, whole. An empty array may lack any buffer.
func raw(d arrow.ArrayData, i int) []byte {
	if buffers := d.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// values returns buffer i of d with one value for each row.
func values[T any](d arrow.ArrayData, i int) []T {
	if d.Len() == 0 {
		return nil
	}
	return cast[T](raw(d, i))[d.Offset():][:d.Len()]
}

// offsets returns the Len()+1 offsets of a string or list array.
func offsets[O offset](d arrow.ArrayData) []O {
	if d.Len() == 0 {
		return []O{0}
	}
	return cast[O](raw(d, 1))[d.Offset():][:d.Len()+1]
}

// fits reports whether O can hold n.
func fits[O offset](n int64) bool { return int64(O(n)) == n }

// validity is a null bitmap together with its array's offset.
type validity struct {
	bits   []byte // nil when no row is null
	offset int
}

func validityOf(d arrow.ArrayData) validity {
	if bits := raw(d, 0); d.NullN() != 0 && len(bits) > 0 {
		return validity{bits, d.Offset()}
	}
	return validity{}
}

func (v validity) valid(row int) bool {
	return v.bits == nil || bitutil.BitIsSet(v.bits, v.offset+row)
}

// parts collects the pieces of an array being built, so that a failure can release them.
type parts struct {
	mem      memory.Allocator
	buffers  []*memory.Buffer // the first is the null bitmap
	children []arrow.ArrayData
	nulls    int
}

func newParts(mem memory.Allocator) parts {
	return parts{mem: mem, buffers: make([]*memory.Buffer, 1, 3)}
}

// newBuffer allocates size bytes. Their content is undefined: an allocator may recycle memory.
func newBuffer(mem memory.Allocator, size int) *memory.Buffer {
	if size == 0 {
		return memory.NewBufferBytes([]byte{}) // not nil, which makes an empty binary value look null
	}
	return recycle.Buffer(mem, size)
}

// add appends a buffer of n values with undefined content.
func add[T any](p *parts, n int) []T {
	var v T
	b := newBuffer(p.mem, n*int(unsafe.Sizeof(v)))
	p.buffers = append(p.buffers, b)
	return cast[T](b.Bytes())
}

// share appends a buffer of another array.
func (p *parts) share(b *memory.Buffer) {
	if b != nil {
		b.Retain()
	}
	p.buffers = append(p.buffers, b)
}

// bitmap allocates the null bitmap, with all n rows null.
func (p *parts) bitmap(n int) []byte {
	p.buffers[0] = newBuffer(p.mem, (n+7)/8)
	clear(p.buffers[0].Bytes())
	return p.buffers[0].Bytes()
}

// copyValidity gives the result the nulls of d.
func (p *parts) copyValidity(d arrow.ArrayData) {
	if v := validityOf(d); v.bits != nil && d.Len() > 0 {
		bits := p.bitmap(d.Len())
		bitutil.CopyBitmap(v.bits, v.offset, d.Len(), bits, 0)
		p.nulls = d.Len() - bitutil.CountSetBits(bits, 0, d.Len())
	}
}

// child takes over a child array, or passes on the failure to make it.
func (p *parts) child(d arrow.ArrayData, err error) error {
	if err == nil {
		p.children = append(p.children, d)
	}
	return err
}

// data returns the array. The parts must still be released.
func (p *parts) data(dt arrow.DataType, n int) *array.Data {
	return array.NewData(dt, n, p.buffers, p.children, p.nulls, 0)
}

func (p *parts) release() {
	for _, b := range p.buffers {
		if b != nil {
			b.Release()
		}
	}
	for _, c := range p.children {
		c.Release()
	}
}

// wrap takes over d and returns it as an array.
func wrap(d arrow.ArrayData, err error) (arrow.Array, error) {
	if err != nil {
		return nil, err
	}
	defer d.Release()
	return array.MakeFromData(d), nil
}

// Release releases each array that is not nil.
func Release(arrs []arrow.Array) {
	for _, a := range arrs {
		if a != nil {
			a.Release()
		}
	}
}

// BuildBatch makes a batch from a function that makes each of its columns.
func BuildBatch(schema *arrow.Schema, rows int, build func(col int) (arrow.Array, error)) (arrow.RecordBatch, error) {
	cols := make([]arrow.Array, 0, schema.NumFields())
	defer func() { Release(cols) }()
	for i := range schema.NumFields() {
		c, err := build(i)
		if err != nil {
			return nil, err
		}
		cols = append(cols, c)
	}
	return array.NewRecordBatch(schema, cols, int64(rows)), nil
}
