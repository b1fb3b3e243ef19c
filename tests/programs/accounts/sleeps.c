// Sleeps for a second in each of several ways at once, a thread for each.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/select.h>
#include <unistd.h>

#define SLEEPER(name, call)                                                                                            \
    __attribute__((noipa)) static void* name(void* unused) {                                                           \
        call;                                                                                                          \
        return unused;                                                                                                 \
    }

static struct pollfd none[1];

SLEEPER(by_usleep, usleep(1000000))
SLEEPER(by_select, select(0, 0, 0, 0, &(struct timeval){.tv_sec = 1}))
SLEEPER(by_no_sets, select(FD_SETSIZE, 0, 0, 0, &(struct timeval){.tv_sec = 1}))
SLEEPER(by_poll, poll(none, 0, 1000))
SLEEPER(by_ppoll, ppoll(0, 0, &(struct timespec){.tv_sec = 1}, 0))

int main(void) {
    void* (*const sleepers[])(void*) = {by_usleep, by_select, by_no_sets, by_poll, by_ppoll};
    for (unsigned i = 0; i < sizeof sleepers / sizeof sleepers[0]; i++)
        pthread_create(&(pthread_t){0}, 0, sleepers[i], 0);
    puts("asleep");
    fflush(stdout);
    pthread_exit(0);
}
