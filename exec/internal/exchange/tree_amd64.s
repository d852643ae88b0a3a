//go:build !purego

#include "textflag.h"

// k = 2k + (words[i] < nodes[k])
#define STEP(i, k) MOVQ (8*i)(SI), AX; CMPQ AX, (BX)(k*8); ADCQ k, k

// ids[i] = min(2*size - 1 - k, limit). As size <= k < 2*size, the subtraction is an exclusive or.
#define LEAF(i, k) XORQ AX, k; CMPQ k, limit+40(FP); CMOVQGT limit+40(FP), k; MOVL k, (4*i)(DI)

// func searchEights(ids *int32, words *uint64, n int, nodes *uint64, size, limit int)
TEXT ·searchEights(SB), NOSPLIT, $0-48
	MOVQ ids+0(FP), DI
	MOVQ words+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ nodes+24(FP), BX

rows:
	MOVL $1, DX
	MOVL $1, R8
	MOVL $1, R9
	MOVL $1, R10
	MOVL $1, R11
	MOVL $1, R12
	MOVL $1, R13
	MOVL $1, R14

level:
	STEP(0, DX)
	STEP(1, R8)
	STEP(2, R9)
	STEP(3, R10)
	STEP(4, R11)
	STEP(5, R12)
	STEP(6, R13)
	STEP(7, R14)
	CMPQ DX, size+32(FP)
	JB   level

	MOVQ size+32(FP), AX
	LEAQ -1(AX)(AX*1), AX
	LEAF(0, DX)
	LEAF(1, R8)
	LEAF(2, R9)
	LEAF(3, R10)
	LEAF(4, R11)
	LEAF(5, R12)
	LEAF(6, R13)
	LEAF(7, R14)
	ADDQ $64, SI
	ADDQ $32, DI
	SUBQ $8, CX
	JNZ  rows
	RET
