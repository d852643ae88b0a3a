package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// skipped, -4, is the length of a lane to leave alone: it has no words and no tail.
const skipped = 0xfffffffc

func locateKernel(name string, atPositions bool) {
	signature, which := "offsets *int32", "i"
	if atPositions {
		signature, which = signature+", positions *int", "positions[i]"
	}
	TEXT(name, NOSPLIT, "func(starts *int, lengths *int32, n int, live, rest *uint64, lastStart, longest int, "+signature+")")
	Doc(name+" finds string "+which+" for each of n lanes, a multiple of 8. It marks as skipped the dead lanes,",
		"and those whose string is longer than longest or starts outside 0 to lastStart. The latter are set in rest.")
	Pragma("noescape")
	starts, lengths, live, rest, offsets := pointer("starts"), pointer("lengths"), pointer("live"), pointer("rest"), pointer("offsets")
	cursor := offsets
	if atPositions {
		cursor = pointer("positions")
	}
	lastStart, longest, skip, zero := YMM(), YMM(), YMM(), YMM()
	VMOVQ(argument("lastStart"), lastStart.AsX())
	VPBROADCASTD(lastStart.AsX(), lastStart)
	VMOVQ(argument("longest"), longest.AsX())
	VPBROADCASTD(longest.AsX(), longest)
	VMOVDQU(splat(skipped), skip)
	VPXOR(zero, zero, zero)
	forStripes([]form{{1, lanes}}, func(form) {
		start, length := YMM(), YMM()
		if atPositions {
			start, length = indexed{offsets, cursor, 4}.twoWords(lanes)
			advance(cursor, 8*lanes)
		} else {
			VMOVDQU(cursor, start)
			VMOVDQU(cursor.Offset(4), length)
			advance(cursor, 4*lanes)
		}
		VPSUBD(start, length, length)

		Comment("Compared as unsigned, negative starts and lengths are out of range too.")
		fits, t, bits := YMM(), YMM(), GP32()
		VPMINUD(lastStart, start, t)
		VPCMPEQD(t, start, fits)
		VMOVDQA(t, start)
		VPMINUD(longest, length, t)
		VPCMPEQD(t, length, t)
		VPAND(t, fits, fits)
		VMOVMSKPS(fits, bits)
		NOTL(bits)
		ANDB(live, bits.As8())
		MOVB(bits.As8(), rest)
		VPAND(signsOf(live), fits, fits)
		VBLENDVPS(fits, length, skip, length)
		VMOVDQU(length, lengths)

		VPERMQ(U8(0xd8), start, start)
		VPUNPCKLDQ(zero, start, t)
		VPUNPCKHDQ(zero, start, start)
		stripe{t, start}.store(starts)
		advance(starts, 8*lanes)
		advance(lengths, 4*lanes)
		advance(live, 1)
		advance(rest, 1)
	})
}

