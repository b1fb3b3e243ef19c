// Computes in two stages, one of them in a callee and an OpenMP region, and waits in two lines. It prints the seconds
// that each took.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double used(void) { return seconds(CLOCK_PROCESS_CPUTIME_ID); }

__attribute__((noinline)) static void mix(void) {
    for (int i = 0; i < 500000; i++) sink = sink / 3 + i; // mix
}

__attribute__((noinline)) static void direct(double until) {
    while (used() < until)                                    // direct outer
        for (int i = 0; i < 500000; i++) sink = sink / 5 + i; // direct inner
}

__attribute__((noinline)) static void through_callee(double until) {
    while (used() < until) { // calling
        mix();
    }
}

__attribute__((noinline)) static void in_region(double until) {
#pragma omp parallel num_threads(2) // region
    {
        while (used() < until) { // region's loop
            mix();
        }
    }
}

static void* wait_for_lock(void* waited) {
    const double start = seconds(CLOCK_MONOTONIC);
    pthread_mutex_lock(&lock); // lock
    *(double*)waited = seconds(CLOCK_MONOTONIC) - start;
    return NULL;
}

static double timed(void (*stage)(double), double length) {
    const double start = used();
    stage(start + length);
    return used() - start;
}

int main(void) {
    printf("direct %f\n", timed(direct, 0.4));
    printf("callee %f\n", timed(through_callee, 0.6));
    printf("region %f\n", timed(in_region, 0.4));

    int ends[2];
    double waited = 0;
    pthread_t waiter;
    pthread_mutex_lock(&lock);
    if (pipe(ends) != 0 || pthread_create(&waiter, NULL, wait_for_lock, &waited) != 0) return 1;
    struct pollfd silent = {ends[0], POLLIN, 0};
    poll(&silent, 1, 100);
    const double start = seconds(CLOCK_MONOTONIC);
    poll(&silent, 1, 500); // poll
    printf("poll %f\n", seconds(CLOCK_MONOTONIC) - start);
    pthread_mutex_unlock(&lock);
    pthread_join(waiter, NULL);
    printf("lock %f\n", waited);
}
