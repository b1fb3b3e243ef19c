#include "platforms/linux/probes/cost_limiter.hpp"

#include "platforms/arch/probe_code.hpp"

#include <bit>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::uint32_t most_thinning = (1 << 20) - 1;

void set_thinning(const ProbedThreads& probed_threads, ProbedThread& probed, arch::Cell timer, std::uint32_t thinning) {
    const auto known = probed.known.find(timer);
    if (known == probed.known.end() || known->second.thinning == thinning) return;
    const Slot slot = probed_threads.slot(probed);
    slot.set(timer + TIMER_THINNING, thinning);
    // A long countdown left from a busier time would hide the calls of a quieter one.
    if (known->second.thinning > thinning)
        slot.set(timer + TIMER_COUNTDOWN, slot.get<std::uint32_t>(timer + TIMER_COUNTDOWN) & thinning);
    known->second.thinning = thinning;
}

} // namespace

bool CostLimiter::may_thin(const Accumulator& accumulator) const {
    return limit.covers_all ||
           std::ranges::all_of(accumulator.users, [&](RequestId user) { return optional_requests.contains(user); });
}

void CostLimiter::judge(const Accumulators& accumulators, ProbedThreads& probed_threads, Nanos elapsed,
                        Thinning& thinning) {
    for (auto& [timer, mask] : thinning) mask = 0;
    for (auto& [tid, probed] : probed_threads.all()) {
        judge(probed, static_cast<double>(elapsed), thinning);
        probed.cost = 0;
        probed.thinnable_calls.clear();
    }
    std::erase_if(thinning, [&](const auto& entry) { return !accumulators.all().contains(entry.first); });
    for (const auto& [timer, mask] : thinning)
        for (auto& [tid, probed] : probed_threads.all()) set_thinning(probed_threads, probed, timer, mask);
    std::erase_if(thinning, [](const auto& entry) { return entry.second == 0; });
}

void CostLimiter::judge(const ProbedThread& probed, double elapsed, Thinning& wanted) {
    if (probed.cost == 0) return;
    const double allowed = limit.slowdown / (1 + limit.slowdown) * elapsed;
    double unthinned = probed.cost, unavoidable = probed.cost;
    for (const auto& [timer, calls] : probed.thinnable_calls) {
        const double stamps = arch::costs().stamps() * calls;
        const double paid = stamps / weight_of(probed.known.at(timer).thinning);
        unthinned += stamps - paid;
        unavoidable -= paid;
    }
    if (unthinned <= allowed) return;

    // What is left of the allowance is shared evenly, with half kept back for the error of the estimate.
    const double left = std::max(allowed - unavoidable, allowed / 10) / 2;
    for (const auto& [timer, calls] : probed.thinnable_calls) {
        const double share = left / static_cast<double>(probed.thinnable_calls.size());
        const double weight = std::min(arch::costs().stamps() * calls / share, most_thinning / 2.0);
        if (weight > 1)
            wanted[timer] = std::max(wanted[timer], std::bit_ceil(static_cast<std::uint32_t>(2 * weight)) - 1);
    }
    if (!limit.covers_all || unavoidable <= allowed || excess_reported_) return;
    excess_reported_ = true;
    sink_.notice(fmt::format("exact counts alone take about {:.0f}% of a thread's time, which is over the cost limit; "
                             "probe functions that are called less often",
                             100 * std::min(unavoidable / elapsed, 1.0)));
}

} // namespace pleat
