package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	prime1 = 0x9e3779b185ebca87
	prime2 = 0xc2b2ae3d27d4eb4f
	prime3 = 0x165667b19e3779f9
	prime4 = 0x85ebca77c2b2ae63
	prime5 = 0x27d4eb2f165667c5
)

var (
	wideQuadForms   = []form{{maxGroups, 8}, {2, 8}, {1, 8}}
	narrowQuadForms = []form{{1, 4}} // AVX2 has too few registers for more
)

func xxMix8(h, v quads) quads {
	return v.times(prime2).rotated(31).times(prime1).withEach(xor, h).rotated(27).times(prime1).plus(prime4)
}

// xxMix4 reads the low half of each lane of v.
func xxMix4(h, v quads) quads {
	return v.lowTimes(prime1).withEach(xor, h).rotated(23).times(prime2).plus(prime3)
}

// xxMix1 reads the low byte.
func xxMix1(h, v quads) quads {
	return v.withConstant(and, 0xff).lowTimes(prime5).withEach(xor, h).rotated(11).times(prime1)
}

func xxFinish(h quads) quads {
	fold := func(h quads, by uint8) quads { return h.shifted(VPSRLQ, by).withEach(xor, h) }
	return fold(fold(fold(h, 33).times(prime2), 29).times(prime3), 32)
}

func xxValue(h, v quads, size int) quads {
	if h = h.plus(prime5 + uint64(size)); size == 4 {
		return xxFinish(xxMix4(h, v))
	}
	return xxFinish(xxMix8(h, v))
}

func widened(narrow Op) reg.VecVirtual {
	v := ZMM()
	VPMOVZXDQ(narrow, v)
	return v
}

// storeLiveQuads writes back the live lanes of h, and steps past them.
func storeLiveQuads(f form, h quads, hashes, live Mem) {
	for g, v := range h {
		k := K()
		KMOVB(live.Offset(g), k)
		VMOVDQU64(v, k, hashes.Offset(64*g))
	}
	advance(live, f.groups)
	advance(hashes, 8*f.total())
}

func xxDenseKernel(name string, size int) {
	TEXT(name, NOSPLIT, fmt.Sprintf("func(h *uint64, n int, live *uint64, values *uint%d)", 8*size))
	Doc(name + " folds values[i] into h[i] for the live ones of n lanes, a multiple of 8.")
	Pragma("noescape")
	hashes, live, values := pointer("h"), pointer("live"), pointer("values")
	forStripes(wideQuadForms, func(f form) {
		var v quads
		if size == 4 {
			v = f.eachGroup(func(g int) reg.VecVirtual { return widened(values.Offset(32 * g)) })
		} else {
			v = f.loadQuads(values)
		}
		storeLiveQuads(f, xxValue(f.loadQuads(hashes), v, size), hashes, live)
		advance(values, f.total()*size)
	})
}

func xxNarrowDenseKernel() {
	TEXT("xxLongsAVX2", NOSPLIT, "func(h *uint64, n int, values *uint64)")
	Doc("xxLongsAVX2 folds values[i] into h[i] for n lanes, a multiple of 4.")
	Pragma("noescape")
	hashes, values := pointer("h"), pointer("values")
	forStripes(append([]form{{3, 4}}, narrowQuadForms...), func(f form) {
		stripe(xxValue(f.loadQuads(hashes), f.loadQuads(values), 8)).store(hashes)
		advance(hashes, 8*f.total())
		advance(values, 8*f.total())
	})
}

func xxRunKernel(name string, size int) {
	TEXT(name, NOSPLIT, fmt.Sprintf("func(h *uint64, n int, live *uint64, values *uint%d, positions *int, count int)", 8*size))
	Doc(name + " folds the count values from values[positions[i]] on into h[i], for the live ones of n lanes, a multiple of 8.")
	Pragma("noescape")
	hashes, live, positions := pointer("h"), pointer("live"), pointer("positions")
	forStripes(wideQuadForms, func(f form) {
		h, values, left := f.loadQuads(hashes), indexed{pointer("values"), positions, uint8(size)}, argument("count")
		Label(f.label("value"))
		v := f.eachGroup(func(g int) reg.VecVirtual {
			if size == 4 {
				return widened(values.from(8 * g).word(lanes))
			}
			return values.from(8 * g).quad()
		})
		for g, folded := range xxValue(h, v, size) {
			move(folded, h[g])
		}
		advance(values.base, size)
		DECQ(left)
		JG(f.to("value"))
		storeLiveQuads(f, h, hashes, live)
		advance(positions, 8*f.total())
	})
}

func xxBytesKernel(name string, forms []form) {
	TEXT(name, NOSPLIT, "func(h *uint64, n int, data *byte, starts *int, lengths *int32, upcoming *byte)")
	Doc(name+" folds the lengths[i] bytes at data+starts[i], at most 31, into h[i], for n lanes, a multiple of 8.",
		"It may read 32 bytes from every start, a skipped lane's too. It prefetches 16 bytes a lane from upcoming on.")
	Pragma("noescape")
	hashes, starts, lengths, upcoming := pointer("h"), pointer("starts"), pointer("lengths"), pointer("upcoming")
	forStripes(forms, func(f form) {
		data := indexed{pointer("data"), starts, 1}
		length := f.eachGroup(func(g int) reg.VecVirtual {
			v := f.quadVector()
			VPMOVSXDQ(lengths.Offset(4*g*f.lanes), v)
			return v
		})
		h := f.loadQuads(hashes).plus(prime5).withEach(VPADDQ, length)
		Comment("tail ends as the word after a lane's last whole one.")
		tail, second := data.twoQuads(f)
		wholeWord := func(i int64, next func() quads) {
			length.above(8*i + 7).unlessAny(f.to("tail"))
			h.set(length.above(8*i+7), xxMix8(h, tail))
			tail.set(length.above(8*i+7), next())
		}
		wholeWord(0, func() quads { return second })
		wholeWord(1, func() (third quads) {
			advance(data.base, 16)
			third, second = data.twoQuads(f)
			return third
		})
		wholeWord(2, func() quads { return second })

		Label(f.label("tail"))
		half := length.withConstant(and, 4).above(0)
		h.set(half, xxMix4(h, tail))
		tail.set(half, tail.shifted(VPSRLQ, 32))
		left := length.withConstant(and, 3)
		left.above(0).unlessAny(f.to("finish"))
		for i := range 3 {
			h.set(left.above(int64(i)), xxMix1(h, tail.shifted(VPSRLQ, uint8(8*i))))
		}

		Label(f.label("finish"))
		old := f.loadQuads(hashes)
		old.set(length.above(-1), xxFinish(h))
		stripe(old).store(hashes)
		prefetchNext(upcoming, 16*f.total())
		advance(hashes, 8*f.total())
		advance(lengths, 4*f.total())
		advance(starts, 8*f.total())
	})
}

func xxh64Kernels() {
	xxDenseKernel("xxIntsAVX512", 4)
	xxDenseKernel("xxLongsAVX512", 8)
	xxNarrowDenseKernel()
	xxRunKernel("xxIntRunsAVX512", 4)
	xxRunKernel("xxLongRunsAVX512", 8)
	xxBytesKernel("xxBytesAVX512", wideQuadForms)
	xxBytesKernel("xxBytesAVX2", narrowQuadForms)
}
