// A mix of calls, loops and awkward instructions, whose counts Valgrind can confirm.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef MARKED
#include <pleat/trace.h>
#endif

#define APART __attribute__((noipa))

static char buffer[1 << 20];
static volatile int signals;
static jmp_buf escape;

APART int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
APART int leaf(int n) { return 3 * n; }
APART int tail(int n) { return leaf(n + 1); }
APART int through_plt(void) { return getppid() > 0; }

APART void fill(size_t size) {
    char* start = buffer;
    __asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(1) : "memory");
}

APART void keep_flags(void) { __asm__ volatile("pushfq; nop; popfq" ::: "memory"); }

#define JUMP_ON(condition, gap)                                                                                        \
    __asm__ volatile("cmp %2, %1; j" #condition " 1f; lea 1(%0), %0; jmp 1f; .skip " #gap "; 1: lea (%0,%0,2), %0"     \
                     : "+r"(history)                                                                                   \
                     : "r"(a), "r"(b));
#define BOTH_WAYS(condition) JUMP_ON(condition, 1) JUMP_ON(n##condition, 200)

// Every conditional jump, short or long.
APART unsigned long branches(int a, int b) {
    unsigned long history = 0;
    BOTH_WAYS(o) BOTH_WAYS(b) BOTH_WAYS(e) BOTH_WAYS(be) BOTH_WAYS(s) BOTH_WAYS(p) BOTH_WAYS(l) BOTH_WAYS(le);
    return history;
}

// Runs an instruction on a, in rsi, and b, in rcx, with the flags of their comparison. The result and the flags that
// it defines go into the history.
#define TRY(instruction, defined)                                                                                      \
    __asm__ volatile("mov %[a], %%rsi; mov %[b], %%rcx; cmp %%rcx, %%rsi; " instruction "; pushfq; pop %%rcx;"         \
                     "and $" #defined ", %%ecx; add %%rcx, %0; imul $31, %0; add %%rsi, %0; imul $31, %0"              \
                     : "+&r"(history)                                                                                  \
                     : [a] "r"(a), [b] "r"(b)                                                                          \
                     : "rsi", "rcx", "cc");
#define EACH_SIZE(instruction, defined)                                                                                \
    TRY(instruction "%%sil", defined)                                                                                  \
    TRY(instruction "%%si", defined) TRY(instruction "%%esi", defined) TRY(instruction "%%rsi", defined)
#define BINARY(name, defined)                                                                                          \
    TRY(name " %%cl, %%sil", defined)                                                                                  \
    TRY(name " %%cx, %%si", defined)                                                                                   \
    TRY(name " %%ecx, %%esi", defined)                                                                                 \
    TRY(name " %%rcx, %%rsi", defined) EACH_SIZE(name " $-16, ", defined) TRY(name " $-100000, %%rsi", defined)
#define SHIFT(name) EACH_SIZE(name " %%cl, ", 0xc4) EACH_SIZE(name " $1, ", 0x8c5) EACH_SIZE(name " $7, ", 0xc5)

// clang-format off
APART unsigned long arithmetic(long a, long b) {
    unsigned long history = 0;
    BINARY("add", 0x8d5) BINARY("sub", 0x8d5) BINARY("cmp", 0x8d5) BINARY("mov", 0x8d5)
    BINARY("and", 0x8c5) BINARY("or", 0x8c5) BINARY("xor", 0x8c5) BINARY("test", 0x8c5)
    EACH_SIZE("inc ", 0x8d5) EACH_SIZE("dec ", 0x8d5) EACH_SIZE("neg ", 0x8d5) EACH_SIZE("not ", 0x8d5)
    SHIFT("shl") SHIFT("shr") SHIFT("sar")
    TRY("movzbw %%cl, %%si", 0) TRY("movzbl %%ch, %%esi", 0) TRY("movzwq %%cx, %%rsi", 0) TRY("movsbl %%cl, %%esi", 0)
    TRY("movswq %%cx, %%rsi", 0) TRY("movslq %%ecx, %%rsi", 0) TRY("movabs $0x8877665544332211, %%rsi", 0)
    TRY("lea -9(%%rsi,%%rcx,4), %%rsi", 0) TRY("lea 1(,%%rcx,8), %%esi", 0) TRY("lea 1(%%esi,%%ecx), %%rsi", 0)
    TRY("lea 0(%%rip), %%rcx; lea 5(%%rip), %%rsi; sub %%rcx, %%rsi", 0)
    TRY("cmovl %%ecx, %%esi", 0) TRY("cmova %%rcx, %%rsi", 0) TRY("cmovne %%cx, %%si", 0) TRY("setle %%sil", 0)
    TRY("xchg %%ax, %%ax; nopw 0(%%rsi); endbr64", 0x8d5)
    return history;
}
// clang-format on

APART int work(void) {
    int sum = fibonacci(10) + through_plt();
    for (int i = 0; i < 25; i++) sum += tail(i);
    fill(0);
    fill(3);
    fill(sizeof buffer);
    keep_flags();
    return sum;
}

APART void on_signal(int signal) { signals += leaf(signal) > 0; }
APART void* in_thread(void* unused) { return leaf(1) ? unused : NULL; }
APART void jump_out(void) { longjmp(escape, leaf(1)); }

// Calls leaf once each in a handler, a thread and a child.
APART void awkward(void) {
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) _exit(leaf(0));
    int status = 0;
    wait(&status);
    printf("signals %d, child %d\n", signals, status);
}

int main(int count, char** words) {
    const char* const mode = count > 1 ? words[1] : "";
    if (strcmp(mode, "awkward") == 0) awkward();
    static const int operands[] = {0, 1, 3, -1, -2147483647 - 1};
    static const long wide[] = {0, 1, -1, 0x7fffffff7fff7f7f, (long)0x8000000080008023};
    for (int i = 0; i < 25 && strcmp(mode, "branches") == 0; i++)
        printf("%lu %lu\n", branches(operands[i / 5], operands[i % 5]), arithmetic(wide[i / 5], wide[i % 5]));
    if (strcmp(mode, "jump") == 0 && setjmp(escape) == 0) jump_out();
    if (strcmp(mode, "long") == 0) printf("%d\n", fibonacci(42));
    leaf(0);
#ifdef MARKED
    pleat_trace_begin();
#endif
    const int sum = work();
#ifdef MARKED
    pleat_trace_end();
#endif
    printf("%d\n", sum + leaf(0));
    return 0;
}
