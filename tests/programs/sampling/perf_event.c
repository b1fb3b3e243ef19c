// Succeeds if it can open a perf event on itself: its CPU clock, or with any argument the processor's cycles.
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char** words) {
    struct perf_event_attr event = {.size = sizeof event, .exclude_kernel = 1, .exclude_hv = 1};
    event.type = count > 1 && words[1] ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
    event.config = event.type == PERF_TYPE_HARDWARE ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK;
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
}
