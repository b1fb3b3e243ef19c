/* System calls that a program makes for us. Each comes to a good end if we die meanwhile. */

/* An errand's three entries, which lie in this order before its way home. rbx holds its descriptor, or -1.
 * None touches the flags or the stack. */
snippet errand_opening
        syscall
        mov rbx, rax
        jmp . + 4                       /* over the next call */
end

snippet errand_with_file
        syscall
        mov rdi, rbx
        mov eax, SYS_close
end

brief   errand_plain, "syscall"

/* Moves the rest of a read or write that was cut short, and returns the sum. It pops a TransferFrame. */
snippet finish_transfer
        syscall
        test rax, rax
        jns 1f
        xor eax, eax                    /* an error adds nothing */
1:      pop rcx
        add rax, rcx
        pop rdi
        pop rsi
        pop rdx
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
