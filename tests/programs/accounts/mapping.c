// Shares so many MiB of small pages with a child. Then it maps and unmaps a page every millisecond until its input
// ends, and prints the longest time that this took, in milliseconds.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

int main(int count, char** words) {
    const size_t size = (size_t)(count > 1 ? atoi(words[1]) : 1) << 20;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        return 1;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    if (fork() == 0) return poll(&input, 1, -1) < 0;
    puts("ready");
    fflush(stdout);
    double longest = 0;
    while (poll(&input, 1, 1) == 0) {
        const double start = milliseconds();
        munmap(mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
        const double taken = milliseconds() - start;
        if (taken > longest) longest = taken;
    }
    printf("%.2f\n", longest);
}
