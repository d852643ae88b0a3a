package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes     = 8  // 32-bit lanes in an AVX2 vector
	wideLanes = 16 // in an AVX-512 one
	maxGroups = 4  // vectors worked on together, which hides the latency of a round
)

// A form is the size of a stripe: so many vectors, of so many lanes each.
type form struct{ groups, lanes int }

var (
	narrowForms = []form{{maxGroups, lanes}, {2, lanes}, {1, lanes}}
	everyForm   = append([]form{{maxGroups, wideLanes}, {2, wideLanes}}, narrowForms...)
)

func (f form) total() int { return f.groups * f.lanes }

// label names a place in the code for stripes of this form.
func (f form) label(name string) string { return fmt.Sprintf("%s%dx%d", name, f.groups, f.lanes) }

func (f form) to(name string) LabelRef { return LabelRef(f.label(name)) }

func (f form) vector() reg.VecVirtual {
	if f.lanes == wideLanes {
		return ZMM()
	}
	return YMM()
}

// forStripes emits body for each form, widest first, to cover n lanes.
func forStripes(forms []form, body func(form)) {
	n := argument("n")
	for _, f := range forms {
		if f.lanes == wideLanes {
			CMPB(NewDataAddr(Symbol{Name: "·useAVX512"}, 0), U8(0))
			JE(f.to("after"))
		}
		Label(f.label("lanes"))
		CMPQ(n, U8(f.total()))
		JL(f.to("after"))
		body(f)
		SUBQ(U8(f.total()), n)
		JMP(f.to("lanes"))
		Label(f.label("after"))
	}
	VZEROUPPER()
	RET()
}

func isWide(v reg.VecVirtual) bool { return v.Size() == 4*wideLanes }

func like(v reg.VecVirtual) reg.VecVirtual { return form{1, int(v.Size()) / 4}.vector() }

// spell picks, of an instruction's two spellings, the one for v's width.
func spell(v reg.VecVirtual, narrow func(a, b, to Op), wide func(...Op)) func(a, b, to Op) {
	if isWide(v) {
		return func(a, b, to Op) { wide(a, b, to) }
	}
	return narrow
}

func and(ops ...Op) { spell(ops[2].(reg.VecVirtual), VPAND, VPANDD)(ops[0], ops[1], ops[2]) }
func or(ops ...Op)  { spell(ops[2].(reg.VecVirtual), VPOR, VPORD)(ops[0], ops[1], ops[2]) }
func xor(ops ...Op) { spell(ops[2].(reg.VecVirtual), VPXOR, VPXORD)(ops[0], ops[1], ops[2]) }

func move(from Op, to reg.VecVirtual) {
	if isWide(to) {
		VMOVDQU32(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

func store(v reg.VecVirtual, to Mem) {
	if isWide(v) {
		VMOVDQU32(v, to)
	} else {
		VMOVDQU(v, to)
	}
}

// choose sets each lane of to from negative where that lane of signs is below 0, and otherwise from v.
func choose(signs reg.VecVirtual, negative Op, v, to reg.VecVirtual) {
	if !isWide(v) {
		VBLENDVPS(signs, negative, v, to)
		return
	}
	if to != negative && to != v {
		move(v, to) // avo takes a masked instruction to read its destination
	}
	k := K()
	VPMOVD2M(signs, k)
	VPBLENDMD(negative, v, k, to)
}

// A stripe is one vector for each group of lanes.
type stripe []reg.VecVirtual

func (f form) newStripe() stripe {
	s := make(stripe, f.groups)
	for g := range s {
		s[g] = f.vector()
	}
	return s
}

// group addresses the 32-bit values of group g among those of a stripe.
func (f form) group(values Mem, g int) Mem { return values.Offset(4 * g * f.lanes) }

func (f form) load(from Mem) stripe {
	s := f.newStripe()
	for g, v := range s {
		move(f.group(from, g), v)
	}
	return s
}

func (s stripe) store(to Mem) {
	for g, v := range s {
		store(v, to.Offset(g*int(v.Size())))
	}
}

// apply combines every lane with a constant.
func (s stripe) apply(instruction func(...Op), constant uint32) {
	c := like(s[0])
	if isWide(c) {
		VPBROADCASTD(splat(constant), c)
	} else {
		VMOVDQU(splat(constant), c)
	}
	for _, v := range s {
		instruction(c, v, v)
	}
}

func (s stripe) rotateLeft(by uint8) {
	for _, v := range s {
		if isWide(v) {
			VPROLD(U8(by), v, v)
			continue
		}
		t := YMM()
		VPSLLD(U8(by), v, t)
		VPSRLD(U8(32-by), v, v)
		VPOR(t, v, v)
	}
}

func (s stripe) xorShifted(by uint8) {
	for _, v := range s {
		t := like(v)
		VPSRLD(U8(by), v, t)
		xor(t, v, v)
	}
}

// mix turns the words k into the result of one Murmur3 round on h, which it leaves alone.
func mix(h, k stripe) stripe {
	k.apply(VPMULLD, 0xcc9e2d51)
	k.rotateLeft(15)
	k.apply(VPMULLD, 0x1b873593)
	for g := range k {
		xor(h[g], k[g], k[g])
	}
	k.rotateLeft(13)
	for _, v := range k { // times 5, which as a multiplication takes 10 cycles on Intel
		t := like(v)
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
