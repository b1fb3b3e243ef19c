// Makes calls that always complete when no signal handler runs, and checks their results and the bytes that they move.
// It goes through them all again and again until its input closes, or so many times, and then names those that failed.
// A second argument gives the microseconds between signals that it ignores.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { size = 4 << 20, parts = 4, datagrams = 256, datagram_size = 1024, piece = 1 << 16 };

/// Every stream repeats these bytes.
static char pattern[size], received[size];
static _Atomic bool stream_is_garbled;
static int zeros, source, target, poller, to_pipe, to_socket, to_terminal, to_datagrams, from_socket, from_datagrams;
static int signal_interval;
static struct io_uring ring;
static aio_context_t aio;
static const struct timespec moment = {0, 20000};

__attribute__((noipa)) void between_calls(void) {}

static void* check_stream(void* descriptor) {
    char bytes[piece];
    for (long at = 0, count; (count = read((int)(long)descriptor, bytes, sizeof bytes)) > 0;)
        for (long done = 0, length; done < count; done += length, at = (at + length) % size) {
            length = count - done < size - at ? count - done : size - at;
            if (memcmp(bytes + done, pattern + at, length) != 0) stream_is_garbled = true;
        }
    return NULL;
}

static void* discard(void* descriptor) {
    char bytes[piece];
    while (read((int)(long)descriptor, bytes, sizeof bytes) > 0) continue;
    return NULL;
}

static void* feed_stream(void* descriptor) {
    for (long at = 0; write((int)(long)descriptor, pattern + at, piece) == piece;) at = (at + piece) % size;
    stream_is_garbled = true;
    return NULL;
}

static void* feed_datagrams(void* descriptor) {
    while (write((int)(long)descriptor, pattern, datagram_size) == datagram_size) continue;
    return NULL;
}

static void* send_signals(void* thread) {
    while (pthread_kill((pthread_t)thread, SIGWINCH) == 0) usleep(signal_interval);
    return NULL;
}

/// Gives one end to a thread, and returns the other.
static int served(const int ends[2], void* (*server)(void*)) {
    pthread_t thread;
    pthread_create(&thread, NULL, server, (void*)(long)ends[0]);
    return ends[1];
}

static int served_socket(int type, void* (*server)(void*)) {
    int ends[2];
    socketpair(AF_UNIX, type, 0, ends);
    return served(ends, server);
}

static struct iovec* vector_of(char* bytes) {
    static struct iovec vector[parts];
    for (long part = 0; part < parts; ++part)
        vector[part] = (struct iovec){bytes + part * (size / parts), size / parts};
    return vector;
}

static struct mmsghdr* messages_of(char* bytes) {
    static struct mmsghdr messages[datagrams];
    static struct iovec one;
    one = (struct iovec){bytes, datagram_size};
    for (int i = 0; i < datagrams; ++i) messages[i].msg_hdr = (struct msghdr){.msg_iov = &one, .msg_iovlen = 1};
    return messages;
}

static bool has_received(long count) {
    const bool is_right = count == size && memcmp(received, pattern, size) == 0;
    memset(received, 0, size);
    return is_right;
}

static bool has_copied(long count) {
    const bool is_right = count == size && has_received(pread(target, received, size, 0));
    return ftruncate(target, 0) == 0 && lseek(target, 0, SEEK_SET) == 0 && is_right;
}

static bool try_read(void) { return read(zeros, received, size) == size; }
static bool try_readv(void) { return readv(zeros, vector_of(received), parts) == size; }
static bool try_getrandom(void) { return getrandom(received, size / 4, 0) == size / 4; }
static bool try_sendfile(void) { return has_copied(sendfile(target, source, &(off_t){0}, size)); }
static bool try_sendfile_to_socket(void) { return sendfile(to_socket, source, &(off_t){0}, size) == size; }
static bool try_copy_file_range(void) {
    return has_copied(copy_file_range(source, &(off_t){0}, target, NULL, size, 0));
}
static bool try_fallocate(void) { return fallocate(target, 0, 0, 4L * size) == 0 && ftruncate(target, 0) == 0; }
static bool try_write(void) { return write(to_pipe, pattern, size) == size; }
static bool try_writev(void) { return writev(to_pipe, vector_of(pattern), parts) == size; }
static bool try_pwritev2(void) { return pwritev2(to_pipe, vector_of(pattern), parts, -1, 0) == size; }
static bool try_write_to_terminal(void) { return write(to_terminal, pattern, size / 16) == size / 16; }
static bool try_sendmmsg(void) { return sendmmsg(to_datagrams, messages_of(pattern), datagrams, 0) == datagrams; }
static bool try_recv(void) { return has_received(recv(from_socket, received, size, MSG_WAITALL)); }

