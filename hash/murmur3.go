package hash

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

var portableMurmur3 = &kernels[uint32]{
	width: 1, minLanes: worthOrdering,
	ints: murmurInts, longs: murmurLongs, shortStrings: murmurShortStrings, spans: murmurSpans,
	warm: touch,
}

func murmurMix(h, k uint32) uint32 {
	return bits.RotateLeft32(h^bits.RotateLeft32(k*0xcc9e2d51, 15)*0x1b873593, 13)*5 + 0xe6546b64
}

func murmurFinish(h, length uint32) uint32 {
	h ^= length
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

func murmurRowInts(h uint32, values []uint32) uint32 {
	for _, v := range values {
		h = murmurFinish(murmurMix(h, v), 4)
	}
	return h
}

func murmurRowLongs(h uint32, values []uint64) uint32 {
	for _, v := range values {
		h = murmurFinish(murmurMix(murmurMix(h, uint32(v)), uint32(v>>32)), 8)
	}
	return h
}

func murmurBytes(h uint32, b []byte) uint32 { return murmurBytesFrom(h, b, 0) }

// murmurBytesFrom goes on from byte i. Unlike standard Murmur3, Spark mixes each
// of the last 1 to 3 bytes as a sign-extended word.
func murmurBytesFrom(h uint32, b []byte, i int) uint32 {
	for ; i < len(b)-3; i += 4 {
		h = murmurMix(h, wordAt(b, i))
	}
	for ; i < len(b); i++ {
		h = murmurMix(h, uint32(int8(b[i])))
	}
	return murmurFinish(h, uint32(len(b)))
}

func murmurInts(h, values []uint32, at selection, count int) {
	for pass := range count {
		from := values[at.base+pass:]
		if at.live == allLive {
			for lane, p := range at.pos[:len(h)] {
				h[lane] = murmurFinish(murmurMix(h[lane], from[p]), 4)
			}
			continue
		}
		for lane := range at.live.lanes(len(h)) {
			h[lane] = murmurFinish(murmurMix(h[lane], from[at.pos[lane]]), 4)
		}
	}
}

func murmurLongs(h []uint32, values []uint64, at selection, count int) {
	if at.isDense() && at.live == allLive {
		for lane, v := range values[at.base:][:len(h)] {
			h[lane] = murmurFinish(murmurMix(murmurMix(h[lane], uint32(v)), uint32(v>>32)), 8)
		}
		return
	}
	for pass := range count {
		from := values[at.base+pass:]
		if at.live == allLive {
			for lane, p := range at.pos[:len(h)] {
				h[lane] = murmurFinish(murmurMix(murmurMix(h[lane], uint32(from[p])), uint32(from[p]>>32)), 8)
			}
			continue
		}
		for lane := range at.live.lanes(len(h)) {
			v := from[at.pos[lane]]
			h[lane] = murmurFinish(murmurMix(murmurMix(h[lane], uint32(v)), uint32(v>>32)), 8)
		}
	}
}

func murmurShortStrings(s *leafScratch, h []uint32, column *node, at selection) {
	for lengths := s.orderByLength(len(h), column, at); lengths != 0; lengths &= lengths - 1 {
		length := bits.TrailingZeros64(lengths)
		murmurEqualLengths(h, s.buckets.take(length, s.members[:0]), &s.starts, column.data, length)
	}
}

func murmurEqualLengths(h []uint32, lanes []uint16, starts *positions, data []byte, length int) {
	for i := 0; i < len(lanes); i += 2 {
		x, y := lanes[i]%maxLanes, lanes[min(i+1, len(lanes)-1)]%maxLanes
		h[x], h[y] = murmurPair(h[x], h[y], data[starts[x]:][:length], data[starts[y]:][:length])
	}
}

// murmurPair hashes two strings of one length.
func murmurPair(ha, hb uint32, a, b []byte) (uint32, uint32) {
	b = b[:len(a)]
	i := 0
	for ; i < len(a)-3; i += 4 {
		ha, hb = murmurMix(ha, wordAt(a, i)), murmurMix(hb, wordAt(b, i))
	}
	for ; i < len(a); i++ {
		ha, hb = murmurMix(ha, uint32(int8(a[i]))), murmurMix(hb, uint32(int8(b[i])))
	}
	return murmurFinish(ha, uint32(len(a))), murmurFinish(hb, uint32(len(a)))
}

// wordAt and longAt do not check bounds: the compiler's checks would outnumber the instructions that hash.
func wordAt(b []byte, i int) uint32 {
	return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i))[:])
}

func longAt(b []byte, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i))[:])
}

// murmurSpans takes strings in pairs: each round waits for the one before, so two cost little more than one.
func murmurSpans(_ *leafScratch, h []uint32, spans []span) {
	for ; len(spans) >= 2; spans = spans[2:] {
		a, b := spans[0].bytes, spans[1].bytes
		ha, hb, i := h[spans[0].lane], h[spans[1].lane], 0
		for ; i < len(a)-3 && i < len(b)-3; i += 4 {
			ha = murmurMix(ha, wordAt(a, i))
			hb = murmurMix(hb, wordAt(b, i))
		}
		h[spans[0].lane], h[spans[1].lane] = murmurBytesFrom(ha, a, i), murmurBytesFrom(hb, b, i)
	}
	for _, last := range spans {
		h[last.lane] = murmurBytes(h[last.lane], last.bytes)
	}
}
