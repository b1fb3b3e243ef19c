/* The code that pleatd copies into programs and never runs itself: a list of snippets, each a name, a size and
 * the bytes. x86::snippet() finds them. */

#include "platforms/arch/slot.h"
#include "probe_frame.h"

#include <asm/errno.h>
#include <sys/syscall.h>

#define FUTEX_TID_MASK 0x3fffffff

#define FUTEX_WAIT 0
#define FUTEX_WAKE 1

        .intel_syntax noprefix

.macro  snippet name
        .asciz "\name"
        .long 99f - 98f
98:
.endm

.macro  end
99:
.endm

/* A snippet of a few instructions, on one line. */
.macro  brief name, instructions:vararg
        snippet "\name"
        .irp instruction, \instructions
        \instruction
        .endr
        end
.endm

        .section .rodata
        .globl pleat_snippets
        .hidden pleat_snippets
pleat_snippets:
#include "asm/remote_syscalls.s"
#include "asm/expressions.s"
#include "asm/probes.s"
#include "asm/routines.s"
#include "asm/watching.s"
        .byte 0

        .section .note.GNU-stack, "", @progbits
