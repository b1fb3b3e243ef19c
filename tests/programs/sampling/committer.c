/* Computes and commits in turn, and prints the processor time of each, by its own clock. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double processor_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noipa)) void compute(void) {
    unsigned long x = 1;
    for (int i = 0; i < 400000; i++) {
        x = x * 6364136223846793005UL + (x >> 29);
        __asm__ volatile("" : "+r"(x));
    }
}

__attribute__((noipa)) void commit(int file) {
    static const char page[4096];
    if (pwrite(file, page, sizeof page, 0) < 0 || fdatasync(file) != 0) exit(1);
}

int main(int count, char** words) {
    if (count != 3) return 1;
    const int file = open(words[1], O_WRONLY | O_CREAT, 0600);
    unlink(words[1]);
    double computing = 0, committing = 0;
    for (int left = atoi(words[2]); left > 0; left--) {
        const double start = processor_time();
        compute();
        const double middle = processor_time();
        commit(file);
        computing += middle - start;
        committing += processor_time() - middle;
    }
    printf("compute %f\ncommit %f\n", computing, committing);
    return 0;
}
