//go:build unix

package hash

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sys/unix"
)

// guarded returns a copy of b that ends, or else starts, at a page that faults when touched.
func guarded(t *testing.T, b []byte, atEnd bool) []byte {
	t.Helper()
	page := os.Getpagesize()
	size := (len(b) + page - 1) / page * page
	region, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(region) })
	for _, guard := range [][]byte{region[:page], region[page+size:]} {
		if err := unix.Mprotect(guard, unix.PROT_NONE); err != nil {
			t.Fatal(err)
		}
	}
	start := page
	if atEnd {
		start += size - len(b)
	}
	// The capacity runs on into the guard, as a buffer's may run into memory that is not its own.
	placed := region[start : start+len(b)]
	copy(placed, b)
	return placed
}

func guardedHashes[H state](t *testing.T, rows int) []H {
	return as[H](guarded(t, arrow.GetBytes(seeded[H](rows)), true))
}

func TestGuardPageFaults(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() == nil {
			t.Error("a read one byte past the end did not fault")
		}
	}()
	t.Log(guarded(t, []byte{1}, true)[:2][1])
}

func TestNothingIsReadOutsideABuffer(t *testing.T) {
	forEachSeed(t, 1<<20, func(t *testing.T, g generator) {
		g.place = func(b []byte) []byte { return guarded(t, b, g.IntN(4) > 0) }
		cols := g.columns()
		checkAgainstReference(t, g, cols...)
		if err := Murmur3(guardedHashes[uint32](t, cols[0].Len()), cols...); err != nil {
			t.Fatal(err)
		}
	})
}

func TestStringsOfEveryLengthEndAtAGuardPage(t *testing.T) {
	g := newGenerator(0)
	for length := range 140 {
		offsets := new(positions).spaced(41, length)[:41]
		for width, typ := range map[int]arrow.DataType{4: arrow.BinaryTypes.String, 8: arrow.BinaryTypes.LargeBinary} {
			buffers := []*memory.Buffer{
				nil,
				memory.NewBufferBytes(guarded(t, integers(width, offsets), true)),
				memory.NewBufferBytes(guarded(t, g.bytes(40*length), true)),
			}
			col := array.MakeFromData(array.NewData(typ, 40, buffers, nil, 0, 0))
			checkAgainstReference(t, g, col)
			checkAgainstReference(t, g, col, col) // one short column takes a path of its own
		}
	}
}

// Damage that leaves an array valid goes unnoticed, so a case may end either way, but never in a fault.
func TestDamagedArraysGiveErrorsNotFaults(t *testing.T) {
	refused := 0
	forEachSeed(t, 2<<20, func(t *testing.T, g generator) {
		var buffers [][]byte
		g.place = func(b []byte) []byte {
			buffers = append(buffers, guarded(t, b, true))
			return buffers[len(buffers)-1]
		}
		cols := g.columns()
		for _, b := range buffers {
			if len(b) > 0 && g.IntN(2) == 0 {
				b[oneOf(g, g.IntN(len(b)), len(b)-1, max(len(b)-4, 0))] = oneOf(g, 0xff, 0x7f, 0x80, byte(g.Int()))
			}
		}
		rows := cols[0].Len()
		for _, err := range []error{
			Murmur3(guardedHashes[uint32](t, rows), cols...),
			portableMurmur3.fold(guardedHashes[uint32](t, rows), cols),
			XXH64(guardedHashes[uint64](t, rows), cols...),
		} {
			if err != nil {
				refused++
				if !strings.Contains(err.Error(), "malformed") {
					t.Errorf("unexpected error: %v", err)
				}
			}
		}
		checkAgainstReference(t, g, buildListStructRagged(&shapeRand{1}, 40)) // an error leaves nothing behind
	})
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
