// For each line of input, makes so many system calls (`calls N`) or children (`forks N`).
// Prints the nanoseconds for each, and how often it has had to wait.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long waits(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void make_child(void) {
    if (fork() == 0) _exit(0);
    wait(NULL);
}

int main(void) {
    setlinebuf(stdout);
    puts("ready");
    char what[16];
    for (long count; scanf("%15s %ld", what, &count) == 2;) {
        const long earlier_waits = waits(), start = nanoseconds();
        for (long i = 0; i < count; i++)
            if (what[0] == 'f')
                make_child();
            else
                getppid();
        printf("%ld ns, %ld waits\n", (nanoseconds() - start) / count, waits() - earlier_waits);
    }
}
