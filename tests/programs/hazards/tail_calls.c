// What: functions entered and left by direct and indirect tail jumps, in a chain 100000 long
// Build: gcc -O2 {src} -o {exe}
// Probe: dispatch 101
// Probe: ping 50500
// Probe: pong 50500
// Exit: 0
#include <stdio.h>

struct tally {
    long dispatch, ping, pong;
};
typedef long step_fn(struct tally*, long, long);
step_fn ping, pong;

__attribute__((noipa)) long ping(struct tally* t, long left, long acc) {
    t->ping++;
    return pong(t, left - 1, acc + 1);
}

__attribute__((noipa)) long pong(struct tally* t, long left, long acc) {
    t->pong++;
    return left == 0 ? acc + 2 : ping(t, left, acc + 2);
}

__attribute__((noipa)) long dispatch(struct tally* t, long rounds, step_fn* first) {
    t->dispatch++;
    return first(t, rounds, 0);
}

int main(void) {
    struct tally t = {0};
    long sum = dispatch(&t, 50000, ping);
    for (int i = 0; i < 100; i++) sum += dispatch(&t, 5, ping);
    printf("dispatch %ld\nping %ld\npong %ld\nsum %ld\n", t.dispatch, t.ping, t.pong, sum);
    return sum != 3 * 50500;
}
