// What: the first instruction is RIP-relative: load, compare with immediate, call, indirect call, jrcxz
// Build: gcc -O2 {src} -o {exe}
// Probe: starts_load 100
// Probe: starts_cmp 100
// Probe: starts_call 100
// Probe: starts_call_mem 100
// Probe: starts_jcc 100
// Probe: starts_jrcxz 100
// Exit: 0
#include <stdio.h>

#define FUNCTION(name, body)                                                                                           \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function\n" #name ": .cfi_startproc\n" body        \
            "\n.cfi_endproc; .size " #name ", .-" #name)

int value;
int starts_load(void), starts_cmp(void), starts_call(void), starts_call_mem(void);
int forty(void), test_then_jump(int x), starts_jrcxz(long, long, long, long rcx);
int (*forty_pointer)(void) = forty;

FUNCTION(forty, "mov $40, %eax; ret");
FUNCTION(starts_load, "mov value(%rip), %eax; ret");
FUNCTION(starts_cmp, "cmpl $50, value(%rip); setl %al; movzbl %al, %eax; ret");
FUNCTION(starts_call, "call forty; add $2, %eax; ret");
FUNCTION(starts_call_mem, "call *forty_pointer(%rip); add $3, %eax; ret");
FUNCTION(starts_jrcxz, "jrcxz 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret");
// starts_jcc branches on the flags that test_then_jump leaves for it.
FUNCTION(starts_jcc, "jz 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret");
FUNCTION(test_then_jump, "test %edi, %edi; jmp starts_jcc");

int main(void) {
    int n, bad = 0;
    for (n = 0; n < 100; n++) {
        value = n;
        bad += starts_load() != n;
        bad += starts_cmp() != (n < 50);
        bad += starts_call() != 42;
        bad += starts_call_mem() != 43;
        bad += test_then_jump(n & 1) != (n & 1 ? 1 : 2);
        bad += starts_jrcxz(0, 0, 0, n & 1) != (n & 1 ? 1 : 2);
    }
    printf("starts_load %d\nstarts_cmp %d\nstarts_call %d\n", n, n, n);
    printf("starts_call_mem %d\nstarts_jcc %d\nstarts_jrcxz %d\nbad %d\n", n, n, n, bad);
    return bad != 0;
}
