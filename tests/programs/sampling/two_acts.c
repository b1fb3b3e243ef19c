/* Two processes work at once. The parent computes for 0.6 s in `first` and then for 0.3 s in `second`. The child
 * computes for 0.2 s in `second`, and then waits in `listen_to_parent` until the parent has ended. */
#include <time.h>
#include <unistd.h>

static volatile long sum;

static inline __attribute__((always_inline)) void compute(long milliseconds) {
    const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 400000; ++i) sum += i;
}

__attribute__((noipa)) void first(long milliseconds) { compute(milliseconds); }
__attribute__((noipa)) void second(long milliseconds) { compute(milliseconds); }

__attribute__((noipa)) int listen_to_parent(int descriptor) {
    char byte;
    return read(descriptor, &byte, 1) != 0;
}

int main(void) {
    int ends[2];
    if (pipe(ends) != 0) return 1;
    if (fork() == 0) {
        close(ends[1]);
        second(200);
        _exit(listen_to_parent(ends[0]));
    }
    first(600);
    second(300);
    return 0;
}