static bool try_sendmsg(void) {
    return sendmsg(to_socket, &(struct msghdr){.msg_iov = vector_of(pattern), .msg_iovlen = parts}, 0) == size;
}

static bool try_recvmsg(void) {
    struct msghdr message = {.msg_iov = vector_of(received), .msg_iovlen = parts};
    return has_received(recvmsg(from_socket, &message, MSG_WAITALL));
}

static bool try_recvmmsg(void) {
    return recvmmsg(from_datagrams, messages_of(received), datagrams, 0, NULL) == datagrams;
}

static bool try_epoll_pwait2(void) { return epoll_pwait2(poller, &(struct epoll_event){0}, 1, &moment, NULL) == 0; }
static bool try_io_getevents(void) { return syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){0}, &moment) == 0; }

static bool try_io_uring_enter(void) {
    io_uring_prep_timeout(io_uring_get_sqe(&ring), &(struct __kernel_timespec){0, 500000}, 0, 0);
    const bool has_waited = io_uring_submit_and_wait(&ring, 1) == 1 && io_uring_cq_ready(&ring) == 1;
    struct io_uring_cqe* completion;
    while (io_uring_wait_cqe(&ring, &completion) != 0) continue;
    io_uring_cqe_seen(&ring, completion);
    return has_waited;
}

#ifdef KERNEL_LOG
/// Each read gives one record, of which only the first line is not indented.
static bool try_read_of_kernel_log(void) {
    const int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
    int records = 0, reads = 0;
    for (long count; (count = read(log, received, piece)) > 0; ++reads)
        for (long at = 0; at < count; ++at)
            records += received[at] == '\n' && (at + 1 == count || received[at + 1] != ' ');
    return close(log) == 0 && reads > 0 && records == reads;
}
#endif

#define CALL(name)                                                                                                     \
    { #name, try_##name }
static struct {
    const char* name;
    bool (*succeeds)(void);
    int failures;
} calls[] = {
    CALL(read),
    CALL(readv),
    CALL(getrandom),
    CALL(sendfile),
    CALL(sendmsg),
    CALL(sendfile_to_socket),
    CALL(fallocate),
    CALL(copy_file_range),
    CALL(write),
    CALL(write_to_terminal),
    CALL(writev),
    CALL(pwritev2),
    CALL(sendmmsg),
    CALL(recv),
    CALL(recvmsg),
    CALL(recvmmsg),
    CALL(epoll_pwait2),
    CALL(io_getevents),
    CALL(io_uring_enter),
#ifdef KERNEL_LOG
    CALL(read_of_kernel_log),
#endif
};

static bool prepare(void) {
    for (long at = 0; at < size; ++at) pattern[at] = (char)(at * 2654435761 >> 13);
    zeros = open("/dev/zero", O_RDONLY);
    source = memfd_create("source", 0);
    target = memfd_create("target", 0);
    poller = epoll_create1(0);
    to_socket = served_socket(SOCK_STREAM, check_stream);
    to_datagrams = served_socket(SOCK_DGRAM, discard);
    from_socket = served_socket(SOCK_STREAM, feed_stream);
    from_datagrams = served_socket(SOCK_DGRAM, feed_datagrams);
    int pipe_ends[2], terminal_ends[2];
    struct termios raw = {0};
    cfmakeraw(&raw);
    if (pipe(pipe_ends) != 0 || openpty(&terminal_ends[0], &terminal_ends[1], NULL, &raw, NULL) != 0) return false;
    to_pipe = served(pipe_ends, check_stream);
    to_terminal = served(terminal_ends, discard);
    return write(source, pattern, size) == size && io_uring_queue_init(8, &ring, 0) == 0 &&
           syscall(SYS_io_setup, 8, &aio) == 0;
}

int main(int count, char** words) {
    if (!prepare()) return 2;
    signal_interval = count > 2 ? atoi(words[2]) : 0;
    if (signal_interval > 0) pthread_create(&(pthread_t){0}, NULL, send_signals, (void*)pthread_self());
    puts("ready");
    fflush(stdout);
    const size_t kinds = sizeof calls / sizeof *calls;
    for (int round = 0; count > 1 ? round < atoi(words[1]) : poll(&(struct pollfd){0, POLLIN}, 1, 0) == 0; ++round)
        for (size_t kind = 0; kind < kinds; ++kind) {
            calls[kind].failures += !calls[kind].succeeds();
            between_calls();
        }
    printf("failed:");
    for (size_t kind = 0; kind < kinds; ++kind)
        if (calls[kind].failures > 0) printf(" %s (%d times)", calls[kind].name, calls[kind].failures);
    puts(stream_is_garbled ? " a stream's bytes" : "");
}
