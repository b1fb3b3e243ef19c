// Threads that each block in another kind of call for a second and a half. It says `ready` when
// they have blocked for a third of that, and at the end how and when each call returned.
//   unrepairable   adds the calls that nothing can resume
//   signals        sends each thread a stream of signals that it ignores
#define _GNU_SOURCE
#include <errno.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#ifndef WAIT_MS
#define WAIT_MS 1500
#endif
enum { wait_ms = WAIT_MS, slack_ms = wait_ms / 4, large = 16 << 20 };
static const struct timespec wait_time = {wait_ms / 1000, wait_ms % 1000 * 1000000L};
static char bytes[large];

__attribute__((noipa)) void after_call(void) {}

static long now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void* write_late(void* descriptor) {
    nanosleep(&wait_time, NULL);
    return (void*)write((int)(long)descriptor, "a late message of exactly thirty", 32);
}

static void* read_late(void* descriptor) {
    char piece[1 << 16];
    nanosleep(&wait_time, NULL);
    while (read((int)(long)descriptor, piece, sizeof piece) > 0) continue;
    return NULL;
}

static void* close_late(void* descriptor) {
    nanosleep(&wait_time, NULL);
    setsockopt((int)(long)descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close((int)(long)descriptor);
    return NULL;
}

static void handle(int signal) { (void)signal; }

static void* signal_late(void* thread) {
    nanosleep(&wait_time, NULL);
    tgkill(getpid(), (int)(long)thread, SIGUSR1);
    return NULL;
}

static void later(void* (*act)(void*), int descriptor) {
    pthread_t thread;
    pthread_create(&thread, NULL, act, (void*)(long)descriptor);
}

static int with_timeout(int socket, int option) {
    setsockopt(socket, SOL_SOCKET, option, &(struct timeval){wait_time.tv_sec, wait_time.tv_nsec / 1000},
               sizeof(struct timeval));
    return socket;
}

struct Ends {
    int near, far, listener;
};

static struct Ends tcp_ends(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct Ends ends = {socket(AF_INET, SOCK_STREAM, 0), -1, socket(AF_INET, SOCK_STREAM, 0)};
    if (bind(ends.listener, &address, sizeof address) == 0 && listen(ends.listener, 1) == 0 &&
        getsockname(ends.listener, &address, &(socklen_t){sizeof address}) == 0 &&
        connect(ends.near, &address, sizeof address) == 0)
        ends.far = accept(ends.listener, NULL, NULL);
    return ends;
}

static struct Ends local_ends(int type) {
    int ends[2];
    socketpair(AF_UNIX, type, 0, ends);
    return (struct Ends){ends[0], ends[1]};
}

static struct Ends terminal_ends(cc_t least, cc_t tenths) {
    struct termios settings = {0};
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least;
    settings.c_cc[VTIME] = tenths;
    struct Ends ends = {0};
    openpty(&ends.far, &ends.near, NULL, &settings, NULL);
    return ends;
}

/// Ten bytes are there to be read, and 32 more come late.
static int half_filled(struct Ends ends) {
    later(write_late, ends.far);
    return write(ends.far, bytes, 10) == 10 ? ends.near : -1;
}

static int drained_late(struct Ends ends) {
    later(read_late, ends.far);
    return ends.near;
}

static long in_nanosleep(void) { return nanosleep(&wait_time, NULL); }
static long in_poll(void) { return poll(NULL, 0, wait_ms); }
static long in_futex(void) { return syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &wait_time); }
static long in_epoll_wait(void) { return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, wait_ms); }
static long in_sigtimedwait(void) { return sigtimedwait(&(sigset_t){0}, NULL, &wait_time); }
static long in_timed_recv(void) { return recv(with_timeout(tcp_ends().near, SO_RCVTIMEO), (char[1]){0}, 1, 0); }
static long in_timed_accept(void) { return accept(with_timeout(tcp_ends().listener, SO_RCVTIMEO), NULL, NULL); }
static long in_timed_send(void) {
    return send(with_timeout(local_ends(SOCK_STREAM).near, SO_SNDTIMEO), bytes, large, 0);
}
static long in_timed_terminal_read(void) { return read(terminal_ends(0, wait_ms / 100).near, (char[1]){0}, 1); }
static long in_terminal_read(void) { return read(half_filled(terminal_ends(42, 0)), (char[99]){0}, 99); }
static long in_recv(void) { return recv(half_filled(tcp_ends()), (char[42]){0}, 42, MSG_WAITALL); }
static long in_write(void) { return write(drained_late(tcp_ends()), bytes, large); }

