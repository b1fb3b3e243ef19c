| The ways into and out of the AmigaOS agent.

OldOpenLibrary = -408
CloseLibrary = -414
Supervisor = -30
Output = -60
Write = -48
AttnFlags = 296
pr_ReturnAddr = 176

        .section .text.entry,"ax"
        .globl  entry

| Up to the call of run_agent, this is 68000 code. a0 and d0 give the command line.
entry:  movem.l %d2-%d3/%a6,-(%sp)
        move.l  %d0,-(%sp)
        move.l  %a0,-(%sp)
        lea     bss_start,%a0           | Kickstart 1.3 fails to clear a hunk of more than 256 KiB
3:      clr.l   (%a0)+
        cmp.l   #bss_end,%a0
        bne.s   3b
        move.l  4.w,%a6
        move.l  %a6,exec
        lea     dos_name(%pc),%a1
        jsr     OldOpenLibrary(%a6)
        move.l  %d0,dos
        btst    #1,AttnFlags+1(%a6)
        beq.s   1f
        jsr     run_agent
        bra.s   2f
1:      move.l  %d0,%a6
        jsr     Output(%a6)
        move.l  %d0,%d1
        move.l  #refusal,%d2
        moveq   #dos_name-refusal,%d3
        jsr     Write(%a6)
        moveq   #20,%d0
2:      move.l  %d0,%d2
        move.l  dos,%a1
        move.l  exec,%a6
        jsr     CloseLibrary(%a6)
        move.l  %d2,%d0
        addq.l  #8,%sp
        movem.l (%sp)+,%d2-%d3/%a6
        rts

refusal:
        .ascii  "pleat agent: tracing needs a 68020 or later, and this is a 68000 or 68010\n"
dos_name:
        .asciz  "dos.library"
        .even

        .text
        .globl  call_library, call_supervised, call_command, read_vector_base, vertical_blank, park, parked

call_library:
        movem.l %d2-%d3/%a2-%a3/%a5-%a6,-(%sp)
        move.l  28(%sp),%a6
        move.l  32(%sp),%a5
        move.l  36(%sp),%a0
        movem.l (%a0),%d0-%d3/%a0-%a2
        sub.l   %a3,%a3
        jsr     (%a6,%a5.l)
        movem.l (%sp)+,%d2-%d3/%a2-%a3/%a5-%a6
        rts

call_supervised:
        movem.l %a2/%a5-%a6,-(%sp)
        move.l  16(%sp),%a2
        lea     1f(%pc),%a5
        move.l  exec,%a6
        jsr     Supervisor(%a6)
        movem.l (%sp)+,%a2/%a5-%a6
        rts
1:      jsr     (%a2)
        rte

read_vector_base:
        movec   %vbr,%d0
        move.l  %d0,vector_base
        rts

        .globl  clear_caches_68020, clear_caches_68040

| The 68030's data cache writes through, so only its instruction cache can be out of date.
clear_caches_68020:
        movec   %cacr,%d0
        or.w    #8,%d0
        movec   %d0,%cacr
        rts

clear_caches_68040:
        .word   0xf4f8                  | cpusha bc
        rts

| call_command(process, entry, arguments, length, stack size, trace bits) calls a program as a shell does.
call_command:
        movem.l %d2-%d7/%a2-%a6,-(%sp)
        move.l  %sp,command_stack
        movem.l 48(%sp),%a1-%a3
        movem.l 60(%sp),%d2-%d4
        move.l  %d3,-(%sp)
        move.l  %sp,pr_ReturnAddr(%a1)
        pea     2f(%pc)
        move.l  %sp,%a4
        lea     1f(%pc),%a5
        move.l  exec,%a6
        jsr     Supervisor(%a6)
1:      move.l  %a4,%usp
        move.l  %a3,%a0
        move.l  %d2,%d0
        move.w  %d4,(%sp)
        move.l  %a2,2(%sp)
        rte
| This store stops the counting before its own trace exception, so nothing of the agent's is counted.
2:      move.l  #-1,expected_address
        move.l  command_stack,%sp
        movem.l (%sp)+,%d2-%d7/%a2-%a6
        rts

| An interrupt server lets the next one run by returning zero.
vertical_blank:
        jsr     on_vertical_blank
        moveq   #0,%d0
        rts

| Stays on one instruction, with known condition codes, until parking_exit is changed to the address after it.
park:   move.l  #parked,parking_exit
        move.w  #0x15,%ccr
parked: jmp     ([parking_exit])
        .globl  unparked
unparked:
        rts

        .bss
        .balign 4
command_stack:
        .space  4

        .section .note.GNU-stack,"",@progbits
