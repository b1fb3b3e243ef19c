// Loads the library that each line of input names, and prints how many microseconds that took.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static long microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

int main(void) {
    setlinebuf(stdout);
    for (char name[4096]; scanf("%4095s", name) == 1;) {
        const long start = microseconds();
        if (!dlopen(name, RTLD_NOW)) return 1;
        printf("loaded in %ld\n", microseconds() - start);
    }
}
