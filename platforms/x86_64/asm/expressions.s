/* The pieces of conditions and operands. A value is in rax, and a binary operator's right operand in rcx. */

brief   "unary -", "neg rax"
brief   "unary ~", "not rax"
brief   "unary !", "test rax, rax", "sete al", "movzx eax, al"

brief   "binary +", "add rax, rcx"
brief   "binary -", "sub rax, rcx"
brief   "binary *", "imul rax, rcx"
brief   "binary &", "and rax, rcx"
brief   "binary |", "or rax, rcx"
brief   "binary ^", "xor rax, rcx"
brief   "binary <<", "shl rax, cl"
brief   "binary >>", "sar rax, cl"

.macro  comparison operator, condition
        brief "binary \operator", "cmp rax, rcx", "set\condition al", "movzx eax, al"
.endm

comparison "==", e
comparison "!=", ne
comparison "<", l
comparison "<=", le
comparison ">", g
comparison ">=", ge

/* Dividing by 0 gives 0, and the one quotient that overflows wraps: neither may fault. */
.macro  divide
        lea rdx, [rcx + 1]
        cmp rdx, 1
        ja 1f
        imul rax, rcx
        xor edx, edx
        jmp 2f
1:      cqo
        idiv rcx
2:
.endm

brief   "binary /", "divide"
brief   "binary %", "divide", "mov rax, rdx"

brief   keep_left, "push rax"
brief   recall_left, "mov rcx, rax", "pop rax"

/* To so many bytes, signed if negative. */
brief   "cast -1", "movsx rax, al"
brief   "cast -2", "movsx rax, ax"
brief   "cast -4", "cdqe"
brief   "cast 1", "movzx eax, al"
brief   "cast 2", "movzx eax, ax"
brief   "cast 4", "mov eax, eax"

/* The cell is how much has been pushed on top of the probe's frame. */
.macro  saved_variable index, place
        snippet "variable \index"
        mov rax, [rsp + CELL + \place]
        end
.endm

/* The six arguments and the result. */
brief   "variable 0", "mov rax, rdi"
brief   "variable 1", "mov rax, rsi"
saved_variable 2, SAVED_RDX
saved_variable 3, SAVED_RCX
brief   "variable 4", "mov rax, r8"
brief   "variable 5", "mov rax, r9"
saved_variable 6, SAVED_RAX

/* A timer whose condition needs the result. A call's start is the timer's word less twice the time stamp. Its end adds
 * twice the time stamp again, which replaces what the calls within it have added. An odd word is a running timer's,
 * which covers the call already. */
.macro  stamp_in_rdx
        rdtsc
        shl rdx, 32
        or rdx, rax
.endm

snippet call_start
        stamp_in_rdx
        add rdx, rdx
        mov rax, gs:[CELL + TIMER_TICKS]
        sub rax, rdx
end

snippet noted_start
        mov rax, gs:[rcx + CELL + CALLS_FIRST + CALL_START]
end

snippet note_start
        mov ecx, gs:[CELL + CALLS_DEPTH]
        cmp gs:[rcx + CELL + CALLS_FIRST], rsp
        jne 1f
        mov gs:[rcx + CELL + CALLS_FIRST + CALL_START], rax
1:
end

snippet add_call_time
        mov rcx, rax
        or rax, gs:[CELL + TIMER_TICKS]
        test al, 1
        jnz 1f
        stamp_in_rdx
        lea rax, [rcx + rdx * 2]
        mov gs:[CELL + TIMER_TICKS], rax
1:
end

/* Open MPI's datatype points to a structure that has the size at 24. The library reads it too, if not null. */
snippet open_mpi_type_size
        test rax, rax
        jz 1f
        mov rax, [rax + 24]
1:
end

/* MPICH's built-in datatypes, 0x4c..SS.., hold their size. A derived one is an object that begins with its handle and
 * has the size at 8: 0x8c...... numbers one of the first few, and 0xcc.BBB... one in a later block. rdx is their
 * allocator, or 0. It has the blocks at 16 and their number at 24, an object's size at 40, and the first few at 48 and
 * their number at 56. */
snippet mpich_type_size
        mov ecx, eax
        shr ecx, 26
        cmp ecx, 0x4c >> 2
        jne 2f
        movzx eax, ah
        jmp 1f
2:      push rax
        test rdx, rdx
        jz 5f
        and eax, 0x3ffffff
        cmp ecx, 0xcc >> 2
        je 3f
        cmp ecx, 0x8c >> 2
        jne 5f
        cmp eax, [rdx + 56]
        jae 5f
        mov rcx, [rdx + 48]
        jmp 4f
3:      mov ecx, eax
        shr ecx, 12
        cmp ecx, [rdx + 24]
        jae 5f
        shl ecx, 3
        add rcx, [rdx + 16]
        mov rcx, [rcx]
        and eax, 0xfff
4:      imul eax, [rdx + 40]
        add rcx, rax
        mov eax, [rsp]
        cmp eax, [rcx]
        jne 5f
        mov rax, [rcx + 8]
        jmp 6f
5:      inc qword ptr gs:[CELL + SUM_UNKNOWN]
        xor eax, eax
6:      pop rcx
1:
end
