// compiler map|dump|nothing
// Generates one function after another at the same address, lists each for perf, and runs it for a known time. A
// function has two loops, of which the first takes three quarters.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LOOP(rounds) 0xb9, 0, 0, (rounds), 0, 0x48, 0x0f, 0xaf, 0xc0, 0xff, 0xc9, 0x75, 0xf8 // mov, imul, dec, jnz
static const unsigned char machine_code[] = {0x55, 0x48, 0x89, 0xe5, LOOP(3), LOOP(1), 0x5d, 0xc3};
enum { second_loop = 17 };

static FILE *map, *dump;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static void put_line(uint64_t address, uint32_t line) {
    PUT(uint64_t, address, line);
    fwrite("/src/rules.dsl", 15, 1, dump);
}

static void dump_function(uint64_t address, const char* name) {
    PUT(uint32_t, 2, 32 + 2 * 31);
    PUT(uint64_t, 0, address, 2);
    put_line(address, 7);
    put_line(address + second_loop, 9);
    PUT(uint32_t, 0, 56 + strlen(name) + 1 + sizeof machine_code, 0, 0, getpid(), getpid());
    PUT(uint64_t, address, address, sizeof machine_code, 0);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(machine_code, sizeof machine_code, 1, dump);
}

__attribute__((noipa)) static void compile_and_run(void* code, const char* name, double seconds) {
    memcpy(code, machine_code, sizeof machine_code);
    if (map) fprintf(map, "%lx %zx %s\n", (uintptr_t)code, sizeof machine_code, name);
    if (dump) dump_function((uintptr_t)code, name);
    fflush(NULL);
    for (const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;) ((void (*)(void))code)();
}

int main(int count, char** words) {
    char path[64] = "";
    if (count > 1 && strcmp(words[1], "map") == 0) {
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        map = fopen(path, "a");
    } else if (count > 1 && strcmp(words[1], "dump") == 0) {
        snprintf(path, sizeof path, "jit-%d.dump", getpid());
        dump = fopen(path, "w+");
        PUT(uint32_t, 0x4A695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0);
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) return 1;
    }
    void* const code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    compile_and_run(code, "first", 0.6);
    compile_and_run(code, "second \033[2J", 0.3);
    unlink(path);
    return 0;
}
