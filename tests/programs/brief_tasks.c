// Does known work in threads and processes that each live far less than a bucket, and prints what the kernel says
// that all of it came to.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { writes = 10, write_size = 1000, pages = 200 };

static void* work(void* unused) {
    static const char bytes[write_size];
    const int sink = open("/dev/null", O_WRONLY);
    for (int i = 0; i < writes; ++i)
        if (write(sink, bytes, sizeof bytes) < 0) abort();
    close(sink);
    volatile char* memory = mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < pages; ++i) memory[i * 4096] = 1;
    munmap((void*)memory, pages * 4096);
    for (volatile int i = 0; i < 3000000; ++i) continue;
    for (int i = 0; i < 20; ++i) usleep(1);
    return unused;
}

int main(int count, char** words) {
    for (int round = count > 1 ? atoi(words[1]) : 0; round > 0; --round) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
        if (fork() == 0) {
            work(NULL);
            _exit(0);
        }
        wait(NULL);
    }
    double cpu = 0;
    long faults = 0, switches = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; ++who) {
        struct rusage used;
        getrusage(who, &used);
        cpu += used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
        faults += used.ru_minflt + used.ru_majflt;
        switches += used.ru_nvcsw + used.ru_nivcsw;
    }
    printf("cpu %12.6f page_faults %9ld context_switches %9ld\n", cpu, faults, switches);
    return 0;
}
