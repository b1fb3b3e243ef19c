// All the work is done in main -> middle -> grind, half of it in a thread.
#include <pthread.h>
#include <time.h>

static volatile unsigned long sink;
static volatile int rounds;

__attribute__((noipa)) static void grind(void) {
    for (long i = 0; i < 2000000; i++) sink += i * i;
}

__attribute__((noipa)) static void middle(clock_t until) {
    while (clock() < until) grind();
    rounds++;
}

__attribute__((noipa)) static void* worker(void* unused) {
    middle(CLOCKS_PER_SEC / 2);
    rounds++;
    return unused;
}

int main(void) {
    middle(CLOCKS_PER_SEC / 4);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    return 0;
}
