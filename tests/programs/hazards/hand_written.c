// What: assembly that returns flags, keeps data in the red zone, has data among its code and falls into the next function
// Build: gcc -O2 {src} -o {exe}
// Probe: keeps_flags 200
// Probe: over_data 100
// Probe: fallen_into 200
// Exit: 0
#include <stdio.h>

#define FUNCTION(name, body)                                                                                           \
    __asm__(".text; .globl " #name "; .type " #name ", @function\n" #name ": .cfi_startproc\n" body                    \
            "\n.cfi_endproc; .size " #name ", .-" #name)

long flags_after_call(long x), red_zone_after_call(long x), over_data(void), falls(long x), fallen_into(long x);

FUNCTION(keeps_flags, "lea 0x100(%rdi), %rdx; ret");
FUNCTION(flags_after_call, "test %rdi, %rdi; call keeps_flags; setz %al; movzbl %al, %eax; ret");
FUNCTION(red_zone_after_call, "mov %rdi, -16(%rsp); mov %rdi, -128(%rsp); call keeps_flags\n"
                              "mov -16(%rsp), %rax; add -128(%rsp), %rax; ret");
FUNCTION(over_data, "jmp 2f; 1: .byte 0xc3, 0xc3, 0x90, 0x90, 0x90, 0x90, 0xc3, 0xe8; 2: mov 1b(%rip), %rax; ret");
FUNCTION(falls, "inc %rdi");
FUNCTION(fallen_into, "lea (%rdi, %rdi), %rax; ret");

int main(void) {
    int bad = 0;
    for (long i = 0; i < 100; i++) {
        bad += flags_after_call(i & 1) != !(i & 1);
        bad += red_zone_after_call(i) != 2 * i;
        bad += (unsigned long)over_data() != 0xe8c390909090c3c3;
        bad += falls(i) != 2 * i + 2 || fallen_into(i) != 2 * i;
    }
    printf("bad %d\n", bad);
    return bad != 0;
}
