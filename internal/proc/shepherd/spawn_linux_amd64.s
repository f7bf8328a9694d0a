#include "go_asm.h"
#include "textflag.h"

#define SYS_exit 60
#define SYS_clone3 435

// func cloneAndRun(args *cloneArgs, first *step, failure *int) (pid int)
TEXT ·cloneAndRun(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ args+0(FP), DI
	MOVQ $cloneArgs__size, SI
	MOVQ first+8(FP), R12
	MOVQ failure+16(FP), R13
	MOVQ $SYS_clone3, AX
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, pid+24(FP)
	RET

child:
	MOVQ step_number(R12), AX
	MOVQ (step_args+0)(R12), DI
	MOVQ (step_args+8)(R12), SI
	MOVQ (step_args+16)(R12), DX
	MOVQ (step_args+24)(R12), R10
	SYSCALL
	CMPQ AX, step_want(R12)
	JNE  failed
	ADDQ $step__size, R12
	JMP  child

failed:
	MOVQ AX, (R13)
	MOVQ $127, DI
	MOVQ $SYS_exit, AX
	SYSCALL
	JMP  failed
