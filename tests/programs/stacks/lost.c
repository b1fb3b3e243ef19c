// `hidden` does as many milliseconds of work as the argument says, in code that has put its return address where no
// unwinder can find it. `plain` works for 400 ms.
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

void without_trace(void);
__asm__(".text; .globl without_trace; .type without_trace, @function; without_trace:"
        "pop %rax; movq %rax, %xmm0; push $0; mov $1000000, %ecx;"
        "1: dec %ecx; jnz 1b;"
        "movq %xmm0, %rax; mov %rax, (%rsp); ret; .size without_trace, . - without_trace");

__attribute__((noipa)) static void hidden(long milliseconds) {
    const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    do without_trace();
    while (clock() < end);
}

__attribute__((noipa)) static void plain(void) {
    const clock_t end = clock() + CLOCKS_PER_SEC * 2 / 5;
    while (clock() < end)
        for (long i = 0; i < 1000000; i++) sink += i;
}

int main(int count, char** words) {
    plain();
    hidden(count > 1 ? atol(words[1]) : 0);
    return 0;
}
