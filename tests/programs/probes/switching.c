// Two coroutines take turns through wrappers of swapcontext, with and without tail calls.
// Prints how long each wrapper ran by the program's own clock: "NAME SECONDS".
#include <stdio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { TURNS = 4 };
static ucontext_t outer, inner;
static double yielding, pausing, resuming[2];

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noipa)) int yield_by_tail(void) { return swapcontext(&inner, &outer); }
__attribute__((noipa)) int resume_by_tail(void) { return swapcontext(&outer, &inner); }
__attribute__((noipa)) int resume_by_call(void) { return swapcontext(&outer, &inner) + 1; }
__attribute__((noipa)) int pause_by_both(void) { return usleep(swapcontext(&inner, &outer) + 1000); }

static void clocked(int (*function)(void), double* spent) {
    usleep(20000);
    const double start = seconds();
    function();
    *spent += seconds() - start;
}

static void coroutine(void) {
    clocked(pause_by_both, &pausing);
    for (int turn = 2; turn < TURNS; turn++) clocked(yield_by_tail, &yielding);
}

int main(void) {
    static char stack[1 << 16];
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    for (int turn = 0; turn < TURNS; turn++) clocked(turn % 2 ? resume_by_tail : resume_by_call, &resuming[turn % 2]);
    usleep(20000);
    printf("pause_by_both %f\n", pausing);
    printf("yield_by_tail %f\nresume_by_call %f\nresume_by_tail %f\n", yielding, resuming[0], resuming[1]);
}
