// Starts a thread and a process every 50 ms until its input ends, and uses little processor time. They live for up to
// half a second. Every other process executes this program anew, and a library is loaded and unloaded now and then.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INTERVAL_MS = 50, MOST_STEPS = 10 };

__attribute__((noipa)) long work_inner(long x) { return x * x + 1; }

__attribute__((noipa)) long work_outer(long x) {
    for (int i = 0; i < 100; i++) x = work_inner(x) % 1000;
    return x;
}

static void live(long steps) {
    for (; steps > 0; steps--) usleep(INTERVAL_MS * 1000 + work_outer(steps));
}

static void* thread_life(void* steps) {
    live((long)steps);
    return NULL;
}

int main(int argc, char** argv) {
    if (argc > 1) return live(atol(argv[1])), 0;
    printf("ready %d\n", getpid());
    fflush(stdout);
    long round = 0;
    for (; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, INTERVAL_MS) == 0; round++) {
        const long steps = rand() % MOST_STEPS;
        pthread_t thread;
        if (pthread_create(&thread, NULL, thread_life, (void*)steps) != 0 || pthread_detach(thread) != 0) return 1;
        if (round % 10 == 0 && dlclose(dlopen("libm.so.6", RTLD_NOW)) != 0) return 2;
        if (fork() == 0) {
            if (round % 2) execl(argv[0], argv[0], (char[]){'0' + steps, 0}, NULL);
            live(steps);
            _exit(0);
        }
        for (int status; waitpid(-1, &status, WNOHANG) > 0;)
            if (status != 0) return 3;
    }
    printf("started %ld threads and as many processes\n", round);
}
