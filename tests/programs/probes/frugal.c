// Locks all its memory, starts a thread, and prints whether that worked and its address space in KiB before.
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

static void* idle(void* nothing) { return nothing; }

int main(void) {
    long pages = 0;
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) != 1) return 2;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_t thread;
    const int works = mlockall(MCL_CURRENT | MCL_FUTURE) == 0 &&
                      pthread_create(&thread, &attributes, idle, NULL) == 0 && pthread_join(thread, NULL) == 0;
    printf("%s %ld\n", works ? "locked" : "refused", pages * 4);
}
