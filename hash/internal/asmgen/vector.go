package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes      = 8  // 32-bit lanes in a vector
	vectorSize = 32 // bytes
	maxGroups  = 4  // vectors worked on together, which hides the latency of a round
)

// A stripe is one vector for each group of eight lanes.
type stripe []reg.VecVirtual

func newStripe(groups int) stripe {
	s := make(stripe, groups)
	for g := range s {
		s[g] = YMM()
	}
	return s
}

func loadStripe(from Mem, groups int) stripe {
	s := newStripe(groups)
	for g, v := range s {
		VMOVDQU(from.Offset(g*vectorSize), v)
	}
	return s
}

func (s stripe) store(to Mem) {
	for g, v := range s {
		VMOVDQU(v, to.Offset(g*vectorSize))
	}
}

// apply combines every lane with a constant.
func (s stripe) apply(instruction func(...Op), constant uint32) {
	c := YMM()
	VMOVDQU(splat(constant), c)
	for _, v := range s {
		instruction(c, v, v)
	}
}

// avo gives these two a fixed number of operands, unlike the other instructions.
func and(ops ...Op) { VPAND(ops[0], ops[1], ops[2]) }
func xor(ops ...Op) { VPXOR(ops[0], ops[1], ops[2]) }

func (s stripe) rotateLeft(by uint8) {
	for _, v := range s {
		t := YMM()
		VPSLLD(U8(by), v, t)
		VPSRLD(U8(32-by), v, v)
		VPOR(t, v, v)
	}
}

func (s stripe) xorShifted(by uint8) {
	for _, v := range s {
		t := YMM()
		VPSRLD(U8(by), v, t)
		VPXOR(t, v, v)
	}
}

// mix turns the words k into the result of one Murmur3 round on h, which it leaves alone.
func mix(h, k stripe) stripe {
	k.apply(VPMULLD, 0xcc9e2d51)
	k.rotateLeft(15)
	k.apply(VPMULLD, 0x1b873593)
	for g := range k {
		VPXOR(h[g], k[g], k[g])
	}
	k.rotateLeft(13)
	for _, v := range k { // times 5, which as a multiplication takes 10 cycles on Intel
		t := YMM()
		VPSLLD(U8(2), v, t)
		VPADDD(t, v, v)
	}
	k.apply(VPADDD, 0xe6546b64)
	return k
}

// avalanche is Murmur3's last step, after the length has gone in.
func avalanche(h stripe) {
	h.xorShifted(16)
	h.apply(VPMULLD, 0x85ebca6b)
	h.xorShifted(13)
	h.apply(VPMULLD, 0xc2b2ae35)
	h.xorShifted(16)
}

var constants = map[string]Mem{}

func constant(name string, values [lanes]uint32) Mem {
	if _, ok := constants[name]; !ok {
		constants[name] = GLOBL(name, attr.RODATA|attr.NOPTR)
		for i, v := range values {
			DATA(4*i, U32(v))
		}
	}
	return constants[name]
}

func splat(v uint32) Mem {
	return constant(fmt.Sprintf("all_%x", v), [lanes]uint32{v, v, v, v, v, v, v, v})
}

// signsOf spreads the eight bits at from over the sign bits of a vector.
func signsOf(from Mem) reg.VecVirtual {
	v := YMM()
	VPBROADCASTB(from, v)
	VPSLLVD(constant("bit_to_sign", [lanes]uint32{7, 6, 5, 4, 3, 2, 1, 0}), v, v)
	return v
}

func argument(name string) reg.Register { return Load(Param(name), GP64()) }

func pointer(name string) Mem { return Mem{Base: argument(name)} }

func advance(m Mem, bytes int) { ADDQ(U32(bytes), m.Base) }

// label names a place in the code for the given stripe width.
func label(name string, groups int) string { return fmt.Sprintf("%s%d", name, groups*lanes) }

// forStripes emits body for each stripe width, widest first, to cover n lanes.
func forStripes(widths []int, body func(groups int)) {
	n := argument("n")
	for _, groups := range widths {
		Label(label("lanes", groups))
		CMPQ(n, U8(groups*lanes))
		JL(LabelRef(label("after", groups)))
		body(groups)
		SUBQ(U8(groups*lanes), n)
		JMP(LabelRef(label("lanes", groups)))
		Label(label("after", groups))
	}
	VZEROUPPER()
	RET()
}

var everyWidth = []int{maxGroups, 2, 1}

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

// word loads 4 bytes for each lane of group g. Broadcasts and blends beat VPGATHERDD.
func (x indexed) word(g int) reg.VecVirtual {
	v := YMM()
	VPBROADCASTD(x.at(g*lanes), v)
	for i := 1; i < lanes; i++ {
		t := YMM()
		VPBROADCASTD(x.at(g*lanes+i), t)
		VPBLENDD(U8(1<<i), t, v, v)
	}
	return v
}

// twoWords loads 8 bytes for each lane of group g.
func (x indexed) twoWords(g int) (first, second reg.VecVirtual) {
	halves := newStripe(2)
	for half, v := range halves {
		VPBROADCASTQ(x.at(g*lanes+2*half), v)
		for i, lane := range []int{1, 4, 5} {
			t := YMM()
			VPBROADCASTQ(x.at(g*lanes+2*half+lane), t)
			VPBLENDD(U8(0b1100<<(2*i)), t, v, v)
		}
	}
	return unzip(halves[0], halves[1])
}

// unzip separates the pairs of words of lanes 0, 1, 4, 5 (in a) and 2, 3, 6, 7 (in b).
func unzip(a, b reg.VecVirtual) (first, second reg.VecVirtual) {
	first, second = YMM(), YMM()
	VSHUFPS(U8(0x88), b, a, first)
	VSHUFPS(U8(0xdd), b, a, second)
	return first, second
}

// stagedWord is the distance between one word of a lane and its next, once staged.
const stagedWord = maxGroups * vectorSize

// stageFourWords loads 16 bytes for each lane and stores them transposed, a stripe for each word.
func (x indexed) stageFourWords(groups int, to Mem) {
	for g := range groups {
		low, high := newStripe(2), newStripe(2)
		for pair := range 2 {
			rows := newStripe(2)
			for i, v := range rows {
				VBROADCASTI128(x.at(g*lanes+2*pair+i), v)
				VINSERTI128(U8(1), x.at(g*lanes+2*pair+i+4), v, v)
			}
			VPUNPCKLDQ(rows[1], rows[0], low[pair])
			VPUNPCKHDQ(rows[1], rows[0], high[pair])
		}
		for half, s := range []stripe{low, high} {
			for i, unpack := range []func(...Op){VPUNPCKLQDQ, VPUNPCKHQDQ} {
				t := YMM()
				unpack(s[1], s[0], t)
				VMOVDQU(t, to.Offset((2*half+i)*stagedWord+g*vectorSize))
			}
		}
	}
}

// alignedLocal reserves stack space that no vector access splits across cache lines.
func alignedLocal(size int) Mem {
	p := GP64()
	LEAQ(AllocLocal(size+vectorSize).Offset(vectorSize-1), p)
	ANDQ(I8(-vectorSize), p)
	return Mem{Base: p}
}
