#pragma once

#include "platforms/linux/tracing/system_call.hpp"

#include <limits>

namespace pleat {

/// System calls that a thread makes by itself when it goes on, before it returns to where it stood with one result.
///
/// The calls and their data lie on the thread's stack, below the red zone, and run in a few bytes of SpareCode. So
/// a chain needs no further stop, and comes to the same end if we die. The thread must stand just after a system call,
/// where it has a stack and expects the registers to change that a call may change.
class CallChain {
public:
    static constexpr long never = std::numeric_limits<long>::min();

    struct Step {
        SystemCall call;
        long goes_on_if = never; ///< any other result ends the chain
        /// A positive result is added to this 32-bit word: the chain's result, if it is 0.
        Address sum_at = 0;
        /// If the step ends the chain while the chain's result is 0, that becomes the step's error, or this for a 0.
        long result_for_zero = 0;
        bool keeps_error = true;
        /// A 32-bit word that the call writes, if any.
        Address ends_if_zero = 0;
        /// Which argument, if any, is to point to the next step's first.
        std::optional<std::size_t> output_argument{};
    };

    /// The chain's result starts as `result`. `wait_began` is kept for leave().
    CallChain(const Registers& origin, long result, Nanos wait_began = 0);

    /// Returns where the value will lie.
    template <class Value>
    Address place(const Value& value) {
        return place_bytes(bytes_of(value));
    }
    void add(const Step& step) { steps_.push_back(step); }
    void forget_result() { result_ = 0; }
    bool empty() const { return steps_.empty(); }
    void drop_steps() { steps_.clear(); }

    /// Returns the registers that send the thread on its way; nothing if its memory cannot be written.
    std::optional<Registers> start(Process& process) const;

    /// Whether a stopped thread is at the start of a chain or in one of its calls.
    static bool holds(const Process& process, const Registers& registers);
    /// Whether the call that such a thread is in may have ended early, and will not be restarted as it should.
    static bool is_cut_short(const Process& process, const Registers& registers);
    /// If the chain continues a call of the thread's own, ends it as if that call had been interrupted now. Returns
    /// `wait_began`, or nothing if the registers stay as they are.
    static std::optional<Nanos> leave(const Process& process, Registers& registers);
    /// Turns the position of a thread that is blocked in a chain into the program's own.
    static void leave(const Process& process, Address& pc, Address& sp);

private:
    Address place_bytes(std::span<const std::uint8_t> bytes);

    Registers origin_;
    long result_;
    Nanos wait_began_;
    Address tail_at_;
    std::vector<std::uint8_t> data_; ///< ends at the tail
    std::vector<Step> steps_;
};

} // namespace pleat
