// Changes its own code as each line of input says, then prints what `work(1)` and `other(1)` return.
//   replace  writes a jump to another function over the start of `work`, as a live patch does
//   wrap     does the same, but goes on into a copy of what it has overwritten, as UCX does
//   follow   patches where the jump at the start of `work` leads, as Detours does
//   unwrap   puts back what was overwritten
//   drop     has the kernel forget all changes to the page of `work`
//   alias    maps that page a second time, as V8 does, and calls the copy from then on
//   sneak    does the same without the C library
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { page = 4096, jump_size = 5 };

typedef int Function(int);
Function work, copy_of_start;
extern char program_start[] __asm__("__executable_start");

__asm__(".text; .p2align 12; .type work, @function\n"
        "work: mov $10, %eax; add %edi, %eax; add $0, %rax; add $0, %rax; ret; .size work, .-work\n"
        ".p2align 12; .type copy_of_start, @function; copy_of_start: .skip 32, 0xf4; .size copy_of_start, 32");

__attribute__((noipa)) int other(int x) { return x * 1000 + 1; }
static int replacement(int x) { return x + 20; }
static int wrapper(int x) { return copy_of_start(x) + 100; }

static unsigned char saved[jump_size];

static void write_code(void* place, const void* bytes, size_t size) {
    if (mprotect((void*)((uintptr_t)place & -page), 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) exit(2);
    memcpy(place, bytes, size);
}

static void write_jump(void* place, const void* target) {
    unsigned char jump[jump_size] = {0xe9};
    const int32_t distance = (int32_t)((const char*)target - (char*)place - jump_size);
    memcpy(jump + 1, &distance, sizeof distance);
    write_code(place, jump, sizeof jump);
}

static char* jump_target(void* place) {
    int32_t distance;
    memcpy(&distance, (char*)place + 1, sizeof distance);
    return *(unsigned char*)place == 0xe9 ? (char*)place + jump_size + distance : NULL;
}

static void wrap(void) {
    memcpy(saved, work, jump_size);
    write_code(copy_of_start, work, jump_size);
    write_jump((char*)copy_of_start + jump_size, (char*)work + jump_size);
    if (jump_target(work)) write_jump(copy_of_start, jump_target(work));
    write_jump(work, wrapper);
}

static Function* map_again(int by_library) {
    const int file = open("/proc/self/exe", O_RDONLY);
    const long offset = (char*)work - program_start, rights = PROT_READ | PROT_EXEC;
    return by_library ? mmap(NULL, page, rights, MAP_PRIVATE, file, offset)
                      : (void*)syscall(SYS_mmap, 0L, (long)page, rights, (long)MAP_PRIVATE, (long)file, offset);
}

int main(void) {
    Function* volatile called = work;
    setlinebuf(stdout);
    puts("ready");
    char word[16];
    for (int line = 1; scanf("%15s", word) == 1; line++) {
        if (strcmp(word, "replace") == 0) write_jump(work, replacement);
        if (strcmp(word, "wrap") == 0) wrap();
        if (strcmp(word, "follow") == 0) write_jump(jump_target(work), replacement);
        if (strcmp(word, "unwrap") == 0) write_code(work, saved, jump_size);
        if (strcmp(word, "drop") == 0) madvise(work, page, MADV_DONTNEED);
        if (strcmp(word, "alias") == 0 || strcmp(word, "sneak") == 0) called = map_again(word[0] == 'a');
        printf("%d: %d %d\n", line, called(1), other(1));
    }
}
