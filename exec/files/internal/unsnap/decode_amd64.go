//go:build !purego

package unsnap

import "encoding/binary"

// margin is how far from the end of either buffer decodeShort stops, so that it needs no other check on its wide moves.
const margin = 80

// An element is what a tag says. decodeShort knows this layout.
type element struct {
	length uint16 // 0 if decodeShort leaves the tag alone
	// The offset of a copy is high, plus the bits under mask of the two bytes after the tag.
	// A literal's is one that passes the checks on a copy.
	high, mask uint16
	_          uint16
}

var elements = func() (table [256]element) {
	for tag := range uint16(256) {
		switch n := tag >> 2; tag & 3 {
		case 0:
			if n < 60 {
				table[tag] = element{length: n + 1, high: n + 1}
			}
		case 1:
			table[tag] = element{length: n&7 + 4, high: n >> 3 << 8, mask: 0xff}
		case 2:
			table[tag] = element{length: n + 1, mask: 0xffff}
		}
	}
	return table
}()

// decodeShort decodes from src[s] to dst[d] while s < srcEnd and d < dstEnd, and returns where it stopped. It stops
// early at a long literal, a copy with a 4-byte offset, most copies that overlap their source, and whatever is corrupt.
//
//go:noescape
func decodeShort(dst, src *byte, d, s, dstEnd, srcEnd int, table *[256]element) (nextD, nextS int)

// Decode fills dst, which must have exactly the block's decoded size.
func Decode(dst, src []byte) error {
	size, s := binary.Uvarint(src)
	if s <= 0 || size != uint64(len(dst)) {
		return ErrCorrupt
	}
	d := 0
	var ok bool
	for s < len(src) {
		// Assembly cannot be preempted, so it is given a piece at a time.
		const piece = 256 << 10
		if d < len(dst)-margin && s < len(src)-margin {
			d, s = decodeShort(&dst[0], &src[0], d, s, min(d+piece, len(dst)-margin), len(src)-margin, &elements)
		}
		if d, s, ok = decodeOne(dst, src, d, s); !ok {
			return ErrCorrupt
		}
	}
	if d != len(dst) {
		return ErrCorrupt
	}
	return nil
}

// decodeOne decodes any one element.
func decodeOne(dst, src []byte, d, s int) (nextD, nextS int, ok bool) {
	tag := int(src[s])
	extra := [4]int{max(tag>>2-59, 0), 1, 2, 4}[tag&3]
	if s += 1 + extra; s > len(src) {
		return 0, 0, false
	}
	length, number := tag>>2+1, 0
	for i, b := range src[s-extra : s] {
		number |= int(b) << (8 * i)
	}
	switch tag & 3 {
	case 0:
		if extra > 0 {
			length = number + 1
		}
		if length > len(dst)-d || length > len(src)-s {
			return 0, 0, false
		}
		return d + copy(dst[d:], src[s:s+length]), s + length, true
	case 1:
		length, number = tag>>2&7+4, number|tag>>5<<8
	}
	if number == 0 || number > d || length > len(dst)-d {
		return 0, 0, false
	}
	// A copy that overlaps its source repeats it, and each pass doubles what there is to copy from.
	for from, end := d-number, d+length; d < end; {
		d += copy(dst[d:end], dst[from:d])
	}
	return d, s, true
}
