// What: switch cases and computed gotos that fall into one another and into a bare return, at a fixed address too
// Build: gcc -Os -fno-pie -no-pie -DFIXED -c {src} -o {dir}/fixed.o && gcc -Os -no-pie {src} {dir}/fixed.o -o {exe}
// Probe: falls_through 1600
// Probe: threaded 200
// Exit: 0
#include <stdio.h>

__attribute__((noipa)) static int falls_through(unsigned which, int x) {
    switch (which) {
    case 0: x ^= 1; // fall through
    case 1: x++;    // fall through
    case 2: x = -x; // fall through
    case 3: x *= 2; // fall through
    case 4: x = ~x; // fall through
    case 5: x--;    // fall through
    case 6: break;
    default: x = 0;
    }
    return x;
}

__attribute__((noipa)) static int threaded(const unsigned char* program, int x) {
    static void* const labels[] = {&&increment, &&negate, &&stop};
    goto* labels[*program++];
increment:
    x++;
negate:
    x = -x;
    goto* labels[*program++];
stop:
    return x;
}

#ifdef FIXED
#define RUN run_fixed
#else
#define RUN run_relative
#endif

long RUN(void) {
    long sum = 0;
    for (int i = 0; i < 800; i++) sum = sum * 3 % 1000003 + falls_through(i % 8, i);
    for (int i = 0; i < 100; i++) sum += threaded((const unsigned char*)"\0\1\0\0\2", i);
    return sum;
}

#ifndef FIXED
long run_fixed(void);
int main(void) { printf("%ld %ld\n", run_fixed(), run_relative()); }
#endif
