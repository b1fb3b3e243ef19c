// Forks a child that drops its privileges, and then fills all the memory that it shares, or that its probes count in.
// The parent makes 1,000 calls before that and 1,000 after. Each prints what it has found.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int last(int x) { return x * 1000 + 1; }
static int (*volatile next)(int) = last;
__attribute__((noipa)) int counted(int x) { return next(x * 1000); }

static void scribble(FILE* maps) {
    char *slot = NULL, *begin, *end, rights[5], line[4096];
    int writable = 0;
    syscall(SYS_arch_prctl, ARCH_GET_GS, &slot);
    while (fgets(line, sizeof line, maps) && sscanf(line, "%p-%p %4s", &begin, &end, rights) == 3) {
        if (rights[3] != 's' || mprotect(begin, end - begin, PROT_READ | PROT_WRITE) != 0) continue;
        memset(begin, 0x55, end - begin);
        writable++;
    }
    if (slot) memset(slot, 0x55, 256);
    printf("child: %s counters, %d shared and writable\n", slot ? "has" : "no", writable);
    pause();
}

int main(void) {
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    long sum = 0;
    for (int i = 0; i < 1000; i++) sum += counted(1);
    if (fork() == 0) {
        FILE* const maps = fopen("/proc/self/maps", "r");
        if (geteuid() == 0 && setuid(65534) != 0) return 2;
        scribble(maps);
    }
    getchar();
    for (int i = 0; i < 1000; i++) sum += counted(1);
    printf("parent: %ld\n", sum);
    getchar();
}
