// Asmgen writes the vector kernel of package keyset. It is a module of its own so
// that importers of the library do not depend on avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func main() {
	ConstraintExpr("!purego")
	TEXT("probeAVX2", NOSPLIT, "func(kept, rows *int32, hashes *uint32, n int, blocks *[8]uint32, count int, salts *[8]uint32) int")
	Doc("probeAVX2 is probePortable for n > 0 hashes. It tests the eight words of a block at once.")
	Pragma("noescape")
	pointer := func(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }
	kept, rows, hashes, blocks := pointer("kept"), pointer("rows"), pointer("hashes"), pointer("blocks")
	n, count := Load(Param("n"), GP64()), Load(Param("count"), GP64())
	salts, ones := YMM(), YMM()
	VMOVDQU(pointer("salts"), salts)
	VPCMPEQD(salts, salts, ones)
	VPSRLD(U8(31), ones, ones)
	i, found := GP64(), GP64()
	XORQ(i, i)
	XORQ(found, found)

	Label("next")
	at, row, mask, block := GP64(), GP32(), YMM(), YMM()
	MOVL(hashes.Idx(i, 4), at.As32())
	IMULQ(count, at)
	SHRQ(U8(32), at)
	SHLQ(U8(5), at)
	VMOVDQU(blocks.Idx(at, 1), block)
	VPBROADCASTD(hashes.Idx(i, 4), mask)
	VPMULLD(salts, mask, mask)
	VPSRLD(U8(27), mask, mask)
	VPSLLVD(mask, ones, mask)
	MOVL(rows.Idx(i, 4), row)
	MOVL(row, kept.Idx(found, 4))
	Comment("The carry says that the block has every bit of the mask, so no branch depends on the answer.")
	VPTEST(mask, block)
	ADCQ(U8(0), found)
	INCQ(i)
	CMPQ(i, n)
	JL(LabelRef("next"))

	VZEROUPPER()
	Store(found, ReturnIndex(0))
	RET()
	Generate()
}
