// What: exec by a thread that is not the first, once while the first waits and once after it has ended
// Build: gcc -O2 -pthread {src} -o {exe}
// Probe: work 3
// Exit: 0
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static char* self;
static pthread_t first;

__attribute__((noipa)) void work(int round) { dprintf(STDOUT_FILENO, "round %d\n", round); }

static void* replace_program(void* after_first) {
    if (after_first) pthread_join(first, NULL);
    execl(self, self, "second", after_first, NULL);
    _exit(1);
}

int main(int argc, char** argv) {
    self = argv[0];
    first = pthread_self();
    work(argc);
    if (argc == 3) return 0;
    pthread_t thread;
    pthread_create(&thread, NULL, replace_program, argc == 2 ? "third" : NULL);
    if (argc == 2) pthread_exit(NULL);
    pause();
}
