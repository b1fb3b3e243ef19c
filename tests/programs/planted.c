// planted SCENARIO [SECONDS]: programs with one bottleneck each, among decoys, and healthy ones.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int omp_get_thread_num(void); // omp.h is GCC's own, and clang-tidy cannot read it

#define PROCEDURE __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static

static double length = 1.5, start;
static volatile int stop;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t* barrier;
static sem_t permits;
static int jobs, pipe_ends[2], null_device;
static char block[1 << 22], other_block[1 << 22];

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int going(void) { return seconds() - start < length; }

// About a millisecond for each thousand.
__attribute__((always_inline)) static inline void burn(long amount) {
    unsigned long state = 1;
    for (long step = 0; step < amount * 700; ++step) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void on_threads(int count, void* (*body)(void*)) {
    pthread_t threads[8];
    for (long index = 0; index < count; ++index) pthread_create(&threads[index], NULL, body, (void*)index);
    for (int index = 0; index < count; ++index) pthread_join(threads[index], NULL);
}

static void make_barrier(unsigned count) {
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    barrier = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrier_init(barrier, &shared, count);
}

// All members get the same answer.
PROCEDURE int exchange(void) {
    volatile int* const goes_on = (volatile int*)(barrier + 1);
    if (pthread_barrier_wait(barrier)) *goes_on = going();
    pthread_barrier_wait(barrier);
    return *goes_on;
}

PROCEDURE void solve(long amount) { burn(amount); }
PROCEDURE void pack(long amount) { burn(amount); }
PROCEDURE void decoy(long amount) { burn(amount); }
PROCEDURE long tiny(long value) { return value + 1; }

PROCEDURE void descend(int depth) { depth > 0 ? descend(depth - 1) : solve(8000); }
PROCEDURE void level_c(void) { descend(40); }
PROCEDURE void level_b(void) { level_c(); }
PROCEDURE void level_a(void) { level_b(); }

PROCEDURE void deep(void) {
    while (going()) {
        level_a();
        decoy(1000);
        for (long call = 0; call < 200000;) call = tiny(call);
    }
}

PROCEDURE void copy_blocks(void) { memcpy(block, other_block, sizeof block - (size_t)stop); }

PROCEDURE void library(void) {
    while (going()) {
        for (int turn = 0; turn < 40; ++turn) copy_blocks();
        decoy(300);
    }
}

PROCEDURE void update_ledger(void) {
    pthread_mutex_lock(&mutex);
    solve(1000);
    pthread_mutex_unlock(&mutex);
}

PROCEDURE void* contend(void* unused) {
    while (going()) {
        update_ledger();
        decoy(50);
    }
    return unused;
}

PROCEDURE void* spin_for_turn(void* unused) {
    static char taken;
    while (going()) {
        while (__atomic_test_and_set(&taken, __ATOMIC_ACQUIRE)) __builtin_ia32_pause();
        solve(500);
        __atomic_clear(&taken, __ATOMIC_RELEASE);
    }
    return unused;
}

PROCEDURE void use_connection(void) {
    sem_wait(&permits);
    usleep(2000);
    sem_post(&permits);
}

PROCEDURE void* share_connection(void* unused) {
    while (going()) {
        use_connection();
        usleep(200);
        decoy(50);
    }
    return unused;
}

PROCEDURE void fetch_record(void) {
    if (read(pipe_ends[0], block, 4096) <= 0) stop = 1;
}

PROCEDURE void slow_source(void) {
    if (pipe(pipe_ends) != 0) abort();
    if (fork() == 0) {
        while (going() && write(pipe_ends[1], block, 4096) > 0) usleep(20000);
        _exit(0);
    }
    close(pipe_ends[1]);
    while (!stop) {
        fetch_record();
        decoy(1500);
    }
}

PROCEDURE void send_record(void) {
    if (write(pipe_ends[1], block, 65536) <= 0) abort();
}

PROCEDURE void slow_sink(void) {
    if (pipe(pipe_ends) != 0) abort();
    if (fork() == 0) {
        close(pipe_ends[1]);
        while (read(pipe_ends[0], block, 65536) > 0) usleep(20000);
        _exit(0);
    }
    while (going()) {
        send_record();
        decoy(1500);
    }
    close(pipe_ends[1]);
    wait(NULL);
}

PROCEDURE void log_byte(void) {
    if (write(null_device, "x", 1) != 1) abort();
}

PROCEDURE void save_block(void) {
    if (write(null_device, block, 65536) <= 0) abort();
}

PROCEDURE void small_writes(void) {
    while (going()) {
        for (int turn = 0; turn < 20000; ++turn) log_byte();
        save_block();
        decoy(100);
    }
}

PROCEDURE void next_byte(int file) {
    if (read(file, block, 1) != 1) abort();
}

PROCEDURE void small_reads(void) {
    const int zeros = open("/dev/zero", O_RDONLY);
    while (going())
        for (int turn = 0; turn < 20000; ++turn) next_byte(zeros);
}

PROCEDURE void load_block(int file) {
    if (read(file, block, sizeof block) <= 0) abort();
}

PROCEDURE void large_reads(void) {
    const int zeros = open("/dev/zero", O_RDONLY);
    while (going()) load_block(zeros);
}

PROCEDURE void* uneven_steps(void* index) {
    do {
        solve(2000);
        if (!index) pack(8000);
    } while (exchange());
    return NULL;
}

PROCEDURE void* even_steps(void* unused) {
    do solve(10000);
    while (exchange());
    return unused;
}

PROCEDURE void uneven_processes(void) {
    make_barrier(2);
    uneven_steps((void*)(long)(fork() == 0));
    wait(NULL);
}

PROCEDURE void uneven_loop(void) {
    while (going()) {
#pragma omp parallel num_threads(2)
        solve(omp_get_thread_num() == 1 ? 40000 : 5000);
    }
}

PROCEDURE void* uneven_parts(void* index) {
    solve(100000);
    // The first part is the longest also on a machine so busy that the time is up before the others end.
    for (int turn = 0; !index && (turn < 60 || going()); ++turn) solve(10000);
    return NULL;
}

// The host named b has the long part.
PROCEDURE void uneven_hosts(void) {
    char host[64] = "";
    gethostname(host, sizeof host);
    uneven_parts((void*)(long)(strcmp(host, "b") != 0));
}

PROCEDURE void uneven_children(void) {
    for (long index = 0; index < 3; ++index)
        if (fork() == 0) {
            // Long enough to be sampled.
            while (clock() < CLOCKS_PER_SEC / 20) solve(10000);
            uneven_parts((void*)index);
            _exit(0);
        }
    while (wait(NULL) > 0) continue;
}

PROCEDURE void* pool_worker(void* unused) {
    for (;;) {
        pthread_mutex_lock(&mutex);
        while (jobs == 0) pthread_cond_wait(&condition, &mutex);
        --jobs;
        pthread_mutex_unlock(&mutex);
        solve(2000);
    }
    return unused;
}

PROCEDURE void* listener(void* unused) {
    while (read(pipe_ends[0], block, 1) > 0) decoy(10);
    return unused;
}

PROCEDURE void start_helpers(void) {
    pthread_t thread;
    if (pipe(pipe_ends) != 0) abort();
    for (int index = 0; index < 4; ++index) pthread_create(&thread, NULL, pool_worker, NULL);
    pthread_create(&thread, NULL, listener, NULL);
}

PROCEDURE void idle_pool(void) {
    start_helpers();
    while (going() && write(pipe_ends[1], "x", 1) == 1) solve(50000);
}

PROCEDURE void light_pool(void) {
    start_helpers();
    while (going()) {
        pthread_mutex_lock(&mutex);
        ++jobs;
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&mutex);
        usleep(3000);
    }
}

