| Routines for amiga.c, whose instructions can be counted by eye.

        .section .text.entry,"ax"
        .globl  entry, work, traps
entry:  move.l  %a0,-(%sp)
        jsr     start
        addq.l  #4,%sp
        rts

        .text
| 1 + 10 * 2 + 1 instructions. Nothing else on the machine uses ABCD.
work:   moveq   #9,%d0
1:      abcd    %d1,%d1
        dbf     %d0,1b
        rts

| traps(&tc_TrapCode) returns how many of its seven traps reached its own handler. The processor refuses three of
| the 20 instructions.
traps:  move.l  4(%sp),%a0
        move.l  (%a0),%a1
        move.l  #handler,(%a0)
        clr.l   caught
        moveq   #0,%d1
        divu.w  %d1,%d0
        moveq   #-1,%d0
        chk.w   %d1,%d0
        move.w  #2,%ccr
        trapv
        trap    #3
        nop
        illegal
        .word   0xa000
        nop
        move.l  caught,%d0
        .word   0xfe00
        move.l  %a1,(%a0)
        move.l  caught,%d0
        rts

| Exec pushes the exception's number on top of its frame.
handler:
        addq.l  #1,caught
        cmp.l   #4,(%sp)
        beq.s   1f
        cmp.l   #10,(%sp)
        beq.s   1f
        cmp.l   #11,(%sp)
        bne.s   2f
1:      addq.l  #2,6(%sp)
2:      addq.l  #4,%sp
        rte

        .bss
caught: .space  4
