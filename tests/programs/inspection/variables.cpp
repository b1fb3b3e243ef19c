// Changes variables of many kinds once each. With an argument, it does what that names instead.
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <string_view>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

enum State { idle, busy, broken };
struct Base {
    short tag;
};
struct Slot : Base {
    State state;
    unsigned low : 3;
    int flag : 5;
    float weight;
    static long made;
};
long Slot::made;

namespace north {
int level;
}
namespace south {
int level;
}

Slot slots[4][3];
Slot* current = &slots[3][2];
Slot* volatile later;
Slot* never;
volatile long balance = 10;
unsigned long mask;
int wide[100];
char buffer[512];
thread_local volatile int own;
thread_local char after_own;
static const int folded = 7;

[[gnu::noipa]] void spend(long amount) {
    balance = balance - amount; // the spending line
}

[[gnu::noipa]] void change_all(int one) {
    static int visits;
    visits += one + folded + own;
    north::level = visits;
    south::level = 2;
    Slot::made = 3;
    slots[1][2].tag = -4;
    slots[1][2].state = broken;
    slots[1][2].low = 7;
    slots[1][2].flag = -2;
    current->weight = 0.1F;
    later = &slots[0][1];
    later->state = busy;
    mask = ~0UL;
    wide[57] = 9;
    char* start = buffer;
    std::size_t size = sizeof buffer;
    asm volatile("rep stosb" : "+D"(start), "+c"(size) : "a"('x') : "memory");
}

void spend_with_signals_blocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (int i = 0; i < 100; ++i) spend(1);
    own = 5;
}

void race(bool locked) {
    std::mutex mutex;
    const auto deposit = [&] {
        for (int i = 0; i < 1000; ++i) {
            std::unique_lock lock(mutex, std::defer_lock);
            if (locked) lock.lock();
            __atomic_add_fetch(&balance, 1, __ATOMIC_RELAXED);
        }
    };
    std::thread other(deposit);
    deposit();
    other.join();
}

/// Until its input ends, each line makes it spend, raise a SIGTRAP of its own, and answer.
void serve() {
    static volatile int traps;
    std::signal(SIGTRAP, [](int) { traps = traps + 1; });
    for (int lines = 0; dprintf(1, "served %d with %d traps\n", lines, traps), std::getchar() != EOF; ++lines) {
        spend(1);
        std::raise(SIGTRAP);
    }
}

void spin() {
    static volatile bool stop;
    std::signal(SIGTERM, [](int) { stop = true; });
    dprintf(1, "spinning\n");
    while (!stop) spend(1);
    // With a trap left behind, this would take many minutes.
    for (int i = 0; i < 50'000'000; ++i) spend(1);
}

int main(int count, char** words) {
    const std::string_view mode = count > 1 ? words[1] : "";
    if (mode.empty()) change_all(count);
    if (mode == "thread") std::thread(spend_with_signals_blocked).join();
    if (mode == "race" || mode == "turns") race(mode == "turns");
    if (mode == "fork") fork() == 0 ? spend(20) : static_cast<void>(wait(nullptr));
    if (mode == "read" && read(0, &mask, 1) == 1) spend(0);
    if (mode == "serve") serve();
    if (mode == "spin") spin();
    std::puts("finished");
}