func bytesKernel() {
	TEXT("murmurBytesAVX", 0, "func(h *uint32, n int, data *byte, starts *int, lengths *int32, upcoming *byte)")
	Doc("murmurBytesAVX folds the lengths[i] bytes at data+starts[i] into h[i], for n lanes, a multiple of 8.",
		"From every start, a skipped lane's too, it may read the greatest length rounded up to 16, and at least 4 bytes.",
		"It prefetches from upcoming on, about as many bytes as it hashes.")
	Pragma("noescape")
	hashes, starts, lengths := pointer("h"), pointer("starts"), pointer("lengths")
	upcoming := pointer("upcoming")
	staged := alignedLocal(5 * stagedWord)
	tails := staged.Offset(4 * stagedWord)
	forStripes(everyForm, func(f form) {
		data := indexed{pointer("data"), starts, 1}
		h, left := f.load(hashes), f.load(lengths)
		longest := reduce(left, VPMAXSD)
		shortest := reduce(left, VPMINUD) // unsigned, which passes over skipped lanes
		CMPL(longest, U8(4))
		JGE(f.to("load"))
		TESTL(longest, longest)
		JS(f.to("next"))
		for g := range f.groups {
			store(data.from(g*f.lanes).word(f.lanes), f.group(tails, g))
		}
		prefetchNext(upcoming, 4*f.total())
		JMP(f.to("tail"))

		Label(f.label("load"))
		data.stageFourWords(f, staged)
		advance(data.base, 16)
		cursor := GP64()
		XORL(cursor.As32(), cursor.As32())
		Label(f.label("word"))
		SUBL(U8(4), shortest)
		JL(f.to("masked"))
		left.apply(VPSUBD, 4)
		for g, mixed := range mix(h, f.load(staged.Idx(cursor, 1))) {
			move(mixed, h[g])
		}
		JMP(f.to("mixed"))
		Label(f.label("masked"))
		foldWord(f, h, left, f.load(staged.Idx(cursor, 1)), tails)
		Label(f.label("mixed"))
		prefetchNext(upcoming, 4*f.total())
		SUBL(U8(4), longest)
		JLE(f.to("tail"))
		ADDQ(U32(stagedWord), cursor)
		CMPQ(cursor, U32(4*stagedWord))
		JL(f.to("word"))
		JMP(f.to("load"))

		Label(f.label("tail"))
		foldTails(f, h, left, tails)

		Label(f.label("finish"))
		length := f.load(lengths)
		for g := range h {
			xor(length[g], h[g], h[g])
		}
		avalanche(h)
		for g := range h {
			choose(length[g], f.group(hashes, g), h[g], h[g])
		}
		h.store(hashes)
		Label(f.label("next"))
		advance(hashes, 4*f.total())
		advance(lengths, 4*f.total())
		advance(starts, f.total()*8)
	})
}

// narrow combines the lanes of s into eight.
func narrow(s stripe, instruction func(...Op)) reg.VecVirtual {
	v := like(s[0])
	move(s[0], v)
	for _, other := range s[1:] {
		instruction(other, v, v)
	}
	if !isWide(v) {
		return v
	}
	half := YMM()
	VEXTRACTI64X4(U8(1), v, half)
	instruction(v.AsY(), half, half)
	return half
}

// reduce combines all the lanes of s.
func reduce(s stripe, instruction func(...Op)) reg.GPVirtual {
	v, t, result := narrow(s, instruction), XMM(), GP32()
	VEXTRACTI128(U8(1), v, t)
	instruction(t, v.AsX(), v.AsX())
	for _, order := range []U8{0x4e, 0xb1} {
		VPSHUFD(order, v.AsX(), t)
		instruction(t, v.AsX(), v.AsX())
	}
	VMOVD(v.AsX(), result)
	return result
}

// foldWord mixes k into the lanes that have 4 bytes left. The last word that a
// lane sees before its count goes negative holds its tail.
func foldWord(f form, h, left, k stripe, tails Mem) {
	for g := range k {
		t := f.vector()
		choose(left[g], f.group(tails, g), k[g], t)
		store(t, f.group(tails, g))
	}
	left.apply(VPSUBD, 4)
	for g, mixed := range mix(h, k) {
		choose(left[g], h[g], mixed, h[g])
	}
}

// foldTails mixes each of the last 1 to 3 bytes as a sign-extended word, as Spark does.
func foldTails(f form, h, left stripe, tails Mem) {
	left.apply(and, 3)
	all := narrow(left, or)
	VPTEST(all, all)
	JZ(f.to("finish"))
	for i := range 3 {
		k := f.load(tails)
		for _, v := range k {
			VPSLLD(U8(24-8*i), v, v)
			VPSRAD(U8(24), v, v)
		}
		left.apply(VPSUBD, 1)
		for g, mixed := range mix(h, k) {
			choose(left[g], h[g], mixed, h[g])
		}
	}
}
