/* Works in short bursts that keep clear of the kernel's ticks, as a thread does that gets its turns on a crowded host.
   Prints the processor time of each half of the run, by its own clock. */
#include <stdio.h>
#include <time.h>

static long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void sleep_until(long time) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){time / 1000000000, time % 1000000000}, NULL);
}

static double work_for(long duration) {
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    const long tick = resolution.tv_nsec, step = tick / 12, before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (const long end = read_clock(CLOCK_MONOTONIC) + duration; read_clock(CLOCK_MONOTONIC) < end;) {
        const long next_tick = (read_clock(CLOCK_MONOTONIC) / tick + 1) * tick;
        for (int burst = 1; burst <= 8; burst++) {
            sleep_until(next_tick + burst * step);
            while (read_clock(CLOCK_MONOTONIC) < next_tick + burst * step + step * 3 / 4) continue;
        }
    }
    return (double)(read_clock(CLOCK_THREAD_CPUTIME_ID) - before) / 1e9;
}

__attribute__((noipa)) void first_half(void) { printf("first_half %f\n", work_for(1500000000)); }
__attribute__((noipa)) void second_half(void) { printf("second_half %f\n", work_for(1500000001)); }

int main(void) {
    first_half();
    second_half();
    return 0;
}
