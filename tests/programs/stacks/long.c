// Works below two recursions of 400 calls each, with one other call between them.
#include <time.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void grind(void) {
    while (clock() < CLOCKS_PER_SEC / 2)
        for (long i = 0; i < 1000000; i++) sink += i;
}

__attribute__((noipa)) static void inner(int depth) {
    depth > 0 ? inner(depth - 1) : grind();
    sink++;
}

__attribute__((noipa)) static void between(void) {
    inner(400);
    sink++;
}

__attribute__((noipa)) static void outer(int depth) {
    depth > 0 ? outer(depth - 1) : between();
    sink++;
}

int main(void) {
    outer(400);
    return 0;
}
