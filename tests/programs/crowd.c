// Keeps 64 MiB and as many idle threads as it is told. For each line of input, one of them writes 1,000 bytes.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static sem_t wanted, finished;
static int sink;
char* volatile ballast;

static void* serve(void* unused) {
    static const char bytes[1000];
    for (;;) {
        if (sem_wait(&wanted) != 0) continue;
        if (write(sink, bytes, sizeof bytes) < 0) return unused;
        sem_post(&finished);
    }
}

int main(int count, char** words) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sink = open("/dev/null", O_WRONLY);
    sem_init(&wanted, 0, 0);
    sem_init(&finished, 0, 0);
    ballast = malloc(64 << 20);
    memset(ballast, 1, 64 << 20);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (int i = count > 1 ? atoi(words[1]) : 0; i > 0; --i) pthread_create(&(pthread_t){0}, &small, serve, NULL);
    puts("ready");
    fflush(stdout);
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        sem_post(&wanted);
        sem_wait(&finished);
    }
    return 0;
}
