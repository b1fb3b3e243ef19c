// Starts its data as Python 3.99 would, and computes for a moment.
#include <time.h>

__attribute__((section(".PyRuntime"), used)) static struct {
    char cookie[8];
    unsigned long version;
    char rest[4096];
} runtime = {{'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'}, 0x036300f0, ""};

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) continue;
    return 0;
}
