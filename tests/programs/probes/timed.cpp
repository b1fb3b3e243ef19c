// Ends frames in every way, and prints how long each function ran by its own clock: "NAME SECONDS".
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <map>
#include <pthread.h>
#include <string>
#include <unistd.h>

using Clock = std::chrono::steady_clock;

static std::jmp_buf outside;
static std::map<std::string, std::chrono::duration<double>> spent;

extern "C" {
[[gnu::noipa]] int spin(int microseconds) {
    for (const auto end = Clock::now() + std::chrono::microseconds(microseconds); Clock::now() < end;) {
    }
    return microseconds;
}

[[gnu::noipa]] int brief() { return spin(20) + 1; }
[[gnu::noipa]] int recursive(int depth) { return spin(200) + (depth > 0 ? recursive(depth - 1) * spin(200) : 0); }
[[gnu::noipa]] int tail_direct() { return spin(2000); }
[[gnu::noipa]] int tail_library() { return usleep(2000); }
[[gnu::noipa]] int tail_indirect(int (*next)(int)) { return next(2000); }
[[gnu::noipa]] void throws() { throw spin(2000); }
[[gnu::noipa]] void jumps() { std::longjmp(outside, spin(2000)); }
[[gnu::noipa]] void jumps_unseen(void** buffer) {
    spin(300000);
    __builtin_longjmp(buffer, 1);
}
[[gnu::noipa]] int signalled(bool outer) { return (outer ? raise(SIGUSR1) : 0) + spin(1000) + 1; }
}

template <class Work>
static void clocked(const char* name, Work work) {
    const auto start = Clock::now();
    work();
    spent[name] += Clock::now() - start;
}

static Clock::time_point thread_start;

extern "C" [[gnu::noipa]] void* ends_thread(void*) {
    struct Watch {
        ~Watch() { spent["ends_thread"] += Clock::now() - thread_start; }
    } watch;
    thread_start = Clock::now();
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
        clocked("brief", [] {
            for (int i = 0; i < 100; i++) brief();
        });
        clocked("recursive", [] { recursive(5); });
        clocked("tail_direct", tail_direct);
        clocked("tail_library", tail_library);
        clocked("tail_indirect", [=] { tail_indirect(round & 1 ? spin : [](int time) { return usleep(time); }); });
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
    pthread_t thread;
    pthread_create(&thread, nullptr, ends_thread, nullptr);
    pthread_join(thread, nullptr);
    usleep(300000);
    for (const auto& [name, time] : spent) std::printf("%s %f\n", name.c_str(), time.count());
}
