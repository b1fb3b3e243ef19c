// What: calls from .preinit_array, a constructor, main, an atexit handler and a destructor
// Build: gcc -O2 {src} -o {exe}
// Probe: mark 31
// Exit: 0
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int calls;

__attribute__((noipa)) int mark(int* count) { return ++*count * 1000; }

// Each phase adds a different power of two, so a short count names the phase that was missed.
static void mark_times(int n) {
    while (n--) mark(&calls);
}

static void preinit(void) { mark_times(1); }
__attribute__((used, section(".preinit_array"))) static void (*preinit_entry)(void) = preinit;

__attribute__((constructor)) static void construct(void) { mark_times(2); }

static void at_exit(void) { mark_times(8); }

__attribute__((destructor)) static void destruct(void) {
    mark_times(16);
    printf("mark %d\n", calls);
    if (calls != 31) _exit(1);
}

int main(void) {
    mark_times(4);
    return atexit(at_exit);
}
