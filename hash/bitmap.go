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

// bitsAhead is the whole bytes that 4 bytes still hold after a shift of up to 7 bits.
const bitsAhead = 24

// A bitCache holds the next bitsAhead bits of a bitmap for each lane, so that a
// sweep looks bits up one lane at a time only once in so many passes.
type bitCache struct {
	sweep uint64
	base  int
	// Each 64 lanes are an 8 by 8 square, transposed, so that eight words shifted together make a mask.
	ahead [bitsAhead / 8][maxLanes]byte
}

func (c *bitCache) fill(b bitmap, at selection, n int) {
	c.sweep, c.base = at.sweep, at.base
	bytes := b.bytes
	var padded [4]byte
	if len(bytes) < len(padded) {
		copy(padded[:], bytes)
		bytes = padded[:]
	}
	first, lastWord, words := uint(b.offset+at.base), uint(len(bytes)-4), textAt(bytes, 0)
	for lane, p := range at.pos[:n] {
		bit := first + uint(p)
		i := min(bit>>3, lastWord)
		bits, place := words.word(int(i))>>((bit-8*i)&31), transposed[lane]%maxLanes
		c.ahead[0][place], c.ahead[1][place], c.ahead[2][place] = byte(bits), byte(bits>>8), byte(bits>>16)
	}
}

var transposed = func() (places [maxLanes]uint16) {
	for i := range places {
		places[i] = uint16(i&^63 + i%8*8 + i%64/8)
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
	if at.sweep == 0 || at.sweep != c.sweep || at.base-c.base >= bitsAhead {
		c.fill(valid, at, n)
	}
	const lowBitOfEachByte = 0x0101010101010101
	plane, shift := &c.ahead[(at.base-c.base)>>3], (at.base-c.base)&7
	for i := 0; i < n; i += 64 {
		ahead := (*[64]byte)(plane[i:])
		eighth := func(k int) uint64 { return binary.LittleEndian.Uint64(ahead[8*k:]) >> shift & lowBitOfEachByte << k }
		m[i>>6] = at.live[i>>6] & (eighth(0) | eighth(1) | eighth(2) | eighth(3) | eighth(4) | eighth(5) | eighth(6) | eighth(7))
	}
}
