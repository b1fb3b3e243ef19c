/* For `pleat watch` and `pleat trace`. */

/* The SIGTRAP handler of stepping/fallback_handler. The program's own action follows it, and then the address of a word
 * that is 0 until a thread has waited for the guardian. */
snippet fallback_handler
        mov eax, [rsi + 8]                      /* si_code: from TRAP_BRKPT to TRAP_UNK, the debugging traps */
        dec eax
        cmp eax, 4
        ja 3f
        and byte ptr [rdx + 177], 0xfe          /* the trap flag of the interrupted context */
        mov rdi, [rip + 6f + 32]
        mov esi, FUTEX_WAIT
        xor edx, edx
        lea r10, [rip + 5f]
        mov r8d, 250                            /* short waits, since any signal ends one */
1:      cmp dword ptr [rdi], 0
        jne 2f
        mov eax, SYS_futex
        syscall
        dec r8d
        jnz 1b
        mov dword ptr [rdi], 1
2:      ret
3:      mov rax, [rip + 6f]
        cmp rax, 1                              /* SIG_IGN */
        je 2b
        jb 4f
        jmp rax
4:      lea rsi, [rip + 6f]                     /* SIG_DFL: put it back, and raise the signal again */
        xor edx, edx
        mov r10d, 8
        mov eax, SYS_rt_sigaction
        syscall
        mov eax, SYS_gettid
        syscall
        mov esi, edi
        mov edi, eax
        mov eax, SYS_tkill
        syscall
        ret
5:      .quad 0, 1000000
6:
end

/* In the very bytes that unwinders know. */
snippet return_from_signal
        mov rax, SYS_rt_sigreturn
        syscall
end

/* The pieces of watching/call_check. */

brief   "check: enter", "push rcx", "push rax"
brief   "check: leave", "pop rax", "pop rcx"

/* The flags are kept without pushf and popf, which are slow. */
brief   "check: save the rest", "lahf", "seto al", "push rax", "push rdx", "push rsi", "push rdi"
brief   "check: restore the rest", "pop rdi", "pop rsi", "pop rdx", "pop rax", "add al, 127", "sahf"

brief   "check: load u1", "movzx ecx, byte ptr [rax]"
brief   "check: load u2", "movzx ecx, word ptr [rax]"
brief   "check: load u4", "mov ecx, [rax]"
brief   "check: load u8", "mov rcx, [rax]"
brief   "check: load i1", "movsx rcx, byte ptr [rax]"
brief   "check: load i2", "movsx rcx, word ptr [rax]"
brief   "check: load i4", "movsxd rcx, dword ptr [rax]"
brief   "check: load i8", "mov rcx, [rax]"

/* The copy of a number is kept negated, so that it can be compared without touching the flags. */
brief   "check: add the copy", "mov rax, [rax]", "lea rcx, [rcx + rax]"
brief   "check: load the copy", "mov rdi, [rdx]"

/* With the copy in rdi and the variable in rcx, leaves the old value in rdi and the new in rsi, and is equal unless
 * another thread came first. A lock would keep two from both seeing one change, but triple the cost. */
snippet "check: take the number"
        mov rsi, rcx
        neg rcx
        mov rax, rdi
        neg rdi
        cmpxchg [rdx], rcx
end

brief   "check: compare bytes", "repe cmpsb"
brief   "check: compare words", "repe cmpsq"
brief   "check: copy bytes", "rep movsb"
brief   "check: copy words", "rep movsq"
brief   "check: trigger", "mov [rax], al"
