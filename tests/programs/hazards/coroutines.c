// What: ucontext coroutines switch stacks inside a probed function, so returns are not last-in first-out
// Build: gcc -O2 {src} -o {exe}
// Probe: yield_value 300
// Probe: resume 303
// Exit: 0
#include <stdio.h>
#include <ucontext.h>

struct coroutine {
    ucontext_t self, caller;
    long value, yields, resumes;
    char stack[64 * 1024];
};
static struct coroutine all[3];
static int bad;

__attribute__((noipa)) long yield_value(struct coroutine* c, long value) {
    c->yields++;
    c->value = value;
    swapcontext(&c->self, &c->caller);
    return value + 1;
}

__attribute__((noipa)) long resume(struct coroutine* c) {
    c->resumes++;
    swapcontext(&c->caller, &c->self);
    return c->value;
}

// Separate bodies give each coroutine its own return address.
static void ones(void) {
    for (long i = 0; i < 100; i++) bad += yield_value(&all[0], i) != i + 1;
}
static void twos(void) {
    for (long i = 0; i < 200; i += 2) bad += yield_value(&all[1], i) != i + 1;
}
static void threes(void) {
    for (long i = 0; i < 300; i += 3) bad += yield_value(&all[2], i) != i + 1;
}

int main(void) {
    static void (*const body[3])(void) = {ones, twos, threes};
    for (volatile int k = 0; k < 3; k++) {
        getcontext(&all[k].self);
        all[k].self.uc_stack = (stack_t){.ss_sp = all[k].stack, .ss_size = sizeof all[k].stack};
        all[k].self.uc_link = &all[k].caller;
        makecontext(&all[k].self, body[k], 0);
    }
    for (long i = 0; i < 100; i++)
        for (int k = 0; k < 3; k++) bad += resume(&all[k]) != i * (k + 1);
    long yields = 0, resumes = 0;
    for (int k = 0; k < 3; k++) {
        resume(&all[k]); // lets the body finish
        yields += all[k].yields;
        resumes += all[k].resumes;
    }
    printf("yield_value %ld\nresume %ld\nbad %d\n", yields, resumes, bad);
    return bad != 0;
}
