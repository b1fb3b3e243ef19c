// steady [SLEEPERS [ROUNDS]]
// Does a fixed amount of arithmetic beside a number of sleeping threads, and prints the seconds that it took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) static unsigned long churn(int depth, unsigned long state) {
    if (depth > 0) return churn(depth - 1, state) ^ churn(0, state + 1);
    for (int i = 0; i < 100000; i++) state = state * 6364136223846793005UL + (state >> 33);
    return state;
}

static void* sleeper(void* unused) {
    pause();
    return unused;
}

int main(int count, char** words) {
    pthread_t thread;
    for (int sleepers = count > 1 ? atoi(words[1]) : 0; sleepers > 0; sleepers--)
        pthread_create(&thread, NULL, sleeper, NULL);
    const double start = seconds();
    for (unsigned long round = 0; round < (count > 2 ? strtoul(words[2], NULL, 10) : 300); round++) churn(20, round);
    printf("%f\n", seconds() - start);
    return 0;
}
