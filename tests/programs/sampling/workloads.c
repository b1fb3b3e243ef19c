// Spends its time in the way that its argument names, and prints its own tally of it as "procedure seconds" lines.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("")

static double clock_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
static double cpu(void) { return clock_seconds(CLOCK_THREAD_CPUTIME_ID); }
static double wall(void) { return clock_seconds(CLOCK_MONOTONIC); }

__attribute__((always_inline)) static inline double burn(double seconds) {
    const double start = cpu();
    double used = 0;
    while ((used = cpu() - start) < seconds)
        for (int i = 0; i < 300000; i++) __asm__ volatile("");
    return used;
}

APART double heavy(double seconds) { return burn(seconds); }
APART double light(double seconds) { return burn(seconds); }

APART double both(double* in_light) {
    const double used = heavy(0.15);
    *in_light += light(0.05);
    return used;
}

static void split(void) {
    double in_heavy = 0, in_light = 0;
    for (int i = 0; i < 4; i++) in_heavy += both(&in_light);
    printf("heavy %f\nlight %f\n", in_heavy, in_light);
}

APART double fetch_zeros(void) {
    static char buffer[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    const double start = cpu();
    while (cpu() - start < 0.4)
        for (int i = 0; i < 20; i++)
            if (read(zeros, buffer, sizeof buffer) != sizeof buffer) abort();
    return cpu() - start;
}

static void kernel(void) {
    printf("heavy %f\n", heavy(0.3));
    printf("fetch_zeros %f\n", fetch_zeros());
}

static double in_handler;
APART void handler(int signal) { in_handler = heavy(0.3) + 0 * signal; }

APART void signalled(void) {
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    printf("signalled %f\n", in_handler);
}

APART double descend(int depth) {
    volatile char room[200];
    room[0] = 0;
    return (depth == 0 ? heavy(0.2) : descend(depth - 1)) + room[0];
}
APART void first_descent(void) { printf("first_descent %f\n", descend(1000)); }
APART void second_descent(void) { printf("second_descent %f\n", descend(5000)); }

static void deep(void) {
    first_descent();
    second_descent();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_spinlock_t spin;
static int pipe_ends[2];

APART void take_lock(void) {
    const double start = wall();
    pthread_mutex_lock(&lock);
    printf("take_lock %f\n", wall() - start);
}

APART void take_byte(int room) {
    char buffer[room];
    const double start = wall();
    if (read(pipe_ends[0], buffer, 1) == 1) printf("take_byte %f\n", wall() - start);
}

APART void take_spin_lock(void) {
    const double start = wall();
    pthread_spin_lock(&spin);
    printf("take_spin_lock %f\n", wall() - start);
}

APART void* waiter(void* unused) {
    take_lock();
    take_byte(300);
    take_spin_lock();
    return unused;
}

APART void doze(void) {
    usleep(400000);
    NO_TAIL_CALL;
}

static void waits(void) {
    pthread_t thread;
    pthread_spin_init(&spin, 0);
    pthread_spin_lock(&spin);
    pthread_mutex_lock(&lock);
    if (pipe(pipe_ends) != 0) abort();
    pthread_create(&thread, NULL, waiter, NULL);
    doze();
    pthread_mutex_unlock(&lock);
    doze();
    if (write(pipe_ends[1], "", 1) != 1) abort();
    doze();
    pthread_spin_unlock(&spin);
    pthread_join(thread, NULL);
}

APART void* brief(void* total) {
    *(double*)total += light(0.002);
    return NULL;
}

static void brief_threads(void) {
    double total = 0;
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, &total);
        pthread_join(thread, NULL);
    }
    printf("light %f\n", total);
}

APART void* sleeper(void* unused) {
    pthread_mutex_lock(&lock);
    return unused;
}

static void crowd(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < 1000; i++) pthread_create(&thread, NULL, sleeper, NULL);
    split();
}

APART void touch_pages(void) {
    enum { pages = 20000, page = 4096 };
    volatile char* const memory = mmap(NULL, (size_t)pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void*)memory, (size_t)pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++) memory[i * page] = 1;
    printf("touch_pages %d\n", pages);
}

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int taken;

APART void* await_job(void* unused) {
    static pthread_cond_t jobs = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (pthread_cond_wait(&jobs, &lock) == 0) continue;
    return unused;
}

// A lock made of a condition variable. Returns the time waited.
APART double await_turn(void) {
    const double start = wall();
    pthread_mutex_lock(&lock);
    while (taken) pthread_cond_wait(&condition, &lock);
    taken = 1;
    pthread_mutex_unlock(&lock);
    return wall() - start;
}

static void* take_turn(void* total) {
    const double waited = await_turn();
    *(double*)total += waited;
    doze();
    pthread_mutex_lock(&lock);
    taken = 0;
    pthread_cond_broadcast(&condition);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void pools(void) {
    pthread_t threads[3];
    double total = 0;
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, take_turn, &total);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, await_job, NULL);
    for (int i = 0; i < 3; i++) doze();
    printf("await_turn %f\n", total);
}

static void* grow(void* unused) {
    doze();
    if (mmap(NULL, 64 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED) abort();
    doze();
    return unused;
}

static void leaderless(void) {
    pthread_create(&(pthread_t){0}, NULL, grow, NULL);
    pthread_exit(NULL);
}

static void undumpable(void) {
    prctl(PR_SET_DUMPABLE, 0);
    doze();
}

static void when_told(void) {
    puts("ready 0");
    fflush(stdout);
    getchar();
    printf("heavy %f\n", heavy(0.2));
}

static void naps(void) {
    printf("heavy %f\n", heavy(0.1));
    for (int i = 0; i < 2; i++) doze();
}

// One thread waits for a job from the start. When told, two others queue for a turn.
static void idler(void) {
    pthread_t thread;
    double total = 0;
    pthread_create(&thread, NULL, await_job, NULL);
    doze();
    when_told();
    pthread_t queue[2];
    for (int i = 0; i < 2; i++) pthread_create(&queue[i], NULL, take_turn, &total);
    for (int i = 0; i < 2; i++) pthread_join(queue[i], NULL);
    printf("await_turn %f\n", total);
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*run)(void);
    } modes[] = {{"split", split},    {"kernel", kernel},       {"signal", signalled},      {"deep", deep},
                 {"waits", waits},    {"brief", brief_threads}, {"crowd", crowd},           {"faults", touch_pages},
                 {"told", when_told}, {"pools", pools},         {"leaderless", leaderless}, {"undumpable", undumpable},
                 {"naps", naps},      {"idler", idler}};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (count > 1 && strcmp(words[1], modes[i].name) == 0) modes[i].run();
    return 0;
}
