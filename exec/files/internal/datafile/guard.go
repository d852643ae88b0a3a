package datafile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Recover, when deferred, turns a panic into an error. The format libraries panic on some corrupt files.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is corrupt: %v", cause)
	}
}

// Validate checks that an array's offsets and indices stay inside its buffers, as operators assume.
func Validate(column arrow.Array) error {
	data := withNullBuffers(column.Data().(*array.Data))
	defer data.Release()
	checked := array.MakeFromData(data)
	defer checked.Release()
	return array.ValidateFull(checked)
}

// withNullBuffers gives arrays of the null type the empty buffer that the validator demands and the IPC reader leaves out.
func withNullBuffers(d *array.Data) arrow.ArrayData {
	if d.DataType().ID() == arrow.NULL {
		return array.NewData(arrow.Null, d.Len(), []*memory.Buffer{nil}, nil, d.Len(), 0)
	}
	var children []arrow.ArrayData
	for _, child := range d.Children() {
		children = append(children, withNullBuffers(child.(*array.Data)))
		defer children[len(children)-1].Release()
	}
	out := array.NewData(d.DataType(), d.Len(), d.Buffers(), children, d.NullN(), d.Offset())
	if d.DataType().ID() == arrow.DICTIONARY {
		dictionary := withNullBuffers(d.Dictionary().(*array.Data))
		defer dictionary.Release()
		out.SetDictionary(dictionary)
	}
	return out
}

// Bounded returns an allocator that panics when asked for more than limit bytes at once.
// Unlike running out of memory, that can be recovered from.
func Bounded(mem memory.Allocator, limit int64) memory.Allocator { return bounded{mem, limit} }

type bounded struct {
	memory.Allocator
	limit int64
}

func (b bounded) check(size int) {
	if size < 0 || int64(size) > b.limit {
		panic(fmt.Sprintf("it asks for a buffer of %d bytes", size))
	}
}

func (b bounded) Allocate(size int) []byte {
	b.check(size)
	return b.Allocator.Allocate(size)
}

func (b bounded) Reallocate(size int, buffer []byte) []byte {
	b.check(size)
	return b.Allocator.Reallocate(size, buffer)
}
