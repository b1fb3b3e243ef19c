// A pool whose threads each work for a moment twenty times a second. It prints the processor time of its two
// procedures.
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { threads = 100, rounds = 60 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double parsing, rendering;

static double used(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) void parse(void) {
    for (int step = 0; step < 100000; ++step) __asm__ volatile("");
}

__attribute__((noipa)) void render(void) {
    for (int step = 0; step < 300000; ++step) __asm__ volatile("");
}

static void* serve(void* unused) {
    for (int round = 0; round < rounds; ++round) {
        const double start = used();
        parse();
        const double middle = used();
        render();
        const double end = used();
        pthread_mutex_lock(&lock);
        parsing += middle - start;
        rendering += end - middle;
        pthread_mutex_unlock(&lock);
        usleep(50000);
    }
    return unused;
}

int main(void) {
    pthread_t pool[threads];
    for (int i = 0; i < threads; ++i) {
        pthread_create(&pool[i], NULL, serve, NULL);
        usleep(500);
    }
    for (int i = 0; i < threads; ++i) pthread_join(pool[i], NULL);
    printf("parse %f render %f\n", parsing, rendering);
}
