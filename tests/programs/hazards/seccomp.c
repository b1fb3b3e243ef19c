// What: a child that enters strict seccomp, and a program that starts under a filter that kills for all but a loader's calls
// Build: gcc -O2 {src} -o {exe}
// Probe: work 300
// Exit: 0
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

__attribute__((noipa)) int work(int x) { return x * 1000 + 1; }

static int work_often(void) {
    int bad = 0;
    for (int i = 0; i < 100; i++) bad += work(i) != i * 1000 + 1;
    return bad;
}

int main(int argc, char** argv) {
    if (argc > 1) return work_often();
    int status;
    if (fork() == 0) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        syscall(SYS_exit, work_often());
    }
    wait(&status);
    printf("strict %d, own %d\n", status, work_often());
    fflush(stdout);

    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  ALLOW(execve),
                                  ALLOW(brk),
                                  ALLOW(access),
                                  ALLOW(openat),
                                  ALLOW(newfstatat),
                                  ALLOW(fstat),
                                  ALLOW(read),
                                  ALLOW(pread64),
                                  ALLOW(mmap),
                                  ALLOW(mprotect),
                                  ALLOW(munmap),
                                  ALLOW(close),
                                  ALLOW(arch_prctl),
                                  ALLOW(set_tid_address),
                                  ALLOW(set_robust_list),
                                  ALLOW(rseq),
                                  ALLOW(prlimit64),
                                  ALLOW(futex),
                                  ALLOW(exit_group),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    execl(argv[0], argv[0], "filtered", NULL);
    return 2;
}