static long in_epoll_pwait2(void) {
    return epoll_pwait2(epoll_create1(0), &(struct epoll_event){0}, 1, &wait_time, NULL);
}

static long in_semtimedop(void) {
    const int set = semget(IPC_PRIVATE, 1, 0600);
    const long result = semtimedop(set, &(struct sembuf){0, -1}, 1, &wait_time);
    return semctl(set, 0, IPC_RMID) + result;
}

static long in_io_getevents(void) {
    aio_context_t context = 0;
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, &wait_time);
}

static long in_read_to_low_water_mark(void) {
    const int socket = half_filled(local_ends(SOCK_STREAM));
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &(int){20}, sizeof(int));
    return read(socket, (char[99]){0}, 99);
}

static long in_recvmsg(void) {
    struct msghdr message = {.msg_iov = (struct iovec[]){{(char[20]){0}, 20}, {(char[22]){0}, 22}}, .msg_iovlen = 2};
    return recvmsg(half_filled(tcp_ends()), &message, MSG_WAITALL);
}

static long in_recvmmsg(void) {
    const struct msghdr message = {.msg_iov = &(struct iovec){(char[99]){0}, 99}, .msg_iovlen = 1};
    const int socket = half_filled(local_ends(SOCK_DGRAM));
    const long result = recvmmsg(socket, (struct mmsghdr[]){{message}, {message}}, 2, 0, NULL);
    // Linux 6.1 leaves an interruption as the socket's error.
    if (result == 2) getsockopt(socket, SOL_SOCKET, SO_ERROR, &errno, &(socklen_t){sizeof errno});
    return result;
}

static long in_sendfile(void) {
    const int file = memfd_create("source", 0);
    return ftruncate(file, large) + sendfile(drained_late(tcp_ends()), file, NULL, large);
}

/// It returns one record, however much room there is.
static long in_read_of_record(void) {
    const struct Ends ends = local_ends(SOCK_SEQPACKET);
    later(write_late, ends.far);
    later(write_late, ends.far);
    return read(ends.near, (char[99]){0}, 99);
}

static long in_timed_io_uring_enter(void) {
    struct io_uring ring;
    struct io_uring_cqe* completion;
    io_uring_queue_init(4, &ring, 0);
    return io_uring_wait_cqe_timeout(&ring, &completion,
                                     &(struct __kernel_timespec){wait_time.tv_sec, wait_time.tv_nsec});
}

static long in_io_uring_enter(void) {
    struct io_uring ring;
    io_uring_queue_init(4, &ring, 0);
    io_uring_prep_timeout(io_uring_get_sqe(&ring), &(struct __kernel_timespec){wait_time.tv_sec, wait_time.tv_nsec}, 0,
                          0);
    return io_uring_submit_and_wait(&ring, 1) * 10L + io_uring_cq_ready(&ring);
}

/// The reset is left for the next call.
static long in_recv_until_reset(void) {
    const struct Ends ends = tcp_ends();
    later(close_late, ends.far);
    const long count = write(ends.far, bytes, 3) + recv(ends.near, (char[9]){0}, 9, MSG_WAITALL);
    return 10 * count + recv(ends.near, (char[9]){0}, 9, 0);
}

static long in_write_until_reset(void) {
    const struct Ends ends = tcp_ends();
    later(close_late, ends.far);
    const bool has_written = write(ends.near, bytes, large) > 0;
    return has_written && poll(&(struct pollfd){ends.near}, 1, -1) == 1 ? write(ends.near, bytes, 1) : -2;
}

/// It has written something, so there is no SIGPIPE.
static long in_write_until_close(void) {
    const struct Ends ends = local_ends(SOCK_STREAM);
    later(close_late, ends.far);
    return write(ends.near, bytes, large);
}