PROCEDURE void* brief_locks(void* unused) {
    while (going()) {
        solve(2000);
        pthread_mutex_lock(&mutex);
        ++jobs;
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

PROCEDURE void sleeper(void) {
    while (going()) {
        solve(500);
        usleep(20000);
    }
}

PROCEDURE void late(void) {
    sleeper();
    length *= 2;
    on_threads(3, contend);
    length *= 1.25;
    sleeper();
}

int main(int count, char** arguments) {
    if (count > 2) length = atof(arguments[2]);
    start = seconds();
    null_device = open("/dev/null", O_WRONLY);
    sem_init(&permits, 0, 1);
#define SCENARIO(name) else if (strcmp(arguments[1], #name) == 0)
    if (count < 2) return 2;
    SCENARIO(deep) deep();
    SCENARIO(library) library();
    SCENARIO(large_reads) large_reads();
    SCENARIO(lock) on_threads(4, contend);
    SCENARIO(spin_lock) on_threads(3, spin_for_turn);
    SCENARIO(semaphore) on_threads(4, share_connection);
    SCENARIO(slow_source) slow_source();
    SCENARIO(slow_sink) slow_sink();
    SCENARIO(small_writes) small_writes();
    SCENARIO(small_reads) small_reads();
    SCENARIO(uneven_threads) make_barrier(3), on_threads(3, uneven_steps);
    SCENARIO(uneven_processes) uneven_processes();
    SCENARIO(uneven_loop) uneven_loop();
    SCENARIO(uneven_parts) on_threads(3, uneven_parts);
    SCENARIO(uneven_children) uneven_children();
    SCENARIO(uneven_hosts) uneven_hosts();
    SCENARIO(late) late();
    SCENARIO(even_threads) make_barrier(2), on_threads(2, even_steps);
    SCENARIO(crowded) make_barrier(6), on_threads(6, even_steps);
    SCENARIO(brief_locks) on_threads(3, brief_locks);
    SCENARIO(idle_pool) idle_pool();
    SCENARIO(light_pool) light_pool();
    SCENARIO(sleeper) sleeper();
    else return 2;
}
