/* Uses what a static program expects of Linux. Its argument says what. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile int caught[NSIG];
static jmp_buf way_out;

void on_trap(int number, siginfo_t* information, void* context) {
    ++caught[information->si_signo];
    if (number == SIGILL) ((ucontext_t*)context)->uc_mcontext.gregs[R_PC] += 2;
}

__attribute__((noipa)) void traps(void) {
    __asm__ volatile("moveq #0,%%d1; divu.w %%d1,%%d0; moveq #-1,%%d0; chk.w %%d1,%%d0; move.w #2,%%ccr; trapv;"
                     "illegal; .word 0xa000; .word 0xfe00" ::
                         : "d0", "d1", "cc");
}

__attribute__((noipa)) void escape(void) { longjmp(way_out, 1); }
__attribute__((noipa)) void outside(void) { __asm__ volatile("nop"); }

int main(int count, char** words) {
    const char* const what = words[1];
    if (strcmp(what, "traps") == 0) {
        const struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
        sigaction(SIGFPE, &action, NULL);
        sigaction(SIGILL, &action, NULL);
        traps();
        printf("%d arithmetic, %d illegal\n", caught[SIGFPE], caught[SIGILL]);
    } else if (strcmp(what, "crash") == 0) {
        traps();
    } else if (strcmp(what, "abort") == 0) {
        abort();
    } else if (strcmp(what, "escape") == 0) {
        for (volatile int round = 0; round < 3; ++round) {
            if (setjmp(way_out) == 0) escape();
            outside();
        }
    } else if (strcmp(what, "clocks") == 0) {
        usleep(120000);
        printf("%ld %ld\n", (long)time(NULL), (long)clock());
    } else if (strcmp(what, "files") == 0) {
        char* const line = calloc(1, 1 << 20);
        FILE* const file = fopen(words[count - 1], "w+");
        puts("ready");
        fflush(stdout);
        while (fgets(line, 100, stdin)) fputs(line, file);
        rewind(file);
        fwrite(line, 1, fread(line, 1, 1 << 20, file), stdout);
        fprintf(stderr, "missing: %s\n", fopen("no such file", "r") ? "no" : "yes");
        free(line);
    }
    return 0;
}