/// These have moved something, so a handler does not restart them.
static long in_write_until_handler(void) {
    int ends[2];
    later(signal_late, gettid());
    return pipe(ends) == 0 ? write(ends[1], bytes, large) : -2;
}

static long in_sendfile_until_handler(void) {
    const int file = memfd_create("source", 0);
    later(signal_late, gettid());
    return ftruncate(file, large) + (sendfile(local_ends(SOCK_STREAM).near, file, NULL, large) > 0);
}

static long in_recv_until_handler(void) {
    const struct Ends ends = tcp_ends();
    later(signal_late, gettid());
    return write(ends.far, bytes, 3) + recv(ends.near, (char[9]){0}, 9, MSG_WAITALL);
}

static long in_lingering_close(void) {
    const int socket = drained_late(tcp_ends());
    while (send(socket, bytes, 1 << 16, MSG_DONTWAIT) > 0) continue;
    errno = 0;
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, wait_ms / 100}, sizeof(struct linger));
    return close(socket);
}

static long in_timed_local_connect(void) {
    struct sockaddr_un address = {AF_UNIX};
    socklen_t length = sizeof address;
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, &address, sizeof(sa_family_t)) != 0 || listen(listener, 0) != 0 ||
        getsockname(listener, &address, &length) != 0 ||
        connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, length) != 0)
        return -2;
    return connect(with_timeout(socket(AF_UNIX, SOCK_STREAM, 0), SO_SNDTIMEO), &address, length);
}

#define CALL(name)                                                                                                     \
    { #name, in_##name }
static struct Call {
    const char* name;
    long (*make)(void);
    pthread_t thread;
    long result, duration;
    int error;
} calls[] = {CALL(nanosleep),
             CALL(poll),
             CALL(futex),
             CALL(epoll_wait),
             CALL(epoll_pwait2),
             CALL(sigtimedwait),
             CALL(semtimedop),
             CALL(io_getevents),
             CALL(timed_recv),
             CALL(timed_accept),
             CALL(timed_send),
             CALL(timed_terminal_read),
             CALL(terminal_read),
             CALL(recv),
             CALL(recvmsg),
             CALL(recvmmsg),
             CALL(read_to_low_water_mark),
             CALL(read_of_record),
             CALL(write),
             CALL(sendfile),
             CALL(timed_io_uring_enter),
             CALL(io_uring_enter),
             CALL(recv_until_reset),
             CALL(write_until_reset),
             CALL(write_until_close),
             CALL(write_until_handler),
             CALL(sendfile_until_handler),
             CALL(recv_until_handler),
             CALL(lingering_close),
             CALL(timed_local_connect)};
enum { unrepairable_calls = 2 };

static void* make_call(void* argument) {
    struct Call* const call = argument;
    const long start = now_ms();
    errno = 0;
    call->result = call->make();
    call->error = errno;
    call->duration = now_ms() - start;
    after_call();
    return NULL;
}

int main(int count, char** words) {
    const char* const mode = count > 1 ? words[1] : "";
    const struct Call* const end =
        calls + sizeof calls / sizeof *calls - (strcmp(mode, "unrepairable") == 0 ? 0 : unrepairable_calls);
    signal(SIGUSR1, handle);
    for (struct Call* call = calls; call != end; ++call) pthread_create(&call->thread, NULL, make_call, call);
    poll(NULL, 0, wait_ms / 3);
    puts("ready");
    fflush(stdout);
    for (int turn = 0; turn < 8 && strcmp(mode, "signals") == 0; ++turn) {
        for (const struct Call* call = calls; call != end; ++call) pthread_kill(call->thread, SIGWINCH);
        poll(NULL, 0, 100);
    }
    for (const struct Call* call = calls; call != end; ++call) {
        pthread_join(call->thread, NULL);
        const long lateness = call->duration - wait_ms;
        printf("%s %ld %s %s\n", call->name, call->result, strerrorname_np(call->error),
               lateness < -20        ? "early"
               : lateness > slack_ms ? "late"
                                     : "punctual");
    }
}
