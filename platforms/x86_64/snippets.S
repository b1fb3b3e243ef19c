/* The probes' code, which pleatd copies into programs and never runs itself.
 *
 * Those that work with a frame or a value run PROBE_DEPTH below the program's stack pointer, and may use rax, rcx, rdx and the
 * flags. A signal handler may run probes between any two instructions. After the daemon's death threads come to
 * share slots, so whatever a slot holds, every loop must end and every access stay within the slot. */

#include "slot.h"

#define SYS_futex 202
#define FUTEX_WAIT 0
#define FUTEX_WAKE 1
#define ETIMEDOUT 110
#define EINTR 4
#define LONGEST_WALK 4096

        .intel_syntax noprefix
        .section .rodata

.macro  snippet name
        .globl pleat_\name\()_snippet
        .hidden pleat_\name\()_snippet
pleat_\name\()_snippet:
        .long 99f - 98f
98:
.endm

.macro  end
99:
.endm

/* rax = twice the time stamp, less 1. */
.macro  double_stamp
        shl rdx, 32
        or rax, rdx
        lea rax, [rax + rax - 1]
.endm

/* Stops the timer at rcx. */
.macro  stop_timer
        test byte ptr gs:[rcx + TIMER_TICKS], 1
        jz 8f
        rdtsc
        double_stamp
        add gs:[rcx + TIMER_TICKS], rax
8:      mov eax, gs:[rcx + TIMER_BELOW]
        mov gs:[SLOT_TOP], eax
        mov qword ptr gs:[rcx + TIMER_FRAME], 0
.endm

snippet count
        inc qword ptr gs:[CELL]
end

snippet enter
        lea rsp, [rsp - 136]
        push rax
        push rcx
        push rdx
end

snippet leave
        pop rdx
        pop rcx
        pop rax
        lea rsp, [rsp + 136]
end

snippet enter_with_flags
        lea rsp, [rsp - 128]
        pushfq
        push rax
        push rcx
        push rdx
end

snippet leave_with_flags
        pop rdx
        pop rcx
        pop rax
        popfq
        lea rsp, [rsp + 128]
end

/* Starts libgcc's _Unwind_Find_FDE(pc, bases), so that a signal handler can unwind through a probe. */
snippet find_unwind_entry
        cmp rdi, gs:[SLOT_SIGNAL_PC]
        jne 1f
        mov qword ptr [rsi], 0
        mov qword ptr [rsi + 8], 0
        mov [rsi + 16], rdi
        mov rax, gs:[SLOT_SIGNAL_FDE]
        ret
1:
end

snippet add
        add gs:[CELL], rax
end

/* rax is not 0 if the timer's function is running. */
snippet running
        mov rax, gs:[CELL + TIMER_FRAME]
end

snippet start_timer
        cmp qword ptr gs:[CELL + TIMER_FRAME], 0
        jne 1f
        mov rax, [rsp + PROBE_DEPTH]
        mov gs:[CELL + TIMER_RETURN], rax
        mov gs:[CELL + TIMER_FRAME], rsp
        mov gs:[CELL + TIMER_RETURN], rax /* again, as a handler may have run the timer meanwhile */
        mov eax, gs:[SLOT_TOP]
        mov gs:[CELL + TIMER_BELOW], eax
        mov dword ptr gs:[SLOT_TOP], CELL
        dec dword ptr gs:[CELL + TIMER_COUNTDOWN]
        jns 1f
        inc qword ptr gs:[CELL + TIMER_TIMED]
        rdtsc
        imul ecx, eax, KNOWN_FACTOR
        shr ecx, 12
        and ecx, gs:[CELL + TIMER_THINNING]
        mov gs:[CELL + TIMER_COUNTDOWN], ecx
        double_stamp
        sub gs:[CELL + TIMER_TICKS], rax
1:
end

/* Stops every timer whose frame ends here: those on top, which tail calls may have handed on, and the function's
 * own, which a switch of stacks may have buried. */
snippet stop_timers
1:      mov ecx, gs:[SLOT_TOP]
        cmp rsp, gs:[rcx + TIMER_FRAME]
        je 2f
        mov ecx, CELL
        cmp rsp, gs:[rcx + TIMER_FRAME]
        jne 3f
