#include "platforms/linux/sampling/time_shares.hpp"

namespace pleat {
namespace {
/// With so many samples, the time counted beside them is a better figure than their own weights.
constexpr int plenty = 4;
} // namespace

void TimeShares::count(Nanos time) {
    owed_ += time;
    fresh_ += time;
}

void TimeShares::sample(const Stack& stack, Nanos weight) {
    weight = std::max<Nanos>(weight, 1);
    weights_[stack] += {weight, static_cast<double>(weight) * static_cast<double>(weight)};
    ++samples_;
}

TimeShares::Shares TimeShares::settle() {
    Shares shares = std::exchange(weights_, {});
    const Nanos fresh = std::exchange(fresh_, 0);
    Nanos weight = 0;
    for (const auto& [stack, part] : shares) weight += part.time;
    const Nanos earned = samples_ >= plenty ? fresh : weight;
    samples_ = 0;
    Nanos rest = std::min(std::max(earned, owed_ - reserve_), owed_);
    if (rest <= 0) return {};
    for (auto& [stack, part] : shares) {
        const double scale = static_cast<double>(rest) / static_cast<double>(weight);
        const Nanos share = part.time == weight ? rest : static_cast<Nanos>(static_cast<double>(part.time) * scale);
        weight -= part.time;
        part = {share, part.squares * scale * scale};
        rest -= share;
        owed_ -= share;
    }
    return shares;
}

} // namespace pleat
