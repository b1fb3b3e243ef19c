// Uses signals in the ways that could meet a sampling timer's, while it computes, and says what it has noticed.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void handle(int signal) { handled += signal != 0; }

static double compute(void) {
    struct timespec start, time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    double used = 0;
    while (used < 0.25) {
        for (volatile int i = 0; i < 100000; ++i) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        used = (double)(time.tv_sec - start.tv_sec) + (double)(time.tv_nsec - start.tv_nsec) / 1e9;
    }
    return used;
}

__attribute__((noipa)) double with_handlers(void) { return compute() + 0; }
__attribute__((noipa)) double with_all_blocked(void) { return compute() + 0; }

static void* sleep_for_good(void* unused) {
    while (unused == NULL) pause();
    return NULL;
}

/// As programs do that have no C library.
static int use_raw_calls(void) {
    const unsigned long all = ~0UL, none = 0, default_action[4] = {0};
    compute();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    compute();
    printf("found %ld\n", syscall(SYS_rt_sigtimedwait, &all, NULL, &(struct timespec){0}, sizeof all));
    fflush(stdout);
    if (fork() != 0) return wait(NULL) < 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none);
    for (int number = 1; number < NSIG; ++number) syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof all);
    compute();
    puts("reset");
    fflush(stdout);
    getchar();
    compute();
    return puts("survived") < 0;
}

int main(int count, char** words) {
    if (count > 1 && words[1]) return use_raw_calls();
    for (int number = 1; number < NSIG; ++number) signal(number, handle);
    const double handling = with_handlers();

    sigset_t all, pending;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    const double blocking = with_all_blocked();
    sigpending(&pending);
    struct signalfd_siginfo details;
    const int noticed = handled + !sigisemptyset(&pending) + (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0) +
                        (read(signalfd(-1, &all, SFD_NONBLOCK), &details, sizeof details) > 0);

    // The C library uses signals of its own for these two.
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_good, NULL);
    compute();
    const int failures = (setgid(getgid()) != 0) + (pthread_cancel(thread) != 0) + (pthread_join(thread, NULL) != 0);
    printf("noticed %d failures %d with_handlers %f with_all_blocked %f\n", noticed, failures, handling, blocking);
}
