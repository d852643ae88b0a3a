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
func Validate(column arrow.Array) error { return array.ValidateFull(column) }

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
