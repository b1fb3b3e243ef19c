// Keeps threads in short functions, signal handlers and blocking calls, checking every result, until its input ends.
// With an argument it puts up with blocking calls that end early, as they may at the moment that a tracer dies.
// Each line of input is a number of calls to make of `counted`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef REST_US
#define REST_US 200
#endif

enum { BLOCK = 1 << 20 };
static atomic_int ending;
static int ends[2], tolerant;

static void require(int holds, const char* what) {
    if (holds) return;
    dprintf(STDOUT_FILENO, "harmed: %s\n", what);
    _exit(1);
}

__attribute__((noipa)) long hot_tiny(long x) { return x + 1; }
__attribute__((noipa)) long hot_nested(long x) { return hot_tiny(x) * hot_tiny(x + 1) + x; }
__attribute__((noipa)) long hot_tail(long (*next)(long), long x) { return next(x); }
__attribute__((noipa)) long counted(long x) { return x * 1000; }

static void on_alarm(int number) {
    for (int i = 0; i < 200; i++) require(hot_nested(number) == (number + 1) * (number + 2) + number, "handler");
}

static void* compute(void* unused) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    for (long i = 0; !ending; i = (i + 1) & 0xffff) {
        require(hot_tail(hot_nested, i) == (i + 1) * (i + 2) + i, "result");
        if (i == 0) usleep(REST_US);
    }
    return unused;
}

static void* nothing(void* unused) { return hot_tiny(0) ? unused : NULL; }

static void* come_and_go(void* unused) {
    const int poll = epoll_create1(0);
    while (!ending) {
        require(epoll_wait(poll, &(struct epoll_event){0}, 1, 5) == 0 || tolerant, "epoll_wait");
        pthread_t thread;
        require(pthread_create(&thread, NULL, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0, "thread");
        void* const library = dlopen("libm.so.6", RTLD_NOW);
        require(library && dlclose(library) == 0, "dlopen");
        int status;
        const pid_t child = fork();
        if (child == 0) _exit((int)hot_tiny(6));
        require(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7, "child");
    }
    return unused;
}

static void* write_blocks(void* unused) {
    static unsigned char block[BLOCK];
    for (int i = 0; i < BLOCK; i++) block[i] = i % 251;
    for (long at = 0, size; !ending; at = (at + size) % BLOCK)
        require((size = write(ends[1], block + at, BLOCK - at)) == BLOCK || (tolerant && size > 0), "short write");
    close(ends[1]);
    return unused;
}

static void* read_slowly(void* unused) {
    static unsigned char part[1 << 16];
    for (long at = 0, size; (size = read(ends[0], part, sizeof part)) != 0; at = (at + size) % BLOCK, usleep(1000))
        require(size > 0 && part[0] == at % 251 && part[size - 1] == (at + size - 1) % BLOCK % 251, "data");
    return unused;
}

int main(int argc, char** argv) {
    tolerant = argc > 1 && argv[1];
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    require(pipe(ends) == 0, "pipe");
    void* (*const bodies[])(void*) = {compute, compute, come_and_go, write_blocks, read_slowly};
    pthread_t threads[5];
    for (int i = 0; i < 5; i++) pthread_create(&threads[i], NULL, bodies[i], NULL);

    setlinebuf(stdout);
    puts("ready");
    long total = 0;
    for (char line[32]; fgets(line, sizeof line, stdin); printf("made %ld\n", total))
        for (long left = atol(line); left > 0; left--) total += counted(1) / 1000;
    ending = 1;
    for (int i = 0; i < 5; i++) pthread_join(threads[i], NULL);
    puts("unharmed");
}
