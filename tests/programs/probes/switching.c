// Two coroutines take turns through wrappers of swapcontext, with and without tail calls.
// Prints how long each wrapper ran by the program's own clock: "NAME {INSIDE OUTSIDE}". Those are the seconds slept
// during the calls, and those between readings around them.
#include <stdio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { TURNS = 4 };
static ucontext_t outer, inner;
static struct spent {
    double inside, outside;
} yielding, pausing, resuming[2];
static double slept;

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noipa)) int yield_by_tail(void) { return swapcontext(&inner, &outer); }
__attribute__((noipa)) int resume_by_tail(void) { return swapcontext(&outer, &inner); }
__attribute__((noipa)) int resume_by_call(void) { return swapcontext(&outer, &inner) + 1; }
__attribute__((noipa)) int pause_by_both(void) { return usleep(swapcontext(&inner, &outer) + 1000); }

static void doze(void) {
    const double start = seconds();
    usleep(20000);
    slept += seconds() - start;
}

static void clocked(int (*function)(void), struct spent* spent) {
    doze();
    const double start = seconds(), slept_before = slept;
    function();
    if (function == pause_by_both) slept += 0.001;
    spent->outside += seconds() - start;
    spent->inside += slept - slept_before;
}

static void print(const char* name, struct spent spent) { printf("%s {%f %f}\n", name, spent.inside, spent.outside); }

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
    doze();
    print("pause_by_both", pausing);
    print("yield_by_tail", yielding);
    print("resume_by_call", resuming[0]);
    print("resume_by_tail", resuming[1]);
}
