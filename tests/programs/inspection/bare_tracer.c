// The floor for a hardware hit: a tracer on its child's processor that does nothing but resume it. Prints the
// nanoseconds for each.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { hits = 10000, on_writing_8_bytes = 0x90001 };

static volatile long counter;

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    const pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        for (;;) counter = 1;
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), &counter);
    ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]), (long)on_writing_8_bytes);

    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < hits; i++) {
        ptrace(PTRACE_CONT, child, NULL, NULL);
        waitpid(child, NULL, 0);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    kill(child, SIGKILL);
    printf("each %f\n", ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / hits);
    return 0;
}
