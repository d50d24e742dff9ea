//go:build !purego

#include "textflag.h"

// A frame pointer addresses the caller's frame pointer, then the return address.
// The goroutine's stack ends at the second word of g, which cgo relies on too.

// func walkFrames(skip int, frames *uint64, room int) int
TEXT ·walkFrames(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ skip+0(FP), CX
	MOVQ frames+8(FP), DI
	MOVQ room+16(FP), DX
	MOVQ (TLS), SI
	MOVQ 8(SI), SI
	SUBQ $16, SI
	MOVQ BP, BX
	MOVQ SP, R8
	NEGQ CX

next:
	CMPQ BX, R8
	JLS  done
	CMPQ BX, SI
	JHI  done
	CMPQ CX, DX
	JGE  done
	TESTQ CX, CX
	JS   skipped
	MOVQ 8(BX), AX
	MOVQ AX, (DI)(CX*8)

skipped:
	INCQ CX
	MOVQ BX, R8
	MOVQ (BX), BX
	JMP  next

done:
	XORQ AX, AX
	TESTQ CX, CX
	CMOVQGT CX, AX
	MOVQ AX, ret+24(FP)
	RET
