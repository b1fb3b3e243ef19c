// What: thousands of short threads that return, exit or are cancelled in probed frames; OpenMP; errno
// Build: g++ -O2 -fopenmp {src} -o {exe} -pthread
// Probe: body 2100
// Probe: step 12100
// Probe: in_parallel 10
// Exit: 0
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <pthread.h>
#include <unistd.h>

static std::atomic<int> destroyed, bad;

struct Guard {
    ~Guard() { ++destroyed; }
};

[[gnu::noipa]] int step(int x) { return x * 1000 + 1; }

[[gnu::noipa]] void* body(void* how) {
    const Guard guard;
    errno = EDOM;
    bad += step(1) != 1001 || errno != EDOM;
    if (reinterpret_cast<long>(how) == 1) pthread_exit(nullptr);
    while (reinterpret_cast<long>(how) == 2) pause();
    return nullptr;
}

[[gnu::noipa]] long in_parallel() {
    long sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(4)
    for (int i = 0; i < 1000; i++) sum += step(i);
    return sum;
}

int main() {
    for (int round = 0; round < 35; round++) {
        pthread_t threads[60];
        for (long i = 0; i < 60; i++)
            if (pthread_create(&threads[i], nullptr, body, reinterpret_cast<void*>(i % 3))) return 2;
        for (int i = 2; i < 60; i += 3) pthread_cancel(threads[i]);
        for (const pthread_t thread : threads) pthread_join(thread, nullptr);
    }
    for (int i = 0; i < 10; i++) bad += in_parallel() != 499501000;
    std::printf("destroyed %d, bad %d\n", destroyed.load(), bad.load());
    return bad != 0;
}
