// swarm MODE COUNT: keeps up a load of the kind that MODE names until its input ends.
// It prints "ready" once the load stands, and at the end how many steps of work it did in a second.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static atomic_long steps;
static int count;
static pthread_attr_t small_stack;
static pthread_barrier_t all_started;

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

APART void* step(void* unused) {
    for (int i = 0; i < 100000; i++) __asm__ volatile("");
    ++steps;
    return unused;
}

APART void* busy(void* unused) {
    pthread_barrier_wait(&all_started);
    for (;;) step(unused);
}

APART void* sleeping(void* unused) {
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

APART void* waking(void* unused) {
    pthread_barrier_wait(&all_started);
    for (;; step(unused)) usleep(rand() % (count * 2000));
}

APART int descend(int depth) {
    volatile int room = 0;
    if (depth == 0) busy(NULL);
    return (depth > 0 ? descend(depth - 1) : 0) + room;
}

static void* deep(void* unused) { return descend(count) ? unused : NULL; }

static void* threads(void* unused) {
    pthread_t* const batch = calloc(count, sizeof *batch);
    for (pthread_barrier_wait(&all_started);;) {
        for (int i = 0; i < count; i++) pthread_create(&batch[i], &small_stack, step, unused);
        for (int i = 0; i < count; i++) pthread_join(batch[i], NULL);
    }
}

static void* processes(void* unused) {
    for (pthread_barrier_wait(&all_started);; step(unused)) {
        if (fork() == 0) _exit(execl("/bin/true", "true", NULL));
        wait(NULL);
    }
}

// Loads ./lib0.so and so on in turn, works in each, and unloads it.
static void* libraries(void* unused) {
    pthread_barrier_wait(&all_started);
    for (int i = 0;; i = (i + 1) % count, ++steps) {
        char name[32];
        snprintf(name, sizeof name, "./lib%d.so", i);
        void* const library = dlopen(name, RTLD_NOW);
        for (int turn = 0; turn < 100; turn++) ((void* (*)(void*))dlsym(library, "step"))(unused);
        dlclose(library);
    }
}

int main(int words_count, char** words) {
    static const struct {
        const char* name;
        void* (*run)(void*);
        int on_many_threads;
    } modes[] = {{"busy", busy, 1},       {"sleeping", sleeping, 1},   {"waking", waking, 1},      {"deep", deep, 0},
                 {"threads", threads, 0}, {"processes", processes, 0}, {"libraries", libraries, 0}};
    if (words_count != 3) return 2;
    count = atoi(words[2]);
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 65536);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(words[1], modes[i].name) != 0) continue;
        const int many = modes[i].on_many_threads, workers = many ? count : 1;
        pthread_barrier_init(&all_started, NULL, workers + 1);
        for (int made = 0; made < workers; made++)
            if (pthread_create(&(pthread_t){0}, many ? &small_stack : NULL, modes[i].run, NULL) != 0) return 1;
    }
    puts("ready");
    fflush(stdout);
    const double start = seconds();
    pthread_barrier_wait(&all_started);
    while (getchar() != EOF) continue;
    printf("%f\n", (double)steps / (seconds() - start));
    return 0;
}
