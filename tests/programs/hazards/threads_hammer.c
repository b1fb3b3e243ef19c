// What: eight threads call one small function at the same time; no call may be lost
// Build: gcc -O2 {src} -o {exe} -pthread
// Probe: bump 2000000
// Exit: 0
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 8, CALLS = 250000 };
static pthread_barrier_t start;

__attribute__((noipa)) void bump(long* count, long* sum, long x) {
    ++*count;
    *sum += x;
}

static void* run(void* result) {
    long count = 0, sum = 0;
    pthread_barrier_wait(&start);
    for (long i = 1; i <= CALLS; i++) bump(&count, &sum, i);
    *(long*)result = sum == CALLS * (CALLS + 1L) / 2 ? count : 0;
    return NULL;
}

int main(void) {
    pthread_t id[THREADS];
    long result[THREADS], total = 0;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&id[i], NULL, run, &result[i])) return 2;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(id[i], NULL);
        total += result[i];
    }
    printf("bump %ld\n", total);
    return total != (long)THREADS * CALLS;
}
