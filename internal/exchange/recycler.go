package exchange

import (
	"math/bits"
	"sync"
	"unsafe"
)

// recycler is an allocator that neither clears memory nor leaves it to the garbage collector.
type recycler struct{}

// recycled holds free memory, in eight size classes for each power of two.
var recycled [bits.UintSize * 8]sync.Pool

func sizeClass(size int) (class, capacity int) {
	shift := max(bits.Len(uint(size))-4, 6)
	steps := (size + 1<<shift - 1) >> shift
	return (shift-6)*8 + steps, steps << shift
}

func (recycler) Allocate(size int) []byte {
	class, capacity := sizeClass(size)
	if free, ok := recycled[class].Get().(*byte); ok {
		return unsafe.Slice(free, capacity)[:size]
	}
	return make([]byte, size, capacity)
}

func (r recycler) Reallocate(size int, b []byte) []byte {
	grown := r.Allocate(size)
	copy(grown, b)
	r.Free(b)
	return grown
}

func (recycler) Free(b []byte) {
	if cap(b) > 0 {
		class, _ := sizeClass(cap(b))
		recycled[class].Put(unsafe.SliceData(b))
	}
}
