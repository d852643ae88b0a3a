package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// indexed addresses the value of one lane: base + scale*positions[lane].
type indexed struct {
	base, positions Mem
	scale           uint8
}

func (x indexed) at(lane int) Mem {
	p := GP64()
	MOVQ(x.positions.Offset(8*lane), p)
	return x.base.Idx(p, x.scale)
}

// from returns x with its lanes counted from the given one.
func (x indexed) from(lane int) indexed {
	x.positions = x.positions.Offset(8 * lane)
	return x
}

// word loads 4 bytes for each of the first n lanes. Broadcasts and blends beat VPGATHERDD.
func (x indexed) word(n int) reg.VecVirtual {
	if n == wideLanes {
		return join(x.word(lanes), x.from(lanes).word(lanes))
	}
	v := YMM()
	VPBROADCASTD(x.at(0), v)
	for i := 1; i < lanes; i++ {
		t := YMM()
		VPBROADCASTD(x.at(i), t)
		VPBLENDD(U8(1<<i), t, v, v)
	}
	return v
}

// twoWords loads 8 bytes for each of the first n lanes.
func (x indexed) twoWords(n int) (first, second reg.VecVirtual) {
	if n == wideLanes {
		first, second = x.twoWords(lanes)
		highFirst, highSecond := x.from(lanes).twoWords(lanes)
		return join(first, highFirst), join(second, highSecond)
	}
	halves := form{2, lanes}.newStripe()
	for half, v := range halves {
		VPBROADCASTQ(x.at(2*half), v)
		for i, lane := range []int{1, 4, 5} {
			t := YMM()
			VPBROADCASTQ(x.at(2*half+lane), t)
			VPBLENDD(U8(0b1100<<(2*i)), t, v, v)
		}
	}
	return unzip(halves[0], halves[1])
}

func join(low, high reg.VecVirtual) reg.VecVirtual {
	v := ZMM()
	VPBROADCASTD(splat(0), v) // avo keeps a register busy from the start unless all of it is written
	VMOVDQA(low, v.AsY())
	VINSERTI64X4(U8(1), high, v, v)
	return v
}

// unzip separates the pairs of words of lanes 0, 1, 4, 5 (in a) and 2, 3, 6, 7 (in b).
func unzip(a, b reg.VecVirtual) (first, second reg.VecVirtual) {
	first, second = YMM(), YMM()
	VSHUFPS(U8(0x88), b, a, first)
	VSHUFPS(U8(0xdd), b, a, second)
	return first, second
}

// stagedWord is the distance between one word of a lane and its next, once staged.
const stagedWord = 4 * maxGroups * wideLanes

// everyFourth loads 16 bytes for lanes 0, 4 and so on, until v is full.
func (x indexed) everyFourth(v reg.VecVirtual) {
	if !isWide(v) {
		VBROADCASTI128(x.at(0), v)
		VINSERTI128(U8(1), x.at(4), v, v)
		return
	}
	VBROADCASTI32X4(x.at(0), v)
	for i := 1; i < 4; i++ {
		VINSERTI32X4(U8(i), x.at(4*i), v, v)
	}
}

// stageFourWords loads 16 bytes for each lane and stores them transposed, a stripe for each word.
func (x indexed) stageFourWords(f form, to Mem) {
	two := form{2, f.lanes}
	for g := range f.groups {
		low, high := two.newStripe(), two.newStripe()
		for pair := range 2 {
			rows := two.newStripe()
			for i, v := range rows {
				x.from(g*f.lanes + 2*pair + i).everyFourth(v)
			}
			VPUNPCKLDQ(rows[1], rows[0], low[pair])
			VPUNPCKHDQ(rows[1], rows[0], high[pair])
		}
		for half, s := range []stripe{low, high} {
			for i, unpack := range []func(...Op){VPUNPCKLQDQ, VPUNPCKHQDQ} {
				t := f.vector()
				unpack(s[1], s[0], t)
				store(t, f.group(to, g).Offset((2*half+i)*stagedWord))
			}
		}
	}
}

// alignedLocal reserves stack space that no vector access splits across cache lines.
func alignedLocal(size int) Mem {
	const line = 64
	p := GP64()
	LEAQ(AllocLocal(size+line).Offset(line-1), p)
	ANDQ(I8(-line), p)
	return Mem{Base: p}
}
