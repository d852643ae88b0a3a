package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// quads is a stripe of 64-bit lanes: eight to a vector with AVX-512, and four with AVX2.
type quads []reg.VecVirtual

// quadVector returns a vector for one group of a form whose lanes have 64 bits.
func (f form) quadVector() reg.VecVirtual { return form{1, 2 * f.lanes}.vector() }

func (f form) eachGroup(make func(g int) reg.VecVirtual) (q quads) {
	for g := range f.groups {
		q = append(q, make(g))
	}
	return q
}

func (f form) loadQuads(from Mem) quads {
	return f.eachGroup(func(g int) reg.VecVirtual {
		v := f.quadVector()
		move(from.Offset(8*g*f.lanes), v)
		return v
	})
}

// splatQuad is a whole AVX-512 vector, so that any instruction can take it from memory.
func splatQuad(v uint64) Mem {
	name := fmt.Sprintf("all_%016x", v)
	if _, ok := constants[name]; !ok {
		constants[name] = GLOBL(name, attr.RODATA|attr.NOPTR)
		for i := range 8 {
			DATA(8*i, U64(v))
		}
	}
	return constants[name]
}

// with returns the result of an instruction of each vector and one operand, and leaves q alone.
func (q quads) with(instruction func(...Op), operand func(g int) Op) (out quads) {
	for g, v := range q {
		out = append(out, like(v))
		instruction(operand(g), v, out[g])
	}
	return out
}

func (q quads) withConstant(instruction func(...Op), c uint64) quads {
	return q.with(instruction, func(int) Op { return splatQuad(c) })
}

func (q quads) withEach(instruction func(...Op), other quads) quads {
	return q.with(instruction, func(g int) Op { return other[g] })
}

func (q quads) shifted(instruction func(...Op), by uint8) quads {
	return q.with(instruction, func(int) Op { return U8(by) })
}

func (q quads) plus(c uint64) quads { return q.withConstant(VPADDQ, c) }

// times makes AVX2's product of three 32-bit ones.
func (q quads) times(c uint64) quads {
	if isWide(q[0]) {
		return q.withConstant(VPMULLQ, c)
	}
	cross := q.shifted(VPSRLQ, 32).withConstant(VPMULUDQ, c).withEach(VPADDQ, q.withConstant(VPMULUDQ, c>>32))
	return cross.shifted(VPSLLQ, 32).withEach(VPADDQ, q.withConstant(VPMULUDQ, c))
}

// lowTimes multiplies only the low 32 bits of each lane.
func (q quads) lowTimes(c uint64) quads {
	return q.withConstant(VPMULUDQ, c>>32).shifted(VPSLLQ, 32).withEach(VPADDQ, q.withConstant(VPMULUDQ, c))
}

func (q quads) rotated(by uint8) quads {
	if isWide(q[0]) {
		return q.shifted(VPROLQ, by)
	}
	return q.shifted(VPSLLQ, by).withEach(or, q.shifted(VPSRLQ, 64-by))
}

// A condition is true of some lanes: a mask register for each group with AVX-512, and a vector with AVX2.
type condition []reg.Register

// above compares as signed.
func (q quads) above(c int64) (out condition) {
	for _, v := range q {
		var result reg.Register = YMM()
		if isWide(v) {
			result = K()
		}
		VPCMPGTQ(splatQuad(uint64(c)), v, result)
		out = append(out, result)
	}
	return out
}

// unlessAny jumps if the condition holds in no lane.
func (c condition) unlessAny(to LabelRef) {
	all := c[0]
	for _, other := range c[1:] {
		if both := K(); all.Kind() == reg.KindOpmask {
			KORB(all, other, both)
			all = both
		} else {
			either := YMM()
			VPOR(all, other, either)
			all = either
		}
	}
	if all.Kind() == reg.KindOpmask {
		KORTESTB(all, all)
	} else {
		VPTEST(all, all)
	}
	JZ(to)
}

// set changes the lanes of q in which the condition holds.
func (q quads) set(c condition, to quads) {
	for g, v := range q {
		if isWide(v) {
			VPBLENDMQ(to[g], v, c[g], v)
		} else {
			VBLENDVPD(c[g], to[g], v, v)
		}
	}
}

// quad loads 8 bytes for each of 8 lanes.
func (x indexed) quad() reg.VecVirtual {
	halves := form{2, lanes}.newStripe()
	for half, v := range halves {
		VPBROADCASTQ(x.at(4*half), v)
		for i := 1; i < 4; i++ {
			t := YMM()
			VPBROADCASTQ(x.at(4*half+i), t)
			VPBLENDD(U8(0b11<<(2*i)), t, v, v)
		}
	}
	return join(halves[0], halves[1])
}

// twoQuads loads 16 bytes for each lane.
func (x indexed) twoQuads(f form) (first, second quads) {
	for g := range f.groups {
		rows := [2]reg.VecVirtual{f.quadVector(), f.quadVector()}
		for parity, v := range rows {
			from := x.from(g*f.lanes + parity)
			if !isWide(v) {
				VBROADCASTI128(from.at(0), v)
				VINSERTI128(U8(1), from.at(2), v, v)
				continue
			}
			VBROADCASTI32X4(from.at(0), v)
			for i := 1; i < 4; i++ {
				VINSERTI32X4(U8(i), from.at(2*i), v, v)
			}
		}
		first, second = append(first, f.quadVector()), append(second, f.quadVector())
		VPUNPCKLQDQ(rows[1], rows[0], first[g])
		VPUNPCKHQDQ(rows[1], rows[0], second[g])
	}
	return first, second
}
