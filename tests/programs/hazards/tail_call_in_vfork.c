// What: a vfork child, whose parent cannot be stopped, makes a timed function's first tail call through a pointer
// Build: gcc -O2 {src} -o {exe}
// Probe: forward 2
// Exit: 0
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int triple(int x) { return 3 * x; }
int (*volatile chosen)(int) = triple;
__attribute__((noipa)) int forward(int x) { return chosen(x); }

int main(void) {
    alarm(30);
    if (vfork() == 0) _exit(forward(2));
    int status = 0;
    wait(&status);
    printf("child %d\nparent %d\n", WEXITSTATUS(status), forward(3));
}
