// What: clang's -fsanitize=function puts data after a function's first jump, and calls through pointers read it
// Build: clang++-16 -O2 -fsanitize=function -fno-sanitize-link-runtime {src} -o {exe}
// Probe: digits 101
// Also: *to_chars*
// Exit: 0
#include <cstdio>
#include <string>

namespace {
int mismatches = 0;
}

void note_mismatch() __asm__("__ubsan_handle_function_type_mismatch_v1");
void note_mismatch() { ++mismatches; }

[[gnu::noinline]] std::size_t digits(unsigned number) { return std::to_string(number).size(); }

int main() {
    std::size_t (*volatile const call)(unsigned) = digits;
    std::size_t sum = 0;
    for (unsigned i = 0; i < 100; ++i) sum += call(i * 12345);
    sum += reinterpret_cast<std::size_t (*)(int)>(call)(7);
    std::printf("%zu digits, %d mismatches\n", sum, mismatches);
    return mismatches == 1 ? 0 : 1;
}
