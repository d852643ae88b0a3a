package hash

import (
	"encoding/binary"
	"math/bits"
)

var portableMurmur3 = &kernels[uint32]{
	width: 1,
	ints:  murmurInts, longs: murmurLongs, shortStrings: murmurShortStrings, spans: murmurSpans,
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
		h = murmurMix(h, binary.LittleEndian.Uint32(b[i:i+4]))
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

func murmurShortStrings(s *leafScratch, h []uint32, offsets []int32, data []byte, at selection) {
	for lengths := s.orderByLength(len(h), offsets, len(data), at); lengths != 0; lengths &= lengths - 1 {
		length := bits.TrailingZeros64(lengths)
		for _, lane := range s.order.take(length) {
			b, state := data[s.starts[lane]:][:length], h[lane]
			i := 0
			for ; i < len(b)-3; i += 4 {
				state = murmurMix(state, binary.LittleEndian.Uint32(b[i:i+4]))
			}
			for ; i < len(b); i++ {
				state = murmurMix(state, uint32(int8(b[i])))
			}
			h[lane] = murmurFinish(state, uint32(length))
		}
	}
}

// murmurSpans takes strings in pairs: each round waits for the one before, so two cost little more than one.
func murmurSpans(_ *leafScratch, h []uint32, spans []span) {
	for ; len(spans) >= 2; spans = spans[2:] {
		a, b := spans[0].bytes, spans[1].bytes
		ha, hb, i := h[spans[0].lane], h[spans[1].lane], 0
		for ; i < len(a)-3 && i < len(b)-3; i += 4 {
			ha = murmurMix(ha, binary.LittleEndian.Uint32(a[i:i+4]))
			hb = murmurMix(hb, binary.LittleEndian.Uint32(b[i:i+4]))
		}
		h[spans[0].lane], h[spans[1].lane] = murmurBytesFrom(ha, a, i), murmurBytesFrom(hb, b, i)
	}
	for _, last := range spans {
		h[last.lane] = murmurBytes(h[last.lane], last.bytes)
	}
}
