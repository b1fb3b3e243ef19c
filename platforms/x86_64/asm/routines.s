/* What all of a process's probes share. They call it with a return address on top of their frame. */

#define LONGEST_WALK 4096
#define TURNS_IN_FUTEX_WAIT 4096

/* A walk down the list of open timers. esi is the timer last passed; the list's head stands for one. */
.macro  begin_walk
        push rsi
        push rdi
        push r8
        push r9
        mov r8d, LONGEST_WALK
        mov esi, SLOT_TOP - TIMER_BELOW
.endm

/* Sets rcx to the next timer. A list that is too long has a loop. */
.macro  next_timer at_end, too_long
        mov ecx, gs:[rsi + TIMER_BELOW]
        jrcxz \at_end
        dec r8d
        jz \too_long
.endm

.macro  end_walk
        pop r9
        pop r8
        pop rdi
        pop rsi
.endm

/* The entries are those of arch::Routine. */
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
        begin_walk
        mov edi, esi                    /* the timer before the nearest, whose distance is r9 */
        mov r9, -1
1:      next_timer 2f, 3f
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
3:      end_walk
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
        begin_walk
        mov r9, rcx
        mov rdi, rax
1:      next_timer 3f, 3f
        mov rax, gs:[rcx + TIMER_FRAME]
        cmp rax, r9
        jb 2f
        cmp rax, rdi
        jbe 5f
2:      mov esi, ecx
        jmp 1b
5:      stop_timer rsi+TIMER_BELOW
        jmp 1b
3:      end_walk
        ret

/* The frame is about to be handed to the code at rax, whose exits must have probes by then. Leaves rax not 0 if
 * they have none. */
.Lfollow:
        push rsi
        push rdi
        mov rdi, rax
        cmp rax, WANT_LAST
        jbe .Lgive_up
        call .Llook_up
        jnz 1f
        mov rax, rdi
        call .Lawait
        call .Llook_up
        jz .Lgive_up
1:      mov eax, 0
        jns 4f
.Lgive_up:
        lea rsi, [rsp + 24]
2:      mov ecx, gs:[SLOT_TOP]
        cmp rsi, gs:[rcx + TIMER_FRAME]
        jne 3f
        mov dword ptr gs:[rcx + TIMER_MISSED], 1
        stop_timer
        jmp 2b
3:      mov eax, 1
4:      pop rdi
        pop rsi
        ret

/* Sets the flags by the table's entry for rdi, which is 0 if there is none. */
.Llook_up:
        mov rsi, gs:[SLOT_CONTROL]
        add rsi, [rsi + CONTROL_TARGETS]
        imul ecx, edi, KNOWN_FACTOR
        shr ecx, KNOWN_SHIFT
1:      and ecx, [rsi + CONTROL_FIRST_TARGETS]
        mov rax, [rsi + rcx * 8 + CONTROL_FIRST_TARGETS + 8]
        mov rdx, rax
        btr rdx, 63
        cmp rdx, rdi
        je 2f
        inc ecx
        test rax, rax
        jnz 1b
2:      test rax, rax
        ret

/* Waits until the daemon has done what rax asks for, or is gone. Each turn asks anew, since a signal handler may have
 * asked for something else. No system call is made unless SLOT_WANTED is set and the control page allows it then. */
.Lawait:
        push rsi
        push rdi
        push r8
        push r9
        push r10
        push r11
        mov r8, rax
        mov qword ptr gs:[SLOT_ANSWER], 0
        mov rdi, gs:[SLOT_CONTROL]
        mov r9d, [rdi + CONTROL_PATIENCE]
1:      mov rax, r8
        xchg gs:[SLOT_WANTED], rax
        mov rdi, gs:[SLOT_CONTROL]
        mov eax, [rdi + CONTROL_WAITS]
        cmp eax, WAITS_NEVER
        je 3f
        test dword ptr [rdi + FUTEX_PAGE + FUTEX_PAGE_OWNER], FUTEX_TID_MASK
        jz 3f
        mov dword ptr [rdi + CONTROL_CALLED], 1
        cmp eax, WAITS_IN_FUTEX
        jne 2f
        add rdi, FUTEX_PAGE + FUTEX_PAGE_WAKE
        mov esi, FUTEX_WAKE
        mov edx, 0x7fffffff
        mov eax, SYS_futex
        syscall
        cmp r8, gs:[SLOT_ANSWER]
        je 3f
        add rdi, FUTEX_PAGE_OWNER - FUTEX_PAGE_WAKE
        mov esi, FUTEX_WAIT
        mov edx, [rdi]
        lea r10, [rip + .Ltimeout]
        mov eax, SYS_futex
        syscall
        sub r9d, TURNS_IN_FUTEX_WAIT
2:      pause
        cmp r8, gs:[SLOT_ANSWER]
        je 3f
        dec r9d
        jg 1b
        mov rdi, gs:[SLOT_CONTROL]
        mov dword ptr [rdi + CONTROL_WAITS], WAITS_NEVER
        mov byte ptr gs:[SLOT_GAVE_UP], 1
3:      mov qword ptr gs:[SLOT_WANTED], 0
        pop r11
        pop r10
        pop r9
        pop r8
        pop rdi
        pop rsi
        ret
.Ltimeout:
        .quad 0, 200000                 /* 0.2 ms, in case a wake or an answer is missed */
end
