// What: data that looks like code or padding: behind an opening jump or a call, in a jump table, after a function
// Build: gcc -O2 {src} -o {exe}
// Probe: signed_prologue 100
// Probe: after_text 100
// Probe: dispatches 100
// Probe: brief 100
// Probe: reads_itself 100
// Exit: 0
#include <stdio.h>
#include <string.h>

#define FUNCTION(name, body)                                                                                           \
    ".globl " #name "; .type " #name ", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc; .size " #name    \
    ", .-" #name "\n"

long signed_prologue(void), dispatches(long x), brief(long x), constant(void), reads_itself(void);
const char* after_text(void);

// As by clang's -fsanitize=function. Read as code, the data jumps into the `movabs`.
__asm__(".text\n" FUNCTION(signed_prologue, "jmp 1f; .byte 0x76, 0x06, 0x30, 0x4c, 0x01, 0x00\n"
                                            "1: movabs $0x11223344556677c3, %rax; ret"));
__asm__(".text\n" FUNCTION(after_text, "call 1f; .byte 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0\n"
                                       "1: pop %rax; add $0, %rax; ret"));
// `brief` has no room for a jump of its own, and the only bytes near it that seem spare are data.
__asm__(".text; .p2align 8; .skip 160, 0xf4\n" //
        FUNCTION(dispatches, "lea 1f(%rip), %rdx; movslq (%rdx, %rdi, 4), %rax; add %rdx, %rax; jmp *%rax\n"
                             "1: .long 2f - 1b, 3f - 1b, 2f - 1b, 3f - 1b\n"
                             "2: mov $20, %eax; ret; 3: mov $30, %eax; ret") //
        FUNCTION(brief, "mov %edi, %eax; ret")                               //
        FUNCTION(constant, "mov 1f(%rip), %rax; ret")                        //
        "1: .quad 0xcccccccccccccccc; .skip 160, 0xf4");
__asm__(".text\n" FUNCTION(reads_itself, "mov 1f(%rip), %rax; add $0, %rax; 1: movabs $0, %rdx; ret"));

int main(void) {
    int bad = 0;
    for (long i = 0; i < 100; i++) {
        bad += memcmp((const void*)signed_prologue, "\xeb\x06\x76\x06\x30\x4c\x01", 8) != 0;
        bad += signed_prologue() != 0x11223344556677c3;
        bad += strcmp(after_text(), "\xc3\x90\x90\x90\x90\x90\x90") != 0;
        bad += dispatches(i & 3) != (i & 1 ? 30 : 20);
        bad += brief(i) != i || (unsigned long)constant() != 0xcccccccccccccccc;
        bad += reads_itself() != 0xba48;
    }
    printf("bad %d\n", bad);
    return bad != 0;
}
