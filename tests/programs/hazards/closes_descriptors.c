// What: daemon-style start-up closes every inherited descriptor, then reuses the numbers for its own pipes
// Build: gcc -O2 {src} -o {exe}
// Probe: serve 20000
// Exit: 0
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) int serve(int* calls) { return ++*calls * 1000; }

int main(void) {
    int calls = 0, pipes[16][2], misnumbered = 0, stray = 0;
    for (int i = 0; i < 10000; i++) serve(&calls);

    closefrom(3);
    if (chdir("/")) return 2;
    for (int i = 0; i < 16; i++) {
        if (pipe2(pipes[i], O_NONBLOCK)) return 2;
        misnumbered += pipes[i][0] != 3 + 2 * i || pipes[i][1] != 4 + 2 * i;
    }

    for (int i = 0; i < 10000; i++) serve(&calls);
    for (int i = 0; i < 16; i++) {
        char byte; // nothing was written, so every pipe must be empty
        stray += read(pipes[i][0], &byte, 1) != -1;
    }
    printf("serve %d\nmisnumbered %d, stray %d\n", calls, misnumbered, stray);
    return misnumbered || stray;
}
