// Enters a sandbox as OpenSSH's child does, where all but a few calls kill it, and works until its input closes.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

__attribute__((noipa)) void work(void) {
    for (volatile int i = 0; i < 1000000; ++i) continue;
}

static void* return_at_once(void* unused) { return unused; }

int main(int count, char** words) {
    // With its first thread, the C library installs handlers of its own.
    pthread_t thread;
    if (pthread_create(&thread, NULL, return_at_once, NULL) != 0 || pthread_join(thread, NULL) != 0) return 2;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_poll),
        ALLOW(SYS_write),
        ALLOW(SYS_exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return 2;
    if (write(1, "ready\n", 6) != 6) return 2;
    while (poll(&(struct pollfd){0, POLLIN}, 1, 2) == 0) work();
    if (count > 1 && *words[1] == 'x') getppid();
    _exit(write(1, "finished\n", 9) != 9);
}
