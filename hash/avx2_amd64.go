//go:build !purego

package hash

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

const (
	vectorLanes = 8
	// lanesAhead is how far the kernels prefetch where lanes follow one another in memory.
	lanesAhead = 64
)

// useAVX512 lets the kernels for runs and strings take 16 lanes to a vector.
var useAVX512 = cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ

var fastestMurmur3 = func() *kernels[uint32] {
	if !cpu.X86.HasAVX2 {
		return portableMurmur3
	}
	return &kernels[uint32]{
		width: vectorLanes, minLanes: 6, passLanes: 128,
		ints: vectorInts, longs: vectorLongs, shortStrings: vectorShortStrings, someStrings: vectorSomeStrings, spans: vectorSpans,
		warm: cacheline.Prefetch,
	}
}()

// liveBits is the mask as the fixed-width kernels take it.
func (s selection) liveBits() *uint64 {
	if s.live == allLive {
		return nil
	}
	return &s.live[0]
}

func vectorInts(h, values []uint32, at selection, count int) {
	n := len(h) &^ (vectorLanes - 1)
	if at.isDense() && count == 1 {
		murmurIntsAVX2(&h[0], n, at.liveBits(), &values[at.base])
	} else {
		murmurIntRunsAVX(&h[0], n, at.liveBits(), &values[at.base], &at.pos[0], count, &values[at.base+at.pos[min(lanesAhead, len(h)-1)]])
	}
	for lane := n; lane < len(h); lane++ {
		if at.live.has(lane) {
			h[lane] = murmurRowInts(h[lane], values[at.base+at.pos[lane]:][:count])
		}
	}
}

func vectorLongs(h []uint32, values []uint64, at selection, count int) {
	n := len(h) &^ (vectorLanes - 1)
	if at.isDense() && count == 1 {
		murmurLongsAVX2(&h[0], n, at.liveBits(), &values[at.base])
	} else {
		murmurLongRunsAVX(&h[0], n, at.liveBits(), &values[at.base], &at.pos[0], count, &values[at.base+at.pos[min(lanesAhead, len(h)-1)]])
	}
	for lane := n; lane < len(h); lane++ {
		if at.live.has(lane) {
			h[lane] = murmurRowLongs(h[lane], values[at.base+at.pos[lane]:][:count])
		}
	}
}

// vectorShortStrings takes the strings of up to three times the mean length. Every lane works as
// long as the longest, so that bounds the waste; and loads as much, so strings near the end of data are left out.
func vectorShortStrings(s *leafScratch, h []uint32, column *node, at selection) {
	longest := (max(3*column.meanLength(), 32) + 15) &^ 15
	if n, upcoming := s.locate(len(h), column, at, longest, longest); n > 0 {
		murmurBytesAVX(&h[0], n, &column.data[0], &s.starts[0], &s.lengths[0], upcoming)
	}
}

// locate sets the starts and lengths of whole vectors of lanes, and returns their number and what to prefetch.
// It leaves in s.rest the other lanes, the strings past the longest, and those from which so many bytes cannot be loaded.
func (s *leafScratch) locate(lanes int, column *node, at selection, longest, loaded int) (n int, upcoming *byte) {
	s.rest = *at.live
	n, offsets, data := lanes&^(vectorLanes-1), as[int32](column.values), column.data
	lastStart := min(len(data), math.MaxInt32) - loaded
	if n == 0 || lastStart < 0 {
		return 0, nil
	}
	if at.isDense() {
		locateAVX2(&s.starts[0], &s.lengths[0], n, &at.live[0], &s.rest[0], lastStart, longest, &offsets[at.base])
		return n, &data[s.starts[min(n-1, lanesAhead)]]
	}
	locateAtAVX2(&s.starts[0], &s.lengths[0], n, &at.live[0], &s.rest[0], lastStart, longest, &offsets[at.base], &at.pos[0])
	if column.upcoming == nil {
		return n, &data[0]
	}
	return n, unsafe.SliceData(column.upcoming)
}

func vectorSomeStrings(h []uint32, offsets []int32, data []byte) (rest uint64) {
	var starts [fewStrings]int
	var lengths [fewStrings]int32
	rest = lowBits(len(h))
	if n, lastStart := len(h)&^(vectorLanes-1), min(len(data), math.MaxInt32)-shortString; lastStart >= 0 {
		locateAVX2(&starts[0], &lengths[0], n, &allLive[0], &rest, lastStart, shortString, &offsets[0])
		murmurBytesAVX(&h[0], n, &data[0], &starts[0], &lengths[0], &data[0])
	}
	return rest
}

// vectorSpans hashes together the strings that fit the same power of two, so that
// an outlier holds up no other lane. Classes too small to fill a vector go to scalar code.
func vectorSpans(s *leafScratch, h []uint32, spans []span) {
	if len(spans) < vectorLanes {
		murmurSpans(s, h, spans)
		return
	}
	const scalar = 0 // the class of strings that lanes cannot take
	var classes uint64
	for i := range spans {
		b := spans[i].bytes
		class := bits.Len(uint(len(b)) | 31)
		if class > 30 || cap(b) < 1<<class {
			class = scalar
		}
		s.buckets.add(class, i)
		classes |= 1 << (class & 63)
	}
	for ; classes != 0; classes &= classes - 1 {
		class := bits.TrailingZeros64(classes)
		members := s.buckets.take(class, s.members[:0])
		slices.Reverse(members)
		if class == scalar || len(members) < vectorLanes/2 {
			murmurMembers(h, spans, members)
			continue
		}
		for i, m := range members {
			// Heap memory does not move, and spans keeps it alive.
			s.starts[i] = int(uintptr(unsafe.Pointer(unsafe.SliceData(spans[m].bytes))))
			s.lengths[i], s.ints[i] = int32(len(spans[m].bytes)), h[spans[m].lane]
		}
		n := len(members)
		for ; n%vectorLanes != 0; n++ {
			s.starts[n], s.lengths[n] = s.starts[0], s.lengths[0]
		}
		murmurBytesAVX(&s.ints[0], n, nil, &s.starts[0], &s.lengths[0], unsafe.SliceData(spans[members[min(lanesAhead, len(members)-1)]].bytes))
		for i, m := range members {
			h[spans[m].lane] = s.ints[i]
		}
	}
}

func murmurMembers(h []uint32, spans []span, members []uint16) {
	for _, m := range members {
		h[spans[m].lane] = murmurBytes(h[spans[m].lane], spans[m].bytes)
	}
}
