//go:build !purego

package hash

import (
	"golang.org/x/sys/cpu"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

var (
	avx512XXH64 = &kernels[uint64]{
		width: vectorLanes, minLanes: 6, passLanes: 128,
		ints: xxVectorInts, longs: xxVectorLongs, shortStrings: xxVectorStrings, spans: xxSpans,
		warm: cacheline.Prefetch,
	}
	// AVX2 makes a 64-bit product of three smaller ones, so it gains little, and is used only for strings and whole columns of 8-byte values.
	avx2XXH64 = &kernels[uint64]{
		width: 1, minLanes: worthOrdering, passLanes: 128,
		ints: xxInts, longs: xxNarrowLongs, shortStrings: xxVectorStrings, spans: xxSpans,
		warm: cacheline.Prefetch,
	}
)

var fastestXXH64 = func() *kernels[uint64] {
	switch {
	case !cpu.X86.HasAVX2:
		return portableXXH64
	case useAVX512:
		return avx512XXH64
	}
	return avx2XXH64
}()

func xxVectorInts(h []uint64, values []uint32, at selection, count int) {
	n := len(h) &^ (vectorLanes - 1)
	if at.isDense() && count == 1 {
		xxIntsAVX512(&h[0], n, &at.live[0], &values[at.base])
	} else {
		xxIntRunsAVX512(&h[0], n, &at.live[0], &values[at.base], &at.pos[0], count)
	}
	for lane := n; lane < len(h); lane++ {
		if at.live.has(lane) {
			h[lane] = xxRowInts(h[lane], values[at.base+at.pos[lane]:][:count])
		}
	}
}

func xxVectorLongs(h, values []uint64, at selection, count int) {
	n := len(h) &^ (vectorLanes - 1)
	if at.isDense() && count == 1 {
		xxLongsAVX512(&h[0], n, &at.live[0], &values[at.base])
	} else {
		xxLongRunsAVX512(&h[0], n, &at.live[0], &values[at.base], &at.pos[0], count)
	}
	for lane := n; lane < len(h); lane++ {
		if at.live.has(lane) {
			h[lane] = xxRowLongs(h[lane], values[at.base+at.pos[lane]:][:count])
		}
	}
}

func xxNarrowLongs(h, values []uint64, at selection, count int) {
	if !at.isDense() || at.live != allLive || count != 1 {
		xxLongs(h, values, at, count)
		return
	}
	n := len(h) &^ 3
	xxLongsAVX2(&h[0], n, &values[at.base])
	xxLongs(h[n:], values, dense(at.base+n), 1)
}

// xxVectorStrings takes the strings that are shorter than a stripe, which is what it loads of each.
func xxVectorStrings(s *leafScratch, h []uint64, column *node, at selection) {
	const stripe = 32
	n, upcoming := s.locate(len(h), column, at, stripe-1, stripe)
	switch {
	case n == 0:
	case useAVX512:
		xxBytesAVX512(&h[0], n, &column.data[0], &s.starts[0], &s.lengths[0], upcoming)
	default:
		xxBytesAVX2(&h[0], n, &column.data[0], &s.starts[0], &s.lengths[0], upcoming)
	}
}
