// Runs a restartable sequence until its input ends, then prints how often the kernel lost track of it.
#include <poll.h>
#include <stdio.h>
#include <sys/rseq.h>

enum Outcome { finished, aborted, unprotected };

__attribute__((noipa)) enum Outcome spin(struct rseq* area) {
    enum Outcome outcome;
    __asm__ volatile(".pushsection __rseq_cs, \"aw\"; .balign 32; 9: .quad 0, 1f, 2f - 1f, 4f; .popsection\n"
                     "mov $200000, %%ecx; lea 9b(%%rip), %%rax; mov %%rax, 8(%1)\n"
                     "1: mov $2, %0; cmpq $0, 8(%1); je 2f; xor %0, %0; dec %%ecx; jnz 1b\n"
                     "2: jmp 5f; .byte 0x0f, 0x1f, 0x05; .long 0x53053053\n"
                     "4: mov $1, %0\n"
                     "5:"
                     : "=&r"(outcome)
                     : "r"(area)
                     : "rax", "rcx", "memory", "cc");
    return outcome;
}

int main(void) {
    long outcomes[3] = {0};
    setlinebuf(stdout);
    puts("ready");
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0)
        outcomes[spin((struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset))]++;
    printf("unprotected %ld\n", outcomes[unprotected]);
}
