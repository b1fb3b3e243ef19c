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
    for (int i = 0; i < 25 && strcmp(mode, "branches") == 0; i++)
        printf("%lu\n", branches(operands[i / 5], operands[i % 5]));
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
