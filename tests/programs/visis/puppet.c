/* Does as each line of its input says, and then prints "done N" for the Nth line. */
#include <stdio.h>
#include <string.h>
#include <time.h>

static volatile long work;

__attribute__((noipa)) void tick(void) { work += 1; }
__attribute__((noipa)) void tock(void) { work += 2; }

__attribute__((noipa)) void burn(long milliseconds) {
    const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 200000; ++i) work += i;
}

int main(void) {
    char order[16];
    long count = 0;
    setlinebuf(stdout);
    for (int lines = 1; scanf("%15s %ld", order, &count) == 2; ++lines) {
        if (strcmp(order, "burn") == 0) burn(count);
        if (strcmp(order, "tick") == 0)
            while (count-- > 0) tick();
        if (strcmp(order, "tock") == 0)
            while (count-- > 0) tock();
        printf("done %d\n", lines);
    }
    return 0;
}
