// What: processes end inside a probed function with no exit handlers: by _exit, SIGKILL and abort
// Build: gcc -O2 {src} -o {exe}
// Probe: work 70
// Probe: die 3
// Exit: 134
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct tally {
    int work, die;
};

__attribute__((noipa)) int work(struct tally* t) { return ++t->work * 1000; }

__attribute__((noipa)) void die(struct tally* t, int how, int calls) {
    t->die++;
    while (calls--) work(t);
    if (how == 0) _exit(7);
    if (how == 1) raise(SIGKILL);
    printf("work %d\ndie %d\n", t->work, t->die);
    fflush(stdout);
    if (t->work != 70) _exit(1);
    abort();
}

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct tally* t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int how = 0; how < 2; how++) {
        int status;
        pid_t pid = fork();
        if (pid == 0) die(t, how, 10 << how);
        if (pid < 0 || waitpid(pid, &status, 0) != pid) return 2;
        if (how == 0 ? WEXITSTATUS(status) != 7 : WTERMSIG(status) != SIGKILL) return 3;
    }
    die(t, 2, 40);
}
