// A master with two workers and a grandchild. Prints their ids, and the three then serve 100 calls for each line.
// With the argument "guarded" one worker forbids tracing. With "forking" it goes on to fork 150 more.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { workers = 3 };

static int orders[workers][2], answers[2];

__attribute__((noipa)) void serve(void) { __asm__ volatile(""); }

static void work(int worker) {
    for (int i = 0; i < workers; i++) close(orders[i][1]);
    printf("worker %d\n", getpid());
    char order = 0;
    while (write(answers[1], "", 1) == 1 && read(orders[worker][0], &order, 1) == 1)
        for (int call = 0; call < 100; call++) serve();
    exit(0);
}

static void await_answers(int count) {
    for (char answer = 0; count > 0 && read(answers[0], &answer, 1) == 1;) count--;
}

/// Its memory makes the forks slow, so that one is nearly always under way.
static void keep_forking(int count) {
    enum { size = 100 << 20 };
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    static char* volatile ballast;
    ballast = memset(malloc(size), 1, size);
    for (int i = 0; i < count; i++)
        if (fork() == 0) work(0);
    await_answers(count);
}

int main(int count, char** words) {
    const char* const how = count > 1 ? words[1] : "";
    setvbuf(stdout, 0, _IOLBF, 0);
    for (int i = 0; i < workers; i++)
        if (pipe(orders[i]) != 0) return 1;
    if (pipe(answers) != 0) return 1;
    if (fork() == 0) {
        if (fork() == 0) work(0);
        work(1);
    }
    if (fork() == 0) {
        if (strcmp(how, "guarded") == 0) prctl(PR_SET_DUMPABLE, 0);
        work(2);
    }
    await_answers(workers);
    puts("ready");
    if (strcmp(how, "forking") == 0) {
        keep_forking(150);
        puts("forked");
    }
    while (getchar() != EOF) {
        for (int i = 0; i < workers; i++)
            if (write(orders[i][1], "", 1) != 1) return 1;
        await_answers(workers);
        puts("served");
    }
}
