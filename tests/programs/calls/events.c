// Repeats one kind of event for so many seconds, and prints the mean time for one in microseconds, and their number.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile long handled;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double processor_time(int who) {
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

__attribute__((noipa)) void* event(void* unused) {
    ++handled;
    return unused;
}

static void handle(int signal) { event(&signal); }

static void take_signal(void) { raise(SIGUSR1); }

static void make_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, event, NULL);
    pthread_join(thread, NULL);
}

static void make_process(void) {
    if (fork() == 0) _exit(event(NULL) != NULL);
    int status = 1;
    wait(&status);
    handled += status == 0;
}

/// The kernel keeps no account of these two kinds of child. Each writes a byte.
static void make_unawaited_process(void) {
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0) _exit(write(2, "", 1) != 1);
    wait(NULL);
}

static void make_orphan(void) {
    if (fork() == 0) _exit(fork() == 0 && write(2, "", 1) != 1);
    wait(NULL);
}

__attribute__((noipa)) void* afterwards(void* unused) {
    for (const double end = now() + 0.3; now() < end;)
        for (volatile int i = 0; i < 100000; ++i) continue;
    return unused;
}

/// A third argument makes it end with a thread that works for a while.
int main(int count, char** words) {
    if (count < 3) return 2;
    signal(SIGUSR1, handle);
    void (*act)(void) = make_process;
    if (strcmp(words[1], "signal") == 0) act = take_signal;
    if (strcmp(words[1], "thread") == 0) act = make_thread;
    if (strcmp(words[1], "unawaited") == 0) act = make_unawaited_process;
    if (strcmp(words[1], "orphan") == 0) act = make_orphan;
    long made = 0;
    const double start = now(), end = start + atof(words[2]);
    for (; now() < end; ++made) act();
    const double mean = (now() - start) * 1e6 / (double)made;
    pthread_t thread;
    if (count > 3 && pthread_create(&thread, NULL, afterwards, NULL) == 0) pthread_join(thread, NULL);
    printf("mean %.3f made %ld handled %ld cpu %f\n", mean, made, handled,
           processor_time(RUSAGE_SELF) + processor_time(RUSAGE_CHILDREN));
}
