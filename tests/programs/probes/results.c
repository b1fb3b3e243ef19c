/* Calls that take their time and then succeed or fail. Prints the seconds that each kind took. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) long fetch(long outcome, long milliseconds) {
    usleep(milliseconds * 1000);
    return outcome;
}

__attribute__((noipa)) long descend(long depth) {
    usleep(50000);
    const volatile long below = depth > 0 ? descend(depth - 1) : 0;
    return below + 1;
}

int main(void) {
    double start = now();
    fetch(-1, 300);
    printf("failed %f\n", now() - start);
    start = now();
    fetch(7, 200);
    printf("lucky %f\n", now() - start);
    fetch(7, 100);
    start = now();
    descend(5);
    printf("recursed %f\n", now() - start);
}
