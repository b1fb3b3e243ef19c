/* light_load REQUESTS: a lightly loaded service. Each request is about 100 µs of work, of which `a` has 60%, `b` 30%
 * and `c` 10%, and then a rest of about 1 ms. */
#include <stdlib.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void work(int rounds) {
    unsigned long x = 1;
    for (int i = 0; i < rounds; ++i) {
        x = x * 6364136223846793005UL + (x >> 29);
        __asm__ volatile("" : "+r"(x));
    }
}

__attribute__((noipa)) void a(int rounds) { work(rounds); }
__attribute__((noipa)) void b(int rounds) { work(rounds); }
__attribute__((noipa)) void c(int rounds) { work(rounds); }

int main(int count, char** words) {
    if (count != 2) return 2;
    srand(getpid());
    for (int left = atoi(words[1]); left > 0; --left) {
        a(36000);
        b(18000);
        c(6000);
        usleep(700 + rand() % 600);
    }
    return 0;
}
