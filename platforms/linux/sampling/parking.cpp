#include "platforms/linux/sampling/parking.hpp"

namespace pleat {
namespace {

/// A thread that is not woken for so long takes no part, whatever the others do.
constexpr Nanos time_to_park_alone = 2 * second;

} // namespace

void Parking::note_wait(const Stack& stack, Nanos length) {
    wait_ = stack.on_condition ? &stack : nullptr;
    if (length >= time_to_park_alone && is_undecided()) place_ = stack.frames;
}

bool Parking::waits_since_attach(const Stack& stack, Address word) {
    // Our own stops wake it too, but after those it waits on the same word.
    if (first_word_ == 0) first_word_ = word;
    is_as_found_ &= stack.on_condition && word == first_word_;
    return is_as_found_;
}

void Parking::find_pools(std::span<Parking* const> threads) {
    struct Kind {
        int size = 0;
        bool all_wait = true;
    };
    std::unordered_map<ProcedureId, Kind> kinds;
    for (const Parking* const thread : threads) {
        Kind& kind = kinds[thread->entry_];
        ++kind.size;
        kind.all_wait &= thread->wait_ != nullptr;
    }
    for (Parking* const thread : threads)
        if (const Kind& kind = kinds[thread->entry_]; kind.size > 1 && kind.all_wait)
            thread->place_ = thread->wait_->frames;
}

} // namespace pleat