2:      mov rax, [rsp + PROBE_DEPTH]
        cmp rax, gs:[rcx + TIMER_RETURN]
        je 4f
        mov dword ptr gs:[rcx + TIMER_MISSED], 1 /* its frame ended unseen, and this one has taken its place */
4:      stop_timer
        cmp rsp, gs:[rax + TIMER_FRAME]
        je 1b
3:
end

/* Sets the zero flag if a timer runs for this frame. */
snippet frame_is_timed
        mov ecx, gs:[SLOT_TOP]
        cmp rsp, gs:[rcx + TIMER_FRAME]
end

/* Sets rcx to the innermost call that is not deeper than this frame, and drops the rest. 0 is none. */
.macro  unwind_calls while_below
        mov ecx, gs:[CELL + CALLS_DEPTH]
4:      jrcxz 5f
        cmp gs:[rcx + CELL + CALLS_FIRST], rsp
        \while_below 5f
        sub ecx, CALL_SIZE
        jmp 4b
5:      mov gs:[CELL + CALLS_DEPTH], ecx
.endm

snippet push_call
        unwind_calls ja
        cmp ecx, CALLS_ROOM
        jb 1f
        mov dword ptr gs:[CELL + CALLS_LOST], 1
        jmp 2f
1:      add ecx, CALL_SIZE
        mov gs:[rcx + CELL + CALLS_FIRST], rsp
        mov gs:[CELL + CALLS_DEPTH], ecx
        mov gs:[rcx + CELL + CALLS_FIRST], rsp /* again, as a handler may have used the place meanwhile */
        mov gs:[rcx + CELL + CALLS_FIRST + 8], rdi
        mov gs:[rcx + CELL + CALLS_FIRST + 16], rsi
        mov rax, [rsp + SAVED_RDX]
        mov gs:[rcx + CELL + CALLS_FIRST + 24], rax
        mov rax, [rsp + SAVED_RCX]
        mov gs:[rcx + CELL + CALLS_FIRST + 32], rax
        mov gs:[rcx + CELL + CALLS_FIRST + 40], r8
        mov gs:[rcx + CELL + CALLS_FIRST + 48], r9
2:
end

/* rax is not 0 if a noted call ends here. */
snippet call_ends
        unwind_calls jae
        xor eax, eax
        cmp gs:[rcx + CELL + CALLS_FIRST], rsp
        sete al
end

snippet innermost_call
        mov ecx, gs:[CELL + CALLS_DEPTH]
end

snippet pop_call
        unwind_calls ja
end

/* The rest is shared by all of a process's probes, which call it with a return address on top of their frame. */
snippet routines
        jmp .Lawait
        .org 98b + 8, 0xcc
        jmp .Lfollow
        .org 98b + 16, 0xcc
        jmp .Lcut
        .org 98b + 24, 0xcc

/* A coroutine is about to go on with its stack pointer at rax. The list of timers is in order of their frames'
 * distance above the stack pointer, so turning it brings this coroutine's to the top. Then the frame that it returns
 * from ends. */
        sub rax, 8 + PROBE_DEPTH
        push rsi
        push rdi
        push r8
        push r9
        mov r8d, LONGEST_WALK
        mov esi, SLOT_TOP - TIMER_BELOW
        mov edi, esi                    /* the timer before the nearest, whose distance is r9 */
        mov r9, -1
1:      mov ecx, gs:[rsi + TIMER_BELOW]
        jrcxz 2f
        dec r8d
        jz 3f
        mov rdx, gs:[rcx + TIMER_FRAME]
        sub rdx, rax
        cmp rdx, r9
        cmovb r9, rdx
        cmovb edi, esi
        mov esi, ecx
        jmp 1b
2:      cmp edi, SLOT_TOP - TIMER_BELOW
        je 3f
        mov ecx, gs:[rdi + TIMER_BELOW]
        mov edx, gs:[SLOT_TOP]
        mov gs:[SLOT_TOP], ecx
        mov dword ptr gs:[rdi + TIMER_BELOW], 0
        mov gs:[rsi + TIMER_BELOW], edx
3:      pop r9
        pop r8
        pop rdi
        pop rsi
        mov rcx, rax
        jmp .Lstop_between

