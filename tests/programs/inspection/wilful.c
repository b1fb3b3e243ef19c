// Until its input ends, does everything that makes a leftover trap fatal, and checks its own results.
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef MARKED
#include <pleat/trace.h>
#endif

#define CHECK(condition)                                                                                               \
    if (!(condition)) exit(dprintf(1, "failed: %s\n", #condition))

atomic_long shared;
static atomic_long tally;
static atomic_int over;
static _Thread_local volatile long own_writes, handled;

__attribute__((noipa)) void touch(void) {
#ifdef MARKED
    pleat_trace_begin();
#endif
    ++shared;
    ++own_writes;
#ifdef MARKED
    pleat_trace_end();
#endif
}

static void on_signal(int signal) {
    handled = signal;
    touch();
}

static void with_signals_blocked(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    handled = 0;
    raise(SIGUSR1);
    touch();
    CHECK(handled == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    CHECK(handled == SIGUSR1);
}

static void in_handlers(void) {
    raise(SIGUSR1);
    CHECK(handled == SIGUSR1);
    raise(SIGTRAP);
    CHECK(handled == SIGTRAP);
}

static void with_awkward_instructions(void) {
    static char bytes[4096];
    char* start = bytes;
    size_t size = sizeof bytes;
    const char filling = (char)own_writes;
    __asm__ volatile("sub $128, %%rsp; pushfq; rep stosb; popfq; add $128, %%rsp"
                     : "+D"(start), "+c"(size)
                     : "a"(filling)
                     : "memory", "cc");
    touch();
    CHECK(bytes[0] == filling && bytes[sizeof bytes - 1] == filling);
}

static void in_children(void) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        with_signals_blocked();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char*[]){"wilful", "child", NULL}, NULL) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void* repeat(void* work) {
    while (!over) {
        ((void (*)(void))work)();
        if (work == in_children || own_writes % 64 < 2) usleep(200);
    }
    tally += own_writes;
    return NULL;
}

int main(int count, char** words) {
    if (count > 1 && strcmp(words[1], "child") == 0) return 0;
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    if (count > 1 && strcmp(words[1], "briefly") == 0) {
        for (int i = 0; i < 100; ++i) with_signals_blocked(), in_handlers();
        return printf("%ld writes\n", own_writes) < 0;
    }

    void (*const works[])(void) = {with_signals_blocked, in_handlers, with_awkward_instructions, in_children};
    pthread_t threads[4];
    for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, repeat, (void*)works[i]);
    dprintf(1, "working\n");
    for (char byte; read(0, &byte, 1) == 1;) continue;
    over = 1;
    for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
    CHECK(shared == tally);
    // With a trap left behind, this would take minutes.
    for (int i = 0; i < 3000000; ++i) touch();
    dprintf(1, "unharmed\n");
    return 0;
}
