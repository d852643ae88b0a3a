package recycle

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestASliceReturnsToTheClassItCameFrom(t *testing.T) {
	sizes := map[int]int{}
	for bytes := leastBytes; bytes < 1<<40; bytes += bytes/97 + 1 {
		class, size := classOf(bytes)
		if size < bytes || size > bytes+bytes/8 || sizes[class] != 0 && sizes[class] != size {
			t.Fatalf("%d bytes get class %d of size %d", bytes, class, size)
		}
		sizes[class] = size
		// Free sees the size rounded down to whole elements.
		for _, element := range []int{1, 8, 24} {
			if again, _ := classOf(size / element * element); again != class && size > leastBytes {
				t.Fatalf("a slice of class %d is freed to class %d", class, again)
			}
		}
	}
}

func TestLiveSlicesKeepTheirContentAndNewPartsAreZero(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var live [16][][3]uint64
	for range 3000 {
		i := random.IntN(len(live))
		mark, old := [3]uint64{uint64(i + 1)}, len(live[i])
		if random.IntN(4) == 0 {
			Free(live[i])
			live[i], old = Make[[3]uint64](random.IntN(500)), 0
		} else {
			live[i] = Extend(live[i], old+random.IntN(500))
		}
		want := append(slices.Repeat([][3]uint64{mark}, old), make([][3]uint64, len(live[i])-old)...)
		if !slices.Equal(live[i], want) {
			t.Fatalf("slice %d lost its content or was not cleared", i)
		}
		for k := range live[i] {
			live[i][k] = mark
		}
	}
}

func TestGoMemoryOutlivesItsBuffer(t *testing.T) {
	buffer := Buffer(memory.NewGoAllocator(), 10_000)
	kept := buffer.Bytes()
	copy(kept, bytes.Repeat([]byte{7}, len(kept)))
	buffer.Release()
	for range 100 {
		runtime.GC()
		clear(Buffer(memory.NewGoAllocator(), 10_000).Bytes())
	}
	if uintptr(unsafe.Pointer(&kept[0]))%64 != 0 || bytes.Count(kept, []byte{7}) != 10_000 {
		t.Error("the memory is not aligned, or was used again")
	}
}