/* The stack pointer is about to jump to rax: stops the timers of the frames that this leaves behind. */
.Lcut:  sub rax, PROBE_DEPTH
        mov rcx, rsp
        cmp rax, rsp
        jae .Lstop_between
        xor ecx, ecx                    /* off a stack that lies higher, as a signal stack may */

/* Stops the timers whose frames lie from rcx to rax. */
.Lstop_between:
        push rsi
        push rdi
        push r8
        push r9
        mov r9, rcx
        mov rdi, rax
        mov r8d, LONGEST_WALK
        mov esi, SLOT_TOP - TIMER_BELOW /* as if a timer, the one above the next */
1:      mov ecx, gs:[rsi + TIMER_BELOW]
        jrcxz 3f
        dec r8d
        jz 3f
        mov rax, gs:[rcx + TIMER_FRAME]
        cmp rax, r9
        jb 2f
        cmp rax, rdi
        jbe 5f
2:      mov esi, ecx
        jmp 1b
5:      test byte ptr gs:[rcx + TIMER_TICKS], 1
        jz 6f
        rdtsc
        double_stamp
        add gs:[rcx + TIMER_TICKS], rax
6:      mov eax, gs:[rcx + TIMER_BELOW]
        mov gs:[rsi + TIMER_BELOW], eax
        mov qword ptr gs:[rcx + TIMER_FRAME], 0
        jmp 1b
3:      pop r9
        pop r8
        pop rdi
        pop rsi
        ret

/* The frame is about to be handed to the code at rax, whose exits must have probes by then. */
.Lfollow:
        push rsi
        push rdi
        mov rdi, rax
        test rax, rax
        jz .Lgive_up
        call .Llook_up
        jnz 1f
        mov gs:[SLOT_WANTED], rdi
        call .Lawait
        call .Llook_up
        jz .Lgive_up
1:      jns 3f
.Lgive_up:
        lea rsi, [rsp + 24]
2:      mov ecx, gs:[SLOT_TOP]
        cmp rsi, gs:[rcx + TIMER_FRAME]
        jne 3f
        mov dword ptr gs:[rcx + TIMER_MISSED], 1
        stop_timer
        jmp 2b
3:      pop rdi
        pop rsi
        ret

/* Sets the flags by the table's entry for rdi, which is 0 if there is none. */
.Llook_up:
        imul ecx, edi, KNOWN_FACTOR
        shr ecx, 32 - KNOWN_BITS
        lea rsi, [rip + 99f]
1:      mov rax, [rsi + rcx * 8]
        mov rdx, rax
        btr rdx, 63
        cmp rdx, rdi
        je 2f
        inc ecx
        and ecx, (1 << KNOWN_BITS) - 1
        test rax, rax
        jnz 1b
2:      test rax, rax
        ret

/* Waits until the daemon has looked at this thread, or is gone. The kernel changes SLAB_OWNER at its death. */
.Lawait:
        cmp dword ptr gs:[SLOT_OWNER], 0
        je 3f
        push rsi
        push rdi
        push r10
        push r11
        push 200000                     /* a timeout of 0.2 ms, in case a ring or an answer is missed */
        push 0
        mov r10, rsp
        mov dword ptr gs:[SLOT_WAITING], 1
1:      mov rdi, gs:[SLOT_SLAB]
        mov esi, FUTEX_WAKE
        mov edx, 1
        mov eax, SYS_futex
        syscall
        cmp dword ptr gs:[SLOT_WAITING], 0
        je 2f
        mov rdi, gs:[SLOT_SLAB]
        add rdi, SLAB_OWNER
        mov esi, FUTEX_WAIT
        mov edx, gs:[SLOT_OWNER]
        mov eax, SYS_futex
        syscall
        cmp dword ptr gs:[SLOT_WAITING], 0
        je 2f
        test eax, eax
        jz 1b
        cmp eax, -ETIMEDOUT
        je 1b
        cmp eax, -EINTR
        je 1b
        sub rdi, SLAB_OWNER
        cmp rdi, gs:[SLOT_SLAB]
        jne 1b                          /* the slab has moved meanwhile */
        mov dword ptr gs:[SLOT_OWNER], 0
2:      add rsp, 16
        pop r11
        pop r10
        pop rdi
        pop rsi
3:      ret
        .skip -(. - 98b) & 7, 0xcc
end

        .section .note.GNU-stack, "", @progbits
