| A program whose changes of flow can be counted by eye. It calls `leaf` ROUNDS times directly and as often through
| `wrapper`, and ends with status 0.

#ifndef ROUNDS
#define ROUNDS 1000
#endif

        .text
        .globl  _start, leaf, wrapper, spin
_start:
#ifdef NOPS
        .fill   NOPS,2,0x4e71
#endif
        move.l  #ROUNDS,%d7
1:      bsr.w   leaf
        lea     wrapper,%a0
        jsr     (%a0)
        btst    #0,%d7
        beq.s   2f                      | taken every other time
        move.w  #0xbeef,%d0
2:      move.w  #0xf00d,%d0
        subq.l  #1,%d7
        bne.s   1b
        moveq   #4,%d1
        bsr.w   spin
        moveq   #0,%d1
        moveq   #1,%d0
        trap    #0

wrapper:
        jmp     (leaf).l

leaf:   move.l  #0x12345678,%d5
        rts

| Its loop goes back to its first instruction, which is no call.
spin:
1:      nop
        dbf     %d1,1b
        rts

        .section .note.GNU-stack,"",@progbits
