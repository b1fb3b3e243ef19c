// Waits, with a timeout, in each kind of call that a stop cuts short, while a child sends a stream of signals that it
// ignores. Untraced it never notices them. Prints how each call ended.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static void report(const char* call, long result) {
    printf("%s %s\n", call, result < 0 ? strerrorname_np(errno) : "0");
}

int main(void) {
    const pid_t waiter = getpid(), sender = fork();
    while (sender == 0) {
        if (getppid() != waiter || kill(waiter, SIGWINCH) != 0) _exit(0);
        usleep(1000);
    }
    alarm(30);
    const struct timespec timeout = {0, 100000000};
    struct epoll_event event;
    report("epoll_wait", epoll_wait(epoll_create1(0), &event, 1, 100));
    report("epoll_pwait2", epoll_pwait2(epoll_create1(0), &event, 1, &timeout, NULL));
    sigset_t none;
    sigemptyset(&none);
    report("sigtimedwait", sigtimedwait(&none, NULL, &timeout));
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 100000}, sizeof(struct timeval));
    report("recv", recv(ends[0], &event, 1, 0));
    return kill(sender, SIGKILL);
}
