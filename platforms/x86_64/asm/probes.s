/* The pieces of probes.
 *
 * Those that work with a frame or a value run PROBE_DEPTH below the program's stack pointer, and may use rax, rcx, rdx
 * and the flags. A signal handler may run probes between any two instructions. After the daemon's death threads come
 * to share slots, so whatever a slot holds, every loop must end and every access stay within the slot. */

/* rax = twice the time stamp, less 1. */
.macro  double_stamp
        shl rdx, 32
        or rax, rdx
        lea rax, [rax + rax - 1]
.endm

/* Stops the timer at rcx, and takes it off the list, in which `link` leads to it. eax is then the next. */
.macro  stop_timer link=SLOT_TOP
        test byte ptr gs:[rcx + TIMER_TICKS], 1
        jz 8f
        rdtsc
        double_stamp
        add gs:[rcx + TIMER_TICKS], rax
8:      mov eax, gs:[rcx + TIMER_BELOW]
        mov gs:[\link], eax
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

#define PR_SET_SECCOMP 22
#define PR_SET_SYSCALL_USER_DISPATCH 59
#define CLONE_UNTRACED 0x800000

/* Just before a system call: rax is what the daemon has to do first, or 0. */
snippet wanted_before_system_call
        mov ecx, [rsp + SAVED_RAX]
        mov eax, WANT_FILTER
        cmp ecx, SYS_seccomp
        je 4f
        cmp ecx, SYS_prctl
        jne 1f
        cmp edi, PR_SET_SECCOMP
        je 4f
        cmp edi, PR_SET_SYSCALL_USER_DISPATCH
        je 4f
1:      mov eax, WANT_UNTRACED
        cmp ecx, SYS_clone
        jne 2f
        test edi, CLONE_UNTRACED
        jnz 4f
2:      mov eax, WANT_EXEC
        cmp byte ptr gs:[SLOT_VFORKED], 0
        jne 3f
        cmp ecx, SYS_execve
        je 4f
        cmp ecx, SYS_execveat
        je 4f
3:      xor eax, eax
4:
end

#define PROT_EXEC 4
#define MAP_ANONYMOUS 0x20

/* Just after mmap, whose arguments are still in their registers: rax is what the daemon has to do, or 0. */
snippet wanted_after_mmap
        xor eax, eax
        test dl, PROT_EXEC
        jz 1f
        test r10b, MAP_ANONYMOUS
        jnz 1f
        mov eax, WANT_MAPPED_CODE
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

/* An argument of the innermost noted call. Its offset is added to the cell of the second. */
snippet innermost_call
        mov ecx, gs:[CELL + CALLS_DEPTH]
end

snippet noted_argument
        mov rax, gs:[rcx + CELL + CALLS_FIRST + 8]
end

snippet lose_call
        mov dword ptr gs:[CELL + CALLS_LOST], 1
end

snippet pop_call
        unwind_calls ja
end
