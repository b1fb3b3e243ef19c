// Puts a copy of its code in the code's place, as programs do for huge pages, at its first line of input.
// Each line makes one call of `counted`.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

extern char code_start[] __asm__("_init"), etext[];

__attribute__((noipa)) int counted(int calls) { return calls * 1000 + 1000; }

static int remap(void) {
    const size_t size = etext - code_start;
    void* const copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code_start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code_start) == code_start;
}

int main(void) {
    setlinebuf(stdout);
    puts("ready");
    for (int calls = 0; getchar() != EOF; printf("made %d\n", calls = counted(calls) / 1000))
        if (calls == 0 && !remap()) return 1;
}
