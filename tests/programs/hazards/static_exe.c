// What: a statically linked executable: no dynamic loader, and its own thread-local storage set-up
// Build: gcc -O2 -static {src} -o {exe} -pthread
// Probe: accumulate 200
// Exit: 0
#include <pthread.h>
#include <stdio.h>

static __thread long sum = 7;

__attribute__((noipa)) long accumulate(int* calls, long x) {
    ++*calls;
    return sum += x;
}

static void* run(void* calls) {
    for (long i = 1; i <= 100; i++) accumulate(calls, i);
    return (void*)sum;
}

int main(void) {
    int calls = 0;
    pthread_t id;
    void *mine = run(&calls), *theirs;
    if (pthread_create(&id, NULL, run, &calls) || pthread_join(id, &theirs)) return 2;
    printf("accumulate %d\nsums %ld %ld\n", calls, (long)mine, (long)theirs);
    return !((long)mine == 5057 && (long)theirs == 5057);
}
