// hot_loop THREADS CALLS [plain|count|time]: the processor time of one call of a tiny function, in nanoseconds, as the
// best of several rounds. `count` and `time` call it through the least probes that can be written by hand.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__thread long calls, ticks;
long tiny(long), floor_count(long), floor_time(long);

#define BODY "lea 7(%rdi,%rdi,4), %rax\n"
#define STAMP(operation)                                                                                               \
    "push %rax; push %rdx; rdtsc; shl $32, %rdx; or %rdx, %rax\n" operation                                            \
    " %rax, %fs:ticks@tpoff; pop %rdx; pop %rax\n"
#define FUNCTION(name, body)                                                                                           \
    __asm__(".text; .p2align 6; .globl " #name "; .type " #name ", @function\n" #name ": .cfi_startproc\n" body        \
            "\n.cfi_endproc; .size " #name ", .-" #name "\n.p2align 4")

#ifdef GPROF
__attribute__((noipa)) long tiny(long x) { return (x * 5 + 7) ^ 0x5555; }
#else
FUNCTION(tiny, BODY "xor $0x5555, %rax; ret");
#endif
FUNCTION(floor_count, "{disp32} jmp 1f; 2: xor $0x5555, %rax; ret; .p2align 8\n"
                      "1: incq %fs:calls@tpoff\n" BODY "jmp 2b");
FUNCTION(floor_time, "{disp32} jmp 1f; 2: xor $0x5555, %rax; {disp32} jmp 3f; .p2align 8\n"
                     "1: incq %fs:calls@tpoff\n" STAMP("sub") BODY "jmp 2b\n"
                                                                   "3:" STAMP("add") "ret");

static long (*function)(long) = tiny;
static long count;

static double own_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void* measure(void* result) {
    enum { ROUNDS = 20 };
    long (*const chosen)(long) = function;
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = own_time();
        for (long left = count / ROUNDS; left > 0; left--) chosen(left);
        const double each = (own_time() - start) * ROUNDS / (double)count;
        if (each < best) best = each;
    }
    return *(double*)result = best, NULL;
}

int main(int argc, char** argv) {
    enum { MOST = 64 };
    const int threads = argc > 2 ? atoi(argv[1]) : 0;
    if (threads < 1 || threads > MOST) return 2;
    count = atol(argv[2]);
    if (argc > 3) function = !strcmp(argv[3], "count") ? floor_count : !strcmp(argv[3], "time") ? floor_time : tiny;
    pthread_t ids[MOST];
    double results[MOST], sum = 0;
    for (int i = 1; i < threads; i++) pthread_create(&ids[i], NULL, measure, &results[i]);
    measure(&results[0]);
    for (int i = 1; i < threads; i++) pthread_join(ids[i], NULL);
    for (int i = 0; i < threads; i++) sum += results[i];
    printf("%.3f\n", sum / threads);
}
