// What: functions of one byte side by side at a fixed address, where no jump fits, reached by calls and jumps
// Build: gcc -Os -no-pie -fno-pic -fno-toplevel-reorder -fcf-protection=none {src} -o {exe}
// Probe: first 100
// Probe: second 150
// Probe: third 0
// Probe: pointed_to 100
// Probe: follower 100
// Exit: 0
#include <stdio.h>

static volatile int rounds;

__attribute__((noipa)) void first(void) {}
__attribute__((noipa)) void second(void) {}
__attribute__((noipa)) void third(void) {}
__asm__(".text; .fill 4, 1, 0xc3"); // as a jump's distance, this leads below address 0

__attribute__((noipa)) void pointed_to(void) {} // its callers are unknown, and a probe's jump follows it
__attribute__((noipa)) void follower(void) { rounds += 7; }

__attribute__((noipa)) void on_odd(int number) {
    rounds++;
    rounds += 1000;
    if (number & 1) second();
}

void (*volatile pointer)(void) = pointed_to;

int main(void) {
    for (int i = 0; i < 100; i++) {
        first();
        second();
        on_odd(i);
        pointer();
        follower();
    }
    printf("rounds %d\n", rounds);
}
