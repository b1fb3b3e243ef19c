// One thread lingers in close, which a stop would cut short. The other does as each line of input says, and prints
// the line's number and the result:
//   call   makes 100 calls of `counted`
//   load   loads the library ./libplug.so
//   drain  lets the close end, and gives 1 if that had not ended before
#include <arpa/inet.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static char bytes[1 << 16];
static volatile int is_closed;

__attribute__((noipa)) int counted(int x) { return x * 1000 + 1; }

static void* linger(void* end) {
    const int sender = *(int*)end;
    while (send(sender, bytes, sizeof bytes, MSG_DONTWAIT) > 0) continue;
    setsockopt(sender, SOL_SOCKET, SO_LINGER, &(struct linger){1, 100}, sizeof(struct linger));
    close(sender);
    is_closed = 1;
    return NULL;
}

int main(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr* const name = (struct sockaddr*)&address;
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, name, length) != 0 || listen(listener, 1) != 0 || getsockname(listener, name, &length) != 0 ||
        connect(sender, name, length) != 0)
        return 2;
    const int receiver = accept(listener, NULL, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, linger, &sender);
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    char word[16];
    for (int line = 1; scanf("%15s", word) == 1; line++) {
        int result = 0;
        if (word[0] == 'c')
            while (result < 100) result += counted(0);
        if (word[0] == 'l') result = dlopen("./libplug.so", RTLD_NOW) != NULL;
        if (word[0] == 'd') {
            result = !is_closed;
            while (read(receiver, bytes, sizeof bytes) > 0) continue;
            pthread_join(thread, NULL);
        }
        printf("%d: %d\n", line, result);
    }
}
