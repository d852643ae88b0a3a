// Package recycle reuses large slices. New memory costs a page fault for every 4 KB and pushes the
// rest out of the cache, which can take longer than the work done in it.
//
// A slice that is never freed is simply collected, and so is free memory that stays unused. Element
// types must hold no pointers, since the collector sees only bytes.
package recycle

import (
	"math/bits"
	"strings"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	// leastBytes is the size below which Go's own allocator does as well.
	leastBytes = 4096
	// classBits gives eight sizes for each power of two, so at most an eighth is wasted.
	classBits = 3
)

var pools [bits.UintSize << classBits]sync.Pool

// classOf returns the smallest class that holds the given bytes, and its size.
func classOf(bytes int) (class, size int) {
	shift := bits.Len(uint(bytes-1)) - classBits - 1
	steps := (bytes-1)>>shift + 1
	return shift<<classBits + steps, steps << shift
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Dirty returns n elements with undefined content.
func Dirty[T any](n int) []T {
	if n*sizeOf[T]() < leastBytes {
		return make([]T, n)
	}
	class, size := classOf(n * sizeOf[T]())
	start, ok := pools[class].Get().(*byte)
	if !ok {
		fresh := make([]byte, size)
		preferHugePages(fresh)
		start = unsafe.SliceData(fresh)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(start)), size/sizeOf[T]())[:n]
}

// Make returns n zero elements.
func Make[T any](n int) []T {
	s := Dirty[T](n)
	// Even new memory is cleared: a page that is read before it is written faults twice.
	clear(s)
	return s
}

// Free gives up a slice from this package, which may have been cut at its end. Nothing may use it afterwards.
func Free[T any](s []T) {
	if bytes := cap(s) * sizeOf[T](); bytes >= leastBytes {
		if class, size := classOf(bytes); size/sizeOf[T]() == cap(s) {
			pools[class].Put((*byte)(unsafe.Pointer(unsafe.SliceData(s))))
		}
	}
}

// Reserve returns s with room for n more elements, and frees s if it had to move. Capacity at least doubles.
func Reserve[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	defer Free(s)
	return append(Dirty[T](max(len(s)+n, 2*cap(s)))[:0], s...)
}

// Extend is [Reserve] that also lengthens s to n elements, the new ones zero.
func Extend[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	grown := Reserve(s, n-len(s))[:n]
	clear(grown[len(s):])
	return grown
}

// Allocator is an Arrow allocator of recycled memory. It suits only code that keeps no slice or
// string of an array past the array's release, which Go's own allocator forgives.
type Allocator struct{}

// Allocate returns size zero bytes.
func (Allocator) Allocate(size int) []byte { return Make[byte](size) }

// Reallocate returns b with another size.
func (Allocator) Reallocate(size int, b []byte) []byte { return Extend(b, size)[:size] }

// Free gives up memory from Allocate or Reallocate.
func (Allocator) Free(b []byte) { Free(b) }

// Buffer allocates size bytes with undefined content. With an [Allocator] or Go's, that saves clearing them.
func Buffer(mem memory.Allocator, size int) *memory.Buffer {
	switch own := mem.(type) {
	case Allocator:
		mem = dirtyAllocator{}
	case *memory.GoAllocator:
		mem = dirtyGoAllocator{own}
	}
	buffer := memory.NewResizableBuffer(mem)
	buffer.ResizeNoShrink(size)
	return buffer
}

type dirtyAllocator struct{ Allocator }

func (dirtyAllocator) Allocate(size int) []byte { return Dirty[byte](size) }

// dirtyGoAllocator's memory is the collector's, like any from Go's allocator, so a slice that is kept past its array's release stays valid.
type dirtyGoAllocator struct{ *memory.GoAllocator }

// Allocate borrows a string builder's buffer, which is the one way to get memory that the runtime has not cleared.
func (a dirtyGoAllocator) Allocate(size int) []byte {
	const alignment = 64
	if size < leastBytes {
		return a.GoAllocator.Allocate(size)
	}
	var b strings.Builder
	b.Grow(size + alignment)
	b.WriteByte(0) // an empty string need not point into the buffer
	start := unsafe.StringData(b.String())
	skip := int(-uintptr(unsafe.Pointer(start)) % alignment)
	return unsafe.Slice(start, size+alignment)[skip : skip+size : skip+size]
}
