// What: longjmp abandons several probed frames, then an outer probed frame returns normally
// Build: gcc -O2 {src} -o {exe}
// Probe: attempt 200
// Probe: descend 800
// Exit: 0
#include <setjmp.h>
#include <stdio.h>

struct state {
    int attempts, descents;
    jmp_buf env;
};

__attribute__((noipa)) int descend(struct state* s, int depth, int fail) {
    s->descents++;
    if (depth == 0) {
        if (fail) longjmp(s->env, 1);
        return 0;
    }
    volatile int below = descend(s, depth - 1, fail);
    return below + 1;
}

__attribute__((noipa)) int attempt(struct state* s, int fail) {
    s->attempts++;
    if (setjmp(s->env)) return -1;
    return descend(s, 3, fail);
}

int main(void) {
    static struct state s;
    int bad = 0;
    for (int i = 0; i < 200; i++) bad += attempt(&s, i & 1) != (i & 1 ? -1 : 3);
    printf("attempt %d\ndescend %d\nbad %d\n", s.attempts, s.descents, bad);
    return bad != 0;
}
