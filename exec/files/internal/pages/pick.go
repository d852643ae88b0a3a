package pages

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// picker finds some rows of a batch among the values that its pages store, which leave nulls out.
type picker struct {
	places []int32 // among the values of one page's part of the batch
	ranks  []int32 // how many rows before each word of the bitmap are not null
	valid  []byte  // of the rows picked
	stored []byte  // the values picked, as a plain page has them
}

func (p *picker) begin(rows int) {
	p.valid = resize(p.valid, int(bitutil.BytesForBits(int64(rows))))
	clear(p.valid)
}

func (p *picker) close() {
	recycle.Free(p.places)
	recycle.Free(p.stored)
	*p = picker{}
}

// locate sets p.places for rows, which are the picks from the first'th on, and lie in n rows from start.
// valid has a bit for each row of the batch so far, or is nil if none of the n is null.
func (p *picker) locate(rows []int32, first int, valid []byte, start, n int) {
	places := recycle.Reserve(p.places[:0], len(rows))[:len(rows)]
	if p.places = places; valid == nil {
		for i, row := range rows {
			places[i] = row - int32(start)
		}
		bitutil.SetBitsTo(p.valid, int64(first), int64(len(rows)), true)
		return
	}
	words := unsafe.Slice((*[8]byte)(unsafe.Pointer(unsafe.SliceData(valid))), (start+n+63)/64) // the last may reach into the padding
	ranks := slices.Grow(p.ranks[:0], len(words))[:len(words)]
	rank := -bits.OnesCount64(binary.LittleEndian.Uint64(words[start/64][:]) & (1<<(start%64) - 1))
	for w := start / 64; w < len(words); w++ {
		ranks[w] = int32(rank)
		rank += bits.OnesCount64(binary.LittleEndian.Uint64(words[w][:]))
	}
	found, picked := 0, p.valid
	for i, row := range rows {
		upTo := binary.LittleEndian.Uint64(words[uint32(row)/64][:]) << (^uint32(row) % 64) // the row's own bit is now the top one
		places[found] = ranks[uint32(row)/64] + int32(bits.OnesCount64(upTo)) - 1
		at := uint(first + i)
		picked[at/8] |= byte(upTo>>63) << (at % 8)
		found += int(upTo >> 63)
	}
	p.ranks, p.places = ranks, places[:found]
}

// fixed copies the picked ones of n values of one size, and returns the rest of the page.
func (p *picker) fixed(data []byte, n, size int) ([]byte, error) {
	if n > len(data)/size {
		return nil, errShortPage
	}
	p.stored = resize(p.stored, size*len(p.places))
	switch size {
	case 4:
		gather[[4]byte](p.stored, data, p.places)
	case 8:
		gather[[8]byte](p.stored, data, p.places)
	default:
		for i, at := range p.places {
			copy(p.stored[i*size:][:size], data[int(at)*size:])
		}
	}
	return data[n*size:], nil
}

func gather[T [4]byte | [8]byte](dst, src []byte, places []int32) {
	to := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), len(places))
	from := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(src))), len(src)/len(*new(T)))
	for i, at := range places {
		to[i] = from[at]
	}
}

// text is fixed for values that each follow their length.
func (p *picker) text(data []byte, n int) ([]byte, error) {
	p.stored = resize(p.stored, len(data))
	places, at, end := p.places, 0, 0
	for i := range int32(n) {
		size, ok := valueSize(data, at)
		if !ok {
			return nil, errShortPage
		}
		if len(places) > 0 && places[0] == i {
			end, places = end+copy(p.stored[end:], data[at:at+4+size]), places[1:]
		}
		at += 4 + size
	}
	p.stored = p.stored[:end]
	return data[at:], nil
}

// pick consumes n values, and writes to out those at some ascending places among them.
func (d *hybrid) pick(out []uint32, places []int32, n int) error {
	out = out[:len(places)]
	for start, i := 0, 0; start < n; {
		length, err := d.run(n - start)
		if err != nil {
			return err
		}
		end := int32(start + length)
		if d.packed == nil {
			for ; i < len(places) && places[i] < end; i++ {
				out[i] = d.value
			}
		} else {
			packed, width := d.packed, d.width
			first, mask := d.bit-uint(start)*width, uint32(uint64(1)<<(width&63)-1)
			for ; i < len(places) && places[i] < end; i++ {
				bit := first + uint(places[i])*width
				out[i] = uint32(binary.LittleEndian.Uint64(packed[bit>>3:])>>(bit&7)) & mask
			}
			d.bit += uint(length) * width
		}
		start += length
	}
	return nil
}

// spread moves the first n values of out apart, to the rows that are set in valid, and gives the others a filler.
// No branch depends on a row's bit, which cannot be predicted.
func spread[T any](out []T, n int, valid []byte, filler T) {
	if n == len(out) {
		return
	}
	size, base := unsafe.Sizeof(filler), unsafe.Pointer(unsafe.SliceData(out))
	for start := (len(out) - 1) &^ 63; start >= 0; start -= 64 {
		rows := out[start:min(start+64, len(out))]
		word := binary.LittleEndian.Uint64(valid[start/8:start/8+8]) << ((64 - len(rows)) & 63)
		nulls := ^word >> ((64 - len(rows)) & 63)
		// A null reads the value after the ones that are left, which lies no further on than its own row.
		for i := len(rows) - 1; i >= 0; i, word = i-1, word<<1 {
			n -= int(word >> 63)
			rows[i] = *(*T)(unsafe.Add(base, uintptr(n)*size))
		}
		for ; nulls != 0; nulls &= nulls - 1 {
			rows[bits.TrailingZeros64(nulls)] = filler
		}
	}
}
