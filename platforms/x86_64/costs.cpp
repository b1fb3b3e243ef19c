#include "platforms/arch/probe_code.hpp"

#include "common/time.hpp"

namespace pleat::arch {
namespace {

double best_time(const auto& work) {
    constexpr int rounds = 3, turns = 500;
    Nanos best = second;
    for (int round = 0; round < rounds; ++round) {
        const Nanos start = now();
        for (int turn = 0; turn < turns; ++turn) work();
        best = std::min(best, now() - start);
    }
    return static_cast<double>(best) / turns;
}

} // namespace

const Costs& costs() {
    static std::uint64_t counter = 0;
    const auto count = [] { asm volatile("jmp 1f; 1: incq %0; jmp 2f; 2:" : "+m"(counter)); };
    const auto stamp = [] { asm volatile("rdtsc" ::: "rax", "rdx"); };
    static const Costs measured{best_time(count), best_time(stamp)};
    return measured;
}

} // namespace pleat::arch
