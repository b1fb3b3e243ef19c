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

#define MMSGHDR_LENGTH 56
#define MMSGHDR_SIZE 64

/* Adds up the lengths that the kernel has just written into the array at rax. After the daemon's death threads come to
 * share slots, and the noted pointer may be another's, so it is not followed then. */
snippet mmsghdr_bytes
        xor edx, edx
        mov rcx, gs:[SLOT_CONTROL]
        test dword ptr [rcx + FUTEX_PAGE + FUTEX_PAGE_OWNER], FUTEX_TID_MASK
        jz 2f
        mov ecx, [rsp + CELL + SAVED_RAX]
1:      push rdx
        mov edx, [rax + MMSGHDR_LENGTH]
        add [rsp], rdx
        pop rdx
        add rax, MMSGHDR_SIZE
        dec ecx
        jg 1b
2:      mov rax, rdx
end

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

/* Calls the C function at rdx with its saved registers, rax and rcx, and leaves its two results in rax and rdx.
 *
 * The registers lie as the kernel lays them out in a signal frame. So the daemon finds the way back into the probe as
 * it finds a handler's, and takes nothing away while the call lasts. */
#define CONTEXT_SIZE 152
#define CONTEXT_RSP 120
#define CONTEXT_RIP 128
#define CONTEXT_SELECTORS 144

.macro  each_kept_register action
        \action r8, 0
        \action r9, 8
        \action r10, 16
        \action r11, 24
        \action rdi, 64
        \action rsi, 72
.endm

.macro  keep register, place
        mov [rsp + \place], \register
.endm

.macro  restore register, place
        mov \register, [rsp + \place]
.endm

snippet call_out
        lea rsp, [rsp - CONTEXT_SIZE]
        each_kept_register keep
        lea rdi, [rip + 1f]
        mov [rsp + CONTEXT_RIP], rdi
        mov [rsp + CONTEXT_RSP], rsp
        movabs rdi, 0x002b000000000033
        mov [rsp + CONTEXT_SELECTORS], rdi
        mov rdi, rsp
        mov rsi, rax
        xchg rcx, rdx
        call rcx
1:      mov qword ptr [rsp + CONTEXT_SELECTORS], 0
        each_kept_register restore
        lea rsp, [rsp + CONTEXT_SIZE]
end

/* Where there is nothing to call. */
brief   unknown_term, "xor eax, eax", "mov edx, 1"

snippet note_unknown
        or gs:[CELL], edx
end

/* rax is not 0 if the return address lies outside the rdx bytes from rcx. */
snippet returns_outside
        mov rax, [rsp + PROBE_DEPTH]
        sub rax, rcx
        cmp rax, rdx
        setae al
        movzx eax, al
end

/* Starts a jump that is taken while a probe asks the library. It changes only the flags. */
snippet jump_if_asking
        cmp dword ptr gs:[SLOT_IN_QUERY], 0
        .byte 0x0f, 0x85
end
