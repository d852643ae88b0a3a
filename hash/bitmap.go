package hash

import "encoding/binary"

// A bitmap is Arrow's validity buffer, or its boolean values.
type bitmap struct {
	bytes  []byte
	offset int
}

func (b bitmap) bit(i int) uint64 {
	i += b.offset
	return uint64(b.bytes[i>>3]) >> (i & 7) & 1
}

// word returns the 64 bits from i on, with zeros past the end of the buffer.
func (b bitmap) word(i int) uint64 {
	i += b.offset
	from := b.bytes[i>>3:]
	if len(from) < 9 {
		var padded [9]byte
		copy(padded[:], from)
		from = padded[:]
	}
	return binary.LittleEndian.Uint64(from)>>(i&7) | uint64(from[8])<<(64-i&7)
}

// A bitCache holds the next 8 bits of a bitmap for each lane, so that a sweep
// looks bits up one lane at a time only in every eighth pass.
type bitCache struct {
	sweep uint64
	base  int
	// Each 64 lanes are an 8 by 8 square, transposed, so that eight words shifted together make a mask.
	ahead [maxLanes]byte
}

func (c *bitCache) fill(b bitmap, at selection, n int) {
	c.sweep, c.base = at.sweep, at.base
	first, bytes := uint(b.offset+at.base), b.bytes
	for lane, p := range at.pos[:n] {
		bit := first + uint(p)
		var pair uint16
		if i := bit >> 3; i+1 < uint(len(bytes)) {
			pair = textAt(bytes, 0).half(int(i))
		} else {
			pair = uint16(bytes[i])
		}
		c.ahead[lane&^63|int(transposed[lane&63])] = byte(uint(pair) >> (bit & 7))
	}
}

var transposed = func() (places [64]uint8) {
	for i := range places {
		places[i] = uint8(i%8*8 + i/8)
	}
	return places
}()

// narrow sets m to those of the n lanes of at that are live and whose bit is set in valid.
func (m *mask) narrow(at selection, n int, valid bitmap, c *bitCache) {
	if at.isDense() {
		for i := 0; i < n; i += 64 {
			m[i>>6] = at.live[i>>6] & valid.word(at.base+i)
		}
		return
	}
	if at.sweep == 0 || at.sweep != c.sweep || at.base-c.base >= 8 {
		c.fill(valid, at, n)
	}
	const lowBitOfEachByte = 0x0101010101010101
	shift := (at.base - c.base) & 7
	for i := 0; i < n; i += 64 {
		ahead := (*[64]byte)(c.ahead[i:])
		eighth := func(k int) uint64 { return binary.LittleEndian.Uint64(ahead[8*k:]) >> shift & lowBitOfEachByte << k }
		m[i>>6] = at.live[i>>6] & (eighth(0) | eighth(1) | eighth(2) | eighth(3) | eighth(4) | eighth(5) | eighth(6) | eighth(7))
	}
}
