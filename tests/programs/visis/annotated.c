// Spends about 300 ms in the inner of two loops and 100 ms in an inlined one, and prints the times by its own clock.
// With an argument, it then waits for its input to end.
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void stir(unsigned long divisor) {
    for (int i = 0; i < 1000000; ++i) sink = sink / divisor - i; // light
}

__attribute__((noinline)) static void heavy(double until, unsigned long divisor) {
    while (seconds() < until) {                                      // outer
        for (int i = 0; i < 1000000; ++i) sink = sink / divisor + i; // heavy
    }
}

__attribute__((noinline)) static void light(double until, unsigned long divisor) {
    while (seconds() < until) stir(divisor);
}

int main(int count, char** words) {
    const double start = seconds();
    heavy(start + 0.3, (unsigned long)count + 2);
    const double middle = seconds();
    light(middle + 0.1, (unsigned long)count + 2);
    printf("heavy %f light %f\n", middle - start, seconds() - middle);
    fflush(stdout);
    while (words[1] && getchar() != EOF) {
    }
    return 0;
}
