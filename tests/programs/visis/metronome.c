/* Prints the time of day in microseconds, and from then on keeps its calls of tick at one for each 100. */
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static volatile long ticks;

__attribute__((noipa)) void tick(void) { ticks += 1; }

static long microseconds(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * 1000000 + now.tv_usec;
}

int main(void) {
    const long start = microseconds();
    printf("start %ld\n", start);
    fflush(stdout);
    for (long elapsed = 0; elapsed < 11000000; elapsed = microseconds() - start) {
        while (ticks < elapsed / 100) tick();
        usleep(100);
    }
    return 0;
}
