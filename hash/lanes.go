package hash

import (
	"iter"
	"math/bits"
)

// maxLanes is the most rows that are hashed together.
const maxLanes = 512

// A selection says which element of an array each lane hashes: base + pos[lane].
// Lanes that are not live keep their hash. Every lane's element exists, live or
// not, so that a kernel can load first and mask afterwards.
type selection struct {
	base int
	pos  *positions
	live *mask
	// sweep, if not 0, names a series of passes in which base rises and live lanes keep their pos.
	sweep uint64
}

type positions [maxLanes]int

// A mask has a bit for each lane. Bits past the last lane mean nothing.
type mask [maxLanes / 64]uint64

// Selections share these two, and are recognized by them as dense or wholly live.
var (
	consecutive = new(positions).spaced(maxLanes, 1)
	allLive     = new(mask).first(maxLanes)
)

func dense(base int) selection { return selection{base: base, pos: consecutive, live: allLive} }

func (s selection) only(live *mask) selection {
	s.live = live
	return s
}

func (s selection) isDense() bool { return s.pos == consecutive }

func (p *positions) spaced(n, stride int) *positions {
	for i := range p[:n] {
		p[i] = i * stride
	}
	return p
}

// first sets the first n lanes and clears the others.
func (m *mask) first(n int) *mask {
	for i := range m {
		m[i] = lowBits(max(n-64*i, 0))
	}
	return m
}

func lowBits(n int) uint64 { return 1<<uint(n) - 1 }

// lanes yields the lanes that are set among the first n.
func (m *mask) lanes(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n; i += 64 {
			for word := m[i>>6] & lowBits(n-i); word != 0; word &= word - 1 {
				if !yield(i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

func (m *mask) set(lane int) { m[lane>>6] |= 1 << (lane & 63) }

func (m *mask) has(lane int) bool { return m[lane>>6]>>(lane&63)&1 != 0 }

func (m *mask) count(n int) (set int) {
	for i := 0; i < n; i += 64 {
		set += bits.OnesCount64(m[i>>6] & lowBits(n-i))
	}
	return set
}
