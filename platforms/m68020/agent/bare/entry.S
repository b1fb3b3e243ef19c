| The ways into and out of the bare-metal agent.

        .section .text.entry,"ax"
        .globl  entry

| Up to the call of serve, this is 68000 code.
entry:
#ifdef STARTS_IN_USER_MODE
        clr.l   -(%sp)
        move.w  #0x20,-(%sp)            | GEMDOS Super(), which is all that Hatari offers without a ROM
        trap    #1
#endif
        move.w  #0x2700,%sr
        lea     stack_top,%sp
        lea     bss_start,%a0
2:      clr.l   (%a0)+
        cmp.l   #bss_end,%a0
        bne.s   2b
        jsr     open_line

        moveq   #1,%d0
        lea     0.w,%a0
        .word   0x41f0,0x0200           | lea (0,a0,d0.w*2),a0: earlier processors ignore the scale
        cmp.w   #2,%a0
        bne.s   3f
        jmp     serve

3:      pea     (refusal_end-refusal).w
        pea     refusal(%pc)
        jsr     send_bytes
4:      stop    #0x2700
        bra.s   4b

refusal:
        .ascii  "\r\npleat agent: tracing needs a 68020 or later, and this is a 68000 or 68010\r\n"
refusal_end:
        .even

        .text
        .globl  run_program, leave_program, exception_entry, interrupt_entry, set_vector_base, flush_instruction_cache

| Runs the program from program_registers until its next exception, and returns that exception's vector.
run_program:
        movem.l %d2-%d7/%a2-%a6,-(%sp)
        move.l  %sp,agent_stack
        move.l  program_registers+60,%a0
        move.l  %a0,%usp
        clr.w   -(%sp)
        move.l  program_registers+64,-(%sp)
        move.w  program_registers+70,-(%sp)
        movem.l program_registers,%d0-%d7/%a0-%a6
        rte

exception_entry:
        move.w  #0x2700,%sr
        movem.l %d0-%d7/%a0-%a6,program_registers
        move.l  %usp,%a0
        move.l  %a0,program_registers+60
        move.l  2(%sp),program_registers+64
        move.w  (%sp),program_registers+70
        move.l  8(%sp),trapping_address
        bfextu  6(%sp){#4:#10},%d0
leave_program:
        move.l  agent_stack,%sp
        movem.l (%sp)+,%d2-%d7/%a2-%a6
        rts

| QEMU leaves tracing on in an interrupt, so the first instruction here is traced. main.cpp takes it out again.
interrupt_entry:
        move.w  #0x2700,%sr
        movem.l %d0-%d1/%a0-%a1,-(%sp)
        bfextu  22(%sp){#4:#10},%d0
        move.l  %d0,-(%sp)
        jsr     on_interrupt
        addq.l  #4,%sp
        movem.l (%sp)+,%d0-%d1/%a0-%a1
        rte

set_vector_base:
        move.l  4(%sp),%d0
        movec   %d0,%vbr
        rts

flush_instruction_cache:
        moveq   #9,%d0
        movec   %d0,%cacr
        rts

        .bss
        .balign 4
agent_stack:
        .space  4
        .space  8192
stack_top:

        .section .note.GNU-stack,"",@progbits
