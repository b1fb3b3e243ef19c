// `serve` blocks under an array that still holds the frames of `configure`, with a call through a pointer.
#include <time.h>

static volatile int sink;

__attribute__((noipa)) static void plugin(void) { sink++; }
static void (*volatile hook)(void) = plugin;

__attribute__((noipa)) static void run_hooks(void) {
    hook();
    sink++;
}

__attribute__((noipa)) static void configure(void) {
    volatile char line[400];
    line[0] = 0;
    run_hooks();
    sink += line[0];
}

__attribute__((noipa)) static void serve(int size) {
    struct timespec left[size];
    sink += nanosleep(&(struct timespec){0, 300000000}, left);
}

__attribute__((noipa)) static void handle(int size) {
    serve(size);
    sink++;
}

int main(void) {
    configure();
    handle(64);
    return 0;
}
