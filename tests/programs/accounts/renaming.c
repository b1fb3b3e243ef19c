// Has as many idle threads as its argument says, and one more. For each line, "process NAME" or "thread NAME", it
// renames itself or that thread.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void* idle(void* unused) {
    for (;;) pause();
    return unused;
}

int main(int count, char** words) {
    pthread_t thread;
    for (int i = count > 1 ? atoi(words[1]) : 0; i >= 0; i--) pthread_create(&thread, 0, idle, 0);
    char whom[16], name[16];
    while (scanf("%15s %15s", whom, name) == 2) {
        pthread_setname_np(whom[0] == 'p' ? pthread_self() : thread, name);
    }
}
