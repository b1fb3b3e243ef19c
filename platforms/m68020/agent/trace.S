| The trace handlers. A trace frame holds the status register, at 2 the address of the next instruction, and at 8
| that of the one that has just run.

        .text
        .globl  trace_opcode, trace_general, subtract_atomically

#ifdef SHARED_PROCESSOR
| Under an operating system the exception may be another task's, or the first after one of the task's own.
| Either shows as an address other than the one expected, and is left to the general handler.
| Exec changes tasks only after an interrupt of user-mode code, so interrupts wait until the handler is over.
trace_opcode:
        or.w    #0x0700,%sr
        move.l  %d0,-(%sp)
        move.l  expected_address,%d0
        cmp.l   12(%sp),%d0
        bne.s   unexpected
        move.w  ([12,%sp]),%d0
        addq.l  #1,(opcode_counters+0x20000,%d0.w*4)
        move.l  6(%sp),expected_address
        move.l  (%sp)+,%d0
        rte
unexpected:
        move.l  (%sp)+,%d0
#else
trace_opcode:
        move.l  %d0,-(%sp)
        move.w  ([12,%sp]),%d0
        addq.l  #1,(opcode_counters+0x20000,%d0.w*4)
        move.l  (%sp)+,%d0
        rte
#endif

| Calls a Step, and leaves the exception to the foreign handler if that says so, with the interrupt mask as it came.
.macro  call_step step, foreign
        movem.l %d0-%d1/%a0-%a1,-(%sp)
        move.l  %usp,%a0
        move.l  %a0,-(%sp)
        pea     20(%sp)
        jsr     \step
        addq.l  #8,%sp
        tst.b   %d0
        beq.s   9f
        movem.l (%sp)+,%d0-%d1/%a0-%a1
#ifdef SHARED_PROCESSOR
        eor.w   #0x0100,%sr             | FS-UAE sees a waiting interrupt one instruction after a change of the mask
#endif
        rte
9:      move.w  16(%sp),%d0
        or.w    #0xf8ff,%d0
        move.w  %sr,%d1
        and.w   %d0,%d1
        move.w  %d1,%sr
        movem.l (%sp)+,%d0-%d1/%a0-%a1
        jmp     ([\foreign])
.endm

trace_general:
        or.w    #0x0700,%sr             | on bare metal, reports are made in interrupts
        tst.b   registers_wanted
        beq.s   1f
        movem.l %d0-%d7/%a0-%a6,registers_at_trace
1:      call_step ([trace_step]), foreign_trace

#ifdef SHARED_PROCESSOR
        .globl  illegal_entry
illegal_entry:
        or.w    #0x0700,%sr
        call_step take_breakpoint, foreign_illegal
#endif

subtract_atomically:
        move.l  8(%sp),%d0
        sub.l   %d0,([4,%sp])
        rts

| The self-test. run_sample(status) runs the sample in user mode, until its ILLEGAL leads to sample_ended.

        .globl  run_sample, sample, sample_trapped, sample_ended

run_sample:
        move.l  %usp,%a0
        move.l  %a0,-(%sp)
        lea     sample_stack,%a0
        move.l  %a0,%usp
        clr.w   -(%sp)
        pea     sample
        move.w  16(%sp),-(%sp)
sample_trapped:
        rte

sample_ended:
        addq.l  #8,%sp
        move.l  (%sp)+,%a0
        move.l  %a0,%usp
        rts

sample: moveq   #2,%d0
1:      dbf     %d0,1b
        moveq   #0,%d1
        bne.w   5f
        beq.w   2f
        illegal
2:      bsr.w   6f
        lea     6f(%pc),%a0
        jsr     (%a0)
        lea     4f(%pc),%a0
        jmp     (%a0)
        illegal
4:      trap    #0
        divu.w  %d1,%d0
        moveq   #1,%d1
5:      illegal
6:      rts

        .bss
        .balign 4
        .space  16
sample_stack:

        .section .note.GNU-stack,"",@progbits
