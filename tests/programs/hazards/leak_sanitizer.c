// What: a program and its child that each trace themselves at exit, to look for leaks; the child has one
// Build: gcc -O1 -fsanitize=address {src} -o {exe}
// Probe: work 2
// Exit: 0
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile latest;

__attribute__((noipa)) void work(int blocks) {
    for (int i = 0; i < blocks; i++) latest = malloc(100);
}

int main(void) {
    int status = 0;
    const pid_t child = fork();
    work(child == 0 ? 10 : 1);
    if (child == 0) return 0;
    waitpid(child, &status, 0);
    printf("child %d\n", status);
}
