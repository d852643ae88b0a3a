package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// foldValue hashes one value of 4 or 8 bytes, whose words come from word, into h.
func foldValue(h stripe, size int, word func(i int) stripe) stripe {
	for i := range size / 4 {
		h = mix(h, word(i))
	}
	h.apply(xor, uint32(size))
	avalanche(h)
	return h
}

// storeLive writes back the live lanes of h, and steps past them. A nil mask means all.
func storeLive(f form, h stripe, hashes, live Mem) {
	TESTQ(live.Base, live.Base)
	JZ(f.to("store"))
	for g, old := range f.load(hashes) {
		if bits := live.Offset(g * f.lanes / 8); isWide(old) {
			k := K()
			KMOVW(bits, k)
			VPBLENDMD(h[g], old, k, h[g])
		} else {
			choose(signsOf(bits), h[g], old, h[g])
		}
	}
	advance(live, f.total()/8)
	Label(f.label("store"))
	h.store(hashes)
	advance(hashes, 4*f.total())
}

// denseKernel keeps to AVX2. Flat integers are already cheap, and on some
// processors AVX-512 lowers the clock for the work around them.
func denseKernel(name string, size int) {
	TEXT(name, NOSPLIT, fmt.Sprintf("func(h *uint32, n int, live *uint64, values *uint%d)", 8*size))
	Doc(name + " folds values[i] into h[i] for the live ones of n lanes, a multiple of 8.")
	Pragma("noescape")
	hashes, live, values := pointer("h"), pointer("live"), pointer("values")
	forStripes(narrowForms, func(f form) {
		words := []stripe{f.newStripe(), f.newStripe()}
		for g := range f.groups {
			from := values.Offset(g * lanes * size)
			if size == 4 {
				VMOVDQU(from, words[0][g])
				continue
			}
			halves := form{2, lanes}.newStripe()
			for i, v := range halves {
				VBROADCASTI128(from.Offset(16*i), v)
				VINSERTI128(U8(1), from.Offset(16*i+32), v, v)
			}
			words[0][g], words[1][g] = unzip(halves[0], halves[1])
		}
		storeLive(f, foldValue(f.load(hashes), size, func(i int) stripe { return words[i] }), hashes, live)
		advance(values, f.total()*size)
	})
}

func runKernel(name string, size int) {
	TEXT(name, 0, fmt.Sprintf("func(h *uint32, n int, live *uint64, values *uint%d, positions *int, count int, upcoming *uint%[1]d)", 8*size))
	Doc(name+" folds the count values from values[positions[i]] on into h[i], for the live ones of n lanes, a multiple of 8.",
		"Along runs of 16 bytes or more, it prefetches as much from upcoming on.")
	Pragma("noescape")
	upcoming := pointer("upcoming")
	hashes, live, positions := pointer("h"), pointer("live"), pointer("positions")
	staged := alignedLocal(4 * stagedWord)
	perLoad, stagedValue := 16/size, size/4*stagedWord
	forStripes(everyForm, func(f form) {
		h := f.load(hashes)
		fold := func(word func(i int) stripe) {
			for g, v := range foldValue(h, size, word) {
				move(v, h[g])
			}
		}
		values := indexed{pointer("values"), positions, uint8(size)}
		left, cursor := argument("count"), GP64()
		CMPQ(left, U8(perLoad))
		JL(f.to("single"))

		Label(f.label("load"))
		XORL(cursor.As32(), cursor.As32())
		SUBQ(U8(perLoad), left)
		JGE(f.to("stage"))
		Comment("The last load overlaps the one before, so that it ends where the run does.")
		LEAQ(values.base.Idx(left, uint8(size)), values.base.Base)
		IMUL3Q(U32(stagedValue), left, cursor)
		NEGQ(cursor)
		Label(f.label("stage"))
		values.stageFourWords(f, staged)
		advance(values.base, 16)
		Label(f.label("value"))
		fold(func(i int) stripe { return f.load(staged.Idx(cursor, 1).Offset(i * stagedWord)) })
		prefetchNext(upcoming, f.total()*size)
		ADDQ(U32(stagedValue), cursor)
		CMPQ(cursor, U32(4*stagedWord))
		JL(f.to("value"))
		TESTQ(left, left)
		JG(f.to("load"))
		JMP(f.to("done"))

		Label(f.label("single"))
		words := []stripe{f.newStripe(), f.newStripe()}
		for g := range f.groups {
			if size == 4 {
				words[0][g] = values.from(g * f.lanes).word(f.lanes)
			} else {
				words[0][g], words[1][g] = values.from(g * f.lanes).twoWords(f.lanes)
			}
		}
		fold(func(i int) stripe { return words[i] })
		advance(values.base, size)
		DECQ(left)
		JG(f.to("single"))

		Label(f.label("done"))
		storeLive(f, h, hashes, live)
		advance(positions, f.total()*8)
	})
}

func prefetchNext(upcoming Mem, bytes int) {
	for line := 0; line < bytes; line += 64 {
		PREFETCHT0(upcoming.Offset(line))
	}
	advance(upcoming, bytes)
}
