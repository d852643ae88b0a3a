package hash

import (
	"math/bits"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

var portableMurmur3 = &kernels[uint32]{
	width: 1, minLanes: worthOrdering, passLanes: maxLanes,
	ints: murmurInts, longs: murmurLongs, shortStrings: murmurShortStrings, spans: murmurSpans,
	warm: cacheline.Touch,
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

// murmurBytes is not standard Murmur3: Spark mixes each of the last 1 to 3 bytes as a sign-extended word.
func murmurBytes(h uint32, b []byte) uint32 {
	t, i := textAt(b, 0), 0
	for ; i < len(b)&^3; i += 4 {
		h = murmurMix(h, t.word(i))
	}
	for ; i < len(b); i++ {
		h = murmurMix(h, uint32(int8(t.byte(i))))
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
	s.orderByLength(len(h), column, at)
	for length, count := range &s.order.counts {
		if count > 0 {
			murmurEqualLengths(h, s.order.take(length), column.data, length)
		}
	}
}

// murmurEqualLengths takes lanes in pairs, which share the cost of the loops.
func murmurEqualLengths(h []uint32, lanes []placedLane, data []byte, length int) {
	for i := 1; i < len(lanes); i += 2 {
		x, y := &h[lanes[i-1].lane], &h[lanes[i].lane]
		*x, *y = murmurPair(*x, *y, textAt(data, lanes[i-1].start), textAt(data, lanes[i].start), length)
	}
}

func murmurPair(ha, hb uint32, a, b text, length int) (uint32, uint32) {
	i := 0
	for ; i < length&^3; i += 4 {
		ha, hb = murmurMix(ha, a.word(i)), murmurMix(hb, b.word(i))
	}
	for ; i < length; i++ {
		ha, hb = murmurMix(ha, uint32(int8(a.byte(i)))), murmurMix(hb, uint32(int8(b.byte(i))))
	}
	return murmurFinish(ha, uint32(length)), murmurFinish(hb, uint32(length))
}

func murmurSpans(_ *leafScratch, h []uint32, spans []span) {
	for _, s := range spans {
		h[s.lane] = murmurBytes(h[s.lane], s.bytes)
	}
}
