// hammer write|call COUNT: writes to a variable or calls a small function, and prints the nanoseconds for each.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile long counter;
volatile long untouched;

static double nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

// Three instructions a round. Without the nop, callgrind would take each round for a call.
__attribute__((noipa)) void write_often(long count) {
    __asm__ volatile("nop; 1: mov %0, %1; dec %0; jnz 1b" : "+r"(count), "=m"(counter));
}

__attribute__((noipa)) long bump(long value) { return counter = 3 * value + 1; }

int main(int count, char** words) {
    const long rounds = count > 2 ? atol(words[2]) : 1;
    const double start = nanoseconds();
    if (count > 1 && words[1][0] == 'w')
        write_often(rounds);
    else
        for (long i = 0; i < rounds; i++) bump(i);
    printf("each %f\n", (nanoseconds() - start) / (double)rounds);
    return 0;
}
