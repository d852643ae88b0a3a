package pages

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// hybrid decodes Parquet's mix of repeated and bit-packed runs. Its data must be followed by padding.
type hybrid struct {
	data  []byte // what follows the current run
	width uint

	left   int    // values left in the current run
	packed []byte // the current run, with its padding; nil if the run repeats one value
	bit    uint   // of the next value in packed
	value  uint32
}

// run returns how many of the next n values are in one run, and consumes that many.
func (d *hybrid) run(n int) (int, error) {
	for d.left == 0 {
		head, size := binary.Uvarint(d.data)
		if size <= 0 || head>>32 != 0 {
			return 0, errShortPage
		}
		d.data = d.data[size:]
		count := head >> 1
		if head&1 == 0 {
			size = int(d.width+7) / 8
			if size > len(d.data) {
				return 0, errShortPage
			}
			d.packed, d.left = nil, int(count)
			d.value = uint32(uint64(binary.LittleEndian.Uint32(d.data[:4])) & (1<<(8*size) - 1))
		} else {
			// Some writers leave out the unused end of the last group of eight.
			size = int(min(count*uint64(d.width), uint64(len(d.data))))
			d.packed, d.bit, d.left = d.data[:size+8], 0, int(min(count*8, 1<<31-1))
			if uint64(size) < count*uint64(d.width) {
				d.left = size * 8 / int(d.width)
			}
		}
		d.data = d.data[size:]
	}
	n = min(n, d.left)
	d.left -= n
	return n, nil
}

// indices fills out.
func (d *hybrid) indices(out []uint32) error {
	for len(out) > 0 {
		n, err := d.run(len(out))
		if err != nil {
			return err
		}
		if run := out[:n]; d.packed == nil {
			for i := range run {
				run[i] = d.value
			}
		} else {
			unpack(run, d.packed, d.bit, d.width)
			d.bit += uint(n) * d.width
		}
		out = out[n:]
	}
	return nil
}

// bits copies n values of width 1 into a bitmap that is followed by padding, and counts those that are set.
// It may write over the bits after them. A few nulls cut the levels into very short runs, so it works in whole words.
func (d *hybrid) bits(bitmap []byte, at, n int) (set int, err error) {
	const wordBits = 56 // what a load or a store holds at any offset
	for end := at + n; at < end; {
		if n, err = d.run(end - at); err != nil {
			return 0, err
		}
		if d.packed == nil && d.value > 1 {
			return 0, errors.New("a page has an impossible definition level")
		}
		for word := -uint64(d.value); n > 0; {
			length := min(n, wordBits)
			if d.packed != nil {
				word = binary.LittleEndian.Uint64(d.packed[d.bit>>3:]) >> (d.bit & 7)
				d.bit += uint(length)
			}
			to, shift, values := bitmap[at>>3:at>>3+8], uint(at)&7, word&(1<<(length&63)-1)
			binary.LittleEndian.PutUint64(to, uint64(to[0])&(1<<shift-1)|values<<shift)
			set, at, n = set+bits.OnesCount64(values), at+length, n-length
		}
	}
	return set, nil
}

// unpack takes as many values from each load as are sure to fit in the 57 bits that a load gives at any offset.
func unpack(out []uint32, packed []byte, bit, width uint) {
	width &= 63
	mask := uint32(uint64(1)<<width - 1)
	load := func(bit uint) uint64 { return binary.LittleEndian.Uint64(packed[bit>>3:]) >> (bit & 7) }
	switch {
	case width <= 7:
		for ; len(out) >= 8; out, bit = out[8:], bit+8*width {
			word := load(bit)
			low, high := uint32(word), uint32(word>>(4*width&63))
			out[0], out[4] = low&mask, high&mask
			low, high = low>>(width&7), high>>(width&7)
			out[1], out[5] = low&mask, high&mask
			low, high = low>>(width&7), high>>(width&7)
			out[2], out[6] = low&mask, high&mask
			out[3], out[7] = low>>(width&7)&mask, high>>(width&7)&mask
		}
	case width <= 14:
		for ; len(out) >= 4; out, bit = out[4:], bit+4*width {
			word := load(bit)
			out[0] = uint32(word) & mask
			word >>= width
			out[1] = uint32(word) & mask
			word >>= width
			out[2] = uint32(word) & mask
			out[3] = uint32(word>>width) & mask
		}
	case width <= 19:
		for ; len(out) >= 3; out, bit = out[3:], bit+3*width {
			word := load(bit)
			out[0] = uint32(word) & mask
			word >>= width
			out[1] = uint32(word) & mask
			out[2] = uint32(word>>width) & mask
		}
	}
	for i := range out {
		out[i] = uint32(load(bit)) & mask
		bit += width
	}
}
