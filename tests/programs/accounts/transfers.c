// Moves 1000 bytes 1000 times in the way that the first argument names, on a thread, and closes all that it opened.
// With a second argument it first writes to a file, and then does so for each line of its input.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { size = 1000, rounds = 1000 };

static char bytes[size];
static int sockets[2], pipes[2], nowhere;
static struct iovec whole = {bytes, size};

static long by_file(void) { return write(nowhere, bytes, size); }

static long by_send(void) { return send(sockets[0], bytes, size, 0) + recv(sockets[1], bytes, size, 0); }

static long by_batch(void) {
    struct iovec parts[] = {{bytes, 300}, {bytes, 700}};
    struct mmsghdr sent[] = {{{.msg_iov = &parts[0], .msg_iovlen = 1}, 0},
                             {{.msg_iov = &parts[1], .msg_iovlen = 1}, 0}};
    struct mmsghdr room[3];
    for (int i = 0; i < 3; i++) room[i] = (struct mmsghdr){{.msg_iov = &whole, .msg_iovlen = 1}, 12345};
    return sendmmsg(sockets[0], sent, 2, 0) + recvmmsg(sockets[1], room, 3, MSG_DONTWAIT, 0);
}

static long by_splice(void) { return vmsplice(pipes[1], &whole, 1, 0) + splice(pipes[0], 0, nowhere, 0, size, 0); }

#ifdef BY_NUMBER
static long by_number(void) {
    return syscall(SYS_sendto, sockets[0], bytes, size, 0, 0, 0) + read(sockets[1], bytes, size);
}
#endif

static long by_aio(void) {
    static aio_context_t context;
    if (!context) syscall(SYS_io_setup, 1, &context);
    struct iocb request = {
        .aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = nowhere, .aio_buf = (long)bytes, .aio_nbytes = size};
    struct iocb* requests[] = {&request};
    struct io_event event;
    return syscall(SYS_io_submit, context, 1, requests) + syscall(SYS_io_getevents, context, 1, 1, &event, 0);
}

static const struct {
    const char* name;
    long (*transfer)(void);
} ways[] = {{"file", by_file},    {"send", by_send}, {"batch", by_batch}, {"splice", by_splice}, {"aio", by_aio},
#ifdef BY_NUMBER
            {"number", by_number}
#endif
};

static void* transfer(void* name) {
    for (unsigned way = 0; way < sizeof ways / sizeof ways[0]; way++) {
        if (strcmp(ways[way].name, name) != 0) continue;
        for (int round = 0; round < rounds; round++)
            if (ways[way].transfer() <= 0) return "failed";
    }
    return 0;
}

static int fails(char* way) {
    const int has_sockets = strstr("send batch number", way) != 0;
    if (has_sockets && socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) != 0) return 1;
    pthread_t thread;
    void* failure = 0;
    pthread_create(&thread, 0, transfer, way);
    pthread_join(thread, &failure);
    return failure || (has_sockets && close(sockets[0]) + close(sockets[1]) != 0);
}

int main(int count, char** words) {
    nowhere = open("/dev/null", O_WRONLY);
    if (count < 2 || pipe(pipes) != 0) return 1;
    if (count == 2) return fails(words[1]);
    if (fails("file")) return 1;
    do {
        puts("waiting");
        fflush(stdout);
    } while (getchar() != EOF && !fails(words[1]));
}
