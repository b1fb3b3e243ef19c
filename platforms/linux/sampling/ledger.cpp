#include "platforms/linux/sampling/ledger.hpp"

namespace pleat {
namespace {
/// With so many samples, the time counted beside them is a better figure than their own weights.
constexpr int plenty = 4;
} // namespace

void Ledger::count(Nanos time) {
    owed_ += time;
    fresh_ += time;
}

void Ledger::sample(const Stack& stack, Nanos weight) {
    weights_[stack] += std::max<Nanos>(weight, 1);
    ++samples_;
}

Ledger::Shares Ledger::settle() {
    Shares shares = std::exchange(weights_, {});
    const Nanos fresh = std::exchange(fresh_, 0);
    Nanos weight = 0;
    for (const auto& [stack, part] : shares) weight += part;
    const Nanos earned = std::exchange(samples_, 0) >= plenty ? fresh : weight;
    Nanos rest = std::min(std::max(earned, owed_ - reserve_), owed_);
    if (rest <= 0) return {};
    for (auto& [stack, part] : shares) {
        const auto share =
            static_cast<Nanos>(static_cast<double>(part) / static_cast<double>(weight) * static_cast<double>(rest));
        weight -= std::exchange(part, share);
        rest -= share;
        owed_ -= share;
    }
    return shares;
}

} // namespace pleat
