package hash

import (
	"encoding/binary"
	"math/bits"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

var portableXXH64 = &kernels[uint64]{
	width: 1, minLanes: worthOrdering, passLanes: maxLanes,
	ints: xxInts, longs: xxLongs, shortStrings: xxShortStrings, spans: xxSpans,
	warm: cacheline.Touch,
}

const (
	prime1 = 0x9e3779b185ebca87
	prime2 = 0xc2b2ae3d27d4eb4f
	prime3 = 0x165667b19e3779f9
	prime4 = 0x85ebca77c2b2ae63
	prime5 = 0x27d4eb2f165667c5
)

func xxRound(acc, v uint64) uint64 { return bits.RotateLeft64(acc+v*prime2, 31) * prime1 }

func xxMix8(h, v uint64) uint64 { return bits.RotateLeft64(h^xxRound(0, v), 27)*prime1 + prime4 }

func xxMix4(h uint64, v uint32) uint64 {
	return bits.RotateLeft64(h^uint64(v)*prime1, 23)*prime2 + prime3
}

func xxMix1(h uint64, v byte) uint64 { return bits.RotateLeft64(h^uint64(v)*prime5, 11) * prime1 }

func xxFinish(h uint64) uint64 {
	h = (h ^ h>>33) * prime2
	h = (h ^ h>>29) * prime3
	return h ^ h>>32
}

func xxRowInts(h uint64, values []uint32) uint64 {
	for _, v := range values {
		h = xxFinish(xxMix4(h+(prime5+4), v))
	}
	return h
}

func xxRowLongs(h uint64, values []uint64) uint64 {
	for _, v := range values {
		h = xxFinish(xxMix8(h+(prime5+8), v))
	}
	return h
}

func xxBytes(seed uint64, b []byte) uint64 {
	h, i := seed+prime5, 0
	if len(b) >= 32 {
		h, i = xxStripes(seed, b), len(b)&^31
	}
	h += uint64(len(b))
	for ; i < len(b)-7; i += 8 {
		h = xxMix8(h, textAt(b, 0).long(i))
	}
	if i < len(b)-3 {
		h = xxMix4(h, textAt(b, 0).word(i))
		i += 4
	}
	for ; i < len(b); i++ {
		h = xxMix1(h, b[i])
	}
	return xxFinish(h)
}

// xxStripes hashes the whole 32-byte stripes of b.
func xxStripes(seed uint64, b []byte) uint64 {
	v1, v2, v3, v4 := seed+prime1+prime2, seed+prime2, seed, seed-prime1
	for ; len(b) >= 32; b = b[32:] {
		v1 = xxRound(v1, binary.LittleEndian.Uint64(b))
		v2 = xxRound(v2, binary.LittleEndian.Uint64(b[8:]))
		v3 = xxRound(v3, binary.LittleEndian.Uint64(b[16:]))
		v4 = xxRound(v4, binary.LittleEndian.Uint64(b[24:]))
	}
	h := bits.RotateLeft64(v1, 1) + bits.RotateLeft64(v2, 7) + bits.RotateLeft64(v3, 12) + bits.RotateLeft64(v4, 18)
	for _, v := range [...]uint64{v1, v2, v3, v4} {
		h = (h^xxRound(0, v))*prime1 + prime4
	}
	return h
}

func xxInts(h []uint64, values []uint32, at selection, count int) {
	for pass := range count {
		from := values[at.base+pass:]
		if at.live == allLive {
			for lane, p := range at.pos[:len(h)] {
				h[lane] = xxFinish(xxMix4(h[lane]+(prime5+4), from[p]))
			}
			continue
		}
		for lane := range at.live.lanes(len(h)) {
			h[lane] = xxFinish(xxMix4(h[lane]+(prime5+4), from[at.pos[lane]]))
		}
	}
}

func xxLongs(h, values []uint64, at selection, count int) {
	if at.isDense() && at.live == allLive {
		for lane, v := range values[at.base:][:len(h)] {
			h[lane] = xxFinish(xxMix8(h[lane]+(prime5+8), v))
		}
		return
	}
	for pass := range count {
		from := values[at.base+pass:]
		if at.live == allLive {
			for lane, p := range at.pos[:len(h)] {
				h[lane] = xxFinish(xxMix8(h[lane]+(prime5+8), from[p]))
			}
			continue
		}
		for lane := range at.live.lanes(len(h)) {
			h[lane] = xxFinish(xxMix8(h[lane]+(prime5+8), from[at.pos[lane]]))
		}
	}
}

func xxShortStrings(s *leafScratch, h []uint64, column *node, at selection) {
	s.orderByLength(len(h), column, at)
	for length, count := range &s.order.counts {
		if count > 0 {
			xxEqualLengths(h, s.order.take(length), column.data, length)
		}
	}
}

func xxEqualLengths(h []uint64, lanes []placedLane, data []byte, length int) {
	for i := 1; i < len(lanes); i += 2 {
		x, y := &h[lanes[i-1].lane], &h[lanes[i].lane]
		*x, *y = xxPair(*x, *y, textAt(data, lanes[i-1].start), textAt(data, lanes[i].start), length)
	}
}

// xxPair hashes two strings of one length, which is less than a stripe.
func xxPair(ha, hb uint64, a, b text, length int) (uint64, uint64) {
	ha, hb = ha+prime5+uint64(length), hb+prime5+uint64(length)
	i := 0
	for ; i < length&^7; i += 8 {
		ha, hb = xxMix8(ha, a.long(i)), xxMix8(hb, b.long(i))
	}
	if length&4 != 0 {
		ha, hb = xxMix4(ha, a.word(i)), xxMix4(hb, b.word(i))
		i += 4
	}
	for ; i < length; i++ {
		ha, hb = xxMix1(ha, a.byte(i)), xxMix1(hb, b.byte(i))
	}
	return xxFinish(ha), xxFinish(hb)
}

func xxSpans(_ *leafScratch, h []uint64, spans []span) {
	for _, s := range spans {
		h[s.lane] = xxBytes(h[s.lane], s.bytes)
	}
}
