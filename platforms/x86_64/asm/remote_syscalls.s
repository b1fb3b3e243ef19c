/* System calls that a program makes for us. Each comes to a good end if we die meanwhile. */

/* The three entries of RemoteSyscalls, in this order before the code that restores the registers. rbx holds the descriptor, or -1.
 * None touches the flags or the stack. */
snippet remote_opening
        syscall
        mov rbx, rax
        jmp . + 4                       /* over the next call */
end

snippet remote_with_file
        syscall
        mov rdi, rbx
        mov eax, SYS_close
end

brief   remote_plain, "syscall"

/* Makes the calls of a CallChain, whose frames it pops. */
snippet call_chain
1:      pop rax
        pop rdi
        pop rsi
        pop rdx
        pop r10
        pop r8
        pop r9
        syscall
        pop rcx                         /* sum_at */
        test rax, rax
        jle 2f
        add [rcx], eax
2:      pop rcx                         /* goes_on_if */
        pop rdx                         /* result_for_zero */
        pop rdi                         /* error_mask */
        pop rsi                         /* the tail */
        pop r8                          /* ends_if_zero */
        cmp dword ptr [r8], 0
        je 3f
        cmp rax, rcx
        je 1b
3:      mov rsp, rsi
        and rdi, rax
        test rax, rax
        cmovnz rdx, rdi
        pop rax
        test rax, rax
        cmovz rax, rdx
        pop rdi
        pop rsi
        pop rdx
        pop r10
        pop r8
        pop r9
        popfq
        pop rcx                         /* which a system call leaves holding its return address */
        pop rsp
        jmp rcx
end

snippet repeat_exec
        mov eax, SYS_execve
        syscall
        mov eax, SYS_exit_group
        mov edi, 126
        syscall
end
