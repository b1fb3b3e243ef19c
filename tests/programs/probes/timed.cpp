// Ends frames in every way, and prints how long each function ran by its own clock: "NAME {INSIDE OUTSIDE}".
// Those are the seconds between readings within the calls, and between readings around them.
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <link.h>
#include <map>
#include <pthread.h>
#include <string>
#include <unistd.h>

using Clock = std::chrono::steady_clock;

static std::jmp_buf outside;
struct Spent {
    std::chrono::duration<double> inside, outside;
};
static std::map<std::string, Spent> spent;
/// Of all the spinning in the call that is being clocked.
static Clock::time_point first_reading, last_reading;

extern "C" {
[[gnu::noipa]] int spin(int microseconds) {
    const auto start = Clock::now();
    first_reading = std::min(first_reading, start);
    do last_reading = Clock::now();
    while (last_reading < start + std::chrono::microseconds(microseconds));
    return microseconds;
}

static int spin_for_library(dl_phdr_info*, std::size_t, void*) { return spin(2000); }
static int leave_through_library(int) { return dl_iterate_phdr(spin_for_library, nullptr); }

[[gnu::noipa]] int brief() { return spin(20) + 1; }
[[gnu::noipa]] int recursive(int depth) { return spin(200) + (depth > 0 ? recursive(depth - 1) * spin(200) : 0); }
[[gnu::noipa]] int tail_direct() { return spin(2000); }
[[gnu::noipa]] int tail_library() { return dl_iterate_phdr(spin_for_library, nullptr); }
[[gnu::noipa]] int tail_indirect(int (*next)(int)) { return next(2000); }
[[gnu::noipa]] void throws() { throw spin(2000); }
[[gnu::noipa]] void jumps() { std::longjmp(outside, spin(2000)); }
[[gnu::noipa]] void jumps_unseen(void** buffer) {
    spin(300000);
    __builtin_longjmp(buffer, 1);
}
[[gnu::noipa]] int signalled(bool outer) {
    spin(500);
    if (outer) raise(SIGUSR1);
    return spin(500) + 1;
}
}

template <class Work>
static void clocked(const char* name, Work work) {
    first_reading = Clock::time_point::max();
    const auto start = Clock::now();
    work();
    const auto end = Clock::now();
    spent[name].inside += last_reading - first_reading;
    spent[name].outside += end - start;
}

extern "C" [[gnu::noipa]] void* ends_thread(void*) {
    struct Cleanup {
        ~Cleanup() { spin(1000); }
    } cleanup;
    spin(100000);
    pthread_exit(nullptr);
}

int main() {
    char higher_stack[1 << 16];
    const stack_t stack{higher_stack, 0, sizeof higher_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = [](int) { signalled(false); };
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);

    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 100; i++) clocked("brief", brief);
        clocked("recursive", [] { recursive(5); });
        clocked("tail_direct", tail_direct);
        clocked("tail_library", tail_library);
        clocked("tail_indirect", [=] { tail_indirect(round & 1 ? spin : leave_through_library); });
        clocked("signalled", [] { signalled(true); });
        clocked("throws", [] {
            try {
                throws();
            } catch (int) {
            }
        });
        clocked("jumps", [] {
            if (!setjmp(outside)) jumps();
        });
    }
    clocked("jumps_unseen", [] {
        if (void* buffer[5]; !__builtin_setjmp(buffer)) jumps_unseen(buffer);
    });
    clocked("ends_thread", [] {
        pthread_t thread;
        pthread_create(&thread, nullptr, ends_thread, nullptr);
        pthread_join(thread, nullptr);
    });
    usleep(300000);
    for (const auto& [name, time] : spent)
        std::printf("%s {%f %f}\n", name.c_str(), time.inside.count(), time.outside.count());
}
