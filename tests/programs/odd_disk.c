// Preloaded, makes the disk misbehave while these files are in the current folder:
//   stall      flushing a file whose name ends as this one's text waits, and creates the file `stalled`
//   lockless   files cannot be locked
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_stalled(int descriptor) {
    char ending[256] = "", link[64], path[4096] = "";
    const int order = open("stall", O_RDONLY);
    if (order < 0) return 0;
    const ssize_t wanted = read(order, ending, sizeof ending - 1);
    close(order);
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const ssize_t length = readlink(link, path, sizeof path - 1);
    return length >= wanted && strcmp(path + length - wanted, ending) == 0;
}

int fdatasync(int descriptor) {
    for (; is_stalled(descriptor); usleep(10000)) close(creat("stalled", 0666));
    return 0;
}

int fsync(int descriptor) __attribute__((alias("fdatasync")));

int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void* const argument = va_arg(rest, void*);
    va_end(rest);
    if ((command != F_GETLK && command != F_SETLK) || access("lockless", F_OK) != 0)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    errno = ENOSYS;
    return -1;
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));
