// Threads call counted() and start /bin/true, until the input ends. Given a FIFO, the children first wait to open it.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

static posix_spawn_file_actions_t actions;

__attribute__((noipa)) int counted(int x) { return x * 1000; }

static void* spawn(void* unused) {
    for (pid_t child; posix_spawn(&child, "/bin/true", &actions, NULL, (char*[]){"true", NULL}, NULL) == counted(0);)
        waitpid(child, NULL, 0);
    return unused;
}

int main(int count, char** words) {
    posix_spawn_file_actions_init(&actions);
    if (count > 1) posix_spawn_file_actions_addopen(&actions, 0, words[1], O_RDONLY, 0);
    for (int i = count > 1 ? 1 : 3; i > 0; i--) pthread_create(&(pthread_t){0}, NULL, spawn, NULL);
    setlinebuf(stdout);
    puts("ready");
    while (getchar() != EOF) printf("alive %d\n", counted(1));
}
