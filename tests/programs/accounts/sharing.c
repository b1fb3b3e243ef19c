// Four children share 64 MiB in the way that the argument names. Prints "ready", and all end with the input.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { size = 64 << 20, children = 4 };

static void touch(const char* how, volatile char* memory, int child) {
    // Each has its own copy of a quarter.
    if (strcmp(how, "copied") == 0) memset((char*)memory, 2, size / 4);
    // Each uses half of it, and together they use all.
    if (strcmp(how, "segment") == 0)
        for (long at = 0; at < size / 2; at += 4096) memory[(child * (size / children) + at) % size] = 1;
    // This maps the kernel's page of zeros, which is nobody's memory.
    if (strcmp(how, "zeros") == 0)
        for (long at = size; at < 2L * size; at += 4096) (void)memory[at];
}

int main(int count, char** words) {
    const char* const how = count > 1 ? words[1] : "";
    const int is_segment = strcmp(how, "segment") == 0;
    char* const memory =
        mmap(0, 2L * size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | (is_segment ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    int done[2];
    if (memory == MAP_FAILED || pipe(done) != 0) return 1;
    if (!is_segment) memset(memory, 1, size);
    char byte = 0;
    for (int child = 0; child < children; child++) {
        if (fork() != 0) continue;
        touch(how, memory, child);
        return write(done[1], "", 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0;
    }
    for (int child = 0; child < children; child++)
        if (read(done[0], &byte, 1) != 1) return 1;
    puts("ready");
    fflush(stdout);
    return strcmp(how, "orphans") != 0 && read(STDIN_FILENO, &byte, 1) != 0;
}
