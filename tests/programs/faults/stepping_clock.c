// A library to preload. Five times a second it steps the wall clock: a day back, right again, ten years on.
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* reading) {
    static const long steps[] = {-86400, 0, 10L * 365 * 86400};
    const int result = (int)syscall(SYS_clock_gettime, clock, reading);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI)
        reading->tv_sec += steps[(reading->tv_sec * 5 + reading->tv_nsec / 200000000) % 3];
    return result;
}

int gettimeofday(struct timeval* restrict reading, void* restrict zone) {
    (void)zone;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    TIMESPEC_TO_TIMEVAL(reading, &now);
    return 0;
}

time_t time(time_t* copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? *copy = now.tv_sec : now.tv_sec;
}
