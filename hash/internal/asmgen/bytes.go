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
	forStripes([]int{1}, func(int) {
		start, length := YMM(), YMM()
		if atPositions {
			start, length = indexed{offsets, cursor, 4}.twoWords(0)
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
	TEXT("murmurBytesAVX2", 0, "func(h *uint32, n int, data *byte, starts *int, lengths *int32, upcoming *byte)")
	Doc("murmurBytesAVX2 folds the lengths[i] bytes at data+starts[i] into h[i], for n lanes, a multiple of 8.",
		"From every start, a skipped lane's too, it may read the greatest length rounded up to 16, and at least 4 bytes.",
		"It prefetches from upcoming on, about as many bytes as it hashes.")
	Pragma("noescape")
	hashes, starts, lengths := pointer("h"), pointer("starts"), pointer("lengths")
	upcoming := pointer("upcoming")
	staged := alignedLocal(5 * stagedWord)
	tails := staged.Offset(4 * stagedWord)
	forStripes(everyWidth, func(groups int) {
		to := func(name string) LabelRef { return LabelRef(label(name, groups)) }
		data := indexed{pointer("data"), starts, 1}
		h, left := loadStripe(hashes, groups), loadStripe(lengths, groups)
		longest := reduce(left, VPMAXSD)
		shortest := reduce(left, VPMINUD) // unsigned, which passes over skipped lanes
		CMPL(longest, U8(4))
		JGE(to("load"))
		TESTL(longest, longest)
		JS(to("next"))
		for g := range groups {
			VMOVDQU(data.word(g), tails.Offset(g*vectorSize))
		}
		prefetchNext(upcoming, groups*vectorSize)
		JMP(to("tail"))

		Label(label("load", groups))
		data.stageFourWords(groups, staged)
		advance(data.base, 16)
		cursor := GP64()
		XORL(cursor.As32(), cursor.As32())
		Label(label("word", groups))
		SUBL(U8(4), shortest)
		JL(to("masked"))
		left.apply(VPSUBD, 4)
		for g, mixed := range mix(h, loadStripe(staged.Idx(cursor, 1), groups)) {
			VMOVDQA(mixed, h[g])
		}
		JMP(to("mixed"))
		Label(label("masked", groups))
		foldWord(h, left, loadStripe(staged.Idx(cursor, 1), groups), tails)
		Label(label("mixed", groups))
		prefetchNext(upcoming, groups*vectorSize)
		SUBL(U8(4), longest)
		JLE(to("tail"))
		ADDQ(U32(stagedWord), cursor)
		CMPQ(cursor, U32(4*stagedWord))
		JL(to("word"))
		JMP(to("load"))

		Label(label("tail", groups))
		foldTails(h, left, tails, to("finish"))

		Label(label("finish", groups))
		length := loadStripe(lengths, groups)
		for g := range h {
			VPXOR(length[g], h[g], h[g])
		}
		avalanche(h)
		for g := range h {
			VBLENDVPS(length[g], hashes.Offset(g*vectorSize), h[g], h[g])
		}
		h.store(hashes)
		Label(label("next", groups))
		advance(hashes, groups*vectorSize)
		advance(lengths, groups*vectorSize)
		advance(starts, groups*lanes*8)
	})
}

// reduce combines all the lanes of s.
func reduce(s stripe, instruction func(...Op)) reg.GPVirtual {
	v, t, result := YMM(), XMM(), GP32()
	VMOVDQA(s[0], v)
	for _, other := range s[1:] {
		instruction(other, v, v)
	}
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
func foldWord(h, left, k stripe, tails Mem) {
	for g := range k {
		t := YMM()
		VBLENDVPS(left[g], tails.Offset(g*vectorSize), k[g], t)
		VMOVDQU(t, tails.Offset(g*vectorSize))
	}
	left.apply(VPSUBD, 4)
	for g, mixed := range mix(h, k) {
		VBLENDVPS(left[g], h[g], mixed, h[g])
	}
}

// foldTails mixes each of the last 1 to 3 bytes as a sign-extended word, as Spark does.
func foldTails(h, left stripe, tails Mem, done LabelRef) {
	left.apply(and, 3)
	all := YMM()
	VMOVDQA(left[0], all)
	for _, v := range left[1:] {
		VPOR(v, all, all)
	}
	VPTEST(all, all)
	JZ(done)
	for i := range 3 {
		k := loadStripe(tails, len(h))
		for _, v := range k {
			VPSLLD(U8(24-8*i), v, v)
			VPSRAD(U8(24), v, v)
		}
		left.apply(VPSUBD, 1)
		for g, mixed := range mix(h, k) {
			VBLENDVPS(left[g], h[g], mixed, h[g])
		}
	}
}
