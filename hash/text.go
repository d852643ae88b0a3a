package hash

import (
	"encoding/binary"
	"unsafe"
)

// A text is a string whose bounds the caller has checked. Checking each load
// again would take as many instructions as hashing it.
type text struct{ first unsafe.Pointer }

// textAt takes a start inside data, or 0.
func textAt(data []byte, start uint32) text {
	return text{unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), start)}
}

func (t text) at(i int) unsafe.Pointer { return unsafe.Add(t.first, i) }

func (t text) byte(i int) byte   { return *(*byte)(t.at(i)) }
func (t text) word(i int) uint32 { return binary.LittleEndian.Uint32((*[4]byte)(t.at(i))[:]) }
func (t text) long(i int) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(t.at(i))[:]) }
