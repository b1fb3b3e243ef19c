// What: children made by fork, vfork and posix_spawn inside a probed function; two of them exec this program
// Build: gcc -O2 {src} -o {exe}
// Probe: work 115
// Probe: start_child 3
// Exit: 0
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;
enum { FORK, VFORK, SPAWN };

__attribute__((noipa)) int work(int* calls) { return ++*calls * 1000; }

static int work_times(int n) {
    int calls = 0;
    while (n--) work(&calls);
    return calls;
}

// With FORK this returns twice, once in each process.
__attribute__((noipa)) pid_t start_child(int how, char* self) {
    char* args[] = {self, how == VFORK ? "30" : "50", NULL};
    pid_t pid;
    if (how == SPAWN) return posix_spawn(&pid, "/proc/self/exe", NULL, NULL, args, environ) ? -1 : pid;
    if (how == FORK) return fork();
    if ((pid = vfork()) == 0) {
        execv("/proc/self/exe", args);
        _exit(0);
    }
    return pid;
}

int main(int argc, char** argv) {
    if (argc > 1) return work_times(atoi(argv[1]));
    int total = work_times(10), started = 0;
    for (int how = FORK; how <= SPAWN; how++, started++) {
        int status;
        pid_t pid = start_child(how, argv[0]);
        if (pid == 0) return work_times(20);
        if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFEXITED(status)) return 2;
        total += WEXITSTATUS(status); // a child's status is its own tally
    }
    total += work_times(5);
    printf("work %d\nstart_child %d\n", total, started);
    return total != 115;
}
