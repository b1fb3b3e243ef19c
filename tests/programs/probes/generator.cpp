// Each coroutine is called 10 times, and each of those is resumed 100 times. Prints the seconds spent in numbers().
#include <chrono>
#include <coroutine>
#include <cstdio>
#include <unistd.h>

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

[[gnu::noinline]] Task numbers(int count) {
    usleep(20000);
    for (int i = 0; i < count; i++) co_await std::suspend_always{};
}

struct Shelf {
    int count;

    [[gnu::noinline]] Task items() const {
        for (int i = 0; i < count; i++) co_await std::suspend_always{};
    }
};

[[gnu::noinline]] void finish(Task task) {
    while (!task.handle.done()) task.handle.resume();
    task.handle.destroy();
}

int main() {
    const Shelf shelf{100};
    for (int i = 0; i < 10; i++) finish(shelf.items());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 10; i++) finish(numbers(100));
    std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
