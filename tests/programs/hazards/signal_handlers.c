// What: handlers call the probed function: nested inside it on a higher sigaltstack, and at random moments
// Build: gcc -O2 {src} -o {exe}
// Probe: step 200700
// Exit: 0
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>

enum { TICKS = 500 };
static atomic_long calls, ticks, bad;

__attribute__((noipa)) long step(atomic_long* count, long x, int signo) {
    ++*count;
    if (signo) raise(signo);
    return x * 3;
}

static void on_usr1(int signo) { bad += step(&calls, signo, 0) != signo * 3; }

static void on_alarm(int signo) {
    if (ticks == TICKS) return;
    bad += step(&calls, signo, 0) != signo * 3;
    if (++ticks == TICKS) signal(SIGALRM, SIG_IGN);
}

int main(void) {
    char above_callees[64 * 1024];
    sigaltstack(&(stack_t){.ss_sp = above_callees, .ss_size = sizeof above_callees}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_usr1, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);

    for (long i = 0; i < 100; i++) bad += step(&calls, i, SIGUSR1) != i * 3;

    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (long i = 0; i < 200000; i++) bad += step(&calls, i, 0) != i * 3;
    while (ticks < TICKS) {
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    printf("step %ld\nbad %ld\n", (long)calls, (long)bad);
    return !(calls == 200700 && bad == 0);
}
