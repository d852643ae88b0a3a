//go:build !purego

#include "textflag.h"

// func decodeShort(dst, src *byte, d, s, dstEnd, srcEnd int, table *[256]element) (nextD, nextS int)
//
// DI and SI are the places in dst and src, and R8 and R9 their limits. R10 is dst, R11 the table, and AX the tag at SI.
TEXT ·decodeShort(SB), NOSPLIT, $0-72
	MOVQ dst+0(FP), R10
	MOVQ src+8(FP), SI
	MOVQ d+16(FP), DI
	MOVQ dstEnd+32(FP), R8
	MOVQ srcEnd+40(FP), R9
	MOVQ table+48(FP), R11
	ADDQ R10, DI
	ADDQ R10, R8
	ADDQ SI, R9
	ADDQ s+24(FP), SI
	MOVBLZX (SI), AX
	PCALIGN $32

loop:
	// CX is the length, DX the offset, and BX the source of a copy.
	MOVWLZX (R11)(AX*8), CX
	MOVWLZX 1(SI), DX
	ANDW    4(R11)(AX*8), DX
	ADDW    2(R11)(AX*8), DX
	MOVQ    DI, BX
	SUBQ    DX, BX
	CMPQ    BX, R10
	JLT     done
	CMPL    DX, CX
	JCS     overlaps
	LEAL    -1(CX), R12
	CMPL    R12, $16
	JCC     long

move:
	// Both tags that could come next are loaded before it is known which does.
	MOVL    AX, R12
	SHRL    $2, R12
	LEAQ    1(SI), DX
	ANDL    $3, AX
	MOVBLZX 2(SI)(R12*1), R13
	LEAQ    2(SI)(R12*1), R12
	LEAQ    1(SI)(AX*1), SI
	MOVBLZX (DX)(AX*1), AX
	CMOVLEQ R13, AX
	CMOVQEQ R12, SI
	CMOVQEQ DX, BX
	MOVOU   (BX), X0
	MOVOU   X0, (DI)
	ADDQ    CX, DI

next:
	CMPQ DI, R8
	JCC  done
	CMPQ SI, R9
	JCS  loop

done:
	SUBQ R10, DI
	SUBQ src+8(FP), SI
	MOVQ DI, nextD+56(FP)
	MOVQ SI, nextS+64(FP)
	RET

long:
	// Bytes 16 to 63 are moved here. Those that lie past the length are overwritten later.
	TESTL   CX, CX
	JEQ     done
	LEAQ    1(SI), DX
	MOVQ    BX, R12
	TESTL   $3, AX
	CMOVQEQ DX, R12
	MOVOU   16(R12), X1
	MOVOU   32(R12), X2
	MOVOU   48(R12), X3
	MOVOU   X1, 16(DI)
	MOVOU   X2, 32(DI)
	MOVOU   X3, 48(DI)
	JMP     move

overlaps:
	// A run of equal numbers repeats 4 or 8 bytes.
	CMPL DX, $8
	JEQ  eight
	CMPL DX, $4
	JNE  apart
	MOVL (BX), X0
	PSHUFL $0, X0, X0
	JMP  repeat

eight:
	MOVQ       (BX), X0
	PUNPCKLQDQ X0, X0

repeat:
	MOVOU X0, (DI)
	MOVOU X0, 16(DI)
	MOVOU X0, 32(DI)
	MOVOU X0, 48(DI)

copied:
	ADDQ    CX, DI
	ANDL    $3, AX
	LEAQ    1(SI)(AX*1), SI
	MOVBLZX (SI), AX
	JMP     next

apart:
	// Eight bytes at a time read only what has been written.
	CMPL DX, $8
	JCS  done
	XORL R12, R12

word:
	MOVQ (BX)(R12*1), R13
	MOVQ R13, (DI)(R12*1)
	ADDL $8, R12
	CMPL R12, CX
	JCS  word
	JMP  copied
