// Spins for each line of input until the next comes, then prints the longest time that it was stopped, in microseconds.
// Time spent waiting for a processor does not count: that is the scheduler's doing.
// With an argument it sends itself signals meanwhile, each of which a tracer must answer.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int accounts;

__attribute__((noipa)) long probed(long x) { return x * 1000; }

static long unqueued_time(void) {
    char text[96] = "", *queued;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    if (pread(accounts, text, sizeof text - 1, 0) < 0) exit(2);
    strtol(text, &queued, 10);
    return time.tv_sec * 1000000000 + time.tv_nsec - atol(queued);
}

static void on_signal(int number) {}

int main(int count, char** words) {
    signal(SIGUSR1, on_signal);
    accounts = open("/proc/self/schedstat", O_RDONLY);
    setlinebuf(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        long longest = 0;
        for (long last = unqueued_time(); poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0;) {
            if (count > 1) raise(SIGUSR1);
            const long time = unqueued_time() + probed(0);
            if (time - last > longest) longest = time - last;
            if (time > last) last = time;
        }
        if (read(STDIN_FILENO, &byte, 1) == 1) printf("%ld\n", longest / 1000);
    }
}
